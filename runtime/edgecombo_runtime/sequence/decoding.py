"""From per-item probabilities to labels that form proper chunks."""

import numpy as np

from edgecombo_runtime.arrays import Array


def best_labels(probabilities: Array, present: Array, moves: Array | None) -> Array:
    """Label indices (sequences, steps), for sequences whose last step is not `present`.

    `moves[i, j]` says whether label j may follow label i; the last index is the boundary.
    """
    best: Array = probabilities.argmax(axis=2)
    if moves is None:
        return best
    path = np.where(present, best, -1).ravel()
    proper = moves[path[:-1], path[1:]]
    if not (proper.all() and moves[-1, path[0]]):
        faults = np.flatnonzero(np.append(~moves[-1, path[0]], ~proper))
        for row in set((faults // present.shape[1]).tolist()):
            best[row, present[row]] = best_path(probabilities[row, present[row]], moves)
    return best


def best_path(probabilities: Array, moves: Array) -> list[int]:
    """The allowed labels with the largest product of probabilities (Viterbi)."""
    evidence = np.log(np.maximum(probabilities, 1e-30), dtype=np.float64)
    barred = np.where(moves, 0, -np.inf)
    between = barred[:-1, :-1]
    scores = np.empty_like(evidence)
    scores[0] = barred[-1, :-1] + evidence[0]
    for step in range(1, len(evidence)):
        scores[step] = (scores[step - 1, :, None] + between).max(axis=0) + evidence[step]
    path = [-1]
    for row in scores[::-1]:
        path.append(int((row + barred[:-1, path[-1]]).argmax()))
    return path[:0:-1]
