"""Numbers as people and spreadsheets write them: decimal commas, thousands marks and gaps."""

import re
from collections.abc import Callable, Iterable, Sequence

import numpy as np

from edgecombo_runtime.errors import InputError

MISSING = {"", "na", "n/a", "#n/a", "<na>", "nan", "null", "none", "?", "-"}
BOOLEANS = {"true": 1.0, "false": 0.0}

_SPACERS = " '\N{RIGHT SINGLE QUOTATION MARK}\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\u2009"
_GROUPED = re.compile(rf"([+-]?[1-9]\d{{0,2}}([.,{_SPACERS}])\d{{3}}(?:\2\d{{3}})*)([.,]\d+)?")
# 1.796 and 1,796 are each a decimal in one country, and a whole number in another.
_AMBIGUOUS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
_MARK_NAMES = {",": "comma", ".": "point"}


def as_number(cell: str, thousands_mark: str = "") -> float:
    """NaN for a cell that is no number. Python reads 2024_01 as one, but no table means it so."""
    cell = cell.replace("\N{MINUS SIGN}", "-")
    if "_" in cell:
        return np.nan
    try:
        return float(
            (cell.replace(thousands_mark, "") if thousands_mark else cell).replace(",", ".")
        )
    except ValueError:
        grouped = _GROUPED.fullmatch(cell)
    if not grouped:
        return BOOLEANS.get(cell.lower(), np.nan)
    return as_number(grouped[1].replace(grouped[2], "") + (grouped[3] or ""))


def thousands_mark(
    columns: Iterable[Sequence[str]], delimiter: str, error: Callable[[int, str], InputError]
) -> str:
    """The point or comma that groups thousands in these columns, or "" if neither does.

    Where the cells cannot settle it, `error(row, cause)` is raised.
    """
    decimal: dict[str, tuple[int, str]] = {}
    ambiguous: dict[str, tuple[int, str]] = {}
    grouping, suspect = set(), None
    for cells in columns:
        doubts, plain = [], True
        for row, typed in enumerate(cells):
            cell = typed.replace("\N{MINUS SIGN}", "-")
            if "." not in cell and "," not in cell:
                continue
            if _AMBIGUOUS.fullmatch(cell):
                doubts.append((row, cell))
                ambiguous.setdefault(cell[-4], (row, cell))
            elif grouped := _GROUPED.fullmatch(cell):
                grouping |= {grouped[2]} & set(_MARK_NAMES)
                decimal |= {grouped[3][0]: (row, cell)} if grouped[3] else {}
            else:
                decimal.setdefault("," if "," in cell else ".", (row, cell))
                plain = False
        if doubts and plain and not suspect and _reads_as_thousands(cells, doubts):
            suspect = doubts[0]
    if len(grouping) == 1 and not grouping & decimal.keys():
        return grouping.pop()
    used = ambiguous | decimal
    if len(used) == 2:
        raise error(
            used[","][0],
            f"{used[','][1]!r} has a comma, but {used['.'][1]!r} has a point: "
            "use one decimal mark, and none for thousands",
        )
    # A file with semicolons between its cells usually has decimal commas.
    foreign = ambiguous.get("." if delimiter == ";" else ",")
    if not decimal and (doubt := suspect or foreign):
        raise error(
            doubt[0],
            f"the {_MARK_NAMES[doubt[1][-4]]} in {doubt[1]!r} may mark decimals or thousands: "
            "save the table with commas between cells, decimal points and no thousands marks",
        )
    return ""


def _reads_as_thousands(cells: Sequence[str], doubts: list[tuple[int, str]]) -> bool:
    """Such as 232, 2.425 and 1.650: only the numbers under 1000 lack the mark."""
    whole = [int(cell.lstrip("+-")) for cell in cells if cell.lstrip("+-").isdecimal()]
    smallest = min(abs(as_number(cell)) for _, cell in doubts)
    padded = any(cell.endswith("0") for _, cell in doubts)
    return (
        bool(whole) and (1 if padded else max(100, 10 * smallest)) <= max(whole) < 1000 * smallest
    )
