"""`run`: a file comes back in its own format, with the model's tags."""

import csv
import io
import sys
from collections.abc import Iterator
from pathlib import Path

from edgecombo.data.tables import read_table
from edgecombo.sequence.corpus import ColumnSchema
from edgecombo.sequence.reading import frames_of, sequence_rows
from edgecombo_runtime import TaggerModel
from edgecombo_runtime.files import write_output
from edgecombo_runtime.sequence.textfiles import for_standard_output, tag_file
from edgecombo_runtime.text import for_spreadsheet, for_terminal


def run(
    model: TaggerModel,
    data: Path,
    output: Path | None,
    probabilities: bool,
    encoding: str | None = None,
) -> None:
    pieces = (_tag_table if model.reads_frames else tag_file)(model, data, probabilities, encoding)
    write_output(output, pieces if output else for_standard_output(pieces))


def _tag_table(
    model: TaggerModel, path: Path, probabilities: bool, encoding: str | None
) -> Iterator[str]:
    """CSV, a row for each of the table's and in its order."""
    schema = ColumnSchema.of_model(model)
    assert schema.sequence
    table = read_table(path, expected=[schema.sequence, *schema.columns], encoding=encoding)
    for note in table.notes:
        print(for_terminal(note), file=sys.stderr)
    values, parts = frames_of(table, schema.columns), sequence_rows(table, schema.sequence)
    sequences = [values[part] for part in parts]
    rows = [[for_spreadsheet(name)] for name in table.text(schema.sequence)]
    for part, tags in zip(parts, model.tag_many(sequences), strict=True):
        for row, tag in zip(part, tags, strict=True):
            rows[row].append(for_spreadsheet(tag))
    header = [schema.sequence, schema.target]
    if probabilities:
        header += model.labels
        for part, chances in zip(parts, model.predict_proba_many(sequences), strict=True):
            for row, item in zip(part, chances.tolist(), strict=True):
                rows[row] += [f"{chance:.4f}" for chance in item]
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([map(for_spreadsheet, header), *rows])
    yield text.getvalue()
