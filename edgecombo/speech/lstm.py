"""The recurrent member. This is the only module that needs PyTorch."""

from collections.abc import Iterable
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn

from edgecombo.speech.perceptron import SPREAD, Schedule, Shard
from edgecombo.speech.utterances import UNLABELLED
from edgecombo_export.dense import Layer
from edgecombo_export.speech.recurrent import Cell, Recurrent
from edgecombo_runtime.arrays import Array

# Errors flow back this many hops. The state itself is carried further, from one piece to the next.
PIECE_HOPS = 40
# This share of pieces start from the zero state, as a new stream does.
RESTART_SHARE = 0.08
DROPOUT = 0.1
# PyTorch's gates are input, forget, cell, output.
ONNX_GATE_ORDER = [0, 3, 1, 2]

States = list[tuple[Tensor, Tensor] | None]


class LstmNetwork(nn.Module):
    """All randomness comes from numpy, since members that train at once share PyTorch's."""

    def __init__(self, widths: list[int], random: np.random.Generator) -> None:
        super().__init__()
        self.first = nn.Linear(widths[0], widths[1])
        self.layers = [nn.LSTM(a, b) for a, b in pairwise(widths[1:-1])]
        self.registered = nn.ModuleList(self.layers)
        self.last = nn.Linear(widths[-2], widths[-1])
        for parameter in self.parameters():
            reach = parameter.shape[-1] ** -0.5
            parameter.data[...] = torch.from_numpy(random.uniform(-reach, reach, parameter.shape))

    def forward(
        self, rows: Tensor, states: States, random: np.random.Generator | None = None
    ) -> tuple[Tensor, States]:
        """From (hops, streams, features) to logits. With `random`, units drop out."""
        hidden = self.first(rows).relu()
        following: States = []
        for layer, state in zip(self.layers, states, strict=True):
            hidden, state = layer(hidden, state)
            following.append(state)
            if random:
                kept = random.random(hidden.shape[1:], np.float32) > DROPOUT
                hidden = hidden * torch.from_numpy(kept / np.float32(1 - DROPOUT))
        return self.last(hidden), following


class LstmMember:
    recurrent = True
    schedule = Schedule(learning_rate=0.005, weight_decay=0.1)

    def __init__(self, name: str, hidden: tuple[int, ...], classes: int, batch_size: int) -> None:
        self.name = name
        self._widths = [*hidden, classes]
        # Neighbouring frames teach much the same, so a batch has more of them than an MLP's.
        self._streams = max(2 * batch_size // PIECE_HOPS, 1)

    def learn(self, shards: Iterable[Shard], boldness: float, random: np.random.Generator) -> None:
        schedule = self.schedule.scaled(boldness)
        for shard in shards:
            if not hasattr(self, "network"):
                self.network = LstmNetwork([shard.rows.shape[1], *self._widths], random)
                self._optimiser = torch.optim.AdamW(
                    self.network.parameters(), betas=(0.9, 0.99), weight_decay=schedule.weight_decay
                )
            self._learn_shard(shard, schedule, random)

    def probabilities(self, rows: Array) -> Array:
        with torch.no_grad():
            inputs = torch.from_numpy(rows.astype(np.float32))[:, None]
            logits, _ = self.network(inputs, self._zero_states())
            return np.asarray(logits[:, 0].softmax(dim=1).numpy())

    def exported(self, mean: Array) -> Recurrent:
        def gates(*parameters: Tensor) -> Array:
            total = np.sum([parameter.detach().numpy() for parameter in parameters], axis=0)
            return np.concatenate(np.array(np.split(total, 4))[ONNX_GATE_ORDER])

        def dense(linear: nn.Linear, activation: str) -> Layer:
            return Layer(linear.weight.detach().numpy().T, linear.bias.detach().numpy(), activation)

        weights = [list(layer.parameters()) for layer in self.network.layers]
        cells = [
            Cell(gates(inputs), gates(state), gates(*bias)) for inputs, state, *bias in weights
        ]
        first = dense(self.network.first, "relu").after_scaling(mean, SPREAD)
        return Recurrent(first, cells, dense(self.network.last, "identity"))

    def _learn_shard(self, shard: Shard, schedule: Schedule, random: np.random.Generator) -> None:
        """The shard's frames are dealt into parallel streams, and those are cut into pieces."""
        pieces = max(len(shard.rows) // (self._streams * PIECE_HOPS), 1)
        order = np.resize(np.arange(len(shard.rows)), (self._streams, pieces, PIECE_HOPS))
        states = self._zero_states()
        for index, frames in enumerate(order.transpose(1, 2, 0)):
            targets = torch.from_numpy(shard.targets[frames].astype(np.int64)).flatten()
            logits, states = self.network(torch.from_numpy(shard.rows[frames]), states, random)
            loss = nn.functional.cross_entropy(
                logits.flatten(0, 1), targets, ignore_index=UNLABELLED, reduction="sum"
            )
            self._optimiser.zero_grad()
            (loss / len(targets)).backward()
            nn.utils.clip_grad_norm_(self.network.parameters(), 1.0)
            progress = shard.start + (shard.end - shard.start) * index / pieces
            self._optimiser.param_groups[0]["lr"] = schedule.rate(progress)
            self._optimiser.step()
            kept = torch.from_numpy(random.random((self._streams, 1)) > RESTART_SHARE)
            states = [s and (s[0].detach() * kept, s[1].detach() * kept) for s in states]

    def _zero_states(self) -> States:
        return [None] * len(self.network.layers)
