"""From the fine bank to the row that networks see. Training runs this same graph."""

from dataclasses import dataclass

from edgecombo_export.graph import Value
from edgecombo_export.int8 import Quantiser
from edgecombo_export.speech.frontend import BANDS
from edgecombo_export.speech.memory import Memory
from edgecombo_export.speech.tracker import Tracker, add_tracker
from edgecombo_export.speech.warping import add_bands, add_warped_bands

LOOK_AHEAD_HOPS = 5
# Networks see (band - BAND_MEAN) / BAND_SPREAD, so a new stream's past is a faint flat noise.
BAND_MEAN, BAND_SPREAD = 9.0, 4.0
# Bands from 0 to 25.5. Full-scale audio reaches 25.3, so none falls outside this range.
QUANTISER = Quantiser(scale=0.025, zero=90)


@dataclass(frozen=True)
class Features:
    """A row is a `Memory` of the warped bands, with these `delays`.

    Without a `tracker` the bands are not warped. `concat` gives both forms side by side.
    """

    delays: tuple[float, ...]
    tracker: Tracker | None = None
    concat: bool = False

    @property
    def memory(self) -> Memory:
        return Memory(BANDS * (1 + self.concat), self.delays, (BAND_MEAN, BAND_SPREAD))

    @property
    def width(self) -> int:
        return self.memory.width


def add_features(fine: Value, features: Features) -> tuple[Value, Value]:
    """Each hop's row and its warp."""
    with fine.graph.stage("vtln"):
        if features.tracker:
            warp = add_tracker(fine, features.tracker)
            bands = add_warped_bands(fine, warp, features.tracker.shape)
            if features.concat:
                bands = bands.op("Concat", add_bands(fine), axis=1)
        else:
            bands = add_bands(fine)
            warp = bands.op("Gemm", [[0.0]] * BANDS, [1.0])
    with fine.graph.stage("members"):
        return features.memory.add(bands, "bands"), warp
