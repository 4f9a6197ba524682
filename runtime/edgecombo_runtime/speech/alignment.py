"""Where each of a known sequence of sounds lies in a clip."""

import numpy as np

from edgecombo_runtime.arrays import Array
from edgecombo_runtime.errors import InputError
from edgecombo_runtime.speech.segments import FRAMES_PER_S, SHORTEST_FRAMES
from edgecombo_runtime.speech.trellis import STEPS_PER_NAT, Trellis, as_scores

MAX_FRAMES = 60_000
MAX_FRAMES_TIMES_PHONES = 100_000_000
BLOCK_CELLS = 50_000
# Chosen on speechocean's training speakers; docs/practice.md explains each.
PAUSE_NATS = 6.0
CHANGE_NATS = 6.0
CHANGE_REACH_FRAMES = 3
SHORTEST_SHARE, LONGEST_SHORTEST_FRAMES = 0.5, 5


def check_size(frames: int, phones: int) -> None:
    if not phones:
        raise InputError("there are no phones to align")
    if frames < phones * SHORTEST_FRAMES:
        subject = "a phone needs" if phones == 1 else f"{phones} phones need"
        raise InputError(
            f"{subject} at least "
            f"{phones * SHORTEST_FRAMES / FRAMES_PER_S:g} s of audio, "
            f"and the clip has {frames / FRAMES_PER_S:g} s"
        )
    check_limits(frames, phones)


def check_limits(frames: int, phones: int = 1) -> None:
    if frames > MAX_FRAMES or frames * phones > MAX_FRAMES_TIMES_PHONES:
        raise InputError(
            "a clip to align may last 10 minutes, and its seconds times its phones may reach a "
            "million: align it in parts"
        )


def align_frames(choices: Array, phones: list[int]) -> list[tuple[int, int]]:
    """Each phone's first frame and the frame after its last.

    `choices` is (frames, sounds + 1) with silence last, and `phones` are columns of it. A pause may
    come before, between and after the phones.
    """
    check_size(len(choices), len(phones))
    # Even units are pauses, and odd units the phones.
    columns = np.full(2 * len(phones) + 1, choices.shape[1] - 1)
    columns[1::2] = phones
    pause_costs = np.full(len(phones), round(PAUSE_NATS * STEPS_PER_NAT))
    pause_costs[-1] = 0

    def enter(totals: Array) -> Array:
        entries = np.empty_like(totals)
        entries[:, 0], entries[:, 1] = -np.inf, totals[:, 0]
        np.subtract(totals[:, 1::2], pause_costs, out=entries[:, 2::2])
        np.maximum(totals[:, 2:-1:2], totals[:, 1:-2:2], out=entries[:, 3::2])
        return entries

    first = np.full(len(columns), -np.inf)
    first[:2] = 0
    mean_frames = (1 - choices[:, -1]).sum() / len(phones)
    shortest = int(np.clip(SHORTEST_SHARE * mean_frames, SHORTEST_FRAMES, LONGEST_SHORTEST_FRAMES))
    trellis = Trellis(first, enter, shortest)
    scores = as_scores(choices)
    changes = np.rint(CHANGE_NATS * STEPS_PER_NAT * _change_after(choices))[:, None]
    starts = np.empty((len(choices), len(columns)), np.uint16)
    ends_in_pause = np.empty((len(choices), len(phones)), bool)
    step = max(BLOCK_CELLS // len(columns), 4 * shortest)
    for at in range(0, len(choices), step):
        block = slice(at, at + step)
        totals, starts[block] = trellis.advance(scores[block, columns], changes[block])
        ends_in_pause[block] = totals[:, 2::2] > totals[:, 1::2]

    spans, end = [], len(choices)
    for phone in reversed(range(len(phones))):
        if ends_in_pause[end - 1, phone]:
            end = int(starts[end - 1, 2 * phone + 2])
        start = int(starts[end - 1, 2 * phone + 1])
        spans.append((start, end))
        end = start
    return spans[::-1]


def _change_after(choices: Array) -> Array:
    """How much the probabilities change across each frame's end, from 0 to 1 (squared Hellinger).

    It marks a boundary even between two phones that were both said wrongly.
    """
    reach = CHANGE_REACH_FRAMES
    roots = np.sqrt(np.pad(choices, ((reach - 1, reach), (0, 0)), "edge"))
    change: Array = 1 - (roots[: len(choices)] * roots[-len(choices) :]).sum(axis=1)
    return change
