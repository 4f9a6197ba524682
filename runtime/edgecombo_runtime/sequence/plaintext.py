"""Plain text, a sentence a line, as tokens."""

import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from edgecombo_runtime.errors import InputError
from edgecombo_runtime.sequence.atoms import Token
from edgecombo_runtime.sequence.model import MAX_TOKENS

_MARKS = r'()\[\]{}"“”„«»,;:!?…¿¡'
_WORD = re.compile(f"[^{_MARKS}](?:.*[^{_MARKS}])?")
_FULL_STOP = re.compile(rf"(?<=[^\s.])\.(?=[\s{_MARKS}]*$)")


def words_of(line: str) -> list[str]:
    """Split at spaces; part brackets, quotes, commas and the like, and the last full stop."""
    words = []
    for piece in _FULL_STOP.sub(" .", line).split():
        if piece.isalnum():
            words.append(piece)
        elif word := _WORD.search(piece):
            words += [*piece[: word.start()], word[0], *piece[word.end() :]]
        else:
            words += piece
    return words


def sentences_of(path: Path, lines: Iterable[str], columns: int) -> Iterator[Sequence[Token]]:
    for number, line in enumerate(lines, 1):
        words = words_of(line) if columns == 1 else line.split()
        if len(words) > MAX_TOKENS:
            raise InputError(
                f"{path}, line {number}: over {MAX_TOKENS:,} tokens; put a sentence on each line"
            )
        if words:
            yield words if columns == 1 else _tokens(words, columns, f"{path}, line {number}")


def _tokens(words: list[str], columns: int, place: str) -> list[Token]:
    for word in words:
        if word.count("/") < columns - 1:
            raise InputError(
                f"{place}: this model reads {columns} columns, so write each token as "
                f"word{'/TAG' * (columns - 1)}, not {word[:40]!r}; "
                "name a file of columns .conll"
            )
    return [tuple(word.rsplit("/", columns - 1)) for word in words]
