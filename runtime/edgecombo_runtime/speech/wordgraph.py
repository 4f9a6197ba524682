"""The Viterbi search through a known text, for several utterances at once.

A unit is a phone of one pronunciation, or a pause, and lasts at least `shortest` frames. A junction
is the point before a word, or after the last: it takes no time, and has a pause that leads back to
it. All utterances' units lie in one row, so that one array operation advances them all.
"""

from bisect import bisect_left
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from edgecombo_runtime.arrays import Array

Pronunciations = Sequence[Sequence[int]]
# Scores are whole numbers of steps, small enough for float32 to add a minute of them exactly.
STEPS_PER_NAT = 64
WORST_NATS = 30


class ScoredUtterance(NamedTuple):
    """`scores` is (frames, classes) natural logs. Each word is a list of pronunciations, and each
    of those a list of columns. `boundaries` is the nats earned by starting a unit at each frame.
    """

    scores: Array
    words: Sequence[Pronunciations]
    boundaries: Array | None = None


class Topology(NamedTuple):
    """`pause_nats` is the cost of a pause between words; one at either end is free.

    Words may be left out only if `skip_nats` is given: it is the cost of each run of them, to
    which each of their phones adds `skipped_phone_nats`.
    """

    silence: int
    shortest: int = 3
    pause_nats: float = 3.0
    skip_nats: float | None = None
    skipped_phone_nats: float = 0.0


class WordGraph:
    """Searches on construction. With `skip_nats`, it takes one utterance at a time."""

    def __init__(self, utterances: Sequence[ScoredUtterance], topology: Topology) -> None:
        self._topology = topology
        self._lengths = [len(utterance.scores) for utterance in utterances]
        self._classes = utterances[0].scores.shape[1]
        # For each unit: its word (-1 for a pause), pronunciation and column of `_sums`; what it
        # follows, which is a unit or ~junction; and the cost of entering it.
        self._units: list[tuple[int, int, int, int, int]] = []
        # For each junction, the units that lead to it. The first is its pause.
        self._incoming: list[list[int]] = []
        self._junctions = [self._add(at, each.words) for at, each in enumerate(utterances)]
        phones = [min(map(len, word)) for word in utterances[0].words]
        skipped = np.cumsum([0, *phones]) * topology.skipped_phone_nats
        self._skipped = np.rint(skipped * STEPS_PER_NAT).astype(np.float32)
        self._skip = round((topology.skip_nats or 0) * STEPS_PER_NAT)
        self._search(utterances)

    def endings(self, utterance: int) -> Array:
        """The score, in nats, of the best path that ends after each count of words, from none."""
        reached = self._reached[self._lengths[utterance], self._junctions[utterance]]
        endings: Array = reached / STEPS_PER_NAT
        return endings

    def path(self, utterance: int, words: int) -> list[tuple[int, int, int, int, int]]:
        """The word, pronunciation, column, first frame and end frame of each phone on the best
        path that ends after that many words.
        """
        phones, end = [], self._lengths[utterance]
        at = ~(self._junctions[utterance].start + words)
        while end:
            unit = at if at >= 0 else self._unit_before(~at, end)
            word, variant, column, at, _ = self._units[unit]
            best = self._best[:, unit].data
            start = bisect_left(best, best[end], 0, end) - self._topology.shortest
            if word >= 0:
                phones.append((word, variant, column % self._classes, start, end))
            end = start
        return phones[::-1]

    def _add(self, utterance: int, words: Sequence[Pronunciations]) -> slice:
        units, incoming, first = self._units, self._incoming, len(self._incoming)
        offset, pause = utterance * self._classes, round(self._topology.pause_nats * STEPS_PER_NAT)
        ends: list[int] = []
        for word, pronunciations in enumerate([*words, ()]):
            junction = ~len(incoming)
            incoming.append([len(units), *ends])
            cost = pause if 0 < word < len(words) else 0
            units.append((-1, 0, offset + self._topology.silence, junction, cost))
            ends = []
            for variant, columns in enumerate(pronunciations):
                source = junction
                for column in columns:
                    units.append((word, variant, offset + column, source, 0))
                    source = len(units) - 1
                ends.append(source)
        return slice(first, len(incoming))

    def _search(self, utterances: Sequence[ScoredUtterance]) -> None:
        lag, count = self._topology.shortest, len(self._units)
        # Row t of each table is about the time when t frames have passed.
        rows = (max(self._lengths) // lag + 1) * lag
        self._sums, bonuses = _running_sums(utterances, rows)
        _, _, columns, sources, costs = np.array(self._units).T.copy()
        sources = np.where(sources < 0, count + ~sources, sources)
        costs, owners = costs.astype(np.float32), columns // self._classes
        widest = max(map(len, self._incoming))
        incoming = np.array([units + units[:1] * (widest - len(units)) for units in self._incoming])
        incoming = incoming.T.copy()
        # With its column's running sum taken out, staying in a unit costs nothing, and the best
        # way to be in it is a running maximum. `lag` rows at a time depend only on earlier ones.
        self._best = best = np.empty((rows + lag, count), np.float32)
        self._reached = np.empty((rows, len(self._incoming)), np.float32)
        best[:lag] = -np.inf
        totals = np.empty((lag, count + len(self._incoming)), np.float32)
        in_units, at_junctions = totals[:, :count], totals[:, count:]
        for first in range(0, rows, lag):
            now = slice(first, first + lag)
            sums = self._sums[now].take(columns, 1, mode="wrap")
            np.add(best[now], sums, out=in_units)
            reached = self._reached[now]
            np.maximum.reduce(totals.take(incoming, 1, mode="wrap"), 1, out=reached)
            if not first:
                reached[0, [junctions.start for junctions in self._junctions]] = 0
            if self._topology.skip_nats is not None:
                skipping = np.maximum.accumulate(reached + self._skipped, 1)
                np.maximum(reached, skipping - (self._skipped + self._skip), out=reached)
            at_junctions[:] = reached
            sums += costs
            if bonuses is not None:
                sums -= bonuses[now].take(owners, 1, mode="wrap")
            entries = totals.take(sources, 1, mode="wrap")
            entries -= sums
            for row in range(lag):
                np.maximum(best[first + lag + row - 1], entries[row], out=best[first + lag + row])

    def _unit_before(self, junction: int, frame: int) -> int:
        """The unit from which the best path came to a junction."""

        def total(unit: int) -> float:
            sums: float = self._sums.item(frame, self._units[unit][2])
            return float(self._best.item(frame, unit)) + sums

        unit = max(self._incoming[junction], key=total)
        if self._topology.skip_nats is not None and total(unit) < self._reached[frame, junction]:
            before = self._reached[frame, :junction] + self._skipped[:junction]
            return max(self._incoming[int(before.argmax())], key=total)
        return unit


def _running_sums(utterances: Sequence[ScoredUtterance], rows: int) -> tuple[Array, Array | None]:
    """Each class's shortfall from the frame's best, summed over time; and the boundaries' steps."""
    sums = np.zeros((rows, len(utterances), utterances[0].scores.shape[1]), np.float32)
    bonuses = np.zeros((rows, len(utterances)), np.float32)
    for at, (scores, _, boundaries) in enumerate(utterances):
        shortfalls = np.subtract(scores, scores.max(axis=1, keepdims=True), dtype=np.float32)
        np.maximum(shortfalls, -WORST_NATS, out=shortfalls)
        sums[1 : len(scores) + 1, at] = np.rint(shortfalls * STEPS_PER_NAT)
        if boundaries is not None:
            bonuses[: len(scores), at] = np.rint(boundaries * STEPS_PER_NAT)
    flat = sums.reshape(rows, -1)
    return np.add.accumulate(flat, 0, out=flat), bonuses if bonuses.any() else None
