"""From the fine bank to the row that members see. Training runs this same graph.

A row holds the warped bands of a few recent frames. Where there is a scout (a small network that
names each frame early), it also holds what the scout heard over the last half second.
"""

from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.fft import dct

from edgecombo_export.dense import Network, Quantised, Quantiser, add_network
from edgecombo_export.graph import Value
from edgecombo_export.speech.frontend import BANDS
from edgecombo_export.speech.state import History, state_input, state_output
from edgecombo_export.speech.tracker import Tracker, add_tracker
from edgecombo_export.speech.warping import add_bands, add_warped_bands
from edgecombo_runtime.arrays import Array

LOOK_AHEAD_HOPS = 5
SCOUT_LOOK_AHEAD_HOPS = 2
# The scout's probabilities are averaged between each pair of these ages, in hops.
SPAN_EDGES = (0, 1, 3, 6, 10, 15, 22, 32, 48)
# Their square roots are scaled to about the spread of the bands, as both share one int8 scale.
SPAN_GAIN = 7.0
# A running mean of this many cepstra tells members the level, the microphone and the voice. It is
# shown to them and not subtracted, which would erase a held sound.
MEAN_CEPSTRA, MEAN_HOPS = 12, 100
BAND_MEAN = 9.0
# From -6.25 to 25.6. Full-scale audio reaches 25.3, so no band falls outside this range.
QUANTISER = Quantiser(scale=0.125, zero=50)


@dataclass(frozen=True)
class Features:
    """`ages` are the frames of context, in hops before the newest.

    `concat` puts the unwarped bands beside the warped ones. `given_shape` takes each frame's warp
    from the graph input `given_warp` in place of a tracker, for studies of off-line VTLN.
    """

    ages: tuple[int, ...]
    tracker: Tracker | None = None
    concat: bool = False
    scout: Network | None = None
    given_shape: str | None = None
    running_mean: bool = True

    @property
    def frame_width(self) -> int:
        return BANDS * (1 + self.concat)

    @property
    def context_width(self) -> int:
        return self.frame_width * len(self.ages)

    @property
    def local_width(self) -> int:
        return self.context_width + MEAN_CEPSTRA * self.running_mean

    @property
    def width(self) -> int:
        spans = len(self.scout[-1].bias) * (len(SPAN_EDGES) - 1) if self.scout else 0
        return self.local_width + spans


class Rows(NamedTuple):
    """`local` is the head of `whole`: all that does not come from the scout."""

    local: Value | Quantised
    whole: Value | Quantised
    warp: Value


def add_features(fine: Value, features: Features, sample: Array | None = None) -> Rows:
    """With `sample` rows to calibrate on, the rows are int8."""
    with fine.graph.stage("vtln"):
        bands, warp = _add_frames(fine, features)
    with fine.graph.stage("members"):
        history = History(bands, "bands", features.frame_width, max(features.ages))
        rows = history.window(features.ages).reshape(-1, features.context_width)
        if features.running_mean:
            rows = rows.op("Concat", _add_running_mean(bands, features.frame_width), axis=1)
        local = _at_precision(rows, sample, features.local_width)
        if not features.scout:
            return Rows(local, local, warp)
        heard = add_network(local, features.scout).op("Softmax", axis=-1)
        rows = rows.op("Concat", _add_spans(heard, len(features.scout[-1].bias)), axis=1)
        return Rows(local, _at_precision(rows, sample, features.width), warp)


def span_weights() -> Array:
    """(spans, ages): each row averages one span."""
    ages = np.arange(SPAN_EDGES[-1])
    return np.array([((a <= ages) & (ages < b)) / (b - a) for a, b in pairwise(SPAN_EDGES)])


def _add_frames(fine: Value, features: Features) -> tuple[Value, Value]:
    if features.tracker:
        warp, shape = add_tracker(fine, features.tracker), features.tracker.shape
    elif features.given_shape:
        warp, shape = fine.graph.input("given_warp", ["hops", 1]), features.given_shape
    else:
        bands = add_bands(fine)
        return bands, bands.op("Gemm", np.zeros((BANDS, 1)), [1.0])
    warped = add_warped_bands(fine, warp, shape)
    return warped.op("Concat", add_bands(fine), axis=1) if features.concat else warped, warp


def cepstra_weights(frame_width: int) -> Array:
    """(MEAN_CEPSTRA, frame_width): the cosine transform of a frame's first BANDS values."""
    weights = dct(np.eye(BANDS), axis=0, norm="ortho")[:MEAN_CEPSTRA] / 2
    weights[0] /= 4
    return np.pad(weights, [(0, 0), (0, frame_width - BANDS)]).astype(np.float16)


def _add_running_mean(bands: Value, frame_width: int) -> Value:
    """A linear RNN. Its zero state stands for a flat spectrum at BAND_MEAN."""
    graph, shape = bands.graph, [1, 1, MEAN_CEPSTRA]
    weights = cepstra_weights(frame_width)
    bias = -BAND_MEAN * weights.sum(axis=1, dtype=np.float64) / MEAN_HOPS
    means, state = graph.multi_op(
        "RNN",
        2,
        bands.reshape(-1, 1, frame_width),
        graph.constant(weights[None], np.float16).cast(np.float32) / float(MEAN_HOPS),
        graph.constant(np.eye(MEAN_CEPSTRA)[None], np.int8).cast(np.float32) * (1 - 1 / MEAN_HOPS),
        np.pad(bias, (0, MEAN_CEPSTRA))[None],
        None,
        state_input(graph, "mean", shape),
        hidden_size=MEAN_CEPSTRA,
        activations=["Affine"],
        activation_alpha=[1.0],
        activation_beta=[0.0],
    )
    state_output(state, "mean", shape)
    return means.reshape(-1, MEAN_CEPSTRA)


def _add_spans(probabilities: Value, classes: int) -> Value:
    depth = SPAN_EDGES[-1]
    recent = History(probabilities, "heard", classes, depth - 1).window(np.arange(depth))
    means = recent.graph.op("MatMul", span_weights() * SPAN_GAIN**2, recent)
    return means.op("Sqrt").reshape(-1, classes * (len(SPAN_EDGES) - 1))


def _at_precision(rows: Value, sample: Array | None, width: int) -> Value | Quantised:
    if sample is None:
        return rows
    return Quantised(QUANTISER.quantise(rows), QUANTISER, sample[:, :width])
