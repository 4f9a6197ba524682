"""Choosing the token features and weights that a size budget has room for.

A pilot CRF is trained on every feature. The CRFs that ship are then trained afresh, on as many of
its largest weights as there is room for.
"""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from edgecombo.sequence.crf import CrfHyperparameters, train_crf
from edgecombo_runtime.arrays import Array
from edgecombo_runtime.sequence.features import KeyTable

# Limits the pilot CRF, which ranks the features. Beyond this, the rarest are left out.
MAX_PILOT_WEIGHTS = 30_000_000
# When two features hash to one slot the weaker is lost, so the table is kept sparse.
SLOTS_PER_FEATURE = 16
SMALLEST_USEFUL_WEIGHT = 0.02


def indicator_matrix(rows: Array, known: int) -> Any:
    """CSR (items, known) from each item's row numbers (items, features); `known` means none."""
    found = rows < known
    ends = np.concatenate([[0], np.cumsum(found.sum(axis=1))])
    return sparse.csr_array((np.ones(ends[-1], np.float32), rows[found], ends), (len(rows), known))


def select_weights(
    keys: Array,
    lengths: Array,
    truth: Array,
    states: int,
    hyperparameters: CrfHyperparameters,
    seed: int,
    room_bytes: int,
    bytes_per_weight: int,
) -> tuple[Array, Array]:
    """The `checks` of a `KeyTable`, and which (row, state) weights to train.

    `keys` is (items, features), and `truth` each item's state.
    """
    known, rows, counts = np.unique(keys, return_inverse=True, return_counts=True)
    common = np.argsort(-counts, kind="stable")[: MAX_PILOT_WEIGHTS // states]
    renumbered = np.full(len(known), len(common), np.int32)
    renumbered[common] = np.arange(len(common))
    features = indicator_matrix(renumbered[rows.reshape(keys.shape)], len(common))
    quick = replace(hyperparameters, epochs=max(hyperparameters.epochs // 3, 2))
    pilot = np.abs(train_crf(features, lengths, truth, states, quick, seed).first)

    row, state = np.nonzero(pilot >= min(SMALLEST_USEFUL_WEIGHT, pilot.max()))
    ranking = np.argsort(-pilot[row, state], kind="stable")
    row, state = row[ranking], state[ranking]
    opens_row = np.zeros(len(row), bool)
    opens_row[np.unique(row, return_index=True)[1]] = True
    # In the file, positions are stored as one-byte gaps. A feature adds a gap and a check byte, and
    # with many states, the dummy weights that bridge gaps too wide for a byte.
    costs = bytes_per_weight + opens_row * (2 + states // 128 * bytes_per_weight)
    kept = max(1, int(np.searchsorted(np.cumsum(costs), room_bytes)))
    row, state, opens_row = row[:kept], state[:kept], opens_row[:kept]

    best_first = known[common[row[opens_row]]]
    slots = min(1 << (SLOTS_PER_FEATURE * len(best_first)).bit_length(), KeyTable.MAX_SLOTS)
    taken, winners = np.unique(best_first & (slots - 1), return_index=True)
    checks = np.zeros(slots, np.uint8)
    checks[taken] = KeyTable.check(best_first[winners])
    allowed = np.zeros((len(taken) + 1, states), bool)
    allowed[KeyTable(checks).rows(known[common[row]]), state] = True
    return checks, allowed[:-1]
