"""RT-VTLN: a warp guessed from each unwarped frame, and a running mean of the guesses.

The mean is a GRU whose weights are set here, not learned. That makes it one node, for any number
of hops, with the same result however the audio is cut. Its state is the warp less 1, and how
settled the warp is. Only frames that seem to be voiced speech change the state.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import logit

from edgecombo_export.dense import add_network
from edgecombo_export.graph import Value
from edgecombo_export.layers import Network, named
from edgecombo_export.speech.state import state_input, state_output
from edgecombo_runtime.arrays import Array

STATE_SHAPE = [1, 1, 2]
# The share of the way that one voiced frame moves the warp: about 1/n, down to a floor.
FIRST_RATE, SETTLED_RATE = 1 / 4, 1 / 70
SETTLING_RATE = 1 / 25


@dataclass(frozen=True)
class Tracker:
    """A ReLU network on the fine bank, and the shape of the warp that it steers.

    Its first output is a guess at the warp. The second is 0 for voiced speech and grows for other
    frames: each unit of it slows the running mean by a factor of e.
    """

    layers: Network
    shape: str


def add_tracker(fine: Value, tracker: Tracker) -> Value:
    """Each hop's warp, (hops, 1)."""
    graph, outputs = fine.graph, add_network(fine, named("tracker", tracker.layers))
    means, state = graph.multi_op(
        "GRU",
        2,
        outputs.reshape(-1, 1, 2),
        *_running_mean_weights(),
        None,
        state_input(graph, "speaker", STATE_SHAPE),
        hidden_size=2,
    )
    state_output(state, "speaker", STATE_SHAPE)
    return means.reshape(-1, 2).op("Gemm", [[1.0], [0.0]], [1.0])


def _running_mean_weights() -> tuple[Array, Array, Array]:
    """ONNX's W, R and B. Two rows each for the share kept, the unused reset, and the target."""
    from_input, from_state, bias = np.zeros((6, 2)), np.zeros((6, 2)), np.zeros(12)
    from_input[:2, 1] = 1
    bias[:2] = -logit([FIRST_RATE, SETTLING_RATE])
    from_state[0, 1] = logit(FIRST_RATE) - logit(SETTLED_RATE)
    # The targets are tanh(guess - 1), which also tames a wild guess, and tanh(10) = 1.
    from_input[4, 0] = 1
    bias[4:6] = -1, 10
    return from_input[None], from_state[None], bias[None]
