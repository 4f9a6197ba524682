"""The members that `--members` names, with settings that follow from the data."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, RobustScaler, StandardScaler
from sklearn.svm import SVC

from edgecombo.ensemble.network import AnnealedMLP
from edgecombo_runtime.arrays import Array
from edgecombo_runtime.errors import InputError

# Features with values this many deviations out are squashed, for networks and for int8 alike.
HEAVY_TAIL = 10
EPOCHS = 110
FEWEST_STEPS, MOST_STEPS = 400, 12_000
# A network's training stops growing at this many multiply-adds of the forward pass.
MOST_WORK = 6e10
MAX_WIDTH = 4096
# What a leaf and its share of the branches take in the file.
LEAF_BYTES = 64


class Regularisation(NamedTuple):
    """How hard a network is kept from overfitting: input noise, and weight decay."""

    noise: float
    decay: float


REGULARISATIONS = [
    Regularisation(0.04, 1),
    Regularisation(0.15, 1),
    Regularisation(0.3, 3),
    Regularisation(0.6, 20),
]


@dataclass(frozen=True)
class MemberFactory:
    """Makes untrained members for `rows` of the classes `labels`. Trees fill `room_bytes`."""

    rows: Array
    labels: Array
    seed: int
    room_bytes: int

    @property
    def classes(self) -> int:
        return len(self.labels)

    @property
    def features(self) -> int:
        return int(self.rows.shape[1])

    @cached_property
    def scaler(self) -> FrozenEstimator:
        """Fitted once, so that members share it in the graph and a network can train on."""
        rows = self.rows
        scaler = _standardiser(rows)
        if np.abs(scaler.transform(rows)).max() > HEAVY_TAIL:
            # RobustScaler leaves a nearly constant feature unscaled, so it is standardised first.
            squash = RobustScaler(quantile_range=(10, 90)), FunctionTransformer(np.arcsinh)
            squashing = make_pipeline(StandardScaler(), *squash).fit(rows)
            scaler = make_pipeline(*squashing, _standardiser(squashing.transform(rows)))
        return FrozenEstimator(scaler)

    def scaled(self, model: BaseEstimator) -> Pipeline:
        return Pipeline([("scaler", self.scaler), ("model", model)])

    def weights(self, hidden: Sequence[int]) -> int:
        widths = np.array([self.features, *hidden, self.classes])
        return int(widths[:-1] @ widths[1:])

    def network(
        self, hidden: tuple[int, ...], regularisation: Regularisation, index: int, effort: float = 1
    ) -> Pipeline:
        batch_size = 128 if len(self.rows) < 50_000 else 256
        steps = min(EPOCHS * len(self.rows), MOST_WORK / self.weights(hidden)) / batch_size
        steps = effort * np.clip(steps, FEWEST_STEPS, MOST_STEPS)
        model = AnnealedMLP(
            hidden,
            steps=int(steps),
            batch_size=batch_size,
            learning_rate=0.01 * min(1, (128 / max(self.features, *hidden)) ** 0.5),
            weight_decay=regularisation.decay * 200 / max(steps, FEWEST_STEPS),
            noise=regularisation.noise,
            label_smoothing=0.03,
            random_state=(self.seed * 1000 + index) % 2**32,
        )
        return self.scaled(model)

    def placeholder(self, hidden: tuple[int, ...], index: int) -> Pipeline:
        """A network after one step of training: no two of its tensors are equal."""
        network = AnnealedMLP(hidden, steps=1, random_state=index)
        rows = np.random.default_rng(index).standard_normal((8, self.features), np.float32)
        batch = rows, np.arange(8) % self.classes
        return self.scaled(network.fit_batches([batch], self.features, self.labels))

    def svm(self) -> list[Any]:
        return [self.scaled(SVC(C=10, gamma=width / self.features)) for width in (1, 3)]

    def knn(self) -> list[Any]:
        neighbours = min(5, max(1, len(self.rows) // 8))
        return [self.scaled(KNeighborsClassifier(neighbours, weights="distance"))]

    def logistic(self) -> list[Any]:
        return [self.scaled(LogisticRegression(max_iter=200, tol=1e-3))]

    def lda(self) -> list[Any]:
        return [self.scaled(LinearDiscriminantAnalysis("lsqr", shrinkage=0.01))]

    def bayes(self) -> list[Any]:
        return [self.scaled(GaussianNB(var_smoothing=1e-3))]

    def forest(self) -> list[Any]:
        leaves = self.room_bytes // (LEAF_BYTES + 10 * min(self.classes, 8))
        trees = int(np.clip(leaves // (16 * self.classes), 3, 100))
        each = max(2, leaves // trees)
        return [RandomForestClassifier(trees, max_leaf_nodes=each, random_state=self.seed % 2**32)]

    def trees(self) -> list[Any]:
        leaves = self.room_bytes // LEAF_BYTES // (1 if self.classes == 2 else self.classes)
        rounds = int(np.clip(leaves // 12, 3, 200))
        model = HistGradientBoostingClassifier(
            learning_rate=min(0.4, 12 / rounds),
            max_iter=rounds,
            max_leaf_nodes=int(np.clip(leaves // rounds, 2, 31)),
            min_samples_leaf=int(np.clip(len(self.rows) // 50, 1, 20)),
            l2_regularization=1,
            early_stopping=False,
            random_state=self.seed % 2**32,
        )
        return [model]


def _standardiser(rows: Array) -> StandardScaler:
    """A feature of two values, such as a category's, is not magnified for being rare."""
    scaler, low, high = StandardScaler().fit(rows), rows.min(axis=0), rows.max(axis=0)
    two_valued = ((rows == low) | (rows == high)).all(axis=0) & (high > low)
    scaler.scale_[two_valued] = (high - low)[two_valued] / 2
    return scaler


# Each gives the settings to try; the held-out rows choose among them.
KINDS: dict[str, Callable[[MemberFactory], list[Any]]] = {
    "svm": MemberFactory.svm,
    "knn": MemberFactory.knn,
    "logistic": MemberFactory.logistic,
    "lda": MemberFactory.lda,
    "bayes": MemberFactory.bayes,
    "forest": MemberFactory.forest,
    "trees": MemberFactory.trees,
}


class MemberSpec(NamedTuple):
    """One member. A network with no `hidden` widths is as wide as the budget allows."""

    kind: str
    hidden: tuple[int, ...] | None = None


def parse_members(names: Sequence[str]) -> list[MemberSpec]:
    specs = []
    for name in names:
        sized = re.fullmatch(r"mlp:([1-9]\d*(x[1-9]\d*)*)", name)
        hidden = tuple(map(int, sized[1].split("x"))) if sized else None
        if not (sized or name == "mlp" or name in KINDS):
            known = ", ".join(["mlp", "mlp:64x32", *KINDS])
            raise InputError(f"no member of a table model is called {name!r}: use {known}")
        if hidden and max(hidden) > MAX_WIDTH:
            raise InputError(f"{name}: a layer has at most {MAX_WIDTH} units")
        specs.append(MemberSpec("mlp" if sized else name, hidden))
    return specs


def numbered(kinds: Sequence[str]) -> list[str]:
    """Names such as mlp-1, mlp-2, svm."""
    counts = Counter(kinds)
    return [
        f"{kind}-{kinds[: place + 1].count(kind)}" if counts[kind] > 1 else kind
        for place, kind in enumerate(kinds)
    ]
