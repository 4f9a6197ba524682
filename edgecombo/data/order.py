"""Columns that only tell when a row was recorded, or whose it is.

Where labels come in runs, such a column predicts them on held-out rows, and never on a device.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from edgecombo.data.numbers import MISSING, as_number
from edgecombo.data.tables import TextTable
from edgecombo_runtime.arrays import Array

# A name's last word, units aside, that settles what the column is.
TIMES = {"timestamp", "stamp", "datetime", "date", "epoch", "unixtime", "utc", "uptime"}
IDS = {"id", "uid", "uuid", "guid", "subject", "patient", "participant", "speaker", "session"}
IDS |= {"user", "recording", "file", "filename"}
UNITS = {"s", "sec", "secs", "ms", "us", "ns", "min", "no", "nr", "num", "number", "name"}
# A name made of these alone is a clock or a counter if its values are in order.
COUNTERS = {"time", "t", "ts", "elapsed", "seconds", "milliseconds", "millis", "micros", "clock"}
COUNTERS |= {"frame", "sample", "tick", "ticks", "step", "seq", "index", "idx", "row", "counter"}
COUNTERS |= {"log", "event", "system", "unix", "record", "start", "end", "serial"}
# Order in fewer rows may be chance.
MIN_ROWS = 20
# An ID with fewer values, mixed through the table, is taken for a category: one of a few sensors.
MIN_IDS = 10

_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DATE = re.compile(
    rf"\d{{1,4}}([-/.])\d\d?\1\d{{2,4}}|\d{{4}}-\d\d$|\d{{8}}[t_ -]\d{{4}}|\d\d?/\d\d?/\d"
    rf"|(\w+,? )?(\d\d?[ .-]+{_MONTH}[ .,-]+\d|{_MONTH}\.? +\d\d?\b)",
    re.IGNORECASE,
)
_CLOCK = re.compile(r"\d\d?:\d\d")


class Column(NamedTuple):
    """`values` are numbers, or for text the rank of each cell. `cells` is empty for numbers."""

    name: str
    values: Array
    cells: Sequence[str] = ()


def read_columns(table: TextTable, names: Sequence[str]) -> list[Column]:
    """A column counts as text unless every cell is a number or a gap."""
    if (plain := table.plain_numbers(names)) is not None:
        return list(map(Column, names, plain.T, strict=True))
    columns = []
    for name, cells in zip(names, table.cells(names), strict=True):
        numbers = {cell: as_number(cell) for cell in set(cells)}
        text = any(np.isnan(n) and cell.lower() not in MISSING for cell, n in numbers.items())
        if text:
            numbers = {cell: rank for rank, cell in enumerate(sorted(numbers))}
        values = np.array([numbers[cell] for cell in cells], np.float64)
        columns.append(Column(name, values, cells if text else ()))
    return columns


def order_note(names: Sequence[str]) -> str:
    return (
        f"Not used, as telling only time, order or identity: {', '.join(map(repr, names))}. "
        "--keep COLUMN makes one a feature."
    )


def tells_time(column: Column) -> bool:
    values = column.values[np.isfinite(column.values)]
    words, distinct = _words(column.name), len(np.unique(values))
    if column.cells:
        filled = [cell for cell in column.cells[:200] if cell.lower() not in MISSING]
        # A few times of day that recur, such as shifts, are categories.
        recurring = distinct <= 48 and not _in_blocks(values)
        patterns = [_DATE] if recurring else [_DATE, _CLOCK]
        return 2 * sum(any(p.match(cell) for p in patterns) for cell in filled) > len(filled)
    if words and words[-1] in TIMES:
        return True
    named = bool(words) and COUNTERS.issuperset(words)
    if len(values) < MIN_ROWS or distinct < 3:
        return bool({"index", "row"} & set(words)) and named and distinct == len(values)
    steps = np.diff(values)
    steps *= np.sign(np.sign(steps).sum()) or 1
    backward = (steps < 0).sum() / np.count_nonzero(steps)
    if named or _is_unix_time(values):
        shuffled_clock = distinct == len(values) and _is_steady(np.diff(np.sort(values)))
        return bool(backward < 0.3 or shuffled_clock)
    row_numbers = distinct == len(values) and (np.diff(np.sort(values)) == 1).mean() > 0.9
    return bool(row_numbers or (backward <= 0.02 and _is_steady(steps[steps >= 0])))


def is_id(column: Column) -> bool:
    """Named as one, and with many values or each in one block of rows."""
    words, values = _words(column.name), column.values[np.isfinite(column.values)]
    if not (words and words[-1] in IDS) or (values % 1).any():
        return False
    return len(np.unique(values)) >= MIN_IDS or _in_blocks(values)


def _words(name: str) -> list[str]:
    words = re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())
    return [word for word in words if word not in UNITS]


def _in_blocks(values: Array) -> bool:
    return bool(np.count_nonzero(np.diff(values)) < len(np.unique(values)))


def _is_unix_time(values: Array) -> bool:
    """From 2001 to 2065, in seconds or a finer unit."""
    return any(unit <= values.min() <= values.max() < 3 * unit for unit in (1e9, 1e12, 1e15, 1e18))


def _is_steady(steps: Array) -> bool:
    """Sorted measurements have many tiny steps and ties. A clock or a counter has next to none."""
    usual = np.median(steps)
    if usual <= 0:
        return False
    # Sorted measurements with such small steps would repeat some values. A counter never does.
    never_ties = steps.min() > 0 and not (steps % 1).any() and len(steps) > 30 * usual
    return bool(never_ties or (steps < usual / (2 if len(steps) < 60 else 4)).mean() < 0.02)
