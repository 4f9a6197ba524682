"""Tokens as numbers. Training calls this code too.

A token's *atoms* are what its features are made of: hashes of its word, shape and other columns,
and its first and last letters. Its *record* is its atoms as uint32, and is cached.
"""

import struct
from codecs import utf_32_le_encode
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from itertools import groupby
from typing import Any, TypeVar
from unicodedata import category, normalize
from zlib import crc32

import numpy as np

from edgecombo_runtime.arrays import Array
from edgecombo_runtime.errors import InputError

Token = str | tuple[str, ...]
Key = TypeVar("Key")
Value = TypeVar("Value")

# Features look this many tokens to each side.
REACH = 2
AFFIX = 6
ATOMS = (
    "one",
    "word",
    "shape",
    "length",
    *(f"first{place}" for place in range(1, AFFIX + 1)),
    *(f"last{place}" for place in range(AFFIX, 0, -1)),
)
ATOM_MASK = 2**23 - 1
LONG_WORD = 12
CACHED_TOKENS = 30_000

_UINT32 = np.dtype("<u4")
_pack_atoms = struct.Struct("<4I24s24s").pack
# A shape is the runs of these kinds of character: "McKay-2b" is "AaAa-0a".
_KINDS = {"Lu": "A", "Lt": "A", "Ll": "a", "Lo": "x", "Lm": "x", "Mn": "", "Mc": "", "Nd": "0"}


def atom(text: str) -> int:
    return crc32(text.encode("utf-8", "surrogatepass")) & ATOM_MASK


class _Memo(dict[Key, Value]):
    """A function's recent results. A hit costs a third of one in an `lru_cache`."""

    __slots__ = ("_function",)

    def __init__(self, function: Callable[[Key], Value]) -> None:
        self._function = function

    def __missing__(self, key: Key) -> Value:
        if len(self) >= CACHED_TOKENS:
            self.clear()
        self[key] = value = self._function(key)
        return value


_kinds: _Memo[int, str] = _Memo(lambda code: _KINDS.get(category(chr(code)), chr(code)))
_shapes: _Memo[str, int] = _Memo(lambda kinds: atom("".join([k for k, _ in groupby(kinds)])))
_LOWER_SHAPE, _TITLE_SHAPE = atom("a"), atom("Aa")


class _WordRecords(dict[str, bytes]):
    """New words take much of a tagger's time, so this makes as few calls as it can."""

    __slots__ = ()

    def __missing__(self, token: str) -> bytes:
        if len(self) >= CACHED_TOKENS:
            self.clear()
        word = normalize("NFC", token)
        is_alphabetic, length = word.isalpha(), len(word)
        if is_alphabetic and word.islower():
            lower, shape = word, _LOWER_SHAPE
        elif is_alphabetic and word[0].isupper() and word[1:].islower():
            lower, shape = word.lower(), _TITLE_SHAPE
        else:
            lower, shape = word.lower(), _shapes[word.translate(_kinds)]
        # Six spaces on each side fill up a short word, and packing keeps six letters of each slice.
        letters = utf_32_le_encode(f"      {lower}      ", "surrogatepass")[0]
        hashed = crc32(lower.encode("utf-8", "surrogatepass")) & ATOM_MASK
        length = length if length < LONG_WORD else LONG_WORD
        self[token] = record = _pack_atoms(1, hashed, shape, length, letters[24:], letters[-48:])
        return record


@cache
def records_for(columns: int) -> Mapping[Any, bytes]:
    """Tokens' records: the word's atoms, then one for each further column."""
    if columns == 1:
        return _WordRecords()
    words = records_for(1)
    further: _Memo[tuple[str, ...], bytes] = _Memo(
        lambda values: struct.pack(f"<{columns - 1}I", *(atom(normalize("NFC", v)) for v in values))
    )

    def record(token: tuple[str, ...]) -> bytes:
        if not isinstance(token, tuple) or len(token) != columns:
            raise TypeError
        return words[token[0]] + further[token[1:]]

    return _Memo(record)


@cache
def _blank_record(columns: int) -> bytes:
    return b"\x01" + bytes(4 * (len(ATOMS) + columns - 1) - 1)


def atoms_of(sentences: Sequence[Sequence[Token]], columns: int, length: int = 0) -> Array:
    """A row of atoms a token, with `REACH` blank rows around each sentence.

    Given a `length`, sentences are filled up to it with blank rows.
    """
    record_of, blank = records_for(columns).__getitem__, _blank_record(columns)
    rows = [blank * REACH]
    try:
        for sentence in sentences:
            rows += map(record_of, sentence)
            rows.append(blank * (REACH + (length and length - len(sentence))))
    except TypeError:
        expected = "a string" if columns == 1 else f"a tuple of {columns} strings, the word first"
        raise InputError(f"for this model, each token must be {expected}") from None
    records = b"".join(rows)
    return np.ndarray((len(records) // len(blank), len(blank) // 4), _UINT32, records)


def token_positions(lengths: Array) -> Array:
    """Where the tokens stand among the keys of `atoms_of`, when no `length` was given."""
    blanks_before = REACH * np.arange(len(lengths))
    positions: Array = np.arange(lengths.sum()) + np.repeat(blanks_before, lengths)
    return positions
