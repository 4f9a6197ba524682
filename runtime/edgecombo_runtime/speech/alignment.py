"""Forced alignment: where each phone of a known text lies in a recording."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from edgecombo_runtime.arrays import Array
from edgecombo_runtime.errors import InputError
from edgecombo_runtime.speech.segments import FRAMES_PER_S, SHORTEST_FRAMES
from edgecombo_runtime.speech.trellis import STEPS_PER_NAT, Trellis, as_scores
from edgecombo_runtime.speech.wordgraph import WORST_NATS, Topology, Utterance, WordGraph

# A longer recording is searched a window at a time. The words near a window's end are searched
# again in the next, since what follows may move them.
WINDOW_FRAMES, OVERLAP_FRAMES = 4000, 1000
BATCH_CELLS = 6_000_000


class Alignment(NamedTuple):
    """The arrays have an entry for each phone, in order of time. Frames between phones are pauses.

    `fits` is the mean, over a phone's frames, of its score less the frame's best: 0 at best, in
    nats. `fit` is the same over all frames but the pauses in which silence is the best class.
    """

    words: Array
    variants: Array
    columns: Array
    starts: Array
    ends: Array
    fits: Array
    fit: float

    def frame_columns(self, frames: int, silence: int) -> Array:
        """Each frame's column."""
        edges = np.concatenate([[0], np.column_stack([self.starts, self.ends]).ravel(), [frames]])
        columns = np.full(len(edges) - 1, silence)
        columns[1::2] = self.columns
        return np.repeat(columns, np.diff(edges))


def align_words(utterances: Sequence[Utterance], topology: Topology) -> list[Alignment | None]:
    """The best path through each utterance's words, or None if it has too few frames for them.

    Many short utterances in one call are several times as fast as a call for each.
    """
    found: list[Alignment | None] = [None] * len(utterances)
    short = []
    for at, utterance in enumerate(utterances):
        frames, may_skip = len(utterance.scores), topology.skip_nats is not None
        if frames < topology.shortest * (1 if may_skip else max(_phones_from(utterance)[0], 1)):
            continue
        if frames > WINDOW_FRAMES or may_skip:
            found[at] = _measured(_path_by_windows(utterance, topology), utterance, topology)
        else:
            short.append(at)
    for batch in _batches(utterances, short):
        graph = WordGraph([utterances[at] for at in batch], topology)
        for place, at in enumerate(batch):
            path = _table(graph.path(place, len(utterances[at].words)))
            found[at] = _measured(path, utterances[at], topology)
    return found


def _batches(utterances: Sequence[Utterance], chosen: list[int]) -> Iterator[list[int]]:
    """Groups of about the same length, whose search tables stay small."""
    batch: list[int] = []
    width = 0
    for at in sorted(chosen, key=lambda at: len(utterances[at].scores)):
        scores, words, _ = utterances[at]
        batch.append(at)
        width += scores.shape[1] + sum(1 + sum(map(len, word)) for word in words)
        if width * len(scores) > BATCH_CELLS:
            yield batch
            batch, width = [], 0
    if batch:
        yield batch


def _path_by_windows(utterance: Utterance, topology: Topology) -> Array:
    scores, words, boundaries = utterance
    needed = _phones_from(utterance) * topology.shortest
    parts, frame, word = [], 0, 0
    while True:
        window = slice(frame, frame + WINDOW_FRAMES)
        left = len(scores) - window.stop
        # No more words than the window could hold at the greatest speed, and one to spare.
        count = int(np.searchsorted(-needed[word:], WINDOW_FRAMES - needed[word], "right"))
        bonuses = None if boundaries is None else boundaries[window]
        graph = WordGraph([Utterance(scores[window], words[word:][:count], bonuses)], topology)
        endings = graph.endings(0)
        if topology.skip_nats is None:
            lacking = needed[word : word + len(endings)] - max(left, 0)
            endings = endings - np.maximum(lacking, 0) * WORST_NATS * WINDOW_FRAMES
        elif left <= 0 and word + count > len(words):
            endings[:-1] -= topology.skip_nats
        path = _table(graph.path(0, int(endings.argmax())))
        path += (word, 0, 0, frame, frame)
        if left <= 0:
            return np.concatenate([*parts, path])
        limit = window.stop - OVERLAP_FRAMES
        late = path[path[:, 4] > limit, 0]
        # A word that fills the window is kept as it is, so that the search always moves on.
        if len(late) and (late[0] > path[0, 0] or path[0, 3] > frame):
            limit = min(limit, path[path[:, 0] == late[0], 3][0])
            path = path[path[:, 0] < late[0]]
        parts.append(path)
        frame = int(path[:, 4].max(initial=limit))
        word = int(path[:, 0].max(initial=word - 1)) + 1


def _phones_from(utterance: Utterance) -> Array:
    """The fewest phones in the text from each word on, and 0 for its end."""
    return np.cumsum([0, *(min(map(len, word)) for word in reversed(utterance.words))])[::-1]


def _table(path: list[tuple[int, int, int, int, int]]) -> Array:
    return np.array(path, np.int64).reshape(-1, 5)


def _measured(path: Array, utterance: Utterance, topology: Topology) -> Alignment:
    words, variants, columns, starts, ends = path.T
    scores = utterance.scores
    alignment = Alignment(words, variants, columns, starts, ends, np.zeros(0), 0.0)
    chosen = alignment.frame_columns(len(scores), topology.silence)
    shortfalls = scores[np.arange(len(scores)), chosen] - scores.max(axis=1)
    sums = np.cumsum(np.append(0.0, np.maximum(shortfalls, -WORST_NATS)))
    counted = np.count_nonzero((chosen != topology.silence) | (shortfalls < 0))
    fits = (sums[ends] - sums[starts]) / (ends - starts)
    return alignment._replace(fits=fits, fit=float(sums[-1] / max(counted, 1)))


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
