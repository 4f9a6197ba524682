"""From the fine bank to the row that networks see. Training runs this same graph."""

from dataclasses import dataclass
from typing import NamedTuple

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

    `concat` puts the unwarped bands beside the warped ones. `given_shape` takes each frame's warp
    from the graph input `given_warp` in place of a tracker, for studies of off-line VTLN.
    """

    delays: tuple[float, ...]
    tracker: Tracker | None = None
    concat: bool = False
    given_shape: str | None = None

    @property
    def memory(self) -> Memory:
        return Memory(BANDS * (1 + self.concat), self.delays, (BAND_MEAN, BAND_SPREAD))

    @property
    def width(self) -> int:
        return self.memory.width


class Rows(NamedTuple):
    rows: Value
    warp: Value


def add_features(fine: Value, features: Features) -> Rows:
    with fine.graph.stage("vtln"):
        bands, warp = _add_frames(fine, features)
    with fine.graph.stage("members"):
        return Rows(features.memory.add(bands, "bands"), warp)


def _add_frames(fine: Value, features: Features) -> tuple[Value, Value]:
    if features.tracker:
        warp, shape = add_tracker(fine, features.tracker), features.tracker.shape
    elif features.given_shape:
        warp, shape = fine.graph.input("given_warp", ["hops", 1]), features.given_shape
    else:
        bands = add_bands(fine)
        return bands, bands.op("Gemm", [[0.0]] * BANDS, [1.0])
    warped = add_warped_bands(fine, warp, shape)
    return warped.op("Concat", add_bands(fine), axis=1) if features.concat else warped, warp
