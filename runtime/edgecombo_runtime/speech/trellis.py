"""The Viterbi search behind both segment decoding and alignment.

A path passes through units, and stays in each for at least `shortest` frames. Which unit may
follow which is the caller's choice. Scores are whole numbers, so that sums are exact and the best
path does not depend on how the frames were cut into blocks.
"""

from collections.abc import Callable

import numpy as np

from edgecombo_runtime.arrays import Array

STEPS_PER_NAT = 256
# No frame alone can rule a sound out.
LEAST_PROBABILITY = 1e-4


def as_scores(probabilities: Array) -> Array:
    scores: Array = np.log(probabilities + np.float32(LEAST_PROBABILITY))
    scores *= STEPS_PER_NAT
    return np.rint(scores, out=scores)


class Trellis:
    """`first` scores starting in each unit. `enter` takes the (frames, units) scores of the best
    paths that end in each unit, and gives the scores of the best paths that go on into each.
    """

    def __init__(self, first: Array, enter: Callable[[Array], Array], shortest: int) -> None:
        self.frames = 0
        self._enter, self._shortest = enter, shortest
        # Row i: the score, were it to stay in the unit until now, of the best path that entered
        # it at least `shortest - i` frames ago. The last row needs no time in the unit at all.
        self._staying = np.full((shortest + 1, len(first)), -np.inf)
        self._staying[-1] = first
        self._starts = np.zeros(len(first), np.int64)

    def advance(self, scores: Array, entering: Array) -> tuple[Array, Array]:
        """Take (frames, units) scores; give two arrays of that shape about the best path that ends
        with each frame in each unit: its score, and the frame at which it entered the unit.

        `entering`, broadcast to that shape, is earned by going on into a unit after a frame.
        """
        count, lag = len(scores), self._shortest
        # With each unit's running sum taken out, staying costs nothing, and the best way into a
        # unit is a running maximum. `lag` frames at a time depend only on earlier ones.
        sums = np.add.accumulate(scores, 0, np.float64)
        best = np.concatenate([self._staying, sums])
        offsets = sums - entering
        rows, enter, maximum = list(best), self._enter, np.maximum
        for first in range(0, count, lag):
            end = min(first + lag, count)
            entries = enter(best[first + 1 : end + 1] + sums[first:end])
            np.subtract(entries, offsets[first:end], best[first + lag + 1 : end + lag + 1])
            for row in range(first + lag, end + lag):  # quicker than `accumulate` on so few rows
                maximum(rows[row], rows[row + 1], out=rows[row + 1])
        entry_frames = np.arange(self.frames + 1 - lag, self.frames + 1 - lag + count)
        starts = (best[1 : count + 1] > best[:count]) * entry_frames[:, None]
        np.maximum(starts[0], self._starts, out=starts[0])
        np.maximum.accumulate(starts, axis=0, out=starts)
        self.frames += count
        self._staying, self._starts = best[count:] + sums[-1], starts[-1].copy()
        return best[1 : count + 1] + sums, starts
