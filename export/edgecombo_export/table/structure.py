"""How scikit-learn estimators nest, and what each gives as a member of an ensemble."""

from copy import copy
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import softmax
from sklearn.ensemble import VotingClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.svm import SVC, NuSVC

from edgecombo_runtime.arrays import Array

# A support vector machine's margin of one becomes odds of about fifty to one.
MARGIN_SLOPE = 2.0
# Each row has a margin for every pair of classes, so long input is taken in blocks.
MOST_MARGINS = 10_000_000


@dataclass(frozen=True)
class EnsembleParts:
    """An ensemble's members and how they are fused. `by_label` members vote with `predict`."""

    members: dict[str, Any]
    combiner: str
    rule: str
    weights: Array
    temperatures: Array
    by_label: bool = False


def unwrap(estimator: Any) -> tuple[list[Any], Any]:
    """The transformers that rows pass through, and the estimator that they then reach."""
    if isinstance(estimator, FrozenEstimator):
        return unwrap(estimator.estimator)
    if isinstance(estimator, Pipeline):
        # A sampler, in a pipeline of imbalanced-learn, acts only in training.
        steps = [step for _, step in estimator.steps[:-1] if hasattr(step, "transform")]
        later, core = unwrap(estimator.steps[-1][1])
        return steps + later, core
    if hasattr(estimator, "best_estimator_"):
        return unwrap(estimator.best_estimator_)
    return [], estimator


def reach_core(estimator: Any, rows: Any) -> tuple[Any, Any]:
    """The estimator inside any wrappers, and the rows as it sees them."""
    steps, core = unwrap(estimator)
    for step in steps:
        rows = step.transform(rows)
    return core, rows


def ensemble_parts(core: Any) -> EnsembleParts | None:
    """None unless `core` is a `VotingClassifier` or edgecombo's `EnsembleClassifier`."""
    if hasattr(core, "fusion_"):
        fusion = core.fusion_
        return EnsembleParts(
            core.members_, core.combiner, fusion.rule, fusion.weights, fusion.temperatures
        )
    if not isinstance(core, VotingClassifier):
        return None
    members = {name: m for name, m in core.named_estimators_.items() if m != "drop"}
    given = np.ones(len(core.estimators)) if core.weights is None else np.asarray(core.weights)
    weights = given[[name in members for name, _ in core.estimators]]
    hard = core.voting == "hard"
    combiner, rule = ("vote", "vote") if hard else ("weighted", "sum")
    return EnsembleParts(
        members, combiner, rule, weights / weights.sum(), np.ones(len(members)), hard
    )


def as_float64(rows: Any) -> Any:
    """Members answer in float64, where a small probability is more than rounding error."""
    if hasattr(rows, "select_dtypes"):
        narrow = rows.select_dtypes(np.float32).columns
        return rows.astype(dict.fromkeys(narrow, np.float64)) if len(narrow) else rows
    return rows.astype(np.float64) if getattr(rows, "dtype", None) == np.float32 else rows


def probabilities_of(estimator: Any, rows: Any) -> Array:
    """`predict_proba`; without it, the softmax of decision scores, or else the label alone."""
    if hasattr(estimator, "predict_proba"):
        return np.asarray(estimator.predict_proba(rows), np.float64)
    core, rows = reach_core(estimator, rows)
    if isinstance(core, SVC | NuSVC):
        count, step = np.shape(rows)[0], max(1, MOST_MARGINS // len(core.classes_) ** 2)
        blocks = (
            [rows[start : start + step] for start in range(0, count, step)]
            if count > step
            else [rows]
        )
        scores = MARGIN_SLOPE * np.vstack([_least_margins(core, block) for block in blocks])
    elif hasattr(core, "decision_function"):
        scores = np.asarray(core.decision_function(rows), np.float64)
        scores = np.outer(scores, [-0.5, 0.5]) if scores.ndim == 1 else scores
    else:
        return np.asarray(core.predict(rows)[:, None] == core.classes_, np.float64)
    return np.asarray(softmax(scores, axis=1))


def _least_margins(svc: Any, rows: Any) -> Array:
    """Each class's margin against its strongest rival: unlike a count of wins, it is smooth."""
    pairwise = copy(svc).set_params(decision_function_shape="ovo").decision_function(rows)
    if pairwise.ndim == 1:
        return np.outer(pairwise, [-1, 1])
    first, second = np.triu_indices(len(svc.classes_), 1)
    least = [
        np.hstack([pairwise[:, first == index], -pairwise[:, second == index]]).min(axis=1)
        for index in range(len(svc.classes_))
    ]
    return np.stack(least, axis=1)
