"""CoNLL-U files and CoNLL column files, as sentences of words with cells."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice, pairwise
from pathlib import Path
from statistics import mode

from edgecombo.report.outcome import counted
from edgecombo_runtime.errors import InputError
from edgecombo_runtime.inputs import read_text
from edgecombo_runtime.sequence.model import MAX_TOKENS

SUFFIXES = {".conllu", ".conll", ".bio", ".iob", ".iob2"}
FIELDS = ["id", "form", "lemma", "upos", "xpos", "feats", "head", "deprel", "deps", "misc"]
# The format is told from this many lines.
HEAD_LINES = 1000

_NOT_A_WORD = re.compile(r"\d+[-.]\d+")
_NAMED_COMMENT = re.compile(r"#\s*[\w.:-]+( id)?\s*=(?!\S*$)|#\s*(sent_id|text|newdoc|newpar)\b")


@dataclass(frozen=True)
class ConllFile:
    """`columns` are CoNLL-U's field names, or else "1", "2" and so on.

    `cells` holds one word's after another's: a list for each word would cost more than the reading.
    `word_lines` has each word's line number, and `starts` the first word of each sentence.
    """

    path: Path
    lines: list[str]
    columns: list[str]
    cells: list[str] = field(default_factory=list)
    word_lines: list[int] = field(default_factory=list)
    starts: list[int] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def is_conllu(self) -> bool:
        return self.columns == FIELDS

    @cached_property
    def word_column(self) -> int:
        """The first column, or the second where the first only counts the tokens."""
        counts = (
            cell == str(place)
            for cells in self.column(0)
            for place, cell in enumerate(cells, int(cells[0] != "0"))
        )
        return int(self.is_conllu or (len(self.columns) > 2 and all(counts)))

    @property
    def sentences(self) -> Iterator[tuple[int, int]]:
        """Each sentence's first word, and the word after its last."""
        return pairwise([*self.starts, len(self.word_lines)])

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

    def flat_column(self, index: int) -> list[str]:
        return self.cells[index :: len(self.columns)]

    def column(self, index: int) -> list[list[str]]:
        cells = self.flat_column(index)
        return [cells[start:end] for start, end in self.sentences]

    def row(self, word: int) -> list[str]:
        return self.cells[word * len(self.columns) : (word + 1) * len(self.columns)]

    def error(self, word: int, cause: str) -> InputError:
        return _error(self.path, self.word_lines[word], cause)


def read_conll(path: Path, text: str | None = None) -> ConllFile:
    """Read either format, as the content says. Multiword tokens and empty nodes are no words."""
    lines = (read_text(path) if text is None else text).split("\n")
    head = [cells for cells in map(_cells, lines[:HEAD_LINES]) if cells and cells[0][0] != "#"]
    head = head or list(islice(filter(None, map(_cells, lines)), HEAD_LINES))
    if not head:
        raise InputError(f"{path} holds no sentences")
    width = mode(map(len, head))
    numbered = 2 * sum(cells[0].isdecimal() for cells in head) > len(head)
    if ".conllu" in path.name.lower() or (numbered and width == len(FIELDS)):
        _fill_from_conllu(file := ConllFile(path, lines, FIELDS))
    else:
        _fill_from_columns(file := ConllFile(path, lines, [str(n + 1) for n in range(width)]))
    if not file.starts:
        raise InputError(f"{path} holds no sentences")
    for start, end in file.sentences:
        if end - start > MAX_TOKENS:
            cause = f"a sentence of over {MAX_TOKENS:,} tokens"
            raise file.error(start, f"{cause}; put a blank line after each sentence")
    return file


def _cells(line: str) -> list[str]:
    """Between runs of tabs if there are any, so that a word may hold a space; else of spaces."""
    # Files that were joined keep their byte order marks.
    line = line.strip(" \t\ufeff")
    if not line or line.isspace():
        return []
    if "\t" not in line:
        cells = line.split(" ")
    elif " " not in line:
        cells = line.split("\t")
    else:
        cells = [cell.strip(" ") for cell in line.split("\t")]
    return cells if all(cells) else list(filter(None, cells))


def _error(path: Path, line: int, cause: str) -> InputError:
    return InputError(f"{path}, line {line}: {cause}")


def _fill_from_conllu(file: ConllFile) -> None:
    """A sentence starts at word 1, so blank lines that an editor lost or added change nothing."""
    path, words, others = file.path, 0, 0
    for line, cells in enumerate(map(_cells, file.lines), 1):
        if not cells or cells[0].startswith(("#", '"#')):
            continue
        if len(cells) != len(FIELDS):
            raise _error(path, line, f"{len(cells)} fields, but CoNLL-U has 10 between tabs")
        number = cells[0]
        if number == "1":
            words = 0
            file.starts.append(len(file.word_lines))
        if number == str(words + 1):
            words += 1
            file.cells.extend(cells)
            file.word_lines.append(line)
        elif _NOT_A_WORD.fullmatch(number):
            others += 1
        else:
            raise _error(path, line, f"the word's ID is {number[:20]!r}, not {words + 1}")
    if others:
        file.notes.append(f"{path}: multiword tokens and empty nodes, not tagged: {others:,}.")


def _fill_from_columns(file: ConllFile) -> None:
    path, width, is_open, marks = file.path, len(file.columns), False, 0
    for line, cells in enumerate(map(_cells, file.lines), 1):
        if not cells or cells[0] == "-DOCSTART-" or (not is_open and _is_comment(cells, width)):
            marks += bool(cells)
            is_open = False
            continue
        if len(cells) != width:
            found = counted(len(cells), "column")
            raise _error(path, line, f"{found}, but most lines have {width}")
        if not is_open:
            is_open = True
            file.starts.append(len(file.word_lines))
        file.cells.extend(cells)
        file.word_lines.append(line)
    if marks:
        file.notes.append(f"{path}: comment and -DOCSTART- lines, not tagged: {marks:,}.")


def _is_comment(cells: list[str], width: int) -> bool:
    """A "#" is a word too, where its line has the columns of one."""
    return cells[0].startswith("#") and (
        len(cells) != width or bool(_NAMED_COMMENT.match(" ".join(cells)))
    )
