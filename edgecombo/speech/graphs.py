"""Parts of the device's own graph, run on the workstation, so that training sees what it will."""

from functools import cache

import numpy as np

from edgecombo_export.graph import Graph
from edgecombo_export.speech.features import LOOK_AHEAD_HOPS, Features, add_features
from edgecombo_export.speech.frontend import CHANNELS, HOP, add_front_end
from edgecombo_export.speech.model import AcousticModel
from edgecombo_export.speech.state import zero_state
from edgecombo_export.speech.writer import add_model
from edgecombo_runtime.arrays import Array
from edgecombo_runtime.engines import Engine, open_engine
from edgecombo_runtime.speech.stream import SPEAKER_STATE

BLOCK_HOPS = 256


def fine_bank(samples: Array) -> Array:
    """The front end on a whole clip, with the hops that a flush adds."""
    hops = np.pad(samples, (0, -len(samples) % HOP + LOOK_AHEAD_HOPS * HOP)).reshape(-1, HOP)
    hops, engine = hops.astype(np.float32, copy=False), _front_end()
    state, rows = zero_state(engine)["state_audio"], []
    for start in range(0, len(hops), BLOCK_HOPS):
        state, fine = engine.run({"audio": hops[start : start + BLOCK_HOPS], "state_audio": state})
        rows.append(fine)
    return np.concatenate(rows)


class FineGraph:
    """From an utterance's fine bank to the rows of `Features`, or a model's probabilities."""

    def __init__(self, part: Features | AcousticModel) -> None:
        graph = Graph()
        fine = graph.input("fine", ["hops", CHANNELS])
        if isinstance(part, Features):
            graph.output("rows", add_features(fine, part)[0], ["hops", part.width])
        else:
            add_model(fine, part)
        self._engine = open_engine(graph.to_bytes())
        self._zeros = zero_state(self._engine)
        wanted = "rows" if isinstance(part, Features) else "probabilities"
        self._output = list(self._engine.outputs).index(wanted)

    def __call__(self, fine: Array, warp: float | None = None) -> Array:
        """`warp` is one carried over from the speaker's last utterance."""
        feeds = {"fine": fine, **self._zeros}
        if warp is not None and SPEAKER_STATE in feeds:
            feeds[SPEAKER_STATE] = np.array([[[warp - 1, 1]]], np.float32)
        return self._engine.run(feeds)[self._output]


@cache
def _front_end() -> Engine:
    graph = Graph()
    graph.output("fine", add_front_end(graph.input("audio", ["hops", HOP])), ["hops", CHANNELS])
    return open_engine(graph.to_bytes())
