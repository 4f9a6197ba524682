"""A chain of running means for each channel of a signal: its recent past, ever more blurred.

In the graph it is one RNN node, whose batch is the channels and whose hidden units are the taps.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from edgecombo_export.graph import Value
from edgecombo_export.speech.state import state_input, state_output
from edgecombo_runtime.arrays import Array


@dataclass(frozen=True)
class Memory:
    """The first tap is the input. Each other is a running mean of the tap before it.

    `delays` are the hops by which each of those lags the one before, on average. The input is
    standardised by the mean and the spread in `standard`.
    """

    channels: int
    delays: tuple[float, ...]
    standard: tuple[float, float] = (0, 1)

    @property
    def taps(self) -> int:
        return len(self.delays) + 1

    @property
    def width(self) -> int:
        return self.channels * self.taps

    @cached_property
    def transition(self) -> Array:
        """`taps @ transition` are the taps one hop later, before the first takes its input."""
        rates = 1 / np.array(self.delays, np.float32)
        return np.diag(np.insert(1 - rates, 0, 0)) + np.diag(rates, 1)

    def add(self, rows: Value, name: str, int8: bool = False) -> Value:
        """From (hops, channels) to (hops, width), channel by channel."""
        graph, shape, first = rows.graph, [1, self.channels, self.taps], np.eye(self.taps, 1)
        mean, spread = self.standard
        taps, state = graph.multi_op(
            "RNN",
            2,
            rows.reshape(-1, self.channels, 1),
            first[None] / spread,
            self.transition.T[None],
            -mean / spread * np.eye(1, 2 * self.taps),
            None,
            state_input(graph, name, shape),
            hidden_size=self.taps,
            activations=["Affine"],
            activation_alpha=[1.0],
            activation_beta=[0.0],
        )
        state_output(state, name, shape)
        return taps.reshape(-1, self.width)
