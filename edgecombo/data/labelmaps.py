"""Folding and dropping labels, by a user's file or a built-in map."""

import os
import re
from collections.abc import Callable, Mapping
from pathlib import Path

from edgecombo.data.recording import composed
from edgecombo_runtime.errors import InputError
from edgecombo_runtime.inputs import read_text
from edgecombo_runtime.speech.sounds import without_stress

# Gives the label to use in place of another; an empty one drops the segment.
LabelMap = Callable[[str], str]

# The folding of TIMIT's 61 phones to 39 that is usual since Lee and Hon (1989).
_TIMIT_39 = {
    **dict.fromkeys(["pcl", "tcl", "kcl", "bcl", "dcl", "gcl", "h#", "pau", "epi"], "sil"),
    "ao": "aa",
    "ax": "ah",
    "ax-h": "ah",
    "axr": "er",
    "hv": "hh",
    "ix": "ih",
    "ux": "uw",
    "el": "l",
    "em": "m",
    "en": "n",
    "nx": "n",
    "eng": "ng",
    "zh": "sh",
    "q": "",
}

BUILT_IN: dict[str, LabelMap] = {
    "no-stress": without_stress,
    "timit-39": lambda label: _TIMIT_39.get(label, label),
}


def load_label_map(source: str | os.PathLike[str] | Mapping[str, str] | None) -> LabelMap:
    if source is None or isinstance(source, Mapping):
        table = dict(source or {})
    elif os.fspath(source) in BUILT_IN and not Path(source).is_file():
        return BUILT_IN[os.fspath(source)]
    elif not Path(source).exists():
        raise InputError(f"the label map {source} is neither a file nor {' nor '.join(BUILT_IN)}")
    else:
        table = _read_map(Path(source))
    return lambda label: table.get(label, label)


def _read_map(path: Path) -> dict[str, str]:
    """A line is a label and what it becomes, or a label alone to drop it."""
    table: dict[str, str] = {}
    for number, line in enumerate(composed(read_text(path)).splitlines(), 1):
        cells = [quoted or bare for quoted, bare in re.findall(r'"([^"]*)"|([^\s,;]+)', line)]
        if not cells or line.startswith("# "):
            continue
        # Kaldi's map of TIMIT has three columns: 61, 48 and 39 phones.
        if len(cells) > 3:
            raise InputError(f"{path}, line {number}: expected a label and what it becomes")
        target = cells[-1] if len(cells) > 1 else ""
        if table.setdefault(cells[0], target) != target:
            raise InputError(f"{path}, line {number}: {cells[0]!r} is mapped a second time")
    return table
