"""Frequency warps, and the graph that applies a different one to every frame.

A warp of 1 changes nothing. A warp above 1 moves the filters down, to meet the lower formants of
a long vocal tract. Every shape rises with frequency.
"""

from collections.abc import Callable

import numpy as np

from edgecombo_export.graph import Value
from edgecombo_export.speech.frontend import (
    BAND_CHANNELS,
    BANDS,
    CHANNEL_HZ,
    CHANNELS,
    HIGH_HZ,
    LOW_HZ,
    channel_of,
)
from edgecombo_runtime.arrays import Array

# The filters' positions are exact at these warps, and linear between them.
KNOTS = np.array([0.7, 0.78, 0.86, 0.93, 1.0, 1.1, 1.22, 1.36])


def piecewise(hz: Array, warp: float) -> Array:
    """Kaldi's: hz / warp in the middle, and straight pieces that pin both ends of the band."""
    low, high = 100 * max(1, warp), (HIGH_HZ - 500) * min(1, warp)
    corners, moved = [LOW_HZ, low, high, HIGH_HZ], [LOW_HZ, low / warp, high / warp, HIGH_HZ]
    return np.asarray(np.interp(hz, corners, moved))


def linear(hz: Array, warp: float) -> Array:
    return hz / warp


def bilinear(hz: Array, warp: float) -> Array:
    """The phase of a first-order all-pass filter whose slope at 0 Hz is 1 / warp."""
    return np.asarray(HIGH_HZ * 2 / np.pi * np.arctan(np.tan(hz / HIGH_HZ * np.pi / 2) / warp))


SHAPES: dict[str, Callable[[Array, float], Array]] = {
    "piecewise": piecewise,
    "linear": linear,
    "bilinear": bilinear,
}


def band_positions(shape: str, warp: float) -> Array:
    """The fractional channel that each band reads."""
    return channel_of(SHAPES[shape](CHANNEL_HZ[BAND_CHANNELS], warp))


def interpolation(positions: Array) -> Array:
    """The matrix, (CHANNELS, positions), that reads the fine bank at fractional channels."""
    channels = np.arange(CHANNELS, dtype=np.float32)[:, None]
    distances = np.abs(channels - positions.clip(0, CHANNELS - 1).astype(np.float32))
    return np.asarray(np.maximum(1 - distances, 0))


def add_bands(fine: Value) -> Value:
    """The unwarped bands, (hops, BANDS)."""
    return fine.op("Slice", [BAND_CHANNELS.start], [CHANNELS], [1], [BAND_CHANNELS.step])


def add_warped_bands(fine: Value, warp: Value, shape: str) -> Value:
    """The bands, (hops, BANDS), under each hop's own `warp`, (hops, 1)."""
    graph = fine.graph
    # GridSample reads (x, y) pairs from -1 to 1, and the bank is an image one pixel high.
    grid = np.stack([band_positions(shape, knot) for knot in KNOTS]) * 2 / (CHANNELS - 1) - 1
    bends = np.diff(np.diff(grid, axis=0) / np.diff(KNOTS)[:, None], axis=0, prepend=0, append=0)
    table = graph.constant(np.vstack([bends, grid[:1]])[..., None]).op("Pad", [0, 0, 0, 0, 0, 1])
    # A hinge at each knot, and a constant 1 for the first position.
    slopes, offsets = np.append(np.ones(len(KNOTS)), 0), np.append(-KNOTS, 1)
    hinges = warp.op("Gemm", slopes[None], offsets).op("Relu")
    points = hinges.op("Gemm", table.reshape(-1, 2 * BANDS)).reshape(-1, 1, BANDS, 2)
    image = fine.reshape(-1, 1, 1, CHANNELS)
    return image.op("GridSample", points, align_corners=1, padding_mode="border").reshape(-1, BANDS)
