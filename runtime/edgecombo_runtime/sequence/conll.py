"""CoNLL-U files and CoNLL column files, as sentences of words with cells."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain, islice, pairwise, tee
from pathlib import Path
from statistics import mode
from typing import Any

from edgecombo_runtime.errors import InputError
from edgecombo_runtime.inputs import read_text_blocks
from edgecombo_runtime.sequence.model import MAX_TOKENS

SUFFIXES = {".conllu", ".conll", ".bio", ".iob", ".iob2"}
FIELDS = ["id", "form", "lemma", "upos", "xpos", "feats", "head", "deprel", "deps", "misc"]
# The format is told from this many lines.
HEAD_LINES = 1000

# In place of a word's position in its sentence: a line that is passed over, or also counted.
_BLANK, _SKIPPED = 0, -1
_NOT_A_WORD = re.compile(r"\d+[-.]\d+")
_NAMED_COMMENT = re.compile(r"#\s*[\w.:-]+( id)?\s*=(?!\S*$)|#\s*(sent_id|text|newdoc|newpar)\b")


@dataclass
class ConllFile:
    """A file, or a run of its sentences. `columns` are CoNLL-U's fields, or "1", "2" and so on.

    `cells` holds all the words' cells in one list, which is much quicker than a list a word.
    `word_lines` has each word's index in `lines`, and `starts` the first word of each sentence.
    """

    path: Path
    columns: list[str]
    first_line_number: int = 1
    lines: list[str] = field(default_factory=list)
    cells: list[str] = field(default_factory=list)
    word_lines: list[int] = field(default_factory=list)
    starts: list[int] = field(default_factory=list)
    skipped_lines: int = 0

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

    def tokens(self, columns: Sequence[str]) -> list[Any]:
        """Each sentence as a tagger that reads these columns takes it."""
        cells = [self.flat_column(self.index(name)) for name in columns]
        tokens = cells[0] if len(cells) == 1 else list(zip(*cells, strict=True))
        return [tokens[start:end] for start, end in self.sentences]

    def is_filled(self, name: str) -> bool:
        return set(self.flat_column(self.index(name))) != {"_"}

    def matching_columns(self, trained_on: list[str], target: str | None = None) -> list[str]:
        """This file's equivalents of the columns that a model was trained on."""
        columns = trained_on
        if self.is_conllu and not set(columns) <= set(self.columns):
            columns = ["form", "xpos" if self.is_filled("xpos") else "upos"][: len(columns)]
        elif not self.is_conllu:
            steps = [
                int(c) - int(columns[0]) if c.isdecimal() else i for i, c in enumerate(columns)
            ]
            columns = [str(self.word_column + 1 + step) for step in steps]
        if self.is_conllu and target and target in columns:
            raise InputError(
                f"this model reads the {target.upper()} field of {self.path}, so it cannot be "
                "tested on it: choose the field of the right tags with --label"
            )
        if len(columns) < len(trained_on) or not set(columns) <= set(self.columns) - {target}:
            raise InputError(
                f"{self.path} has {_column_count(self.columns)}, but the model reads "
                f"{len(trained_on)}{', and the right tags take another' if target else ''}"
            )
        return columns

    def error(self, word: int, cause: str) -> InputError:
        return _error(self.path, self.first_line_number + self.word_lines[word], cause)


def read_conll(path: Path, encoding: str | None = None) -> ConllFile:
    return next(conll_blocks(path, read_lines(path, encoding)))


def read_lines(path: Path, encoding: str | None = None) -> Iterator[str]:
    for block in read_text_blocks(path, encoding=encoding):
        yield from block.removesuffix("\n").split("\n")


def has_conll_name(path: Path) -> bool:
    return not SUFFIXES.isdisjoint(suffix.lower() for suffix in path.suffixes)


def head_rows(lines: Iterable[str]) -> list[list[str]]:
    """The cells of the first lines, less comments. A blank line has none."""
    rows = list(map(_cells, islice(lines, HEAD_LINES)))
    words = [cells for cells in rows if not cells or cells[0][0] != "#"]
    return words if any(words) else rows


def conll_blocks(path: Path, lines: Iterable[str], size: int | None = None) -> Iterator[ConllFile]:
    """Runs of whole sentences, of about `size` lines; the content says which format it is."""
    lines = iter(lines)
    head = list(islice(lines, HEAD_LINES))
    if not (rows := list(filter(None, head_rows(head)))):
        raise InputError(f"{path} holds no sentences")
    width = mode(map(len, rows))
    numbered = 2 * sum(cells[0].isdecimal() for cells in rows) > len(rows)
    lines, copy = tee(chain(head, lines))
    if ".conllu" in path.name.lower() or (numbered and width == len(FIELDS)):
        block, words = ConllFile(path, FIELDS), _conllu_words(path, copy)
    else:
        block = ConllFile(path, [str(n + 1) for n in range(width)])
        words = _column_words(path, copy, width)
    for line, (position, cells) in zip(lines, words, strict=True):
        if position == 1:
            if size and block.starts and len(block.lines) >= size:
                yield block
                block = ConllFile(path, block.columns, block.first_line_number + len(block.lines))
            block.starts.append(len(block.word_lines))
        elif position > MAX_TOKENS:
            cause = f"a sentence of over {MAX_TOKENS:,} tokens"
            raise block.error(block.starts[-1], f"{cause}; put a blank line after each sentence")
        if position > 0:
            block.cells += cells
            block.word_lines.append(len(block.lines))
        elif position == _SKIPPED:
            block.skipped_lines += 1
        block.lines.append(line)
    if not block.starts:
        raise InputError(f"{path} holds no sentences")
    yield block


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


def _column_count(cells: list[str]) -> str:
    return f"{len(cells)} column{'s' * (len(cells) != 1)}"


def _conllu_words(path: Path, lines: Iterable[str]) -> Iterator[tuple[int, list[str]]]:
    """A sentence starts at word 1, so blank lines that an editor lost or added change nothing."""
    position = 0
    for number, cells in enumerate(map(_cells, lines), 1):
        if not cells or cells[0].startswith(("#", '"#')):
            yield _BLANK, cells
        elif len(cells) != len(FIELDS):
            raise _error(path, number, f"{len(cells)} fields, but CoNLL-U has 10 between tabs")
        elif cells[0] in ("1", str(position + 1)):
            position = int(cells[0])
            yield position, cells
        elif _NOT_A_WORD.fullmatch(cells[0]):
            yield _SKIPPED, cells
        else:
            raise _error(path, number, f"the word's ID is {cells[0][:20]!r}, not {position + 1}")


def _column_words(path: Path, lines: Iterable[str], width: int) -> Iterator[tuple[int, list[str]]]:
    position = 0
    for number, cells in enumerate(map(_cells, lines), 1):
        if not cells or cells[0] == "-DOCSTART-" or (not position and _is_comment(cells, width)):
            position = 0
            yield _SKIPPED if cells else _BLANK, cells
        elif len(cells) != width:
            raise _error(path, number, f"{_column_count(cells)}, but most lines have {width}")
        else:
            position += 1
            yield position, cells


def _is_comment(cells: list[str], width: int) -> bool:
    """A "#" is a word too, where its line has the columns of one."""
    return cells[0].startswith("#") and (
        len(cells) != width or bool(_NAMED_COMMENT.match(" ".join(cells)))
    )
