"""Tagging plain text, a sentence a line."""

import io
import re
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from edgecombo_runtime.errors import InputError
from edgecombo_runtime.inputs import open_input
from edgecombo_runtime.sequence.features import Token
from edgecombo_runtime.sequence.model import MAX_TOKENS, TaggerModel
from edgecombo_runtime.text import for_terminal

MAX_TEXT_CHARACTERS = 500_000_000

_MARKS = r'()\[\]{}"“”„«»,;:!?…¿¡'
_WORD = re.compile(f"[^{_MARKS}](?:.*[^{_MARKS}])?")
_FULL_STOP = re.compile(rf"(?<=[^\s.])\.(?=[\s{_MARKS}]*$)")


def read_lines(path: Path) -> list[str]:
    """The lines of a UTF-8 file, gzipped or not."""
    with open_input(path, "UTF-8") as file, io.TextIOWrapper(file, "utf-8-sig") as text:
        parts: list[str] = []
        while len(parts) * 10**6 <= MAX_TEXT_CHARACTERS and (part := text.read(10**6)):
            parts.append(part)
    if len(parts) * 10**6 > MAX_TEXT_CHARACTERS:
        raise InputError(f"{path} has over {MAX_TEXT_CHARACTERS:,} characters: split it")
    return "".join(parts).split("\n")


def words_of(line: str) -> list[str]:
    """Split at spaces; part brackets, quotes, commas and the like, and the last full stop."""
    words = []
    for piece in _FULL_STOP.sub(" .", line).split():
        word = _WORD.search(piece)
        words += [*piece[: word.start()], word[0], *piece[word.end() :]] if word else [*piece]
    return words


def tags_as_cells(
    model: TaggerModel, sequences: Sequence[Any], probabilities: bool
) -> list[list[list[str]]]:
    """For each item its tag and, if asked, the probabilities as "label=p" cells.

    A parser's are those of the phrases that start at the token, the outermost first.
    """
    cells = [[[tag] for tag in tags] for tags in model.tag_many(sequences)]
    if probabilities and model.is_parser:
        for items, phrases in zip(cells, model.parse_many(sequences), strict=True):
            for phrase in phrases:
                items[phrase.start].append(f"NP={phrase.probability:.4f}")
    elif probabilities:
        for items, rows in zip(cells, model.predict_proba_many(sequences), strict=True):
            for item, row in zip(items, rows.tolist(), strict=True):
                item += [f"{label}={p:.4f}" for label, p in zip(model.labels, row, strict=True)]
    return cells


def tag_text_file(model: TaggerModel, path: Path, probabilities: bool = False) -> str:
    """A line a token, with its columns and its tag between tabs; a blank line ends a sentence."""
    if model.reads_frames:
        raise InputError("this model tags frames of numbers: give `edgecombo run` a table")
    sentences = list(_sentences(path, len(model.columns)))
    if not sentences:
        raise InputError(f"{path} holds no text to tag")
    lines = []
    for tokens, items in zip(
        sentences, tags_as_cells(model, sentences, probabilities), strict=True
    ):
        for token, cells in zip(tokens, items, strict=True):
            lines.append("\t".join([*([token] if isinstance(token, str) else token), *cells]))
        lines.append("")
    return "".join(f"{line}\n" for line in lines)


def for_standard_output(text: str) -> str:
    """On a terminal, control characters in the cells are shown as escapes."""
    if not sys.stdout.isatty():
        return text
    return re.sub(r"[^\t\n]+", lambda cell: for_terminal(cell[0]), text)


def _sentences(path: Path, columns: int) -> Iterable[Sequence[Token]]:
    for number, line in enumerate(read_lines(path), 1):
        words = words_of(line) if columns == 1 else line.split()
        if len(words) > MAX_TOKENS:
            raise InputError(
                f"{path}, line {number}: over {MAX_TOKENS:,} tokens; put a sentence on each line"
            )
        tokens = [tuple(word.rsplit("/", columns - 1)) for word in words]
        for word, token in zip(words, tokens, strict=True):
            if len(token) != columns:
                raise InputError(
                    f"{path}, line {number}: this model reads {columns} columns, so write each "
                    f"token as word{'/TAG' * (columns - 1)}, not {word[:40]!r}"
                )
        if words:
            yield words if columns == 1 else tokens
