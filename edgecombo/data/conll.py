"""CoNLL-U files and CoNLL column files, as sentences of rows."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from statistics import mode
from typing import NamedTuple

from edgecombo_runtime.errors import InputError
from edgecombo_runtime.sequence.model import MAX_TOKENS
from edgecombo_runtime.sequence.plaintext import read_lines

FIELDS = ["id", "form", "lemma", "upos", "xpos", "feats", "head", "deprel", "deps", "misc"]
# The format is told from this many rows.
HEAD_ROWS = 200

_NOT_A_WORD = re.compile(r"\d+[-.]\d+")
_NAMED_COMMENT = re.compile(r"#\s*[\w.:-]+( id)?\s*=(?!\S*$)|#\s*(sent_id|text|newdoc|newpar)\b")


class Row(NamedTuple):
    line: int
    cells: list[str]


@dataclass(frozen=True)
class ConllFile:
    """`columns` are CoNLL-U's field names, or else "1", "2" and so on."""

    path: Path
    lines: list[str]
    columns: list[str]
    sentences: list[list[Row]]
    notes: list[str]

    @property
    def is_conllu(self) -> bool:
        return self.columns == FIELDS

    @property
    def word_column(self) -> int:
        """The first column, or the second where the first only counts the tokens."""
        counts = all(
            row.cells[0] == str(place)
            for rows in self.sentences
            for place, row in enumerate(rows, int(rows[0].cells[0] != "0"))
        )
        return int(self.is_conllu or (counts and len(self.columns) > 2))

    def index(self, name: str) -> int:
        """A column by its field name, or by its number from 1 (from the end if negative)."""
        key, count = name.strip().lower(), len(self.columns)
        if key in self.columns:
            return self.columns.index(key)
        if re.fullmatch(r"-?\d{1,4}", key) and 0 < abs(int(key)) <= count:
            return int(key) - 1 if int(key) > 0 else count + int(key)
        raise InputError(
            f"{self.path} has no column {name!r}: its columns are {', '.join(self.columns)}"
        )

    def column(self, index: int) -> list[list[str]]:
        return [[row.cells[index] for row in rows] for rows in self.sentences]

    def error(self, row: Row, cause: str) -> InputError:
        return _error(self.path, row, cause)


def read_conll(path: Path, lines: list[str] | None = None) -> ConllFile:
    """Read either format, as the content says. Multiword tokens and empty nodes are no words."""
    lines = read_lines(path) if lines is None else lines
    rows = [Row(number, _cells(line)) for number, line in enumerate(lines, 1)]
    head = [row.cells for row in rows[:10_000] if row.cells and row.cells[0][:1] != "#"][:HEAD_ROWS]
    head = head or [row.cells for row in rows if row.cells][:HEAD_ROWS]
    if not head:
        raise InputError(f"{path} holds no sentences")
    width = mode(map(len, head))
    numbered = 2 * sum(cells[0].isdecimal() for cells in head) > len(head)
    conllu = ".conllu" in path.name.lower() or (numbered and width == len(FIELDS))
    notes: list[str] = []
    sentences = list(_conllu(path, rows, notes) if conllu else _columns(path, rows, width, notes))
    if not sentences:
        raise InputError(f"{path} holds no sentences")
    if len(longest := max(sentences, key=len)) > MAX_TOKENS:
        cause = f"a sentence of over {MAX_TOKENS:,} tokens; put a blank line after each sentence"
        raise _error(path, longest[0], cause)
    columns = FIELDS if conllu else [str(number) for number in range(1, width + 1)]
    return ConllFile(path, lines, columns, sentences, notes)


def _cells(line: str) -> list[str]:
    """Between runs of tabs if there are any, so that a word may hold a space; else of spaces."""
    # Files that were joined keep their byte order marks.
    line = line.strip(" \t\ufeff")
    if not line or line.isspace():
        return []
    cells = [cell.strip(" ") for cell in line.split("\t")] if "\t" in line else line.split(" ")
    return list(filter(None, cells))


def _error(path: Path, row: Row, cause: str) -> InputError:
    return InputError(f"{path}, line {row.line}: {cause}")


def _conllu(path: Path, rows: list[Row], notes: list[str]) -> Iterator[list[Row]]:
    """A sentence starts at word 1, so blank lines that an editor lost or added change nothing."""
    sentence: list[Row] = []
    others = 0
    for row in rows:
        if not row.cells or row.cells[0].lstrip('"').startswith("#"):
            continue
        if len(row.cells) != len(FIELDS):
            raise _error(path, row, f"{len(row.cells)} fields, but CoNLL-U has 10 between tabs")
        number = row.cells[0]
        if number == "1" and sentence:
            yield sentence
            sentence = []
        if number == str(len(sentence) + 1):
            sentence.append(row)
        elif _NOT_A_WORD.fullmatch(number):
            others += 1
        else:
            raise _error(path, row, f"the word's ID is {number[:20]!r}, not {len(sentence) + 1}")
    if sentence:
        yield sentence
    if others:
        notes.append(f"{path}: {others:,} multiword tokens and empty nodes are not words to tag.")


def _columns(path: Path, rows: list[Row], width: int, notes: list[str]) -> Iterator[list[Row]]:
    sentence: list[Row] = []
    marks = 0
    for row in rows:
        cells = row.cells
        is_mark = bool(cells) and (
            cells[0] == "-DOCSTART-" or (not sentence and _is_comment(cells, width))
        )
        marks += is_mark
        if is_mark or not cells:
            if sentence:
                yield sentence
            sentence = []
        elif len(cells) != width:
            raise _error(path, row, f"{len(cells)} columns, but most lines have {width}")
        else:
            sentence.append(row)
    if sentence:
        yield sentence
    if marks:
        notes.append(f"{path}: {marks:,} comment and -DOCSTART- lines are not words to tag.")


def _is_comment(cells: list[str], width: int) -> bool:
    """A "#" is a word too, where its line has the columns of one."""
    return cells[0].startswith("#") and (
        len(cells) != width or bool(_NAMED_COMMENT.match(" ".join(cells)))
    )
