"""Token features, computed for many tokens at once. Training calls this code too.

A feature is a conjunction of atoms (see `atoms.py`) from a window of tokens, and its 32-bit *key*
is their sum under random multipliers. So all features are one matrix product.
"""

import numpy as np

from edgecombo_runtime.arrays import Array
from edgecombo_runtime.products import product
from edgecombo_runtime.sequence.atoms import REACH

# A sum of 16 products of an atom and a multiplier is exact in float64, so on every machine alike.
MAX_MULTIPLIER = 2**26
# A lone sentence of up to this many tokens uses arrays that are kept for its length.
SHORT_SENTENCE = 64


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
        self._places: dict[tuple[int, ...], Array] = {}

    def keys(self, atoms: Array, length: int = 0) -> Array:
        """uint32 (features, rows), for all rows of `atoms` but the first and last `REACH`.

        Given the `length` that sentences were filled up to, the rows between them are left out too.
        """
        if len(atoms) - 2 * REACH == length <= SHORT_SENTENCE:
            operands = atoms.take(self._places_in_sentence(atoms.shape))
        else:
            operands = self._operands(atoms, length or len(atoms) - 2 * REACH)
        keys = product(self._multipliers, operands.astype(np.float64))
        return keys.astype(np.int64).astype(np.uint32)

    def _operands(self, atoms: Array, length: int) -> Array:
        row, cell = atoms.strides
        shape = (2 * REACH + 1, atoms.shape[1], (len(atoms) - REACH) // (length + REACH), length)
        windows = np.ndarray(shape, atoms.dtype, atoms, 0, (row, cell, row * (length + REACH), row))
        operands: Array = windows[self._shifts, self._atoms]
        return operands.reshape(len(self._shifts), -1)

    def _places_in_sentence(self, shape: tuple[int, ...]) -> Array:
        """Where a lone sentence's operands stand. Taking them by these indices is quicker."""
        if shape not in self._places:
            numbered = np.arange(shape[0] * shape[1]).reshape(shape)
            self._places[shape] = self._operands(numbered, shape[0] - 2 * REACH)
        return self._places[shape]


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
        """int32, in the shape of `keys`."""
        found: Array = self._entries.take(keys & self._slot_bits, mode="clip")
        found ^= keys & self._key_bits
        return np.minimum(found, self._unknown, out=found).view(np.int32)
