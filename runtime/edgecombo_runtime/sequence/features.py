"""Token features, computed for many tokens at once. Training calls this code too.

A token is described by a few numbers, its *atoms*: hashes of its word, shape and other columns, and
its first and last letters. A feature is a conjunction of atoms from a window of tokens, and its
32-bit *key* is their sum under random multipliers. So all features are one matrix product.
"""

import struct
from codecs import utf_32_le_encode
from collections.abc import Sequence
from functools import cache, lru_cache
from itertools import groupby
from unicodedata import category, normalize
from zlib import crc32

import numpy as np

from edgecombo_runtime.arrays import Array
from edgecombo_runtime.errors import InputError

Token = str | tuple[str, ...]

REACH = 2
PREFIX, SUFFIX = 6, 6
ATOMS = (
    "one",
    "word",
    "shape",
    "length",
    *(f"first{place}" for place in range(1, PREFIX + 1)),
    *(f"last{place}" for place in range(SUFFIX, 0, -1)),
)
# A sum of 16 products of an atom and a multiplier is exact in float64, so on every machine alike.
ATOM_MASK = 2**23 - 1
MAX_MULTIPLIER = 2**26
LONG_WORD = 12
CACHED_TOKENS = 30_000

_pack_head = struct.Struct("<4I").pack
_KINDS = {"Lu": "A", "Lt": "A", "Ll": "a", "Lo": "x", "Lm": "x", "Mn": "", "Mc": "", "Nd": "0"}


def atom(text: str) -> int:
    return crc32(text.encode("utf-8", "surrogatepass")) & ATOM_MASK


@lru_cache(1000)
def _kind(letter: str) -> str:
    return _KINDS.get(category(letter), letter)


def shape(word: str) -> str:
    """Runs of capitals, small letters, uncased letters and digits: "McKay-2b" is "AaAa-0a"."""
    if word.isalpha() and word[0].isupper() and word[1:].islower():
        return "Aa"
    return "".join([kind for kind, _ in groupby(filter(None, map(_kind, word)))])


_PLAIN_SHAPE = atom(shape("word"))


class _Records(dict[Token, bytes]):
    """Tokens' atoms as uint32, in the order of `ATOMS` and then one for each further column.

    Recent tokens are kept. This is a dict because a hit costs a third of one in an `lru_cache`.
    """

    def __init__(self, columns: int) -> None:
        self._columns = columns
        self.blank = b"\x01" + bytes(4 * (len(ATOMS) + columns - 1) - 1)

    def __missing__(self, token: Token) -> bytes:
        if len(self) >= CACHED_TOKENS:
            self.clear()
        if self._columns == 1 and isinstance(token, str):
            word, further = token, b""
        elif isinstance(token, tuple) and len(token) == self._columns:
            word, further = token[0], _columns_record(token[1:])
        else:
            raise TypeError
        word = normalize("NFC", word)
        lower, length = word.lower(), len(word)
        kind = _PLAIN_SHAPE if word.islower() and word.isalpha() else atom(shape(word))
        if length >= PREFIX:
            letters = lower[:PREFIX] + lower[-SUFFIX:]
        else:
            letters = lower[:PREFIX].ljust(PREFIX) + lower[-SUFFIX:].rjust(SUFFIX)
        # `atom(lower)`, without the call: a new token's cost is mostly Python's calls.
        hashed = crc32(lower.encode("utf-8", "surrogatepass")) & ATOM_MASK
        head = _pack_head(1, hashed, kind, length if length < LONG_WORD else LONG_WORD)
        self[token] = record = head + utf_32_le_encode(letters, "surrogatepass")[0] + further
        return record


records_for = cache(_Records)


@lru_cache(1000)
def _columns_record(values: tuple[str, ...]) -> bytes:
    return b"".join([atom(normalize("NFC", value)).to_bytes(4, "little") for value in values])


def atoms_of(sentences: Sequence[Sequence[Token]], columns: int, length: int = 0) -> Array:
    """A row of atoms a token, with `REACH` blank rows around each sentence.

    Given a `length`, sentences are filled up to it with blank rows, and `REACH` more end the
    array, so that its keys form a grid of (sentences, length + REACH).
    """
    records = records_for(columns)
    blank, record_of = records.blank, records.__getitem__
    rows = [blank * REACH]
    try:
        for sentence in sentences:
            rows += map(record_of, sentence)
            rows.append(blank * (REACH + (length and length - len(sentence))))
    except TypeError:
        expected = "a string" if columns == 1 else f"a tuple of {columns} strings, the word first"
        raise InputError(f"for this model, each token must be {expected}") from None
    if length:
        rows.append(rows[0])
    return np.frombuffer(b"".join(rows), "<u4").reshape(-1, len(blank) // 4)


def token_positions(lengths: Array) -> Array:
    """Where the tokens stand among the keys of `atoms_of`, when no `length` was given."""
    blanks_before = REACH * np.arange(len(lengths))
    positions: Array = np.arange(lengths.sum()) + np.repeat(blanks_before, lengths)
    return positions


def find(known: Array, values: Array) -> Array:
    """Each value's index in the ascending array `known`, or -1."""
    if not len(known):
        return np.full(values.shape, -1)
    places = np.searchsorted(known, values)
    return np.where(known.take(places, mode="clip") == values, places, -1)


class Templates:
    """Which atoms make up each feature. `terms` has rows (feature, offset, atom, multiplier)."""

    def __init__(self, terms: Array) -> None:
        features, offsets, atoms, multipliers = terms.T
        reads, column = np.unique(np.stack([offsets + REACH, atoms]), axis=1, return_inverse=True)
        self._shifts, self._atoms = reads.astype(np.intp)
        self._multipliers = np.zeros((features.max() + 1, reads.shape[1]))
        self._multipliers[features, column.ravel()] = multipliers

    def keys(self, atoms: Array) -> Array:
        """uint32 (features, rows), for all rows of `atoms` but the first and last `REACH`."""
        row, cell = atoms.strides
        shape = (2 * REACH + 1, atoms.shape[1], len(atoms) - 2 * REACH)
        windows = np.ndarray(shape, atoms.dtype, atoms, 0, (row, cell, row))
        sums = self._multipliers.dot(windows[self._shifts, self._atoms].astype(np.float64))
        keys: Array = sums.astype(np.int64).astype(np.uint32)
        return keys


class KeyTable:
    """The row of weights for each known key, and row `len(self)` for any other.

    A key's low bits pick a slot, and its top byte tells it from nearly all others with that slot.
    `checks` holds each slot's `check`, or 0 if it is empty. Rows follow the order of the slots.
    """

    MAX_SLOTS = 2**23

    def __init__(self, checks: Array) -> None:
        slots = np.flatnonzero(checks).astype(np.uint32)
        self._slot_bits = np.array(len(checks) - 1, np.uint32)
        self._key_bits = np.array(0x7F000000 | (len(checks) - 1), np.uint32)
        self._unknown = np.array(len(slots), np.uint32)
        # An entry XOR its own key is the row; XOR any other key, it is at least `MAX_SLOTS`.
        self._entries = np.full(len(checks), self.MAX_SLOTS, np.uint32)
        rows = np.arange(len(slots), dtype=np.uint32)
        self._entries[slots] = ((checks[slots] & 0x7F).astype(np.uint32) << 24 | slots) ^ rows

    @staticmethod
    def check(keys: Array) -> Array:
        """The top byte, with its top bit set so that it is never 0."""
        return (keys >> 24).astype(np.uint8) | 0x80

    def __len__(self) -> int:
        return int(self._unknown)

    def rows(self, keys: Array) -> Array:
        found: Array = self._entries.take((keys & self._slot_bits).astype(np.intp))
        found ^= keys & self._key_bits
        return np.minimum(found, self._unknown, out=found).view(np.int32)
