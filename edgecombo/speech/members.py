"""The kinds of member that a speech ensemble can have."""

from collections.abc import Iterable, Sequence
from importlib.util import find_spec
from typing import Protocol

import numpy as np
from scipy.special import softmax

from edgecombo.ensemble.backprop import Perceptron, softmax_error
from edgecombo.speech.network import Encoder
from edgecombo.speech.shards import Schedule, Shard, layers_of, teach
from edgecombo.speech.utterances import UNLABELLED
from edgecombo_export.layers import Network
from edgecombo_export.speech.lstm import Recurrent
from edgecombo_runtime.arrays import Array
from edgecombo_runtime.errors import InputError, MissingExtraError

KINDS = ("mlp", "lstm")
MAX_MEMBERS = 50


class Member(Protocol):
    name: str

    def learn(
        self, shards: Iterable[Shard], schedule: Schedule, random: np.random.Generator
    ) -> None:
        """Go on from the present weights."""

    def probabilities(self, rows: Array, encoded: Array) -> Array:
        """For one utterance's rows, and what the encoder made of them."""

    def exported(self) -> Network | Recurrent: ...


class MlpMember:
    """Reads the encoder's rows. `learn` trains it alone, and `Encoder.learn` trains both."""

    def __init__(
        self, name: str, encoder: Encoder, widths: Sequence[int], random: np.random.Generator
    ) -> None:
        self.name, self._encoder = name, encoder
        self.network = Perceptron([encoder.width, *widths], random)

    def learn(
        self, shards: Iterable[Shard], schedule: Schedule, random: np.random.Generator
    ) -> None:
        encoded = (shard._replace(rows=self._encoder(shard.rows)) for shard in shards)
        labelled = (shard.only(shard.targets != UNLABELLED) for shard in encoded)
        teach(self.network, labelled, softmax_error, schedule, random)

    def probabilities(self, rows: Array, encoded: Array) -> Array:
        return np.asarray(softmax(self.network.forward(encoded)[-1], axis=1))

    def exported(self) -> Network:
        return layers_of(self.network)


def check_kinds(kinds: Sequence[str]) -> None:
    if unknown := [kind for kind in kinds if kind not in KINDS]:
        raise InputError(f"a speech model's members are {' and '.join(KINDS)}, not {unknown[0]!r}")
    if len(kinds) > MAX_MEMBERS:
        raise InputError(f"a speech model has at most {MAX_MEMBERS} members, not {len(kinds)}")
    if "lstm" in kinds and not find_spec("torch"):
        raise MissingExtraError(
            'lstm members need PyTorch: in the checkout of edgecombo, pip install ".[recurrent]"'
        )
