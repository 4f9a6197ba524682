"""Tagging a file of text a block at a time. It comes back in its own format, with the tags."""

import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from statistics import mode
from typing import Any

from edgecombo_runtime.errors import InputError
from edgecombo_runtime.sequence import conll
from edgecombo_runtime.sequence.atoms import Token
from edgecombo_runtime.sequence.model import TaggerModel
from edgecombo_runtime.sequence.plaintext import sentences_of
from edgecombo_runtime.text import for_terminal

BLOCK_TOKENS = 16_000
# A tag of the usual tag sets, such as NNP, PRP$ or B-loc.
_TAG = re.compile(r"[A-Z][A-Z$]*([-_]\S+)?")


def tag_file(
    model: TaggerModel, path: Path, probabilities: bool = False, encoding: str | None = None
) -> Iterator[str]:
    lines = conll.read_lines(path, encoding)
    head = list(islice(lines, conll.HEAD_LINES))
    is_conll = conll.has_conll_name(path) or _has_columns(model, head)
    return (_tag_conll if is_conll else _tag_plain)(model, path, chain(head, lines), probabilities)


def for_standard_output(pieces: Iterable[str]) -> Iterable[str]:
    """On a terminal, control characters in the cells are shown as escapes."""
    if not sys.stdout.isatty():
        return pieces
    return (re.sub(r"[^\t\n]+", lambda cell: for_terminal(cell[0]), piece) for piece in pieces)


def _has_columns(model: TaggerModel, head: list[str]) -> bool:
    """Whether a line is a token. Lines of equal length may still be short sentences."""
    rows = list(filter(None, conll.head_rows(head)))
    width = mode(map(len, rows)) if rows else 0
    even = [cells for cells in rows if len(cells) == width]
    if not rows or len(even) < 0.9 * len(rows):
        return False
    reads_tags = len(model.columns) > 1
    # Plain text for a model that reads tags has a slash in every token.
    if reads_tags and all("/" in cell for cells in rows for cell in cells):
        return False
    if width == 1 or _mostly("\t" in line.strip() for line in head if line[:1].strip("#")):
        return len(rows) + width > 2 and _mostly(" " not in "".join(cells) for cells in even)
    # Punctuation is its own tag in some tag sets, but also ends a sentence.
    labels = {label for label in model.labels if re.search(r"\w", label)}
    has_lower_case = any(cells[0] != cells[0].upper() for cells in even)

    def holds_tags(column: Sequence[str]) -> bool:
        repeats = len(column) / len(set(column))
        in_capitals = has_lower_case and _mostly(map(_TAG.fullmatch, column))
        return _mostly(cell in labels for cell in column) or (
            (in_capitals or repeats >= 4) if reads_tags else (in_capitals and repeats >= 2)
        )

    return rows[0][0] == "-DOCSTART-" or any(
        map(holds_tags, islice(zip(*even, strict=True), 1, None))
    )


def _mostly(facts: Iterable[object]) -> bool:
    truths = list(map(bool, facts))
    return 2 * sum(truths) > len(truths)


def _tag_plain(
    model: TaggerModel, path: Path, lines: Iterable[str], probabilities: bool
) -> Iterator[str]:
    """A line a token, with its columns and its tag between tabs; a blank line ends a sentence."""
    block = None
    for block in _blocks(sentences_of(path, lines, len(model.columns))):
        for tokens, answers in zip(block, _answers(model, block, probabilities), strict=True):
            words = (token if isinstance(token, str) else "\t".join(token) for token in tokens)
            yield (
                "".join([f"{w}\t{cells}\n" for w, cells in zip(words, answers, strict=True)]) + "\n"
            )
    if block is None:
        raise InputError(f"{path} holds no text to tag")


def _blocks(sentences: Iterable[Sequence[Token]]) -> Iterator[list[Sequence[Token]]]:
    block, size = [], 0
    for sentence in sentences:
        block.append(sentence)
        size += len(sentence)
        if size >= BLOCK_TOKENS:
            yield block
            block, size = [], 0
    if block:
        yield block


def _tag_conll(
    model: TaggerModel, path: Path, lines: Iterable[str], probabilities: bool
) -> Iterator[str]:
    """CoNLL-U gets its target field filled in, and anything else in MISC; other files a column."""
    target, columns, ending = model.metadata["target"], None, ""
    field = conll.FIELDS.index(target) if target in conll.FIELDS[:-1] else None
    for block in conll.conll_blocks(path, lines, BLOCK_TOKENS):
        columns, is_conllu = columns or block.matching_columns(model.columns), block.is_conllu
        answers = chain.from_iterable(_answers(model, block.tokens(columns), probabilities))
        for word, (line, answer) in enumerate(zip(block.word_lines, answers, strict=True)):
            cells = block.row(word)
            tag, *more = answer.split("\t")
            if not is_conllu:
                cells += tag, *more
            elif field is None:
                more.insert(0, f"Tag={tag}")
            else:
                cells[field] = tag
            if is_conllu and more:
                cells[-1] = "|".join([*{cells[-1]} - {"_"}, *more])
            block.lines[line] = ("\t" if is_conllu or "\t" in block.lines[line] else " ").join(
                cells
            )
        # Line ends are held back, so that the file ends with exactly one blank line.
        text = "\n".join([*block.lines, ""])
        body = text.rstrip("\n")
        yield ending + body
        ending = text[len(body) :]
    yield "\n\n"


def _answers(model: TaggerModel, sequences: Sequence[Any], probabilities: bool) -> list[list[str]]:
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
