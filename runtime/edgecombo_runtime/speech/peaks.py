"""From each phrase's running total to one detection for each time that it was said.

This is written once, for arrays and for a graph's tensors: `xp` is numpy, or whatever offers the
same few functions. Every vector has an entry for each phrase.
"""

from typing import Any, NamedTuple, TypeAlias

# A phrase is reported this many frames after its end, so that a rival may still do better.
SETTLE_FRAMES = 10
# It lasts while its total stays this near its best.
NEAR_NATS = 1.5
# The next time may start this many frames before the last one's end, but needs a gap this long.
OVERLAP_FRAMES, GAP_FRAMES = 5.0, 5.0

Vector: TypeAlias = Any


class Peaks(NamedTuple):
    """The last time that each phrase was over its threshold. All zeros means never.

    `height` is 1 plus its best margin, in nats. `start` and `end` count back from now, in frames.
    """

    height: Vector
    start: Vector
    end: Vector


def track(xp: Any, peaks: Peaks, heights: Vector, lengths: Vector) -> Peaks:
    """One frame on. `heights` and `lengths` are those of the best paths that end with it."""
    start, end = peaks.start + 1.0, peaks.end + 1.0
    never = xp.less(peaks.height, 1.0)
    closed = xp.logical_or(never, xp.less(float(SETTLE_FRAMES), end))
    since = xp.maximum(lengths - OVERLAP_FRAMES, GAP_FRAMES)
    is_later = xp.logical_or(never, xp.less(since, end))
    begins = xp.logical_and(xp.logical_and(closed, is_later), xp.less(1.0, heights))
    is_near = xp.less(xp.maximum(peaks.height - NEAR_NATS, 1.0), heights)
    goes_on = xp.logical_and(xp.logical_not(xp.logical_or(closed, is_later)), is_near)
    height = xp.where(goes_on, xp.maximum(peaks.height, heights), peaks.height)
    return Peaks(
        xp.where(begins, heights, height),
        xp.where(begins, lengths, xp.where(goes_on, xp.maximum(start, lengths), start)),
        xp.where(xp.logical_or(begins, goes_on), 0.0, end),
    )


def due(xp: Any, peaks: Peaks) -> Vector:
    return xp.logical_and(xp.less(0.5, peaks.height), xp.equal(peaks.end, float(SETTLE_FRAMES)))


def unbeaten(xp: Any, peaks: Peaks, lifts: Vector) -> Vector:
    """Whether no stronger phrase reaches past each one's middle.

    A phrase's strength is its height plus its lift, which is not negative.
    """
    strength = xp.where(xp.less(0.5, peaks.height), peaks.height + lifts, 0.0)
    reaches = xp.less(xp.reshape(peaks.end, (-1, 1)), (peaks.start + peaks.end) * 0.5)
    rivals = xp.where(reaches, xp.reshape(strength, (-1, 1)), 0.0)
    return xp.logical_not(xp.less(strength, xp.max(rivals, 0)))
