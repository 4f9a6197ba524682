"""Runs a `PhraseGraph` over a stream of frames, in flat memory."""

import numpy as np

from edgecombo_runtime.arrays import Array
from edgecombo_runtime.speech.phrasegraph import PAUSE_NATS, STRAY_NATS, UNHEARD, Costs, PhraseGraph

# A total is a whole number, which makes sums exact however the frames are cut into blocks. Its
# low bits count the path's frames, so nothing has to be traced back to find where it started.
STEPS_PER_NAT, LENGTHS = 2**14, 2**16
SCALE = STEPS_PER_NAT * LENGTHS
# Frames are taken in blocks of about this many cells, which stay in the cache.
BLOCK_CELLS = 2**16


class PhraseSearch:
    def __init__(self, graph: PhraseGraph) -> None:
        self._graph = graph
        self._span, self._slots = graph.rules.span, len(graph.before)
        self._block = max(min(BLOCK_CELLS // self._slots, 256), self._span)
        self._table = np.empty((self._span + self._block, len(graph.first_row)))
        self._rows = list(self._table[:, : self._slots])
        self.reset()

    def reset(self) -> None:
        self._table[: self._span] = self._graph.first_row * SCALE
        self._recent: Array | None = None

    def advance(self, shortfalls: Array) -> Array:
        """From (frames, labels + 1) shortfalls to (frames, phrases) totals, for `unpacked`."""
        if len(shortfalls) > self._block:
            starts = range(0, len(shortfalls), self._block)
            return np.concatenate([self.advance(shortfalls[s : s + self._block]) for s in starts])
        graph, span, table, rows = self._graph, self._span, self._table, self._rows
        count = len(shortfalls)
        entering, staying = self._costs(shortfalls)
        add, maximum = np.add, np.maximum
        # The entries of `span` frames depend only on earlier ones.
        for first in range(0, count, span):
            end = min(first + span, count)
            entered = entering[first:end]
            entered += table[first:end].take(graph.before, 1)
            for frame in range(first, end):
                row = rows[span + frame]
                add(rows[span + frame - 1], staying[frame], row)
                maximum(row, entering[frame], out=row)
            fresh = table[span + first : span + end]
            maximum.reduce(fresh.take(graph.joins, 1), 1, out=fresh[:, self._slots :])
        totals: Array = table[span : span + count].take(graph.finals, 1)
        table[:span] = table[count : count + span]
        return totals

    def _costs(self, shortfalls: Array) -> tuple[Array, Array]:
        """(frames, slots) for entering, and for staying."""
        graph, span, count = self._graph, self._span, len(shortfalls)
        nothing = shortfalls[:, -1:]
        more = nothing - np.float32(PAUSE_NATS), np.maximum(nothing, np.float32(-STRAY_NATS))
        columns = doubted = np.concatenate([shortfalls, *more], 1)
        if graph.rules.doubt:
            doubt = np.log(np.add.reduce(np.exp(shortfalls), 1, keepdims=True))
            doubted = columns - np.float32(graph.rules.doubt) * doubt
        if self._recent is None:
            self._recent = np.full((span - 1, columns.shape[1]), UNHEARD, np.float32)
        recent = np.concatenate([self._recent, doubted])
        self._recent = recent[count:]
        sums = recent[:count].copy()
        for lag in range(1, span):
            sums += recent[lag : lag + count]
        best = np.maximum.reduce(columns.take(graph.stays.columns, 1), 1)
        return _packed(sums.take(graph.entries.columns, 1), graph.entries), _packed(
            best, graph.stays
        )


def unpacked(totals: Array) -> tuple[Array, Array]:
    """Nats, and the frames since the path started."""
    steps = np.floor(totals / LENGTHS)
    return steps / STEPS_PER_NAT, totals - steps * LENGTHS


def _packed(values: Array, costs: Costs) -> Array:
    values *= costs.weights
    values += costs.offsets
    values *= np.float32(STEPS_PER_NAT)
    packed: Array = np.rint(values, values).astype(np.float64)
    packed *= LENGTHS
    packed += costs.frames
    return packed.take(costs.of_slot, 1)
