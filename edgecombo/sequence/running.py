"""`run`: a file comes back in its own format, with the model's tags."""

import csv
import io
import sys
from itertools import chain
from pathlib import Path
from typing import Any

from edgecombo.data.conll import FIELDS, HEAD_LINES, SUFFIXES, ConllFile, read_conll
from edgecombo.data.tables import read_table
from edgecombo.sequence.corpus import Layout
from edgecombo.sequence.reading import frames_of, input_columns, sequence_rows, tokens
from edgecombo_runtime.files import write_atomically
from edgecombo_runtime.inputs import read_text
from edgecombo_runtime.sequence.plaintext import for_standard_output, tag_cells, tag_text
from edgecombo_runtime.text import for_spreadsheet, for_terminal


def run(model: Any, data: Path, output: Path | None, probabilities: bool) -> None:
    if model.reads_frames:
        text = _tagged_table(model, data, probabilities)
    elif _is_conll(data, given := read_text(data), len(model.columns)):
        text = _tagged_conll(model, read_conll(data, given), probabilities)
    else:
        text = tag_text(model, data, given, probabilities)
    if output:
        write_atomically(output, text.encode())
    else:
        sys.stdout.buffer.write(for_standard_output(text).encode())


def _is_conll(path: Path, text: str, columns: int) -> bool:
    """By its name, or else by its shape: lines of equally many cells, in groups or between tabs."""
    if SUFFIXES.intersection(suffix.lower() for suffix in path.suffixes):
        return True
    lines = text.split("\n", HEAD_LINES)[:HEAD_LINES]
    head = "\n".join(line for line in lines if not line.startswith("#")).strip().split("\n")
    widths = [len(line.split("\t") if "\t" in line.strip() else line.split()) for line in head]
    filled = [width for width in widths if width]
    if not filled or filled.count(max(set(filled), key=filled.count)) < 0.9 * len(filled):
        return False
    grouped = 0 in widths and len(filled) > widths.count(0) + 1
    if columns == 1:
        return grouped or "\t" in head[0] or (filled[0] == 1 and len(filled) > 1)
    # Plain text for such a model has a slash in every token.
    slashed = all("/" in word for line in head for word in line.split())
    return not slashed and (grouped or "\t" in head[0] or filled[0] <= columns + 1)


def _tagged_conll(model: Any, file: ConllFile, probabilities: bool) -> str:
    """CoNLL-U gets its target field filled in, and anything else in MISC; other files a column."""
    layout, lines = Layout.of_model(model), list(file.lines)
    tagged = tag_cells(model, tokens(file, input_columns(file, layout)), probabilities)
    is_conllu = file.is_conllu
    for word, (line, answer) in enumerate(zip(file.word_lines, chain(*tagged), strict=True)):
        cells = file.row(word)
        tag, *more = answer.split("\t")
        if not is_conllu:
            cells += tag, *more
        elif layout.target in FIELDS[:-1]:
            cells[FIELDS.index(layout.target)] = tag
        else:
            more.insert(0, f"Tag={tag}")
        if is_conllu and more:
            cells[-1] = "|".join([*{cells[-1]} - {"_"}, *more])
        lines[line - 1] = ("\t" if is_conllu or "\t" in lines[line - 1] else " ").join(cells)
    return "\n".join(lines).rstrip("\n") + "\n\n"


def _tagged_table(model: Any, path: Path, probabilities: bool) -> str:
    """CSV, a row for each of the table's and in its order."""
    layout = Layout.of_model(model)
    assert layout.sequence
    table = read_table(path, expected=[layout.sequence, *layout.columns])
    for note in table.notes:
        print(for_terminal(note), file=sys.stderr)
    values, parts = frames_of(table, layout.columns), sequence_rows(table, layout.sequence)
    sequences = [values[part] for part in parts]
    rows = [[for_spreadsheet(name)] for name in table.text(layout.sequence)]
    for part, tags in zip(parts, model.tag_many(sequences), strict=True):
        for row, tag in zip(part, tags, strict=True):
            rows[row].append(for_spreadsheet(tag))
    header = [layout.sequence, layout.target]
    if probabilities:
        header += model.labels
        for part, chances in zip(parts, model.predict_proba_many(sequences), strict=True):
            for row, item in zip(part, chances.tolist(), strict=True):
                rows[row] += [f"{chance:.4f}" for chance in item]
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([map(for_spreadsheet, header), *rows])
    return text.getvalue()
