"""A speech model in numpy: its members' probabilities, and the gradient of their losses."""

from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from itertools import count
from typing import Self

import numpy as np
from scipy.special import softmax

from edgecombo.ensemble.backprop import MLP
from edgecombo.speech.dataset import Batch
from edgecombo.speech.lstm import LstmModule
from edgecombo.speech.modules import DenseModule, MemoryModule, Module
from edgecombo.speech.utterances import SOME_SOUND, UNLABELLED
from edgecombo_export.layers import Network
from edgecombo_export.speech.features import LOOK_AHEAD_HOPS
from edgecombo_export.speech.memory import Memory
from edgecombo_export.speech.model import AcousticModel, Member, Stage
from edgecombo_runtime.arrays import Array

# A memory's table grows with the square of this.
BLOCK_HOPS = 128
# A member learns from at least one hop in this many.
MOST_TURNS = 3


class SpeechNetwork:
    """Starts from a copy of the model's weights. With `train_encoder` off, only members learn."""

    def __init__(self, model: AcousticModel, train_encoder: bool = True) -> None:
        self._start, self._train_encoder = model, train_encoder and bool(model.encoder)
        self._encoder = _chain(model.encoder)
        self._is_sound = np.zeros(model.classes, np.float32)
        self._is_sound[: len(model.labels)] = ~np.isin(model.labels, model.silence_labels)
        last = model.encoder[-1].memory if model.encoder else None
        self._members: list[list[Module]] = [
            [*_chain([member.recurrent]), DenseModule(member.layers)]
            if member.recurrent
            else [DenseModule(member.layers, last, first=not self._train_encoder)]
            for member in model.members
        ]
        self._hops = _shared_hops(model.members)

    @property
    def networks(self) -> list[MLP]:
        """Those that learn."""
        chains = [self._encoder if self._train_encoder else [], *self._members]
        return [network for chain in chains for module in chain for network in module.networks]

    def model(self) -> AcousticModel:
        """With the present weights."""
        members = [
            replace(
                member,
                layers=_layers(chain[-1]),
                recurrent=member.recurrent and _stages(chain, [member.recurrent])[0],
            )
            for member, chain in zip(self._start.members, self._members, strict=True)
        ]
        encoder = self._start.encoder
        if self._train_encoder:
            encoder = _stages(self._encoder, encoder)
        return replace(self._start, encoder=encoder, members=members)

    def replica(self) -> Self:
        twin = copy(self)
        twin._encoder = [module.replica() for module in self._encoder]
        twin._members = [[module.replica() for module in chain] for chain in self._members]
        return twin

    def forward(self, rows: Array, starts: Array) -> list[Array]:
        """Each member's logits, for rows shaped (streams, hops, width)."""
        encoded = _forward(self._encoder, rows, starts)
        return [
            _forward(chain, rows if member.recurrent else encoded, starts)
            for member, chain in zip(self._start.members, self._members, strict=True)
        ]

    def learn(self, batch: Batch) -> None:
        """Each member lowers its own cross-entropy, and the encoder the sum of them."""
        encoded = _forward(self._encoder, batch.rows, batch.starts)
        by_encoded = np.zeros_like(encoded)
        for member, chain, hops in zip(self._start.members, self._members, self._hops, strict=True):
            rows = batch.rows if member.recurrent else encoded[:, hops]
            logits = _forward(chain, rows, batch.starts[:, hops])
            by_input = _backward(chain, self._error(logits, batch.truth[:, hops]))
            if self._train_encoder and not member.recurrent:
                by_encoded[:, hops] += by_input
        if self._train_encoder:
            _backward(self._encoder, by_encoded)

    def _error(self, logits: Array, truth: Array) -> Array:
        # The clip keeps denormal numbers out of the products.
        error: Array = np.exp(np.maximum(logits - logits.max(axis=2, keepdims=True), -30))
        error /= error.sum(axis=2, keepdims=True)
        if truth.ndim == logits.ndim:
            error *= truth.sum(axis=2, keepdims=True)
            return np.asarray(error - truth)
        labelled, unnamed = np.nonzero(truth >= 0), truth == SOME_SOUND
        error[(*labelled, truth[labelled])] -= 1
        error[truth == UNLABELLED] = 0
        if unnamed.any():
            sounds = error[unnamed] * self._is_sound
            error[unnamed] -= sounds / sounds.sum(axis=1, keepdims=True)
        return error

    def probabilities(self, rows: Array) -> Array:
        """(members, frames, classes) for one utterance's rows, look-ahead included."""
        starts, blocks = np.arange(len(rows)) == 0, range(0, len(rows), BLOCK_HOPS)
        logits = [
            self.forward(rows[None, at : at + BLOCK_HOPS], starts[None, at : at + BLOCK_HOPS])
            for at in blocks
        ]
        return np.asarray(softmax(np.concatenate(logits, axis=2)[:, 0, LOOK_AHEAD_HOPS:], axis=2))


def _shared_hops(members: Sequence[Member]) -> list[slice]:
    """The hops that each member learns from. Neighbours are so alike that members take turns."""
    turns = min(sum(not member.recurrent for member in members), MOST_TURNS)
    places = count()
    return [
        slice(None) if member.recurrent else slice(next(places) % turns, None, turns)
        for member in members
    ]


def _chain(stages: Sequence[Stage]) -> list[Module]:
    chain: list[Module] = []
    for before, (layers, memory) in zip([None, *stages], stages, strict=False):
        chain.append(DenseModule(layers, before and before.memory, first=not before))
        chain.append(MemoryModule(memory) if isinstance(memory, Memory) else LstmModule(memory))
    return chain


def _stages(chain: Sequence[Module], stages: Sequence[Stage]) -> list[Stage]:
    return [
        Stage(_layers(dense), memory.lstm() if isinstance(memory, LstmModule) else stage.memory)
        for stage, dense, memory in zip(stages, chain[::2], chain[1::2], strict=False)
    ]


def _layers(module: Module) -> Network:
    assert isinstance(module, DenseModule)
    return module.layers()


def _forward(chain: Sequence[Module], rows: Array, starts: Array) -> Array:
    for module in chain:
        rows = module.forward(rows, starts)
    return rows


def _backward(chain: Sequence[Module], error: Array) -> Array:
    for module in reversed(chain):
        error = module.backward(error)
    return error
