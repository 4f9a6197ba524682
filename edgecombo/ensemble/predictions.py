"""The members' answers on held-out rows: the input of every weighting method."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from edgecombo.ensemble.calibration import LOSS_FLOOR
from edgecombo_runtime.arrays import Array

BLOCK_ROWS = 4096


@dataclass(frozen=True)
class HeldOutPredictions:
    """Calibrated `probabilities` (members, rows, classes), and each row's true class index."""

    probabilities: Array
    truth: Array

    @property
    def members(self) -> int:
        return len(self.probabilities)

    @cached_property
    def wrong(self) -> Array:
        """(members, rows): whether the member's best class is wrong."""
        return np.asarray(self.probabilities.argmax(axis=-1) != self.truth)

    @cached_property
    def likelihoods(self) -> Array:
        """(members, rows): the probability given to the true class, kept above zero."""
        given = self.probabilities[:, np.arange(len(self.truth)), self.truth]
        return np.asarray(given, np.float64) + LOSS_FLOOR

    @cached_property
    def residual_products(self) -> Array:
        """(members, members): the inner products of their differences from the truth."""
        products = np.zeros((self.members, self.members))
        for start in range(0, len(self.truth), BLOCK_ROWS):
            truth = self.truth[start : start + BLOCK_ROWS]
            residuals = self.probabilities[:, start : start + BLOCK_ROWS].astype(np.float64)
            residuals[:, np.arange(len(truth)), truth] -= 1
            flat = residuals.reshape(self.members, -1)
            products += flat @ flat.T
        return products

    def of_rows(self, rows: Array) -> HeldOutPredictions:
        return HeldOutPredictions(self.probabilities[:, rows], self.truth[rows])


def smoothed_errors(wrong: Array) -> Array:
    """Each member's share of wrong answers by Laplace's rule, so never zero."""
    return np.asarray((wrong.sum(axis=-1) + 1) / (wrong.shape[-1] + 2))
