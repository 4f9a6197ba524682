"""What a corpus's labels are, as the ready model hears them: single sounds, or words.

Names cannot tell, since they may be codes or of another language.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from edgecombo.data.labelmaps import match_labels
from edgecombo.speech.generator import english
from edgecombo.speech.graphs import FineGraph
from edgecombo.speech.utterances import HOPS_A_SECOND, LabelSet, Utterance
from edgecombo.speech.words import open_speech
from edgecombo_export.speech.features import LOOK_AHEAD_HOPS
from edgecombo_export.speech.reader import read_speech
from edgecombo_runtime.arrays import Array
from edgecombo_runtime.lexicon.arpabet import VOWELS
from edgecombo_runtime.speech.segments import SegmentDecoder
from edgecombo_runtime.speech.stream import Frames

READY = "en-phones"
# So many takes are heard in all, and at least so many of each label.
TAKES, LEAST_TAKES = 1500, 10
LEAD_IN_HOPS = 50
# A word is usually heard as the strings of phones that have this share of its takes...
USUAL_SHARE, RARE_SHARE = 0.15, 0.08
# ...and a single sound may be any phone that has this share of its frames.
NEAR_SHARE = 0.08
# A word of which less is heard may be one that the ready model cannot hear, such as a whisper.
LEAST_WORD_HOPS = 12

Phones = tuple[int, ...]


class Take(NamedTuple):
    """One labelled sound: where it lies, and the generator's phones that are heard in it."""

    utterance: Utterance
    frames: slice
    phones: Phones
    starts: Array
    hops: Array

    @property
    def label(self) -> int:
        return int(self.utterance.truth[self.frames.start])


@dataclass(frozen=True)
class Heard:
    """`forms` are the usual strings of phones of a word, or the likeliest phone of a sound.

    `near` has those, and all else that may be this label.
    """

    takes: list[Take]
    is_word: bool
    forms: list[Phones]
    near: set[Phones]


def is_vowel(phone: int) -> bool:
    return english().phones[phone] in VOWELS


def runs(truth: Array) -> Iterator[slice]:
    edges = np.flatnonzero(np.diff(truth, prepend=np.nan, append=np.nan))
    return map(slice, edges[:-1], edges[1:], strict=True)


def matches(phones: Phones, sets: Sequence[set[Phones]]) -> Iterator[tuple[int, int]]:
    """The first and end place of each run of `phones` that is in one of the sets."""
    forms = set[Phones]().union(*sets)
    for length in set(map(len, forms)):
        for start in range(len(phones) - length + 1):
            if phones[start : start + length] in forms:
                yield start, start + length


def hear(utterances: Sequence[Utterance], label_set: LabelSet) -> dict[int, Heard]:
    """By class, for each sound that the utterances hold."""
    takes, phones = _takes(utterances), english().phones
    named = match_labels(label_set.labels, phones)
    heard = {}
    for label, own in sorted(takes.items()):
        syllables = [len(set(map(is_vowel, take.phones))) > 1 for take in own]
        if np.mean(syllables) > 0.5:
            heard[label] = _as_word(own)
        else:
            name = named[label_set.labels[label]]
            heard[label] = _as_sound(own, {(phones.index(name),)} if name in phones else set())
    return heard


def trimmed(utterances: Sequence[Utterance], words: Collection[int], none: int) -> list[Utterance]:
    """Without the noise that a word's label covers at its ends, which is then `none`."""
    ready = read_speech(READY)
    graph, silence, result = FineGraph(ready), ready.labels.index("sil"), []
    for utterance in utterances:
        truth = utterance.truth.copy()
        is_speech = graph(utterance.fine)[LOOK_AHEAD_HOPS:, silence] < 0.5
        for run in runs(truth):
            heard = run.start + np.flatnonzero(is_speech[run])
            if truth[run.start] in words and len(heard) >= LEAST_WORD_HOPS:
                truth[run.start : heard[0]] = truth[heard[-1] + 1 : run.stop] = none
        result.append(replace(utterance, truth=truth))
    return result


def _as_word(takes: list[Take]) -> Heard:
    counts = Counter(take.phones for take in takes if len(take.phones) > 1)
    least = min(USUAL_SHARE * len(takes), max(counts.values()))
    forms = [form for form, count in counts.items() if count >= least]
    near = {form for form, count in counts.items() if count >= max(RARE_SHARE * len(takes), 2)}
    return Heard(takes, True, forms, near.union(forms))


def _as_sound(takes: list[Take], named: set[Phones]) -> Heard:
    hops = np.zeros(len(english().phones))
    for take in takes:
        np.add.at(hops, list(take.phones), take.hops)
    near = {(int(phone),) for phone in np.flatnonzero(hops > NEAR_SHARE * hops.sum())}
    return Heard(takes, False, [(int(hops.argmax()),)] if near else [], near | named)


def _takes(utterances: Sequence[Utterance]) -> dict[int, list[Take]]:
    places = defaultdict(list)
    for utterance in utterances:
        for frames in runs(utterance.truth):
            if utterance.sounding[frames.start]:
                places[int(utterance.truth[frames.start])].append((utterance, frames))
    graph, model = FineGraph(read_speech(READY)), open_speech(READY)

    def take(utterance: Utterance, frames: slice) -> Take:
        first = max(frames.start - LEAD_IN_HOPS, 0)
        fine = utterance.fine[first : frames.stop + LOOK_AHEAD_HOPS]
        rows = graph(fine)[frames.start - frames.stop :]
        decoder, ones = SegmentDecoder(model), np.ones(len(rows), np.float32)
        found = decoder.push(Frames(rows, ones, ones)) + decoder.flush()
        times = np.reshape([each[:2] for each in found], (-1, 2))
        starts, ends = np.rint(times.T * HOPS_A_SECOND).astype(int)
        phones = tuple(english().phones.index(each.label) for each in found)
        return Take(utterance, frames, phones, frames.start + starts, ends - starts)

    return {
        label: [
            take(*place) for place in own[:: -(-len(own) // max(TAKES // len(places), LEAST_TAKES))]
        ]
        for label, own in places.items()
    }
