"""Training members on one part of a table, and judging them on the rest."""

import warnings
from collections.abc import Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.parallel import Parallel, delayed
from threadpoolctl import threadpool_limits

from edgecombo.ensemble.calibration import fit_temperature, temper
from edgecombo.ensemble.classifier import EnsembleClassifier
from edgecombo.ensemble.evidence import Evidence
from edgecombo.ensemble.fusion import Fusion, fit_fusion
from edgecombo.ensemble.network import AnnealedMLP
from edgecombo.ensemble.split import hold_out
from edgecombo.options import Options
from edgecombo.report.terminal import progress
from edgecombo.table.dataset import TableDataset
from edgecombo_export.draft import Draft
from edgecombo_export.table.draft import draft_table, sketch_table
from edgecombo_export.table.structure import probabilities_of, unwrap
from edgecombo_runtime.arrays import Array

HELD_OUT_SHARE, MOST_HELD_OUT = 0.2, 20_000
SAMPLE_ROWS = 2000
STANDARD_ERRORS = 2
# Below this many rows, starting worker processes takes longer than training.
PARALLEL_ROWS = 2000


@dataclass(frozen=True)
class ValidatedMember:
    """`first` did not train on the held-out rows, and gave `probabilities` for them."""

    first: Any
    probabilities: Array
    temperature: float
    final: Any


class Validation:
    """A table, split once: every choice is made on the same held-out rows."""

    def __init__(self, data: TableDataset, options: Options) -> None:
        share = min(HELD_OUT_SHARE, MOST_HELD_OUT / len(data))
        held = hold_out(data.labels, data.units, share=share, seed=options.seed)
        self.data, self.training, self.held_out = data, data.part(~held), data.part(held)
        self.options = options
        self.classes = np.unique(data.labels)
        self.truth = np.searchsorted(self.classes, self.held_out.labels)
        self.jobs = options.jobs if len(data) >= PARALLEL_ROWS else 1

    @cached_property
    def sample(self) -> Array:
        """The rows that files are calibrated and verified on."""
        order = np.random.default_rng(self.options.seed).permutation(len(self.training))
        return self.training.rows[order[:SAMPLE_ROWS]]

    def train(
        self, what: str, estimators: Sequence[Any], refit: bool = True
    ) -> list[ValidatedMember]:
        """With `refit`, each member's `final` has also trained on the held-out rows."""
        whole = self.data if refit else None
        jobs = (delayed(_train)(each, self.training, self.held_out, whole) for each in estimators)
        members = []
        with progress(what, len(estimators)) as advance:
            for first, probabilities, final in Parallel(self.jobs, return_as="generator")(jobs):
                members.append(
                    ValidatedMember(
                        first, probabilities, fit_temperature(probabilities, self.truth), final
                    )
                )
                advance()
        return members

    def fuse(self, members: Sequence[ValidatedMember], combiner: str) -> Fusion:
        return fit_fusion(
            [member.probabilities for member in members],
            self.truth,
            combiner,
            groups=self.held_out.strata,
            group_weights=self.options.group_weights,
            temperatures=[member.temperature for member in members],
            seed=self.options.seed,
        )

    def losses(self, members: Sequence[ValidatedMember], combiner: str = "average") -> Array:
        """Each row's squared error, which tells models apart on fewer rows than accuracy does."""
        errors = self.fuse(members, combiner)([member.probabilities for member in members])
        errors[np.arange(len(errors)), self.truth] -= 1
        return np.asarray(np.square(errors).sum(axis=1))

    def brier(self, member: ValidatedMember) -> float:
        return float(self.losses([member]).mean())

    def least_missed(self, members: Sequence[ValidatedMember], combiner: str) -> int:
        """The place of the member without which the others' weighted sum errs least."""
        calibrated = np.stack([temper(each.probabilities, each.temperature) for each in members])
        products = Evidence(calibrated, self.truth).residual_products
        rests = self.fuse(members, combiner).weights * (1 - np.eye(len(members)))
        rests /= rests.sum(axis=1, keepdims=True)
        return int(((rests @ products) * rests).sum(axis=1).argmin())

    def accuracy(self, probabilities: Array) -> float:
        return float(np.mean(probabilities.argmax(axis=1) == self.truth))

    def ensembles(self, members: Mapping[str, ValidatedMember], combiner: str) -> tuple[Any, Any]:
        """Of the first members, to be scored, and of the final ones, to be written."""
        fusion = self.fuse(list(members.values()), combiner)
        first = {name: member.first for name, member in members.items()}
        final = {name: member.final for name, member in members.items()}
        assemble = EnsembleClassifier.of_fitted
        return assemble(first, fusion, combiner), assemble(final, fusion, combiner)

    def draft(self, estimator: Any, precision: str, *, sketch: bool = False) -> Draft:
        draft = (sketch_table if sketch else draft_table)(estimator, self.sample, precision)
        draft.metadata |= {"columns": self.data.columns, "label": self.data.label}
        return draft


def clearly_worse(losses: Array, than: Array) -> bool:
    """By more than chance would explain, on the same rows."""
    excess = losses - than
    return bool(excess.mean() > STANDARD_ERRORS * excess.std() / np.sqrt(len(excess)))


def _train(
    estimator: Any, training: TableDataset, held_out: TableDataset, whole: TableDataset | None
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
        return first, probabilities_of(first, held_out.rows), final


def _fitted(estimator: Any, data: TableDataset) -> Any:
    groups = {"groups": data.units} if isinstance(estimator, EnsembleClassifier) else {}
    return estimator.fit(data.rows, data.labels, **groups)
