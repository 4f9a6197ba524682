"""From a table's cells to the numbers that a graph takes: a code for a category, NaN for a gap."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from edgecombo.data.numbers import MISSING, as_number
from edgecombo.data.order import Column
from edgecombo.data.tables import TextTable
from edgecombo_runtime.arrays import Array
from edgecombo_runtime.table import MAX_FEATURE, UNSEEN, TableModel, category_codes, folded

MAX_CATEGORIES = 256
# Numbers among text are categories, as in 1, 2, 3+, only if there are no more than this many.
MAX_NUMBERED_CATEGORIES = 12
_WITH_UNIT = re.compile(r"[(<>~$€£¥]? ?[+-]?[\d.,]+ ?[^\d\s]{0,5}")


class TableSchema(NamedTuple):
    """What a model reads, as in `TableModel`. Without `columns`, features go by position."""

    columns: list[str] | None
    categories: list[list[str] | None]
    gaps: list[int]
    label: str

    @classmethod
    def of(cls, model: TableModel) -> TableSchema:
        label = model.metadata.get("label", "label")
        return cls(model.columns, model.categories, model.gaps, label)


def categories_of(column: Column) -> list[str] | None:
    """None for numbers, even mistyped ones. No categories for text that seldom repeats."""
    counts = Counter(cell for cell in column.cells if cell.lower() not in MISSING)
    numbers = [cell for cell in counts if _WITH_UNIT.fullmatch(cell) or as_number(cell) < np.inf]
    mostly_numbers = 2 * sum(map(counts.__getitem__, numbers)) > counts.total()
    spellings: dict[str, list[str]] = {}
    for cell, _ in counts.most_common():
        spellings.setdefault(folded(cell), []).append(cell)
    # The commonest spelling stands for the others.
    totals = Counter({each[0]: sum(map(counts.__getitem__, each)) for each in spellings.values()})
    common = {cell: count for cell, count in totals.most_common(MAX_CATEGORIES) if count > 1}
    repeats = 2 * sum(common.values()) >= counts.total()
    if not counts or (mostly_numbers and (len(numbers) > MAX_NUMBERED_CATEGORIES or not repeats)):
        return None
    return sorted(common) if repeats else []


def read_features(table: TextTable, columns: Sequence[str], schema: TableSchema) -> Array:
    """(rows, columns). A gap where the schema allows none is an error."""
    rows = np.full((len(table), len(columns)), float(UNSEEN))
    numeric = [place for place, known in enumerate(schema.categories) if known is None]
    if numeric:
        rows[:, numeric] = table.numbers([columns[place] for place in numeric], empty=np.nan)
    for place, known in enumerate(schema.categories):
        if known:
            rows[:, place] = _codes(table.text(columns[place], allow_empty=True), known)
    refused = np.isnan(rows)
    refused[:, schema.gaps] = False
    for row, place in np.argwhere(refused)[:1].tolist():
        raise table.error(
            row,
            f"the column {columns[place]!r} is empty, and the model was not trained with "
            "missing values there",
        )
    for row, place in np.argwhere(np.abs(rows) >= MAX_FEATURE)[:1].tolist():
        raise table.error(row, f"{rows[row, place]:g} in {columns[place]!r} is too large")
    return rows


def _codes(cells: list[str], categories: list[str]) -> list[float]:
    """A cell that matches no category exactly may still match one in another case."""
    codes: dict[str, float] = dict.fromkeys(MISSING, np.nan)
    codes |= category_codes(categories, any_case=True)
    found = {cell: codes.get(cell, codes.get(folded(cell), UNSEEN)) for cell in set(cells)}
    return [found[cell] for cell in cells]
