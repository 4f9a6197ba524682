"""CSV and TSV files as text cells, and from cells to numbers."""

import csv
import io
import json
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, islice
from pathlib import Path
from statistics import mode
from typing import TextIO
from unicodedata import normalize

import numpy as np
from clevercsv import Detector

from edgecombo_runtime.arrays import Array
from edgecombo_runtime.errors import InputError
from edgecombo_runtime.inputs import open_input

MAX_CELLS = 200_000_000
MAX_LINE_CHARACTERS = 10_000_000
DELIMITERS = [",", ";", "\t", "|"]
# The delimiter and the header are looked for in this many rows.
HEAD_ROWS = 30
# A row is kept as one string, with a character between cells that no text file holds.
GAP = "\0"

Row = tuple[int, list[str]]


@dataclass(frozen=True)
class TextTable:
    """Cells are as typed, less surrounding spaces. `lines` is each row's line.

    Columns are found by name, whatever its case and spaces. `fields` is where each of `columns`
    stands in a row, which may have unnamed ones too. `notes` say what was passed over.
    """

    path: Path
    columns: list[str]
    fields: list[int]
    rows: list[str]
    lines: list[int]
    delimiter: str
    notes: list[str]

    def __len__(self) -> int:
        return len(self.rows)

    def __contains__(self, name: str) -> bool:
        return _folded(name) in self._places

    def index(self, name: str) -> int:
        places = self._places.get(_folded(name))
        if not places:
            shown = ", ".join(self.columns[:12]) + (", ..." if len(self.columns) > 12 else "")
            raise InputError(f"{self.path} has no column {name!r}: its columns are {shown}")
        exact = [place for place in places if self.columns[place] == name] or places
        if len(exact) > 1:
            raise InputError(f"{self.path} has {len(exact)} columns called {name!r}: rename one")
        return exact[0]

    def others(self, *names: str | None) -> list[str]:
        """Every column but the named ones."""
        taken = {self.index(name) for name in names if name is not None}
        return [name for place, name in enumerate(self.columns) if place not in taken]

    def text(self, name: str, *, allow_empty: bool = False) -> list[str]:
        cells = _column(self.rows, self.fields[self.index(name)])
        if not allow_empty and "" in cells:
            raise self.error(cells.index(""), f"the column {name!r} is empty")
        return cells

    def numbers(self, names: Sequence[str], *, empty: float | None = None) -> Array:
        """(rows, names) as float64. An empty cell is an error, unless `empty` stands in for it."""
        fields = [self.fields[self.index(name)] for name in names]
        try:
            pointed = (row.replace(",", ".") for row in self.rows)
            values = np.loadtxt(pointed, comments=None, delimiter=GAP, usecols=fields)
        except ValueError:
            values = np.fromiter((as_number(cell) for _, cell in self._cells(fields)), np.float64)
        values = values.reshape(len(self), len(names))
        for row, column in zip(*np.nonzero(~np.isfinite(values)), strict=True):
            cell = self.rows[row].split(GAP)[fields[column]].strip()
            if cell or empty is None:
                found = f"holds {cell[:40]!r}, not a number" if cell else "is empty"
                raise self.error(row, f"the column {names[column]!r} {found}")
            values[row, column] = empty
        self._check_decimal_commas(fields)
        return values

    def error(self, row: int, cause: str) -> InputError:
        return InputError(f"{self.path}, line {self.lines[row]}: {cause}")

    @cached_property
    def _places(self) -> dict[str, list[int]]:
        places: dict[str, list[int]] = {}
        for place, name in enumerate(self.columns):
            places.setdefault(_folded(name), []).append(place)
        return places

    def _cells(self, fields: list[int], holding: str = "") -> Iterator[tuple[int, str]]:
        """Each cell with its row, or only those `holding` a character."""
        for row, text in enumerate(self.rows):
            if holding in text:
                cells = text.split(GAP)
                yield from ((row, cells[at].strip()) for at in fields if holding in cells[at])

    def _check_decimal_commas(self, fields: list[int]) -> None:
        """Refuse commas that may as well be marking thousands."""
        row, marked = next(self._cells(fields, ","), (0, ""))
        if not marked:
            return
        if point := next(self._cells(fields, "."), None):
            raise self.error(
                row,
                f"{marked!r} has a comma, but {point[1]!r} on line {self.lines[point[0]]} has a "
                "point: use one decimal mark, and none for thousands",
            )
        if self.delimiter != ";" and all(_may_be_thousands(c) for _, c in self._cells(fields, ",")):
            raise self.error(
                row,
                f"the comma in {marked!r} may mark decimals or thousands: "
                "save the table with decimal points and no thousands marks",
            )


def read_table(
    path: Path, expected: Collection[str] = (), max_rows: int | None = None
) -> TextTable:
    """Read UTF-8 or UTF-16, gzipped or not. `expected` column names help to find the header."""
    with open_input(path, '"CSV UTF-8"') as file:
        text = io.TextIOWrapper(file, json.detect_encoding(file.peek(4)[:4]), newline="")
        return _parse(path, _lines(path, text), expected, max_rows)


def _lines(path: Path, file: TextIO) -> Iterator[str]:
    while line := file.readline(MAX_LINE_CHARACTERS):
        if len(line) == MAX_LINE_CHARACTERS:
            raise InputError(f"{path} has a line of over {MAX_LINE_CHARACTERS:,} characters")
        if "\0" in line:
            raise InputError(f'{path} is not a text file: save it as "CSV UTF-8"')
        yield line


def _parse(
    path: Path, lines: Iterator[str], expected: Collection[str], max_rows: int | None
) -> TextTable:
    first_lines = list(islice(lines, HEAD_ROWS))
    dialect = Detector().detect(_sample(first_lines), DELIMITERS)
    delimiter = (dialect and dialect.delimiter) or ","
    rows = _rows(path, chain(first_lines, lines), delimiter)
    head = list(islice(rows, HEAD_ROWS))
    start = _header_row(head, expected) if head else 0
    if len(head) < start + 2:
        raise InputError(f"{path} has no rows: a table is a header line and then a line a row")
    header = [name.strip() for name in head[start][1]]
    notes = [f"{path}, line {line}: passed over, above the header" for line, _ in head[:start]]
    body, numbers = _body(path, islice(chain(head[start + 1 :], rows), max_rows), len(header))
    named = [place for place, name in enumerate(header) if name and name != "Unnamed: 0"]
    for place in sorted(set(range(len(header))) - set(named)):
        if not any(_column(body, place)):
            continue
        if named and place > named[0]:
            raise InputError(f"{path}, line {head[start][0]}: column {place + 1} has no name")
        notes.append(f"{path}: column {place + 1} has no name, and is taken for a row index")
    columns = [header[place] for place in named]
    return TextTable(path, columns, named, body, numbers, delimiter, notes)


def _sample(lines: list[str]) -> str:
    """Fewer lines of a wide table, since detection is slow."""
    return "".join(lines[: max(5, 20_000 // max(map(len, lines), default=1))])


def _rows(path: Path, lines: Iterator[str], delimiter: str) -> Iterator[Row]:
    """The rows that hold anything, each with the line on which it starts."""
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    line = 1
    try:
        for cells in reader:
            if "".join(cells).strip():
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{path}, line {line}: {error}; check its quotation marks") from error


def _header_row(head: list[Row], expected: Collection[str]) -> int:
    """The first row as wide as the table, or nearly; one with an expected name goes first."""
    filled = [sum(map(bool, map(str.strip, cells))) for _, cells in head]
    usual = mode(reversed(filled))
    wide = [index for index, count in enumerate(filled) if count > usual / 2]
    names = set(map(_folded, expected))
    return next((i for i in wide if names.intersection(map(_folded, head[i][1]))), wide[0])


def _body(path: Path, rows: Iterator[Row], width: int) -> tuple[list[str], list[int]]:
    body, lines = [], []
    for line, cells in islice(rows, MAX_CELLS // width):
        body.append(GAP.join(cells if len(cells) == width else _fitted(path, line, cells, width)))
        lines.append(line)
    if next(rows, None):
        raise InputError(f"{path} has more than {MAX_CELLS:,} cells: split it, or take a part")
    return body, lines


def _fitted(path: Path, line: int, cells: list[str], width: int) -> list[str]:
    """Spreadsheets and people add or leave out empty cells at the end of a row."""
    if any(map(str.strip, cells[width:])):
        raise InputError(f"{path}, line {line}: {len(cells)} cells, but the header has {width}")
    return cells[:width] + [""] * (width - len(cells))


def _column(rows: list[str], field: int) -> list[str]:
    """Split from the nearer end, since a wide table has its labels first or last."""
    after = rows[0].count(GAP) - field
    if field <= after:
        return [row.split(GAP, field + 1)[field].strip() for row in rows]
    return [row.rsplit(GAP, after + 1)[1].strip() for row in rows]


def _folded(name: str) -> str:
    return "_".join(normalize("NFC", name).casefold().split())


def as_number(cell: str) -> float:
    """NaN for a cell that is no number. Python reads 2024_01 as one, but no table means it so."""
    if "_" in cell:
        return np.nan
    try:
        return float(cell.replace(",", ".").replace("\N{MINUS SIGN}", "-"))
    except ValueError:
        return np.nan


def _may_be_thousands(cell: str) -> bool:
    whole, _, rest = cell.lstrip("+-").partition(",")
    return 0 < len(whole) <= 3 and not whole.startswith("0") and len(rest) == 3
