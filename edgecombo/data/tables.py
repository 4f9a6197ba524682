"""CSV and TSV files as text cells, and from cells to numbers."""

import csv
import io
import json
from collections import deque
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, islice
from pathlib import Path
from statistics import mode
from typing import TextIO
from unicodedata import normalize

import numpy as np
from clevercsv import Detector

from edgecombo.data.numbers import MISSING, as_number, thousands_mark
from edgecombo_runtime.arrays import Array
from edgecombo_runtime.errors import InputError
from edgecombo_runtime.inputs import open_input

MAX_CELLS = 200_000_000
MAX_LINE_CHARACTERS = 10_000_000
DELIMITERS = [",", ";", "\t", "|"]
# The delimiter and the header are looked for in this many rows.
HEAD_ROWS = 30
# A quoted cell of a TSV file may span this many lines.
MAX_CELL_LINES = 100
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

    def row(self, index: int) -> list[str]:
        return [cell.strip() for cell in self.rows[index].split(GAP)]

    def numbers(self, names: Sequence[str], *, empty: float | None = None) -> Array:
        """(rows, names) as float64, with true and false as 1 and 0.

        A cell that is empty, NA or the like is an error, unless `empty` stands in for it.
        """
        fields = [self.fields[self.index(name)] for name in names]
        mark = "" if self._has_decimal_points(fields) else self._thousands_mark(fields)
        values = None if mark else self.plain_numbers(names)
        if values is None:
            cells = chain.from_iterable(self._cells(fields))
            values = np.fromiter((as_number(cell, mark) for cell in cells), np.float64)
            values = values.reshape(len(self), len(names))
        for row in np.flatnonzero(~np.isfinite(values).all(axis=1)).tolist():
            typed = self.row(row)
            for column in np.flatnonzero(~np.isfinite(values[row])).tolist():
                cell = typed[fields[column]]
                if empty is None or cell.lower() not in MISSING:
                    found = f"holds {cell[:40]!r}, not a number" if cell else "is empty"
                    raise self.error(row, f"the column {names[column]!r} {found}")
                values[row, column] = empty
        return values

    def plain_numbers(self, names: Sequence[str]) -> Array | None:
        """Quickly, with any mark taken for a decimal one. None unless every cell is a number."""
        fields = [self.fields[self.index(name)] for name in names]
        pointed = (row.replace(",", ".") for row in self.rows)
        try:
            return np.loadtxt(pointed, comments=None, delimiter=GAP, usecols=fields, ndmin=2)
        except ValueError:
            return None

    def cells(self, names: Sequence[str]) -> list[tuple[str, ...]]:
        """Each named column's cells. For many columns it is faster than `text`."""
        fields = [self.fields[self.index(name)] for name in names]
        return list(zip(*self._cells(fields), strict=True))

    def error(self, row: int, cause: str) -> InputError:
        return InputError(f"{self.path}, line {self.lines[row]}: {cause}")

    @cached_property
    def _places(self) -> dict[str, list[int]]:
        places: dict[str, list[int]] = {}
        for place, name in enumerate(self.columns):
            places.setdefault(_folded(name), []).append(place)
        return places

    def _cells(self, fields: list[int], holding: str = "") -> Iterator[list[str]]:
        """The cells in `fields` of each row, or only of the rows `holding` a character."""
        for text in self.rows:
            if holding in text:
                cells = text.split(GAP)
                yield [cells[field].strip() for field in fields]

    def _has_decimal_points(self, fields: list[int]) -> bool:
        """Settles the usual table at a glance: no commas, and a point such as 0.5's, or none."""
        if any("," in cell for cells in self._cells(fields, ",") for cell in cells):
            return False
        pointed = (cell for cells in self._cells(fields, ".") for cell in cells if "." in cell)
        first = list(islice(pointed, 1000))
        return not first or any(cell[-4:-3] != "." or cell[0] == "0" for cell in first)

    def _thousands_mark(self, fields: list[int]) -> str:
        return thousands_mark(zip(*self._cells(fields), strict=True), self.delimiter, self.error)


def read_table(
    path: Path,
    expected: Collection[str] = (),
    max_rows: int | None = None,
    encoding: str | None = None,
) -> TextTable:
    """Read a table, gzipped or not. `expected` column names help to find the header.

    `encoding` is for a file that is neither UTF-8 nor UTF-16.
    """
    with open_input(path, '"CSV UTF-8"') as file:
        detected = json.detect_encoding(file.peek(4)[:4])
        name = encoding if encoding and detected == "utf-8" else detected
        try:
            text = io.TextIOWrapper(file, name, newline="")
        except LookupError as error:
            raise InputError(f"--encoding {name} is no text encoding: try cp1252") from error
        try:
            return _parse(path, _lines(path, text), expected, max_rows)
        except UnicodeError as error:
            raise InputError(
                f"{path} is not {name.upper()} text: name its encoding, as in --encoding cp1252, "
                'or save it as "CSV UTF-8"'
            ) from error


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
    delimiter = _delimiter(first_lines)
    lines = chain(first_lines, lines)
    rows = _tsv_rows(lines, first_lines) if delimiter == "\t" else _rows(path, lines, delimiter)
    head = list(islice(rows, HEAD_ROWS))
    start = _header_row(head, expected) if head else 0
    if len(head) < start + 2:
        raise InputError(f"{path} has no rows: a table is a header line and then a line a row")
    header = [name.strip() for name in head[start][1]]
    notes = [f"{path}, line {line}: passed over, above the header" for line, _ in head[:start]]
    body, numbers = _body(path, islice(chain(head[start + 1 :], rows), max_rows), len(header))
    # A table that was copied from Markdown ends with its code fence.
    if len(body) > 1 and body[-1].strip(f"{GAP} ") == "```":
        del body[-1], numbers[-1]
    named = [place for place, name in enumerate(header) if name and name != "Unnamed: 0"]
    for place in sorted(set(range(len(header))) - set(named)):
        if not any(_column(body, place)):
            continue
        if named and place > named[0]:
            raise InputError(f"{path}, line {head[start][0]}: column {place + 1} has no name")
        notes.append(f"{path}: column {place + 1} has no name, and is taken for a row index")
    columns = [header[place] for place in named]
    return TextTable(path, columns, named, body, numbers, delimiter, notes)


def _delimiter(lines: list[str]) -> str:
    filled = [line for line in lines if line.strip()]
    tabs = {line.strip(" \r\n").count("\t") for line in filled}
    # Stray quotation marks mislead the detector, and lines with equally many tabs need none.
    if len(tabs) == 1 and tabs != {0} and not any(f"{d}\t" in filled[0] for d in ",;|"):
        return "\t"
    # Fewer lines of a wide table, since detection is slow.
    sample = "".join(lines[: max(5, 20_000 // max(map(len, lines), default=1))])
    dialect = Detector().detect(sample, DELIMITERS)
    return (dialect and dialect.delimiter) or ","


def _tsv_rows(lines: Iterator[str], first_lines: list[str]) -> Iterator[Row]:
    """Spreadsheets quote a TSV's cells as a CSV's, but most programs write quotation marks as text.

    So marks count as quoting only where that gives one whole row, and swallows no other.
    """
    counts = [line.count("\t") for line in first_lines if "\t" in line and '"' not in line]
    tabs = mode(counts or [line.count("\t") for line in first_lines])
    ahead: deque[str] = deque()
    number = 1
    while line := ahead.popleft() if ahead else next(lines, ""):
        cells, used = line.rstrip("\r\n").split("\t"), 1
        if '"' in line:
            ahead.extend(islice(lines, MAX_CELL_LINES - len(ahead)))
            reader = csv.reader([line, *ahead], delimiter="\t", skipinitialspace=True, strict=True)
            quoted: list[str] = []
            with suppress(csv.Error):
                quoted = next(reader)
            later = list(islice(ahead, reader.line_num - 1))
            whole_rows = sum(each.count("\t") >= tabs for each in (line, *later))
            if whole_rows <= 1 and len(quoted) in (tabs + 1, -1 if later else len(cells)):
                cells, used = quoted, reader.line_num
        if "".join(cells).strip():
            yield number, cells
        for _ in range(used - 1):
            ahead.popleft()
        number += used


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
