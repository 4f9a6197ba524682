"""Finding the words of a text, in any script."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice, product, zip_longest
from typing import NamedTuple

from edgecombo_runtime.errors import InputError

Pronunciation = tuple[str, ...]
Variants = tuple[Pronunciation, ...]

MAX_WORD_LENGTH = 100
MAX_JOINED_VARIANTS = 32
# Symbols that are said aloud. All others count as punctuation.
SPOKEN_SYMBOLS = "&%+=@#°×÷$£€¥¢"  # noqa: RUF001
# A transcriber's note, such as <unk>, [door slams], {laugh} or ++NOISE++.
MARKER = re.compile(r"<[^<>\s][^<>]{0,40}>|\[[^\[\]]{1,40}\]|\{[^{}\s]{1,40}\}|\+\+\w{1,40}\+\+")

_BREAK = re.compile(
    r"[\s\u200b\u2012\u2014\u2015…;!?\"“”„«»()\[\]{}|\u3001\u3002\uff0c\uff01\uff1f\uff1a\uff1b]"
    r"|--|\.\.+"
    # These stay between digits: 1,000, 3:30, 1/2, and a range with an en dash.
    r"|(?<!\d)[,:/\u2013]|[,:/\u2013](?!\d)"
)
_PLAIN = str.maketrans(
    dict.fromkeys("\u2018\u2019\u02bc`\u00b4", "'")
    | dict.fromkeys("\u2010\u2011\u2013\u2212", "-")
    # A soft hyphen, and marks of direction, of joining and of byte order, are invisible.
    | dict.fromkeys("\u00ad\u200e\u200f\u2060\ufeff", "")
)
_SIGN = re.compile(r"(?<![.\-])(-|\.|-\.)\Z")


@dataclass(frozen=True)
class Word:
    """A word as it was written, and the ways to say it, the most usual first.

    `guessed` is true if no dictionary lists it and it was sounded out from its spelling.
    """

    text: str
    pronunciations: Variants
    guessed: bool = False


class UnknownWordError(InputError):
    """A word that the lexicon cannot pronounce."""

    def __init__(self, word: str) -> None:
        super().__init__(word)
        self.word = word

    def __str__(self) -> str:
        return f"no pronunciation is known for {self.word[:MAX_WORD_LENGTH]!r}; add it to a lexicon"


class RawWord(NamedTuple):
    """A word and the punctuation that touches it, which can tell 'em from em."""

    before: str
    text: str
    after: str


def fold(text: str) -> str:
    """The form under which a word is looked up: no case, and one kind of apostrophe and hyphen."""
    # The Turkish dotted capital I folds to an i with a second dot.
    return unicodedata.normalize("NFC", text.translate(_PLAIN).casefold().replace("i\u0307", "i"))


def tokenize(text: str) -> Iterator[RawWord]:
    for piece in _BREAK.split(MARKER.sub(" ", text)):
        spoken = [at for at, character in enumerate(piece) if _is_spoken(character)]
        if not spoken:
            continue
        start, end = spoken[0], spoken[-1] + 1
        while end < len(piece) and _is_accent(piece[end]):
            end += 1
        if piece[start].isdigit() and (sign := _SIGN.search(piece[:start].translate(_PLAIN))):
            start -= len(sign[0])
        if piece[start:end].strip("#=") or piece[start:end] == "=":
            yield RawWord(piece[:start], piece[start:end], piece[end:])


def concatenate(parts: Sequence[Variants]) -> Variants:
    """The ways to say several parts in a row."""
    joined = (tuple(chain.from_iterable(choice)) for choice in product(*parts))
    return tuple(islice(joined, MAX_JOINED_VARIANTS))


def interleave(readings: Sequence[Variants]) -> Variants:
    """The variants of several readings, in turns, so that the limit drops no whole reading."""
    in_turns = dict.fromkeys(filter(None, chain.from_iterable(zip_longest(*readings))))
    return tuple(islice(in_turns, MAX_JOINED_VARIANTS))


def _is_spoken(character: str) -> bool:
    return (character.isalnum() and character != "\u02bc") or character in SPOKEN_SYMBOLS


def _is_accent(character: str) -> bool:
    return unicodedata.category(character).startswith("M")
