"""Tagging with a single int8 CRF over words, straight from its weights.

This gives the graph's answers in less time: an engine is slow to gather many short rows, and each
of the graph's nodes costs as much as a short sentence's arithmetic.
"""

from collections.abc import Callable, Mapping

import numpy as np

from edgecombo_runtime.arrays import Array
from edgecombo_runtime.products import product

# The passes never normalise, so their products must stay within float64's range of e ** +-708.
MAX_NATS = 600
MAX_STATES = 64


class LinearCrf:
    """The last state is the boundary, which stands before and after each sentence."""

    def __init__(self, tensors: Mapping[str, Array], features: int, known_keys: int) -> None:
        transitions = tensors["transitions"][0] * tensors["transition_scales"].astype(float).item()
        self.states = states = len(transitions)
        table = np.zeros((known_keys + 1) * states, np.int8)
        table[np.cumsum(tensors["weight_gaps"], dtype=np.intp) - 1] = tensors["weights"][:, 0]
        self._table = np.ascontiguousarray(table.reshape(-1, states)[:, :-1])
        # The exponential of each possible sum of weights. Negative sums count from the end.
        self._sum_type = np.min_scalar_type(-128 * features)
        sums = np.fft.ifftshift(np.arange(-127 * features, 127 * features + 1))
        scale = tensors["weight_scales"].astype(float).item()
        self._exponentials = np.exp(np.clip(sums * scale, -MAX_NATS / 2, MAX_NATS / 2))
        self._ones = np.ones((states - 1, 1))

        # A move into a state also earns that state's bias.
        transitions[:, :-1] += tensors["biases"].ravel()[:-1]
        low, high = transitions.min(), transitions.max()
        potentials, none = np.exp(transitions - (low + high) / 2), np.zeros_like(transitions)
        self.potentials = np.ascontiguousarray([potentials, potentials.T])
        self.potentials_in_one_row = np.block([[potentials, none], [none, potentials.T]])
        self.max_steps = int(MAX_NATS / max((high - low) / 2, 1)) - 1
        owners = tensors["state_labels"].ravel()
        self.state_labels = np.eye(owners.max() + 1)[owners]

    @staticmethod
    def suits(tensors: Mapping[str, Array]) -> bool:
        """Whether a file holds one int8 CRF, and names its weights, as those of 0.2.0 do not."""
        if "weights" not in tensors or tensors["weights"].dtype != np.int8:
            return False
        members, states, _ = tensors["transitions"].shape
        return bool(members == 1 and states <= MAX_STATES)

    def emissions(self, rows: Array) -> Array:
        """From `rows` (features, items) to (items, states - 1), where each row sums to one."""
        sums = np.add.reduce(self._table.take(rows, 0, mode="clip"), 0, self._sum_type)
        emissions: Array = self._exponentials.take(sums)
        emissions /= emissions.dot(self._ones)
        return emissions


class ForwardBackward:
    """Buffers for a block of one shape. Both passes advance together, a step a call."""

    def __init__(self, crf: LinearCrf, present: Array) -> None:
        sentences, steps = present.shape
        # A lone sentence's two passes are the halves of one row, because `dot` costs less to call
        # than `matmul`. A block's are stacked, which takes half the arithmetic.
        arrays = np.zeros((3, steps, 2, sentences, crf.states))
        arrays[1, 0] = crf.potentials[:, -1:]
        rows = arrays.reshape(3, steps, -1) if sentences == 1 else arrays
        self._step: Callable[..., Array] = np.ndarray.dot if sentences == 1 else np.matmul
        self._potentials = crf.potentials_in_one_row if sentences == 1 else crf.potentials
        self._steps = list(zip(*rows, [*rows[1, 1:], None], strict=True))
        # These views are (sentences, steps, states), in the order of the words.
        emissions, messages, beliefs = arrays.transpose(0, 2, 3, 1, 4)
        self._ahead, self._behind = emissions[0], emissions[1, :, ::-1]
        self._forward, self._backward = beliefs[0], messages[1, :, ::-1]
        self._ahead[..., -1] = ~present
        self._crf, self._words = crf, self._ahead[..., :-1]
        self._absent = ~present if sentences > 1 else None

    def marginals(self, rows: Array) -> Array:
        """(items, labels): each label's probability, times a constant for each sentence."""
        crf, potentials, step, multiply = self._crf, self._potentials, self._step, np.multiply
        self._words[...] = crf.emissions(rows).reshape(self._words.shape)
        if self._absent is not None:
            self._words[self._absent] = 0
        self._behind[...] = self._ahead
        for emissions, message, belief, next_message in self._steps:
            step(multiply(message, emissions, belief), potentials, next_message)
        by_state = multiply(self._forward, self._backward, order="C").reshape(-1, crf.states)
        return product(by_state, crf.state_labels)
