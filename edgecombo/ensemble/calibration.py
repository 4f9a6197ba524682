"""Temperature calibration: one number a member, which folds into a network's last layer."""

import numpy as np
from scipy.optimize import minimize_scalar

from edgecombo_export.fusion import TINY
from edgecombo_runtime.arrays import Array

# Above 3, a root of the rounding error in a tiny probability would show in the answer.
COLDEST, WARMEST = 0.25, 3.0
# Keeps the loss finite for members that give exact zeros, such as neighbours and trees.
LOSS_FLOOR = 1e-4
# One number needs no more rows than this.
MAX_ROWS = 20_000
# A penalty on the squared log temperature, in rows: a handful of rows leaves it near one.
PRIOR_ROWS = 4.0


def temper(probabilities: Array, temperature: float) -> Array:
    """As if the logits behind `probabilities` were divided by `temperature`."""
    if temperature == 1:
        return probabilities
    powers = np.maximum(probabilities, TINY) ** float(1 / temperature)
    return np.asarray(powers / powers.sum(axis=-1, keepdims=True))


def fit_temperature(probabilities: Array, truth: Array) -> float:
    """The temperature with the least log loss, for one member's (rows, classes)."""
    step = -(-len(truth) // MAX_ROWS)
    logits = np.log(np.maximum(probabilities[::step], TINY), dtype=np.float64)
    true_cells = np.arange(len(logits)), truth[::step]

    def loss(log_temperature: float) -> float:
        powers = np.exp(logits / np.exp(log_temperature))
        right = powers[true_cells] / powers.sum(axis=1)
        return float(PRIOR_ROWS * log_temperature**2 - np.log(right + LOSS_FLOOR).sum())

    bounds = np.log([COLDEST, 1 if _counts_votes(probabilities[::step]) else WARMEST])
    best = minimize_scalar(loss, bounds=bounds, options={"xatol": 0.01})
    return round(float(np.exp(best.x)), 3)


def _counts_votes(probabilities: Array) -> bool:
    """Whether zeros are exact, not underflow. Warming cannot lift those, only rounding noise."""
    zeros = probabilities == 0
    return bool(zeros.any() and probabilities[~zeros].min() > 1e-12)
