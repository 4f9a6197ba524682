"""Forced alignment: where each phone of a known text lies in a recording."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from edgecombo_runtime.arrays import Array
from edgecombo_runtime.speech.wordgraph import WORST_NATS, ScoredUtterance, Topology, WordGraph

__all__ = ["Alignment", "ScoredUtterance", "Topology", "align_words"]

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


def align_words(
    utterances: Sequence[ScoredUtterance], topology: Topology
) -> list[Alignment | None]:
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


def _batches(utterances: Sequence[ScoredUtterance], chosen: list[int]) -> Iterator[list[int]]:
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


def _path_by_windows(utterance: ScoredUtterance, topology: Topology) -> Array:
    scores, words, boundaries = utterance
    needed = _phones_from(utterance) * topology.shortest
    parts: list[Array] = []
    frame = word = 0
    while True:
        window = slice(frame, frame + WINDOW_FRAMES)
        left = len(scores) - window.stop
        # No more words than the window could hold at the greatest speed, and one to spare.
        count = int(np.searchsorted(-needed[word:], WINDOW_FRAMES - needed[word], "right"))
        bonuses = None if boundaries is None else boundaries[window]
        graph = WordGraph(
            [ScoredUtterance(scores[window], words[word:][:count], bonuses)], topology
        )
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


def _phones_from(utterance: ScoredUtterance) -> Array:
    """The fewest phones in the text from each word on, and 0 for its end."""
    return np.cumsum([0, *(min(map(len, word)) for word in reversed(utterance.words))])[::-1]


def _table(path: list[tuple[int, int, int, int, int]]) -> Array:
    return np.array(path, np.int64).reshape(-1, 5)


def _measured(path: Array, utterance: ScoredUtterance, topology: Topology) -> Alignment:
    words, variants, columns, starts, ends = path.T
    scores = utterance.scores
    alignment = Alignment(words, variants, columns, starts, ends, np.zeros(0), 0.0)
    chosen = alignment.frame_columns(len(scores), topology.silence)
    shortfalls = scores[np.arange(len(scores)), chosen] - scores.max(axis=1)
    sums = np.cumsum(np.append([0.0], np.maximum(shortfalls, -WORST_NATS)))
    counted = np.count_nonzero((chosen != topology.silence) | (shortfalls < 0))
    fits = (sums[ends] - sums[starts]) / (ends - starts)
    return alignment._replace(fits=fits, fit=float(sums[-1] / max(counted, 1)))
