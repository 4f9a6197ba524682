"""The LSTM layer of a recurrent member, forwards and backwards."""

from copy import copy
from typing import Self

import numpy as np
from scipy.special import expit

from edgecombo.ensemble.backprop import MLP
from edgecombo.speech.modules import FAINT
from edgecombo_export.layers import Layer
from edgecombo_export.speech.lstm import Lstm
from edgecombo_runtime.arrays import Array


class LstmModule:
    """The gates' weights are held as two dense layers, so that one optimiser serves all blocks."""

    def __init__(self, lstm: Lstm) -> None:
        matrices = lstm.from_input, lstm.from_state
        self.networks = [MLP.of([Layer(matrix.T, lstm.bias / 2)]) for matrix in matrices]
        self._state = np.zeros((2, 1, lstm.width), np.float32)

    def lstm(self) -> Lstm:
        (from_input,), (from_state,) = (network.layers() for network in self.networks)
        return Lstm(from_input.weights.T, from_state.weights.T, from_input.bias + from_state.bias)

    def forward(self, rows: Array, starts: Array) -> Array:
        from_input, from_state = self.networks
        self._rows = rows.swapaxes(0, 1).reshape(starts.size, -1)
        self._kept = ~starts.T[..., None]
        sums = from_input.forward(self._rows)[-1].reshape(*starts.T.shape, -1)
        (output, cell), outputs, self._tape = self._state, [], []
        for total, kept in zip(sums, self._kept, strict=True):
            last_output, last_cell = output * kept, cell * kept
            *gates, new = np.split(total + from_state.forward(last_output)[-1], 4, axis=1)
            (admit, show, keep), new = expit(gates), np.tanh(new)
            cell = keep * last_cell + admit * new
            squashed = np.tanh(cell)
            output = show * squashed
            outputs.append(output)
            self._tape.append((last_output, last_cell, admit, show, keep, new, squashed))
        self._state = np.array([output, cell])
        return np.stack(outputs, axis=1)

    def backward(self, error: Array) -> Array:
        from_input, from_state = self.networks
        by_output = by_cell = np.zeros_like(error[:, 0])
        by_sums = []
        for hop in reversed(range(error.shape[1])):
            _, last_cell, admit, show, keep, new, squashed = self._tape[hop]
            by_output = by_output + error[:, hop] + FAINT
            by_cell = by_cell + by_output * show * (1 - squashed**2)
            gates = (
                (by_cell * new, admit),
                (by_output * squashed, show),
                (by_cell * last_cell, keep),
            )
            parts = [by_gate * gate * (1 - gate) for by_gate, gate in gates]
            by_sums.append(np.hstack([*parts, by_cell * admit * (1 - new**2)]))
            by_output = by_sums[-1] @ from_state.coefs[0].T * self._kept[hop]
            by_cell = by_cell * keep * self._kept[hop]
        by_sum = np.concatenate(by_sums[::-1])
        from_state.backward([np.concatenate([step[0] for step in self._tape])], by_sum)
        by_input = from_input.backward([self._rows], by_sum) @ from_input.coefs[0].T
        return np.asarray(by_input.reshape(len(by_sums), len(error), -1).swapaxes(0, 1))

    def replica(self) -> Self:
        twin = copy(self)
        twin.networks = [network.replica() for network in self.networks]
        return twin
