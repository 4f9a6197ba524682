"""Tagging plain text, a sentence a line."""

import re
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from edgecombo_runtime.errors import InputError
from edgecombo_runtime.sequence.features import Token
from edgecombo_runtime.sequence.model import MAX_TOKENS, TaggerModel
from edgecombo_runtime.text import for_terminal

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


def tag_cells(model: TaggerModel, sequences: Sequence[Any], probabilities: bool) -> list[list[str]]:
    """For each item its tag and, if asked, the probabilities as "label=p", between tabs.

    A parser's are those of the phrases that start at the token, the outermost first.
    """
    cells = model.tag_many(sequences)
    if probabilities and model.is_parser:
        for items, phrases in zip(cells, model.parse_many(sequences), strict=True):
            for phrase in phrases:
                items[phrase.start] += f"\tNP={phrase.probability:.4f}"
    elif probabilities:
        form = "".join(f"\t{label.replace('%', '%%')}=%.4f" for label in model.labels)
        for items, rows in zip(cells, model.predict_proba_many(sequences), strict=True):
            items[:] = [t + form % tuple(row) for t, row in zip(items, rows.tolist(), strict=True)]
    return cells


def tag_text(model: TaggerModel, path: Path, text: str, probabilities: bool = False) -> str:
    """A line a token, with its columns and its tag between tabs; a blank line ends a sentence."""
    sentences = list(_sentences(path, text, len(model.columns)))
    if not sentences:
        raise InputError(f"{path} holds no text to tag")
    lines = []
    for tokens, items in zip(sentences, tag_cells(model, sentences, probabilities), strict=True):
        words = (token if isinstance(token, str) else "\t".join(token) for token in tokens)
        lines += [f"{word}\t{cells}\n" for word, cells in zip(words, items, strict=True)]
        lines.append("\n")
    return "".join(lines)


def for_standard_output(text: str) -> str:
    """On a terminal, control characters in the cells are shown as escapes."""
    if not sys.stdout.isatty():
        return text
    return re.sub(r"[^\t\n]+", lambda cell: for_terminal(cell[0]), text)


def _sentences(path: Path, text: str, columns: int) -> Iterable[Sequence[Token]]:
    for number, line in enumerate(text.split("\n"), 1):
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
                f"word{'/TAG' * (columns - 1)}, not {word[:40]!r}"
            )
    return [tuple(word.rsplit("/", columns - 1)) for word in words]
