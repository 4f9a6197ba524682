"""The ensemble as a scikit-learn classifier."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.frozen import FrozenEstimator
from sklearn.utils import _safe_indexing, check_random_state, gen_batches, get_tags, indexable
from sklearn.utils.class_weight import compute_sample_weight
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.parallel import Parallel, delayed
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from edgecombo.ensemble.boosting import bag, boost, drawn
from edgecombo.ensemble.fusion import (
    COMMITTEES,
    Fusion,
    check_combiner,
    fit_fusion,
)
from edgecombo.ensemble.split import equal_rows, hold_out
from edgecombo.ensemble.weighting import checked_weights, fit_weighted, repeated_by_weight
from edgecombo.options import check_group_weights
from edgecombo_export.table.structure import as_float64, probabilities_of
from edgecombo_runtime.arrays import Array
from edgecombo_runtime.errors import InputError

# Long input is taken in blocks, each with this many of the members' probabilities.
BLOCK_VALUES = 4_000_000


class EnsembleClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Any scikit-learn classifiers, calibrated and weighed on rows that they did not train on.

    Parameters
    ----------
    members : list of (name, classifier)
        One without `predict_proba` takes part through its decision scores.
    combiner : str
        One of `fusion.COMBINERS`, or "bagging" or "boosting", which train `rounds` copies of the
        members, taken in turn, and let them vote.
    held_out : float
        The share of rows on which members are calibrated and weighed.
    refit : bool
        Whether members are then trained again on all rows.
    prefit : bool
        The members are already trained, on other rows: `fit` uses all of its rows to weigh them.
        Inside a search, which clones members, wrap each in `FrozenEstimator` instead.
    calibrate : bool
        Whether each member gets a temperature.
    criteria, sample_size, group_weights
        AHP's hierarchy, as in `fusion.fit_fusion`. `group_weights` goes by `fit`'s `strata`.
    class_weight : "balanced", dict or None
        Multiplies `fit`'s `sample_weight`, as in scikit-learn.
    n_jobs : int or None
        Members train through joblib, on whichever back end is in force.

    Attributes
    ----------
    members_ : dict of the fitted members, by name
    fusion_ : the fitted `Fusion`, with temperatures and AHP's matrices
    weights_, consistency_ratio_ : the same as `fusion_`'s
    held_out_accuracy_ : dict of each member's accuracy on the rows that weighed it

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.naive_bayes import GaussianNB
    >>> from sklearn.svm import SVC
    >>> X, y = load_iris(return_X_y=True)
    >>> EnsembleClassifier([("bayes", GaussianNB()), ("svm", SVC())]).fit(X, y).predict(X[:2])
    array([0, 0])
    """

    def __init__(
        self,
        members: Sequence[tuple[str, Any]],
        combiner: str = "ahp",
        *,
        held_out: float = 0.2,
        refit: bool = True,
        prefit: bool = False,
        calibrate: bool = True,
        criteria: Mapping[str, float] | None = None,
        sample_size: int | None = None,
        group_weights: Mapping[Any, float] | None = None,
        class_weight: str | Mapping[Any, float] | None = None,
        rounds: int = 10,
        n_jobs: int | None = None,
        random_state: Any = 0,
    ) -> None:
        self.members = members
        self.combiner = combiner
        self.held_out = held_out
        self.refit = refit
        self.prefit = prefit
        self.calibrate = calibrate
        self.criteria = criteria
        self.sample_size = sample_size
        self.group_weights = group_weights
        self.class_weight = class_weight
        self.rounds = rounds
        self.n_jobs = n_jobs
        self.random_state = random_state

    @classmethod
    def of_fitted(cls, members: Mapping[str, Any], fusion: Fusion, combiner: str) -> Self:
        """An ensemble of members and a fusion that were fitted elsewhere."""
        ensemble = cls(list(members.items()), combiner, prefit=True)
        ensemble.members_, ensemble.fusion_ = dict(members), fusion
        first = next(iter(members.values()))
        ensemble.classes_, ensemble.n_features_in_ = first.classes_, first.n_features_in_
        return ensemble

    def fit(
        self,
        X: Any,
        y: Any,
        groups: ArrayLike | None = None,
        strata: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Rows of one of `groups`, such as a speaker, are held out or resampled together.

        `strata` is each row's kind, such as "child": AHP compares members within each.
        A member that takes no `sample_weight` gets its heavier rows repeated.
        """
        self._check_parameters()
        validate_data(self, X, y, skip_check_array=True)
        X, y, groups, strata = indexable(_indexable(X), column_or_1d(y, warn=True), groups, strata)
        check_classification_targets(y)
        if not len(y):
            raise InputError("there are no rows to train on")
        weights = None if sample_weight is None else checked_weights(sample_weight, len(y))
        if self.class_weight is not None:
            weights = compute_sample_weight(self.class_weight, y) * (
                1 if weights is None else weights
            )
        if weights is not None and not weights.all():
            used, parts = np.flatnonzero(weights), (X, y, groups, strata, weights)
            X, y, groups, strata, weights = (
                p if p is None else _safe_indexing(p, used) for p in parts
            )
        check_group_weights(self.group_weights, [] if strata is None else np.asarray(strata))
        self.classes_: Array = np.unique(y)
        seed = int(check_random_state(self.random_state).randint(2**31))
        if self.combiner in COMMITTEES:
            self._fit_committee(X, y, weights, groups, seed)
        else:
            self._fit_and_weigh(X, y, weights, groups, strata, seed)
        return self

    def member_probabilities(self, X: Any) -> Array:
        """(members, rows, classes), before calibration."""
        check_is_fitted(self)
        rows = as_float64(_indexable(X))
        probabilities = np.stack([probabilities_of(m, rows) for m in self.members_.values()])
        validate_data(self, X, skip_check_array=True, reset=False)
        return probabilities

    def predict_proba(self, X: Any) -> Array:
        check_is_fitted(self)
        rows, step = _indexable(X), max(1, BLOCK_VALUES // len(self.members_) // len(self.classes_))
        if not rows.shape or rows.shape[0] <= step:
            return self.fusion_(self.member_probabilities(X))
        (rows,) = indexable(rows)
        blocks = (_safe_indexing(rows, span) for span in gen_batches(rows.shape[0], step))
        return np.vstack([self.fusion_(self.member_probabilities(block)) for block in blocks])

    def predict(self, X: Any) -> Array:
        best = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[best])

    @property
    def weights_(self) -> Array:
        return self.fusion_.weights

    @property
    def consistency_ratio_(self) -> float | None:
        return self.fusion_.consistency_ratio

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """With each member under its name, and its parameters as `name__parameter`."""
        parameters: dict[str, Any] = super().get_params(deep=False)
        for name, member in self._named().items() if deep else ():
            inner = member.get_params() if hasattr(member, "get_params") else {}
            parameters |= {name: member} | {f"{name}__{key}": v for key, v in inner.items()}
        return parameters

    def set_params(self, **parameters: Any) -> Self:
        self.members = parameters.pop("members", self.members)
        if parameters.keys() & self._named().keys():
            self.members = [(name, parameters.pop(name, old)) for name, old in self.members]
        super().set_params(**parameters)
        return self

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        inputs = [get_tags(m).input_tags for m in self._named().values() if hasattr(m, "fit")]
        tags.input_tags.allow_nan = all(each.allow_nan for each in inputs)
        tags.input_tags.sparse = all(each.sparse for each in inputs)
        return tags

    def _named(self) -> dict[str, Any]:
        """Empty for members that are not named pairs: only `fit` may complain of those."""
        try:
            return dict(self.members)
        except TypeError, ValueError:
            return {}

    def _check_parameters(self) -> None:
        check_combiner(self.combiner)
        named = self._named()
        if not named or not all(isinstance(n, str) and hasattr(m, "fit") for n, m in named.items()):
            raise InputError("members must be a list of (name, classifier) pairs")
        reserved = self.get_params(deep=False)
        if len(named) < len(self.members) or any(n in reserved or "__" in n for n in named):
            raise InputError("members' names must differ, hold no __, and not be parameters' names")
        if not 0 < self.held_out < 1:
            raise InputError(f"held_out is a share between 0 and 1, not {self.held_out}")
        if self.combiner in COMMITTEES and (self._trained() or self.rounds < 1):
            raise InputError(f"{self.combiner} needs untrained members and at least one round")

    def _trained(self) -> bool:
        return self.prefit or all(isinstance(m, FrozenEstimator) for _, m in self.members)

    def _fit_and_weigh(
        self, X: Any, y: Array, weights: Array | None, groups: Any, strata: Any, seed: int
    ) -> None:
        named, by = self._named(), strata
        if self._trained():
            held, trials = np.arange(len(y)), list(named.values())
            self.members_ = named
            check_is_fitted(trials[0])
            self.classes_ = np.union1d(trials[0].classes_, y)
        else:
            if groups is None and getattr(X, "ndim", 0) == 2 and not hasattr(X, "tocsr"):
                groups = equal_rows(X)
                by = y if strata is None else strata
            mask = hold_out(y, groups, groups=by, share=self.held_out, seed=seed)
            held, every = np.flatnonzero(mask), np.arange(len(y))
            subsets = [every[~mask], every] if self.refit else [every[~mask]]
            fitted = Parallel(self.n_jobs)(
                delayed(_fit_on)(member, X, y, weights, rows)
                for rows in subsets
                for member in named.values()
            )
            trials = fitted[: len(named)]
            self.members_ = dict(zip(named, fitted[-len(named) :], strict=True))
        for name, member in self.members_.items():
            if not np.array_equal(getattr(member, "classes_", []), self.classes_):
                raise InputError(f"member {name!r} is not fitted to the classes {self.classes_}")
        if weights is not None and len(held):
            held = held[repeated_by_weight(weights[held])]
        truth = np.searchsorted(self.classes_, y[held])
        probabilities = np.empty((len(trials), len(held), len(self.classes_)))
        for index, member in enumerate(trials if len(held) else ()):
            probabilities[index] = probabilities_of(member, as_float64(_safe_indexing(X, held)))
        right = (probabilities.argmax(axis=2) == truth).sum(axis=1) / max(len(held), 1)
        self.held_out_accuracy_ = dict(zip(named, right.tolist(), strict=True))
        self.fusion_: Fusion = fit_fusion(
            probabilities,
            truth,
            self.combiner,
            groups=None if strata is None else np.asarray(strata)[held],
            group_weights=self.group_weights,
            criteria=self.criteria,
            sample_size=self.sample_size,
            temperatures=None if self.calibrate else np.ones(len(trials)),
            seed=seed,
        )

    def _fit_committee(
        self, X: Any, y: Array, weights: Array | None, groups: Any, seed: int
    ) -> None:
        units = np.arange(len(y)) if groups is None else np.unique(groups, return_inverse=True)[1]
        sizes = np.bincount(units)
        fit = partial(
            _fit_round, [member for _, member in self.members], X, y, weights, units, seed
        )
        if self.combiner == "bagging":
            committee = bag(fit, len(sizes), self.rounds, seed=seed, n_jobs=self.n_jobs)
        else:
            committee = boost(
                fit,
                lambda member: np.bincount(units, member.predict(X) != y) / sizes,
                len(sizes),
                self.rounds,
                classes=len(self.classes_),
                resample=True,
                seed=seed,
            )
        names = [self.members[index % len(self.members)][0] for index in range(self.rounds)]
        self.members_ = {f"{names[i]}-{i + 1}": m for i, m in enumerate(committee.members)}
        self.fusion_ = committee.fusion()


def _indexable(X: Any) -> Any:
    """Data frames and sparse matrices reach members as they are."""
    return X if hasattr(X, "columns") or hasattr(X, "tocsr") else np.asarray(X)


def _fit_on(member: Any, X: Any, y: Array, weights: Array | None, rows: Array) -> Any:
    own = None if weights is None else weights[rows]
    return fit_weighted(clone(member), _safe_indexing(X, rows), y[rows], own)


def _fit_round(
    members: list[Any],
    X: Any,
    y: Array,
    weights: Array | None,
    units: Array,
    seed: int,
    counts: Array,
    index: int,
) -> Any:
    member = clone(members[index % len(members)])
    states = [key for key in member.get_params() if key.rpartition("__")[2] == "random_state"]
    member.set_params(**dict.fromkeys(states, (seed + index) % 2**31))
    rows = drawn(counts[units])
    # A class that the draw missed keeps one row, so that every member has the same columns.
    classes, first_rows = np.unique(y, return_index=True)
    return _fit_on(member, X, y, weights, np.append(rows, first_rows[~np.isin(classes, y[rows])]))
