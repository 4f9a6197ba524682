"""The kinds of member that a speech ensemble can have."""

from collections.abc import Iterable, Sequence
from importlib.util import find_spec
from typing import Protocol

import numpy as np
from sklearn.neural_network import MLPClassifier

from edgecombo.speech.perceptron import Schedule, Shard, folded_layers, mlp_settings, train_mlp
from edgecombo_export.dense import Network
from edgecombo_export.speech.recurrent import Recurrent
from edgecombo_runtime.arrays import Array
from edgecombo_runtime.errors import InputError, MissingExtraError

KINDS = ("mlp", "lstm")
MAX_MEMBERS = 50


class Member(Protocol):
    name: str
    # A recurrent member reads every frame in order, and has its own memory in place of the scout's.
    recurrent: bool

    def learn(self, shards: Iterable[Shard], boldness: float, random: np.random.Generator) -> None:
        """Go on from the present weights, at `boldness` times the usual learning rate."""

    def probabilities(self, rows: Array) -> Array:
        """For one utterance's standardised rows."""

    def exported(self, mean: Array) -> Network | Recurrent:
        """The weights for raw rows."""


class MlpMember:
    recurrent = False
    schedule = Schedule(learning_rate=0.004, weight_decay=0.15)

    def __init__(
        self, name: str, hidden: tuple[int, ...], classes: int, batch_size: int, seed: int
    ) -> None:
        self.name = name
        self.estimator = MLPClassifier(**mlp_settings(hidden, batch_size, seed))
        self._classes = classes

    def learn(self, shards: Iterable[Shard], boldness: float, random: np.random.Generator) -> None:
        train_mlp(self.estimator, shards, self.schedule.scaled(boldness), random, self._classes)

    def probabilities(self, rows: Array) -> Array:
        return np.asarray(self.estimator.predict_proba(rows))

    def exported(self, mean: Array) -> Network:
        return folded_layers(self.estimator, mean)


def check_kinds(kinds: Sequence[str]) -> None:
    if unknown := [kind for kind in kinds if kind not in KINDS]:
        raise InputError(f"a speech model's members are {' and '.join(KINDS)}, not {unknown[0]!r}")
    if len(kinds) > MAX_MEMBERS:
        raise InputError(f"a speech model has at most {MAX_MEMBERS} members, not {len(kinds)}")
    if "lstm" in kinds and not find_spec("torch"):
        raise MissingExtraError(
            'lstm members need PyTorch: in the checkout of edgecombo, pip install ".[recurrent]"'
        )


def new_member(
    kind: str, name: str, hidden: tuple[int, ...], classes: int, batch_size: int, seed: int
) -> Member:
    if kind == "lstm":
        from edgecombo.speech.lstm import LstmMember

        return LstmMember(name, hidden, classes, batch_size)
    return MlpMember(name, hidden, classes, batch_size, seed)
