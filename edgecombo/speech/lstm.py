"""The recurrent member. This is the only module that needs PyTorch, and only for its LSTM layer."""

from collections.abc import Iterable, Sequence

import numpy as np
import torch
from scipy.special import softmax
from torch import Tensor, nn

from edgecombo.ensemble.backprop import Perceptron, softmax_error
from edgecombo.speech.shards import Schedule, Shard, layers_of
from edgecombo.speech.utterances import UNLABELLED
from edgecombo_export.speech.lstm import Cell, Recurrent, Stage
from edgecombo_runtime.arrays import Array

# This share of pieces start from the zero state, as a new stream does.
RESTART_SHARE = 0.05
DROPOUT = 0.1
# PyTorch's gates are input, forget, cell, output.
ONNX_GATE_ORDER = [0, 3, 1, 2]

State = tuple[Tensor, Tensor] | None


class LstmMember:
    """Dense layers, an LSTM layer, and dense layers again. The LSTM is the third last of `widths`.

    Most weights are in the dense layers, since only those run in int8.
    """

    def __init__(self, name: str, widths: Sequence[int], random: np.random.Generator) -> None:
        self.name = name
        inputs, hidden = widths[-4:-2]
        self._first, self._last = Perceptron(widths[:-3], random), Perceptron(widths[-3:], random)
        # The gates' weights are held as dense layers, so that one optimiser serves all.
        self._gates = [Perceptron([width, 4 * hidden], random) for width in (inputs, hidden)]
        self._layer = nn.LSTM(inputs, hidden)

    def learn(
        self, shards: Iterable[Shard], schedule: Schedule, random: np.random.Generator
    ) -> None:
        for shard in shards:
            state: State = None
            for piece, rate in schedule.pieces(shard):
                output, memory = self._find_gradients(shard, piece, state, random)
                for network in (self._first, *self._gates, self._last):
                    network.step(rate, schedule.weight_decay, orthogonal=True)
                kept = torch.from_numpy(random.random((piece.shape[1], 1)) > RESTART_SHARE)
                state = output.detach() * kept, memory.detach() * kept

    def probabilities(self, rows: Array, encoded: Array) -> Array:
        inputs = self._first.forward(rows)[-1].astype(np.float32)
        with torch.no_grad():
            heard = self._loaded()(torch.from_numpy(inputs))[0].numpy()
        return np.asarray(softmax(self._last.forward(heard)[-1], axis=1))

    def exported(self) -> Recurrent:
        def in_onnx_order(rows: Array) -> Array:
            return np.concatenate(np.array(np.split(rows, 4))[ONNX_GATE_ORDER])

        weights = [gates.coefs[0].T for gates in self._gates]
        bias = np.sum([gates.intercepts[0] for gates in self._gates], axis=0)
        cell = Cell(*map(in_onnx_order, [*weights, bias]))
        return Recurrent(Stage(layers_of(self._first), cell), layers_of(self._last))

    def _loaded(self) -> nn.LSTM:
        arrays = [g.coefs[0].T for g in self._gates] + [g.intercepts[0] for g in self._gates]
        for parameter, array in zip(self._layer.parameters(), arrays, strict=True):
            parameter.data[...], parameter.grad = torch.from_numpy(array), None
        return self._layer

    def _find_gradients(
        self, shard: Shard, piece: Array, state: State, random: np.random.Generator
    ) -> tuple[Tensor, Tensor]:
        """`piece` is (hops, streams) of row numbers. Gives the state at its end."""

        def dropped(units: Tensor) -> Tensor:
            kept = random.random(units.shape[1:], np.float32) > DROPOUT
            return units * torch.from_numpy(kept / np.float32(1 - DROPOUT))

        early = self._first.forward(shard.rows[piece.ravel()])
        inputs = torch.from_numpy(early[-1]).requires_grad_()
        heard, (output, memory) = self._loaded()(dropped(inputs.view(*piece.shape, -1)), state)
        heard = dropped(heard).flatten(0, 1)
        late, truth = self._last.forward(heard.detach().numpy()), shard.targets[piece.ravel()]
        error = softmax_error(late[-1], truth)
        error[truth == UNLABELLED] = 0
        heard.backward(torch.from_numpy(self._last.backward(late, error) @ self._last.coefs[0].T))
        self._first.backward(early, np.asarray(inputs.grad))
        found = [np.asarray(parameter.grad) for parameter in self._layer.parameters()]
        for gates, weights, bias in zip(self._gates, found[:2], found[2:], strict=True):
            gates.coef_gradients[0][...], gates.bias_gradients[0][...] = weights.T, bias
        return output, memory
