"""A speech model: shared, immutable, and the source of cheap streams."""

from typing import Any

from edgecombo_runtime.arrays import Array
from edgecombo_runtime.engines import Engine
from edgecombo_runtime.model import Model
from edgecombo_runtime.speech.fixed import FixedEngines
from edgecombo_runtime.speech.stream import Frames, Stream


class SpeechModel(Model):
    """Says, for every 10 ms of audio, which sound is being spoken."""

    def __init__(self, engine: Engine, metadata: dict[str, Any]) -> None:
        super().__init__(engine, metadata)
        self.fixed_engines = FixedEngines(engine)
        self.sample_rate: int = metadata["sample_rate"]
        self.hop_samples: int = metadata["hop_samples"]
        self.look_ahead_hops: int = metadata["look_ahead_hops"]
        self.look_ahead_ms: int = 1000 * self.look_ahead_hops * self.hop_samples // self.sample_rate
        self.silence_labels: list[str] = metadata["silence_labels"]
        # The outputs that have a row for each hop, those of `Frames` first.
        self.frame_outputs = {name: engine.outputs[name] for name in Frames._fields} | {
            name: port
            for name, port in engine.outputs.items()
            if port.shape[:1] == engine.inputs["audio"].shape[:1]
        }
        # The narrowest audio that the model was trained on.
        self.min_bandwidth_hz: float = metadata.get("min_bandwidth_hz", self.sample_rate / 2)

    def describe(self) -> dict[str, str]:
        return {
            "audio": f"{self.sample_rate} Hz, {self.look_ahead_ms} ms of look-ahead",
            "bandwidth": f"trained on audio that reaches {self.min_bandwidth_hz:.0f} Hz or more",
        }

    def stream(
        self, sample_rate: int = 16000, warp: float | None = None, *, live: bool = True
    ) -> Stream:
        """A new stream, for one thread. `warp` starts it from a speaker's saved `Stream.warp`.

        A stream that will only get long chunks starts sooner with `live=False`, which skips
        preparing the graph for short ones.
        """
        return Stream(self, sample_rate, warp, live)

    def analyse(
        self, samples: Array, sample_rate: int = 16000, warp: float | None = None
    ) -> Frames:
        """Every frame of one whole clip."""
        return Stream.whole_clip(self, samples, sample_rate, warp)
