"""The onnxruntime engine at fixed sizes, on the graph that `rewriting.py` makes for them."""

from collections.abc import Callable, Mapping

import numpy as np

from edgecombo_runtime.arrays import Array
from edgecombo_runtime.engines import sized_ports
from edgecombo_runtime.engines.ort import OrtEngine
from edgecombo_runtime.engines.rewriting import rewritten
from edgecombo_runtime.engines.widening import widened


class RewrittenEngine(OrtEngine):
    """Has the file's ports. Those of the new graph are filled from `spans` of the file's inputs."""

    def __init__(self, stored: OrtEngine, sizes: Mapping[str, int]) -> None:
        values: dict[str, Array] = {}

        def run_once(probed: bytes) -> dict[str, Array]:
            engine = OrtEngine(probed, sizes, optimise=False)
            # Older onnxruntimes fix sizes only when they optimise.
            feeds = {name: port.zeros() for name, port in sized_ports(engine.inputs, sizes).items()}
            values.update(zip(engine.outputs, engine.run(feeds), strict=True), **feeds)
            return values

        is_one_row = max(sizes.values(), default=1) == 1
        data, self._spans = rewritten(stored.data if is_one_row else widened(stored.data), run_once)
        super().__init__(data, sizes)
        self.data = stored.data
        feeds = {name: port.zeros() for name, port in self.inputs.items()}
        self._new_inputs = feeds
        self._new_shapes = dict(zip(self.outputs, map(np.shape, super().run(feeds)), strict=True))
        self.inputs, self.outputs = (
            {name: port._replace(shape=values[name].shape) for name, port in ports.items()}
            for ports in (stored.inputs, stored.outputs)
        )

    def run(self, feeds: Mapping[str, Array]) -> list[Array]:
        arrays = {name: np.concatenate(self._pieces(name, feeds)) for name in self._spans}
        inputs = {name: arrays[name].reshape(like.shape) for name, like in self._new_inputs.items()}
        arrays.update(zip(self._new_shapes, super().run(inputs), strict=True))
        return [arrays[name].reshape(port.shape) for name, port in self.outputs.items()]

    def bind(self, feeds: Mapping[str, Array], results: Mapping[str, Array]) -> Callable[[], None]:
        inputs = {
            name: feeds[name].reshape(like.shape) if name in feeds else like.copy()
            for name, like in self._new_inputs.items()
        }
        outputs = {name: results[name].reshape(shape) for name, shape in self._new_shapes.items()}
        run, copies = super().bind(inputs, outputs), []
        for name in self._spans.keys() - feeds.keys():
            rest = (inputs[name] if name in inputs else results[name]).data.cast("B")
            for piece in self._pieces(name, feeds):
                copies.append((rest[: piece.nbytes], piece.data.cast("B")))
                rest = rest[piece.nbytes :]

        def copy_and_run() -> None:
            for target, source in copies:
                target[:] = source
            run()

        return copy_and_run

    def _pieces(self, name: str, feeds: Mapping[str, Array]) -> list[Array]:
        return [feeds[source].reshape(-1)[start:stop] for source, start, stop in self._spans[name]]
