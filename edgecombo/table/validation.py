"""Training members on one part of a table, and weighing and scoring them on the rest."""

import warnings
from collections.abc import Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.pipeline import make_pipeline
from sklearn.utils.class_weight import compute_sample_weight
from sklearn.utils.parallel import Parallel, delayed
from threadpoolctl import threadpool_limits

from edgecombo.ensemble.calibration import fit_temperature, temper
from edgecombo.ensemble.classifier import EnsembleClassifier
from edgecombo.ensemble.fusion import Fusion, fit_fusion
from edgecombo.ensemble.network import AnnealedMLP
from edgecombo.ensemble.predictions import HeldOutPredictions
from edgecombo.ensemble.weighting import fit_weighted, repeated_by_weight
from edgecombo.options import Options
from edgecombo.report.terminal import progress
from edgecombo.table.dataset import TableDataset
from edgecombo.table.encoding import fit_encoder, in_input_type
from edgecombo.table.holdout import split_table
from edgecombo_export.draft import Draft
from edgecombo_export.table.draft import draft_table, sketch_table
from edgecombo_export.table.sample import with_every_class
from edgecombo_export.table.structure import probabilities_of, unwrap
from edgecombo_runtime.arrays import Array
from edgecombo_runtime.table import TableModel

SAMPLE_ROWS = 2000
STANDARD_ERRORS = 2
# Below this many rows, starting worker processes takes longer than training.
PARALLEL_ROWS = 2000


class TrainingRows(NamedTuple):
    """Encoded rows, as members take them. Rows of one of the `units` are resampled together."""

    features: Array
    labels: Array
    weights: Array | None
    units: Array | None


@dataclass(frozen=True)
class ValidatedMember:
    """`first` did not train on the held-out rows, and gave `probabilities` for them.

    `final` then trained on all rows.
    """

    first: Any
    probabilities: Array
    temperature: float
    final: Any


Members = Mapping[str, ValidatedMember]


class TableEnsemble(NamedTuple):
    """`first` is to be scored, and `final` written. Bagging and boosting list no `members`."""

    members: Members
    first: EnsembleClassifier
    final: EnsembleClassifier


class TableValidation:
    """A table, split once: every choice is made on the same held-out rows."""

    def __init__(self, data: TableDataset, options: Options) -> None:
        self.data, self.options = data, options
        self.rows = in_input_type(data.rows, options.budget)
        self._encoder = fit_encoder(self.rows, data.schema)
        encoded = self._encoder.transform(self.rows) if self._encoder else self.rows
        self._features = encoded.astype(np.float64)
        self.split = split_table(data, options)
        self.training, self.held_out = self.part(~self.split.held), self.part(self.split.held)
        self.classes = np.unique(data.labels)
        self.truth = np.searchsorted(self.classes, self.held_out.labels)
        weights = self.held_out.weights
        self._weights = np.ones(len(self.truth)) if weights is None else weights
        # Combiners take no weights, so they see the rows of rare classes several times.
        self._weighed = repeated_by_weight(self._weights)
        self._jobs = options.jobs if len(data) >= PARALLEL_ROWS else 1

    def part(self, rows: Array) -> TrainingRows:
        labels, units = self.data.labels[rows], self.split.units
        balance = self.options.class_weights
        weights = compute_sample_weight(balance, labels) if balance else None
        return TrainingRows(
            self._features[rows], labels, weights, None if units is None else units[rows]
        )

    def train(
        self, what: str, estimators: Sequence[Any], refit: bool = True
    ) -> list[ValidatedMember]:
        whole = self.part(np.arange(len(self.data))) if refit else None
        jobs = (delayed(_train)(each, self.training, self.held_out, whole) for each in estimators)
        members, rows = [], self._weighed
        with progress(what, len(estimators)) as advance:
            for first, scores, final in Parallel(self._jobs, return_as="generator")(jobs):
                temperature = fit_temperature(scores[rows], self.truth[rows])
                members.append(ValidatedMember(first, scores, temperature, final))
                advance()
        return members

    def fuse(self, members: Sequence[ValidatedMember], combiner: str) -> Fusion:
        rows, strata = self._weighed, self.split.strata
        return fit_fusion(
            [member.probabilities[rows] for member in members],
            self.truth[rows],
            combiner,
            groups=None if strata is None else strata[self.split.held][rows],
            group_weights=self.options.group_weights,
            temperatures=[member.temperature for member in members],
            seed=self.options.seed,
        )

    def ensemble(self, members: Members, combiner: str) -> TableEnsemble:
        fusion = self.fuse(list(members.values()), combiner)
        first = {name: member.first for name, member in members.items()}
        final = {name: member.final for name, member in members.items()}
        assemble = EnsembleClassifier.of_fitted
        return TableEnsemble(
            members, *(assemble(each, fusion, combiner) for each in (first, final))
        )

    def losses(self, members: Sequence[ValidatedMember], combiner: str = "average") -> Array:
        """Each row's squared error, which tells models apart on fewer rows than accuracy does."""
        errors = self.fuse(members, combiner)([member.probabilities for member in members])
        errors[np.arange(len(errors)), self.truth] -= 1
        return np.asarray(np.square(errors).sum(axis=1) * self._weights)

    def brier(self, member: ValidatedMember) -> float:
        return float(self.losses([member]).mean())

    def accuracy(self, probabilities: Array) -> float:
        """With class weights, the mean of the classes' recalls."""
        return float(np.average(probabilities.argmax(axis=1) == self.truth, weights=self._weights))

    def least_useful(self, members: Sequence[ValidatedMember], combiner: str) -> int:
        """The place of the member without which the others' weighted sum errs least."""
        calibrated = np.stack([temper(each.probabilities, each.temperature) for each in members])
        products = (
            HeldOutPredictions(calibrated, self.truth).of_rows(self._weighed).residual_products
        )
        rests = self.fuse(members, combiner).weights * (1 - np.eye(len(members)))
        rests /= rests.sum(axis=1, keepdims=True)
        return int(((rests @ products) * rests).sum(axis=1).argmin())

    def cross_predict(self, ensemble: EnsembleClassifier, fold: Array) -> Array:
        """The labels that the same design gives the rows of `fold`, trained on all the others."""
        training, tested = self.part(~fold), self.part(fold)
        if not ensemble.prefit:
            return np.asarray(self.classes[_train(ensemble, training, tested)[1].argmax(axis=1)])
        scores = [_train(each, training, tested)[1] for each in ensemble.members_.values()]
        return np.asarray(self.classes[ensemble.fusion_(scores).argmax(axis=1)])

    def draft(self, estimator: Any, precision: str, *, sketch: bool = False) -> Draft[TableModel]:
        schema = self.data.schema
        pipeline = make_pipeline(self._encoder, estimator) if self._encoder else estimator
        draft = (sketch_table if sketch else draft_table)(pipeline, self._sample, precision)
        draft.metadata |= {"columns": schema.columns, "label": schema.label}
        if schema.gaps:
            draft.metadata |= {"categories": schema.categories, "gaps": schema.gaps}
            draft.version = 2
        return draft

    @cached_property
    def _sample(self) -> Array:
        """The rows that files are calibrated and verified on."""
        order = np.random.default_rng(self.options.seed).permutation(
            np.flatnonzero(~self.split.held)
        )
        return self.rows.take(order[with_every_class(self.data.labels[order], SAMPLE_ROWS)], axis=0)


def clearly_worse(losses: Array, than: Array) -> bool:
    """By more than chance would explain, on the same rows."""
    excess = losses - than
    return bool(excess.mean() > STANDARD_ERRORS * excess.std() / np.sqrt(len(excess)))


def _train(
    estimator: Any,
    training: TrainingRows,
    held_out: TrainingRows,
    whole: TrainingRows | None = None,
) -> tuple[Any, Array, Any]:
    # One thread, so that the file does not depend on --jobs.
    with (
        threadpool_limits(1),
        warnings.catch_warnings(action="ignore", category=ConvergenceWarning),
    ):
        first = _fitted(clone(estimator), training)
        final = deepcopy(first)
        if whole is not None:
            if isinstance(network := unwrap(final)[1], AnnealedMLP):
                network.set_params(warm_start=True, steps=max(1, network.steps * 2 // 3))
            _fitted(final, whole)
        return first, probabilities_of(first, held_out.features), final


def _fitted(estimator: Any, data: TrainingRows) -> Any:
    groups = {"groups": data.units} if isinstance(estimator, EnsembleClassifier) else {}
    return fit_weighted(estimator, data.features, data.labels, data.weights, **groups)
