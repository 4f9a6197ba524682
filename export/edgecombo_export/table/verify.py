"""Holding a finished file to the estimator that it came from."""

import warnings
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from sklearn.neighbors import KNeighborsClassifier

from edgecombo_export.draft import FLOAT_TOLERANCE
from edgecombo_export.fusion import FLOOR
from edgecombo_export.table.calibration import rows_on_a_step
from edgecombo_export.table.neighbours import tied_rows
from edgecombo_export.table.structure import (
    as_float64,
    ensemble_parts,
    probabilities_of,
    reach_core,
)
from edgecombo_runtime.arrays import Array
from edgecombo_runtime.table import TableModel

# Probabilities within this share of each other may be ranked either way.
RANK_TIE = 1e-4


@dataclass(frozen=True)
class Comparison:
    """`error` is the largest difference in a probability, or 1 for a different label."""

    error: float
    tied_rows: int


@dataclass(frozen=True)
class EstimatorAnswers:
    """An estimator's own answers on some rows."""

    estimator: Any
    rows: Any

    @cached_property
    def probabilities(self) -> Array:
        return probabilities_of(self.estimator, self.rows)

    @cached_property
    def labels(self) -> Array:
        core, _ = reach_core(self.estimator, self.rows[:1])
        if hasattr(core, "fusion_") or isinstance(core, KNeighborsClassifier):
            # These are slow to ask twice, and choose the most probable class.
            return np.asarray(core.classes_[self.probabilities.argmax(axis=1)])
        return np.asarray(self.estimator.predict(self.rows))

    def compare(self, model: TableModel, tolerance: float = FLOAT_TOLERANCE) -> Comparison:
        """Rows on which the estimator's own answer rests on a tie are counted apart."""
        labels, probabilities = model.predict_with_proba(np.asarray(self.rows))
        differs = labels != self.labels
        errors = np.abs(probabilities - self.probabilities).max(axis=1)
        ensemble = ensemble_parts(reach_core(self.estimator, self.rows[:1])[0])
        if ensemble and ensemble.by_label:
            # Hard voting has no probabilities to compare; the file gives the shares of the vote.
            errors[:] = 0
        shares = probabilities if ensemble and ensemble.by_label else self.probabilities
        if differs.any():
            classes = np.array(model.labels)
            theirs, ours = (shares[each[:, None] == classes] for each in (self.labels, labels))
            errors[differs & (np.abs(theirs - ours) > FLOAT_TOLERANCE)] = 1
        suspects = np.flatnonzero(~(errors <= tolerance))
        if len(suspects):
            subset = self.rows.iloc[suspects] if hasattr(self.rows, "iloc") else self.rows[suspects]
            suspects = suspects[_rests_on_a_tie(self.estimator, subset)]
            errors[suspects] = 0
        return Comparison(float(errors.max()), len(suspects))


def _rests_on_a_tie(estimator: Any, rows: Any) -> Array:
    core, rows = reach_core(estimator, rows)
    if isinstance(core, KNeighborsClassifier):
        return tied_rows(core, rows)
    if getattr(core, "method", None) == "isotonic":
        return rows_on_a_step(core, rows)
    tied = np.zeros(rows.shape[0], bool)
    if ensemble := ensemble_parts(core):
        rows = as_float64(rows) if hasattr(core, "fusion_") else rows
        for member in ensemble.members.values():
            tied |= _rests_on_a_tie(member, rows)
        if ensemble.rule in ("vote", "borda"):
            for member, temperature in zip(
                ensemble.members.values(), ensemble.temperatures, strict=True
            ):
                tied |= _ranks_tie(
                    probabilities_of(member, rows) ** (1 / temperature), ensemble.rule
                )
    return tied


def _ranks_tie(scores: Array, rule: str) -> Array:
    """Whether two classes whose order matters are too close for float32 to order them."""
    ranked = np.sort(scores / scores.sum(axis=1, keepdims=True), axis=1)
    if rule == "vote":
        ranked = ranked[:, -2:]
    gaps = np.diff(ranked, axis=1) / np.maximum(ranked[:, 1:], FLOOR)
    close = (gaps < RANK_TIE) & (ranked[:, 1:] > FLOOR)
    return np.asarray(close.any(axis=1) | (np.abs(ranked / FLOOR - 1) < RANK_TIE).any(axis=1))


def warn_of_ties(comparison: Comparison, rows: int) -> None:
    if comparison.tied_rows:
        warnings.warn(
            f"on {comparison.tied_rows} of {rows} rows the estimator's answer rests on a tie, such "
            "as equally distant neighbours or a step in an isotonic curve, and the file settles it "
            "another way",
            TieWarning,
            stacklevel=5,
        )


class TieWarning(UserWarning):
    """The estimator had two equally good answers, and the file gives the other."""
