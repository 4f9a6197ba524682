"""Telling tagged text from a table. The reader is the runtime's, which tags such files too."""

import re
from pathlib import Path
from statistics import mode

from edgecombo_runtime.sequence.conll import FIELDS, SUFFIXES, head_rows, read_lines


def is_conll(path: Path, label: str | None = None, encoding: str | None = None) -> bool:
    """By its suffix or, as for eng.train, by its content. `label` would head a table's column."""
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    if suffix in {*SUFFIXES, ".txt", ".csv"}:
        return suffix != ".csv"
    rows = head_rows(read_lines(path, encoding))
    filled = [index for index, cells in enumerate(rows) if cells]
    if not filled:
        return False
    first, width = rows[filled[0]], mode(len(rows[index]) for index in filled)
    if first[0] == "-DOCSTART-" or (first[0] == "1" and width == len(FIELDS) and "_" in first):
        return True
    name = re.compile(rf"(^|[ ,;\"|]){re.escape(label or 'label')}($|[ ,;\"|])", re.IGNORECASE)
    is_named = not (label or "").lstrip("-").isdecimal() and any(
        name.search(" ".join(rows[index])) for index in filled[:5]
    )
    has_sentence_breaks = filled[-1] - filled[0] >= len(filled)
    is_even = sum(len(rows[index]) == width for index in filled) >= 0.9 * len(filled)
    return width > 1 and is_even and has_sentence_breaks and not is_named
