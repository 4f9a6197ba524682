"""New utterances cut from a corpus's own words: other speech, in the same voices and places."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from edgecombo.speech.augmentation import Augmentation, Example
from edgecombo.speech.hearing import Heard, Phones, Take, is_vowel, matches
from edgecombo.speech.utterances import PACKING_STEP, Utterance
from edgecombo_export.speech.features import LOOK_AHEAD_HOPS
from edgecombo_runtime.arrays import Array

# Of the pause around a take, so many hops are kept.
HOPS_BEFORE, HOPS_AFTER = 25, 15
# Of two words in a row, this share of the second is labelled "none", to separate them.
PARTING_SHARE = 0.2

Part = tuple[Take, Array]  # and which frames of its utterance


@dataclass(frozen=True)
class Splices:
    """A source of examples. Some rebuild a true word, so that a join alone never means none."""

    heard: Mapping[int, Heard]
    augmentation: Augmentation
    none: int

    def __call__(self, random: np.random.Generator) -> Iterator[Example]:
        words = [own for own in self.heard.values() if own.is_word]
        clear = [take for own in words for take in own.takes if take.phones in own.forms]
        odds = {
            self._shuffled: 0.27,
            self._crossed: 0.27,
            self._backwards: 0.08,
            self._rebuilt: 0.13,
            self._twice: 0.25,
        }
        while True:
            make = list(odds)[random.choice(len(odds), p=list(odds.values()))]
            if made := make([clear[i] for i in random.integers(len(clear), size=4)], random):
                yield self.augmentation.played(made, np.arange(len(made.truth)), random)

    def _backwards(self, takes: Sequence[Take], _: np.random.Generator) -> Utterance | None:
        take = takes[0]
        return self._other([(take, np.arange(*_around(take))[::-1])], take.phones[::-1])

    def _crossed(self, takes: Sequence[Take], random: np.random.Generator) -> Utterance | None:
        """The start of one take and the end of another, joined where a phone begins."""
        head, tail = takes[:2]
        cut, resume = (int(random.integers(1, len(take.phones))) for take in (head, tail))
        phones = head.phones[:cut] + tail.phones[resume:]
        return self._other(_halves(head, cut, tail, resume), phones)

    def _shuffled(self, takes: Sequence[Take], random: np.random.Generator) -> Utterance | None:
        """A phone or two of each take, with vowels and consonants in turn."""
        (start, end), own = _around(takes[0]), takes[0].frames
        parts, phones = [(takes[0], np.arange(start, own.start))], Phones()
        for take in takes[: int(random.integers(2, len(takes) + 1))]:
            differs = [not phones or is_vowel(p) != is_vowel(phones[-1]) for p in take.phones]
            if any(differs):
                first = int(random.choice(np.flatnonzero(differs)))
                last = min(first + (random.random() < 0.3), len(take.phones) - 1)
                frames = np.arange(take.starts[first], take.starts[last] + take.hops[last])
                parts.append((take, frames))
                phones += take.phones[first : last + 1]
        return self._other([*parts, (takes[0], np.arange(own.stop, end))], phones)

    def _rebuilt(self, takes: Sequence[Take], random: np.random.Generator) -> Utterance:
        head = takes[0]
        others = [take for take in self.heard[head.label].takes if take.phones == head.phones]
        tail, cut = others[random.integers(len(others))], int(random.integers(1, len(head.phones)))
        parts = _halves(head, cut, tail, cut)
        is_word = np.append(parts[0][1] >= head.starts[0], parts[1][1] < _end(tail))
        return _joined(parts, np.where(is_word, head.label, self.none))

    def _twice(self, takes: Sequence[Take], random: np.random.Generator) -> Utterance:
        take, (start, end) = takes[0], _around(takes[0])
        onset, stop = take.starts[0], _end(take)
        first = np.arange(start, min(stop + random.integers(-(stop - onset) // 8, 10), end))
        second = np.arange(onset, end)
        is_word = (first >= onset) & (first < stop)
        is_again = (second >= onset + PARTING_SHARE * (stop - onset)) & (second < stop)
        truth = np.where(np.append(is_word, is_again), take.label, self.none)
        return _joined([(take, first), (take, second)], truth)

    def _other(self, parts: Sequence[Part], phones: Phones) -> Utterance | None:
        """None if the parts may spell one of the labels."""
        said = tuple(phone for phone, _ in groupby(phones))
        if any(matches(said, [own.near for own in self.heard.values()])):
            return None
        return _joined(parts, np.full(sum(len(frames) for _, frames in parts), self.none))


def _end(take: Take) -> int:
    return int(take.starts[-1] + take.hops[-1])


def _halves(head: Take, cut: int, tail: Take, resume: int) -> list[Part]:
    return [
        (head, np.arange(_around(head)[0], head.starts[cut])),
        (tail, np.arange(tail.starts[resume], _around(tail)[1])),
    ]


def _around(take: Take) -> tuple[int, int]:
    """The first and end frame of the take, with a little of the pause on either side."""
    sounding, start, end = take.utterance.sounding, take.frames.start, take.frames.stop
    pauses = sounding[:start][::-1][:HOPS_BEFORE], sounding[end:][:HOPS_AFTER]
    before, after = (int(np.append(each, True).argmax()) for each in pauses)
    return start - before, end + after


def _joined(parts: Sequence[Part], truth: Array) -> Utterance:
    """These frames of each take, all as loud as the first."""
    first = parts[0][0].utterance
    copies = min(len(take.utterance.in_rooms) for take, _ in parts)
    banks = []
    for take, frames in parts:
        own = take.utterance
        bank = np.stack([each[frames + 1] for each in (own.packed, *own.in_rooms[:copies])])
        banks.append(bank + np.log(first.power / own.power) / PACKING_STEP)
    rows = np.concatenate(banks, axis=1)
    for join in {*np.cumsum([len(frames) for _, frames in parts])} - {0, len(truth)}:
        meeting = slice(join - 1, join + 1)
        rows[:, meeting] = np.array([[0.7, 0.3], [0.3, 0.7]]) @ rows[:, meeting]
    around = np.arange(-1, len(truth) + LOOK_AHEAD_HOPS - 1).clip(0, len(truth) - 1)
    packed, *in_rooms = rows[:, around].clip(0, 255).astype(np.uint8)
    sounding = np.zeros(len(truth), bool)
    return Utterance(
        packed, truth.astype(np.int16), sounding, first.power, first.recording, in_rooms
    )
