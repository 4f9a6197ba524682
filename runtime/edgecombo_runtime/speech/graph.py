"""A speech graph with its state: whole hops in, a row for each out."""

from collections.abc import Callable
from itertools import accumulate
from typing import TYPE_CHECKING, Any

import numpy as np

from edgecombo_runtime.arrays import Array
from edgecombo_runtime.engines import Engine

if TYPE_CHECKING:
    from edgecombo_runtime.speech.model import SpeechModel

# One array for each of `SpeechModel.frame_outputs`, with a row for each hop.
Rows = list[Array]
Step = tuple[Callable[[], None], Rows]

_ALIGNMENT_BYTES = 64


class StatefulGraph:
    """Carries every state that the metadata lists from one call to the next.

    Up to `bound_hops` hops may be written into `audio` and run by `step`. Its calls are bound to
    their buffers beforehand, which saves an engine as much time as two more hops would take.
    """

    def __init__(self, model: "SpeechModel", bound_hops: int) -> None:
        self._model = model
        # With room for the start of a further hop.
        self.audio = np.zeros((bound_hops + 1) * model.hop_samples, np.float32)
        self._memory, self.state = _in_one_block(model.metadata["state"])
        self._next_memory, self._next_state = _in_one_block(model.metadata["state"])
        # Calls of engines that are fixed at their count, and then those of the general one.
        self._fixed_steps: dict[int, Step] = {}
        self._general_steps: dict[int, Step] = {}
        self.no_rows = self._empty_rows(0)

    def step(self, hops: int) -> Rows:
        """Run the first `hops` hops in `audio`. A later step overwrites the rows."""
        call, rows = self._fixed_steps.get(hops) or self.step_for(hops)
        call()
        self._memory[:] = self._next_memory
        return rows

    def step_for(self, hops: int) -> Step:
        engine = self._model.fixed_engines.for_call(hops)
        steps = self._general_steps if engine is self._model.engine else self._fixed_steps
        if hops not in steps:
            steps[hops] = self._bound(engine, hops)
        return steps[hops]

    def prepare_one_hop(self) -> None:
        self._fixed_steps[1] = self._bound(self._model.fixed_engines.one_hop, 1)

    def run(self, hops: Array) -> Rows:
        """Run any number of hops, given as float32 (hops, samples)."""
        engine = self._model.engine
        results = dict(zip(engine.outputs, engine.run({"audio": hops, **self.state}), strict=True))
        for name, array in self.state.items():
            array[...] = results[f"next_{name}"]
        return [results[name] for name in self._model.frame_outputs]

    def _bound(self, engine: Engine, hops: int) -> Step:
        model, rows = self._model, self._empty_rows(hops)
        feeds = {"audio": self.audio[: hops * model.hop_samples].reshape(hops, -1), **self.state}
        results = dict(zip(model.frame_outputs, rows, strict=True))
        results |= {f"next_{name}": array for name, array in self._next_state.items()}
        return engine.bind(feeds, results), rows

    def _empty_rows(self, hops: int) -> Rows:
        ports = self._model.frame_outputs.values()
        return [port._replace(shape=(hops, *port.shape[1:])).zeros() for port in ports]


def _in_one_block(ports: dict[str, Any]) -> tuple[memoryview, dict[str, Array]]:
    """Zeroed arrays that share one block of memory, so that one copy moves them all."""
    arrays = {name: np.empty(port["shape"], port["dtype"]) for name, port in ports.items()}
    sizes = (array.nbytes + -array.nbytes % _ALIGNMENT_BYTES for array in arrays.values())
    *offsets, total = accumulate(sizes, initial=0)
    block = np.zeros(total, np.uint8)
    return block.data, {
        name: np.ndarray(array.shape, array.dtype, block, offset)
        for (name, array), offset in zip(arrays.items(), offsets, strict=True)
    }
