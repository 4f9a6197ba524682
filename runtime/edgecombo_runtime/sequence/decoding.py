"""From per-item probabilities to labels that form proper chunks."""

import numpy as np

from edgecombo_runtime.arrays import Array

# The items on each side of a broken chunk that are decoded again at first.
MARGIN = 2


def best_labels(probabilities: Array, present: Array, moves: Array | None) -> Array:
    """Label indices (sequences, steps).

    `moves[i, j]` says whether label j may follow label i; the last index is the boundary.
    """
    best: Array = probabilities.argmax(axis=2)
    if moves is None:
        return best
    path = np.full((len(best), best.shape[1] + 2), len(moves) - 1)
    np.copyto(path[:, 1:-1], best, where=present)
    faults = np.flatnonzero(~moves.take(path[:, :-1] * len(moves) + path[:, 1:]))
    steps_by_row: dict[int, list[int]] = {}
    for fault in faults.tolist():
        row, step = divmod(fault, best.shape[1] + 1)
        steps_by_row.setdefault(row, []).append(step)
    for row, steps in steps_by_row.items():
        length = np.count_nonzero(present[row])
        _repair(best[row, :length], probabilities[row, :length], moves, steps[0], steps[-1])
    return best


def improper_pairs(moves: Array | None) -> frozenset[tuple[int, int]]:
    """The pairs of label indices that may not follow each other; -1 is the boundary."""
    if moves is None:
        return frozenset()
    names = [*range(len(moves) - 1), -1]
    return frozenset((names[i], names[j]) for i, j in np.argwhere(~moves).tolist())


def _repair(labels: Array, probabilities: Array, moves: Array, first: int, last: int) -> None:
    """Make `labels` the best proper path. Its improper moves lead into steps `first` to `last`.

    A stretch is decoded with free ends. If they come out as they were, no path can do better.
    """
    margin = MARGIN
    while True:
        start, end = max(first - 1 - margin, 0), min(last + 1 + margin, len(labels))
        stretch_moves = moves.copy()
        stretch_moves[-1] |= start > 0
        stretch_moves[:, -1] |= end < len(labels)
        path = best_path(probabilities[start:end], stretch_moves)
        if (not start or path[0] == labels[start]) and (
            end == len(labels) or path[-1] == labels[end - 1]
        ):
            labels[start:end] = path
            return
        margin *= 4


def best_path(probabilities: Array, moves: Array) -> list[int]:
    """The allowed labels with the largest product of probabilities (Viterbi)."""
    emissions = np.log(np.maximum(probabilities / probabilities.max(1, keepdims=True), 1e-30))
    barred = np.where(moves, 0, -np.inf)
    between = barred[:-1, :-1]
    scores = np.empty(emissions.shape)
    scores[0] = barred[-1, :-1] + emissions[0]
    for step in range(1, len(emissions)):
        scores[step] = (scores[step - 1, :, None] + between).max(axis=0) + emissions[step]
    path = [-1]
    for row in scores[::-1]:
        path.append(int((row + barred[:-1, path[-1]]).argmax()))
    return path[:0:-1]
