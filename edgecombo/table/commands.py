"""`export`, `evaluate`, `compare` and `run` for tables."""

import csv
import io
import sys
import warnings
from collections.abc import Iterator
from operator import add
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from edgecombo.options import Options
from edgecombo.report.outcome import Outcome, counted
from edgecombo.table.columns import TableSchema
from edgecombo.table.dataset import read_rows, read_test_table
from edgecombo_runtime.arrays import Array
from edgecombo_runtime.files import write_output
from edgecombo_runtime.table import TableModel
from edgecombo_runtime.text import for_spreadsheet, for_terminal

if TYPE_CHECKING:
    from edgecombo_export.draft import Draft

BLOCK_CELLS = 1_000_000


# scikit-learn takes a second to import, so only the commands that train import it.
def train(data: Path, options: Options) -> tuple[Draft[TableModel], Outcome]:
    from edgecombo.table.training import TablePipeline
    from edgecombo_export.table.verify import TieWarning

    # The scores printed are the file's own, so how it settles a tie needs no warning.
    warnings.simplefilter("ignore", TieWarning)
    return TablePipeline(data, options).run()[1:]


def compare(data: Path, test: Path, options: Options) -> Outcome:
    from edgecombo.table import comparison

    return comparison.compare(data, test, options)


def evaluate(model: TableModel, data: Path, options: Options) -> Outcome:
    from edgecombo.table.scoring import add_scores

    table = read_test_table(data, TableSchema.of(model), options)
    title = f"{counted(len(table), 'row')} of {data}"
    outcome = Outcome(title, {"kind": "table"}, notes=list(table.notes))
    outcome.member_weights = {each["name"]: each["weight"] for each in model.metadata["members"]}
    add_scores(outcome, model, table)
    return outcome


def run(
    model: TableModel,
    table: Path,
    output: Path | None,
    probabilities: bool,
    encoding: str | None = None,
) -> None:
    """CSV with a row for each of the table's, in its order."""
    rows, notes = read_rows(table, TableSchema.of(model), encoding)
    for note in notes:
        print(for_terminal(note), file=sys.stderr)
    blocks = _answers(model, rows, probabilities, to_terminal=not output and sys.stdout.isatty())
    write_output(output, blocks)


def _answers(
    model: TableModel, rows: Array, probabilities: bool, to_terminal: bool
) -> Iterator[str]:
    def cell(value: Any) -> str:
        text = io.StringIO()
        safe = for_spreadsheet(for_terminal(value) if to_terminal else value)
        csv.writer(text).writerow([safe])
        return text.getvalue().removesuffix("\r\n")

    cells = {label: cell(label) for label in model.labels}
    header = [cell(TableSchema.of(model).label), *(cells.values() if probabilities else ())]
    yield ",".join(header) + "\n"
    step = BLOCK_CELLS // len(cells)
    for start in range(0, len(rows), step):
        labels, scores = model.predict_with_proba(rows[start : start + step])
        lines = [cells[label] for label in labels.tolist()]
        yield (
            "\n".join(map(add, lines, _as_text(scores), strict=True) if probabilities else lines)
            + "\n"
        )


def _as_text(probabilities: Array) -> list[str]:
    """Such as ",0.2500,0.7500" for each row. Looking numbers up is far faster than formatting."""
    texts = np.array([f",{step / 10_000:.4f}" for step in range(10_001)])
    cells = texts.take(np.rint(probabilities * np.float64(10_000)).astype(np.intp), mode="clip")
    lines: list[str] = cells.view(f"U{len(texts[0]) * probabilities.shape[1]}")[:, 0].tolist()
    return lines
