"""Fitting a combiner to members' held-out probabilities."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import minimize
from scipy.special import softmax

from edgecombo.ensemble.ahp import Hierarchy, build_hierarchy
from edgecombo.ensemble.calibration import fit_temperature, temper
from edgecombo.ensemble.predictions import HeldOutPredictions, smoothed_errors
from edgecombo.ensemble.rules import RULES
from edgecombo_runtime.arrays import Array
from edgecombo_runtime.errors import InputError


@dataclass(frozen=True)
class Fusion:
    """A rule, with a weight and a temperature for each member. The weights sum to one."""

    rule: str
    weights: Array
    temperatures: Array
    hierarchy: Hierarchy | None = None

    @classmethod
    def fixed(cls, rule: str, weights: ArrayLike) -> Fusion:
        """Uncalibrated, with weights from elsewhere, such as boosting."""
        given = np.asarray(weights, np.float64)
        return cls(rule, given / given.sum(), np.ones(len(given)))

    def __call__(self, probabilities: Array | Sequence[Array]) -> Array:
        """From (members, rows, classes) to (rows, classes)."""
        return RULES[self.rule](_calibrated(probabilities, self.temperatures), self.weights)

    @property
    def matrices(self) -> dict[str, Array]:
        """AHP's comparison matrices by criterion; none for other combiners."""
        return self.hierarchy.matrices if self.hierarchy else {}

    @property
    def consistency_ratio(self) -> float | None:
        return self.hierarchy.consistency_ratio if self.hierarchy else None


def equal_weights(predictions: HeldOutPredictions) -> Array:
    return np.full(predictions.members, 1 / predictions.members)


def inverse_error_weights(predictions: HeldOutPredictions) -> Array:
    inverse = 1 / smoothed_errors(predictions.wrong)
    return np.asarray(inverse / inverse.sum())


def learned_weights(predictions: HeldOutPredictions) -> Array:
    """The point on the simplex where the weighted sum has the least log loss."""

    def loss_and_gradient(logits: Array) -> tuple[float, Array]:
        weights = softmax(logits)
        mixed = weights @ predictions.likelihoods
        return -np.log(mixed).mean(), weights * (1 - (predictions.likelihoods / mixed).mean(axis=1))

    start = np.zeros(predictions.members)
    best = minimize(loss_and_gradient, start, jac=True, method="L-BFGS-B", options={"gtol": 1e-7})
    return np.asarray(softmax(best.x))


class Combiner(NamedTuple):
    rule: str
    weigh: Callable[[HeldOutPredictions], Array] | None = (
        equal_weights  # None: by the AHP hierarchy
    )


COMBINERS = {
    "product": Combiner("product"),
    "sum": Combiner("sum"),
    "max": Combiner("max"),
    "min": Combiner("min"),
    "median": Combiner("median"),
    "vote": Combiner("vote"),
    "borda": Combiner("borda"),
    "average": Combiner("sum"),
    "weighted": Combiner("sum", inverse_error_weights),
    "learned": Combiner("sum", learned_weights),
    "ahp": Combiner("sum", None),
}
# These train their own members (see `boosting.py`), so `fit_fusion` does not take them.
COMMITTEES = ("bagging", "boosting")


def check_combiner(name: str, known: Iterable[str] = (*COMBINERS, *COMMITTEES)) -> None:
    if name not in (names := list(known)):
        raise InputError(f"no combiner is called {name!r}: use one of {', '.join(names)}")


def fit_fusion(
    probabilities: Array | Sequence[Array],
    truth: Array,
    combiner: str = "ahp",
    *,
    groups: ArrayLike | None = None,
    group_weights: Mapping[Any, float] | None = None,
    criteria: Mapping[str, float] | None = None,
    sample_size: int | None = None,
    temperatures: ArrayLike | None = None,
    seed: int | None = 0,
) -> Fusion:
    """Calibrate and weigh members on rows that they did not train on.

    `probabilities` is (members, rows, classes) and `truth` each row's class index. Pass
    `temperatures` to use known ones, or ones for no calibration. The rest shapes AHP: `groups`
    is each row's group, `group_weights` such as {"child": 2} what its rows count, `criteria`
    the importance of each of `ahp.CRITERIA`, and `sample_size` the rows behind each comparison.
    """
    check_combiner(combiner, COMBINERS)
    rule, weigh = COMBINERS[combiner]
    truth = np.asarray(truth, np.intp)
    if len(truth) == 0:
        return Fusion.fixed(rule, np.ones(len(probabilities)))
    if temperatures is None:
        temperatures = [fit_temperature(member, truth) for member in probabilities]
    temperatures = np.asarray(temperatures, np.float64)
    predictions = HeldOutPredictions(_calibrated(probabilities, temperatures), truth)
    if weigh:
        return Fusion(rule, weigh(predictions), temperatures)
    row_groups = None if groups is None else np.asarray(groups)
    hierarchy = build_hierarchy(predictions, criteria, sample_size, row_groups, group_weights, seed)
    return Fusion(rule, hierarchy.weights, temperatures, hierarchy)


def _calibrated(probabilities: Array | Sequence[Array], temperatures: Array) -> Array:
    return np.stack([temper(p, t) for p, t in zip(probabilities, temperatures, strict=True)])
