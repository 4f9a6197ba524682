"""The definition of the search for phrases, as tables that Python and a model's graph both run.

A phrase is a chain of *slots*, one for each sound, and a *join* takes the best of a word's
pronunciations. A path enters a slot by spending `span` frames there, and may then stay. With
`row[t]` the best totals after frame t, slots first and then joins:

    slot s:  max(row[t - span][before[s]] + entering[t, s],  row[t - 1][s] + staying[t, s])
    join j:  max(row[t][joins[:, j]])

Totals are in nats, and never above 0. They are sums of *shortfalls*: how far a sound is behind the
frame's likeliest (`Curve.shortfalls`).
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from edgecombo_runtime.arrays import Array
from edgecombo_runtime.speech.wordgraph import Pronunciations

# The total of a path that cannot be, and the shortfall of every sound before the audio starts.
IMPOSSIBLE, UNHEARD = -1e4, -9.0
# Two more columns follow a frame's shortfalls, both made from the last one, for no speech. Between
# words it costs this much more, so that a pause cannot last; around a phrase, at most this much.
PAUSE_NATS, STRAY_NATS = 0.5, 3.5


class Rules(NamedTuple):
    """How a path is scored.

    The frames that enter a slot count `entering` each, and the rest `staying`. The former also pay
    the share `doubt` of the log probability that the frame's likeliest sound falls short by.

    With `outside`, the phrase is all that was said: other frames count that much as no speech, up
    to `most_outside` nats on either side. Without it, the phrase may start anywhere, and ends now.

    With `blurred`, frames between two sounds may count as either. Otherwise each has one sound.
    """

    span: int
    entering: float
    staying: float
    doubt: float = 0.0
    outside: float = 0.0
    most_outside: float = 0.0
    blurred: bool = True
    frame_nats: float = 0.0


class Entry(NamedTuple):
    """`weight` times the column's sum over the span, plus `offset`. A path gets `frames` longer."""

    column: int = 0
    weight: float = 0.0
    offset: float = IMPOSSIBLE
    frames: int = 0


class Stay(NamedTuple):
    """`weight` times the best of the columns, plus `offset`."""

    columns: tuple[int, ...] = (0,)
    weight: float = 0.0
    offset: float = 0.0
    frames: int = 1


class Chain(NamedTuple):
    """A phrase's words, and for each word what each of its pronunciations pays to be chosen.

    A spotted phrase that does not follow a pause pays up to `run_on_nats`.
    """

    words: Sequence[Pronunciations]
    handicaps: Sequence[Sequence[float]] | None = None
    run_on_nats: float = 0.0


class Costs(NamedTuple):
    """The fields of the distinct entries, or stays, as arrays; and which one each slot has."""

    columns: Array
    weights: Array
    offsets: Array
    frames: Array
    of_slot: Array


@dataclass(frozen=True)
class PhraseGraph:
    """Arrays have an entry for each slot, but for `joins`, `finals` and `first_row`.

    Slot 0 is where paths come from, and is always 0. `sounds` numbers the slots of a phrase's
    sounds, and is -1 for any other. `finals` is each phrase's place in a row.
    """

    rules: Rules
    entries: Costs
    stays: Costs
    before: Array
    sounds: Array
    joins: Array
    finals: Array
    first_row: Array


# A spotted phrase's score falls quickly once its last sound is over, and slowly while it is held.
ENDED = Stay(weight=0.5, offset=-0.04)
# Each of the two spans of the pause before a phrase counts as this much of a sound.
QUIET_WEIGHT = 0.35


class _Slot(NamedTuple):
    before: int
    entry: Entry
    stay: Stay
    sound: int = -1
    starts: bool = False


class _Builder:
    """Join j has the number -1 - j until the slots have been counted."""

    def __init__(self, rules: Rules, labels: int) -> None:
        self.rules = rules
        self.nothing, self.pause, self.stray = labels, labels + 1, labels + 2
        self.slots = [_Slot(0, Entry(), Stay(frames=0), starts=True)]
        self.joins: list[list[int]] = []
        # The first of the two spans of a pause before a phrase is one slot for all phrases.
        self.quiet = 0

    def add_phrase(self, chain: Chain) -> int:
        rules, words = self.rules, chain.words
        firsts = [tuple(phones[0] for phones in word if rules.blurred) for word in words]
        at, sound = self._lead_in(firsts[0], chain.run_on_nats), 0
        # Blurred, a spotted word of two sounds could cover its own repetition at no cost.
        blurred = rules.blurred and (rules.outside > 0 or len(words) > 1 or len(words[0][0]) > 2)
        for index, word in enumerate(words):
            last = index == len(words) - 1
            handicaps = chain.handicaps[index] if chain.handicaps else [0.0] * len(word)
            ends = []
            for phones, handicap in zip(word, handicaps, strict=True):
                end = at
                for place, column in enumerate(phones):
                    if place + 1 < len(phones) or not rules.blurred:
                        stay = self._stay(column, *phones[place + 1 : place + 1 + blurred])
                    elif not last:
                        stay = self._stay(column, self.pause, *firsts[index + 1])
                    elif rules.outside:
                        stay = Stay((column, self.stray), rules.outside)
                    else:
                        stay = ENDED._replace(columns=(column,))
                    entry = Entry(column, rules.entering, 0.0 if place else -handicap, rules.span)
                    end = self._slot(_Slot(end, entry, stay, sound))
                    sound += 1
                ends.append(end)
            at = self._join(ends + self._after(ends, last))
        return at

    def _lead_in(self, firsts: tuple[int, ...], run_on_nats: float) -> int:
        """What comes before a phrase whose first sound is one of `firsts`."""
        rules = self.rules
        if rules.outside:
            stay = Stay((self.stray, *firsts), rules.outside)
            return self._slot(_Slot(0, Entry(offset=-rules.most_outside), stay, starts=True))
        if not run_on_nats:
            return 0
        quiet = Entry(self.nothing, QUIET_WEIGHT * rules.entering, 0.0)
        if not self.quiet:
            stay = Stay((self.nothing,), quiet.weight, frames=0)
            self.quiet = self._slot(_Slot(0, quiet, stay, starts=True))
        paused = _Slot(self.quiet, quiet, self._stay(*firsts), starts=True)
        run_on = _Slot(0, Entry(offset=-run_on_nats), Stay(offset=IMPOSSIBLE))
        return self._join([self._slot(paused), self._slot(run_on)])

    def _after(self, ends: list[int], last: bool) -> list[int]:
        """The slots that a path may pass through after a word, or leave out."""
        rules, choices = self.rules, []
        if not rules.blurred:
            column = self.stray if last else self.pause
            choices.append((Entry(column, rules.entering, 0.0), self._stay(column)))
        if last and rules.outside:
            choices.append((Entry(offset=-rules.most_outside), Stay()))
        before = self._join(ends) if choices else 0
        return [self._slot(_Slot(before, *choice)) for choice in choices]

    def _stay(self, *columns: int) -> Stay:
        return Stay(tuple(sorted(set(columns))), self.rules.staying, -self.rules.frame_nats)

    def _slot(self, slot: _Slot) -> int:
        self.slots.append(slot)
        return len(self.slots) - 1

    def _join(self, slots: list[int]) -> int:
        if len(slots) == 1:
            return slots[0]
        self.joins.append(slots)
        return -len(self.joins)


def build_graph(chains: Sequence[Chain], rules: Rules, labels: int) -> PhraseGraph:
    builder = _Builder(rules, labels)
    finals = [builder.add_phrase(chain) for chain in chains]
    before, entries, stays, sounds, starts = zip(*builder.slots, strict=True)
    joins = _padded(builder.joins or [[0]])
    starts += (False,) * joins.shape[1]

    def places(numbers: Sequence[int]) -> Array:
        return np.array([n if n >= 0 else len(before) - 1 - n for n in numbers], np.intp)

    return PhraseGraph(
        rules,
        _costs(entries, np.array),
        _costs(stays, _padded),
        places(before),
        np.array(sounds),
        joins,
        places(finals),
        np.where(starts, 0, IMPOSSIBLE),
    )


def _costs(kinds: Sequence[Entry | Stay], as_columns: Callable[[Any], Array]) -> Costs:
    numbers: dict[Entry | Stay, int] = {}
    of_slot = np.array([numbers.setdefault(kind, len(numbers)) for kind in kinds], np.intp)
    columns, *others = zip(*numbers, strict=True)
    weights, offsets, frames = np.array(others, np.float32)
    return Costs(as_columns(columns), weights, offsets, frames, of_slot)


def _padded(sets: Sequence[Sequence[int]]) -> Array:
    """A column for each set. Repeating a member does not change its best."""
    size = max(map(len, sets))
    return np.array([[each[min(k, len(each) - 1)] for each in sets] for k in range(size)], np.intp)
