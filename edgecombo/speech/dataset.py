"""The training set, and the endless batches of augmented speech that are drawn from it."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from typing import NamedTuple

import numpy as np

from edgecombo.data.recording import Recording, is_silence
from edgecombo.speech.augmentation import Augmentation, Example
from edgecombo.speech.graphs import FineGraph
from edgecombo.speech.timelines import Timeline, can_be_held
from edgecombo.speech.utterances import (
    HOPS_A_SECOND,
    UNLABELLED,
    LabelSet,
    Utterance,
)
from edgecombo_export.speech.features import LOOK_AHEAD_HOPS, Features
from edgecombo_export.speech.frontend import SAMPLE_RATE
from edgecombo_runtime.arrays import Array

# This share of training utterances start from a warp carried over, which is this far off.
CARRIED_SHARE, CARRIED_SPREAD = 0.3, 0.04
# A group with a tenth of the largest one's audio is heard 10 ** BALANCE times as often.
BALANCE, MOST_REPEATS = 0.35, 4
CALIBRATION_EXAMPLES, CALIBRATION_HOPS = 60, 200
CLIPS, CLIP_SECONDS = 12, 10


class Batch(NamedTuple):
    """The next hops of several streams, each a run of utterances that `starts` marks.

    A row's `truth` is the class of the frame LOOK_AHEAD_HOPS earlier or, where there is a teacher,
    that frame's probability of each class.
    """

    rows: Array
    truth: Array
    starts: Array


class Extra(NamedTuple):
    """Endless examples from outside the corpus, and their share of all the frames."""

    examples: Callable[[np.random.Generator], Iterator[Example]]
    share: float


@dataclass(frozen=True)
class Dataset:
    """What is learned from. `warps` are the off-line warps of the speakers who have one.

    `relabel` gives each example the truth to learn.
    A `teacher` turns an example into each row's probabilities, to be learned in place of its truth.
    """

    utterances: Sequence[Utterance]
    label_set: LabelSet
    warps: Mapping[str, float] = field(default_factory=dict)
    augmentation: Augmentation = field(default_factory=Augmentation)
    extras: Sequence[Extra] = ()
    relabel: Callable[[Example], Example] | None = None
    teacher: Callable[[Example, float | None], Array] | None = None

    @property
    def frames(self) -> int:
        return sum(len(utterance.truth) for utterance in self.utterances)

    @property
    def recordings(self) -> list[Recording]:
        return list({id(u.recording): u.recording for u in self.utterances}.values())

    @cached_property
    def priors(self) -> list[float]:
        """Each label's share of the labelled frames."""
        truth = np.concatenate([utterance.truth for utterance in self.utterances])
        labels = len(self.label_set.labels)
        counts = np.bincount(truth[truth != UNLABELLED], minlength=labels)[:labels] + 1
        return list(counts / counts.sum())

    @cached_property
    def segment_hops(self) -> int:
        """The median length of a labelled sound, which the segment decoder goes by."""
        segments = (s for recording in self.recordings for s in recording.segments)
        seconds = [s.end_s - s.start_s for s in segments if not is_silence(s.label)]
        return max(round(HOPS_A_SECOND * float(np.median(seconds))), 1)

    def warp_of(self, utterance: Utterance) -> float:
        return self.warps.get(utterance.speaker or "", 1.0)

    def examples(self, random: np.random.Generator) -> Iterator[tuple[Example, float]]:
        """Endless augmented utterances, each with its ideal warp."""
        timelines: dict[int, Timeline] = {}
        background, can_hold = self.label_set.background, can_be_held(self.label_set.labels)
        while True:
            counts = (self._repeats + random.random(len(self._repeats))).astype(int)
            for index in random.permutation(np.repeat(np.arange(len(counts)), counts)).tolist():
                utterance = self.utterances[index]
                if index not in timelines:
                    timelines[index] = Timeline(utterance, self.priors, can_hold)
                for each in self.augmentation.examples(
                    utterance, timelines[index], background, random
                ):
                    yield each, self.warp_of(utterance) / each.scale

    def mixed_examples(self, random: np.random.Generator) -> Iterator[tuple[Example, float]]:
        """With the extras, whose ideal warp is not known beyond their augmentation."""
        sources: list[Iterator[tuple[Example, float]]] = [
            ((e, 1 / e.scale) for e in extra.examples(random)) for extra in self.extras
        ]
        shares = [extra.share for extra in self.extras]
        if self.utterances:
            sources.append(self.examples(random))
            shares.append(1 - sum(shares))
        given = np.zeros(len(sources))
        while True:
            furthest_behind = given.argmin()
            example, warp = next(sources[furthest_behind])
            given[furthest_behind] += len(example.truth) / shares[furthest_behind]
            yield self.relabel(example) if self.relabel else example, warp

    @cached_property
    def _repeats(self) -> Array:
        """How often each utterance comes in a pass: more often if its group is outnumbered."""
        groups = [utterance.recording.group or "" for utterance in self.utterances]
        group_of = np.unique(groups, return_inverse=True)[1]
        frames = np.bincount(group_of, [len(utterance.truth) for utterance in self.utterances])
        return np.asarray(np.minimum((frames.max() / frames) ** BALANCE, MOST_REPEATS)[group_of])

    def batches(
        self, features: Features, streams: int, hops: int, random: np.random.Generator
    ) -> Iterator[Batch]:
        graph, examples = FineGraph(features), self.mixed_examples(random)

        def next_utterance() -> Batch:
            example, warp = next(examples)
            warp *= np.exp(random.normal(0, CARRIED_SPREAD))
            carried = warp if random.random() < CARRIED_SHARE else None
            rows = graph(example.fine, carried)
            if self.teacher:
                truth = self.teacher(example, carried)
            else:
                truth = np.full(len(rows), UNLABELLED, np.int16)
                truth[LOOK_AHEAD_HOPS:] = example.truth
            return Batch(rows, truth, np.arange(len(rows)) == 0)

        def stream() -> Iterator[Batch]:
            ahead = next_utterance()
            while True:
                while len(ahead.rows) < hops:
                    ahead = Batch(*map(np.concatenate, zip(ahead, next_utterance(), strict=True)))
                yield Batch(*(part[:hops] for part in ahead))
                ahead = Batch(*(part[hops:] for part in ahead))

        for pieces in zip(*(stream() for _ in range(streams)), strict=True):
            yield Batch(*map(np.array, zip(*pieces, strict=True)))

    def calibration_rows(self, features: Features, random: np.random.Generator) -> Array:
        """Augmented rows, so that int8's ranges cover loud, quiet and noisy audio too."""
        graph = FineGraph(features)
        examples = islice(self.mixed_examples(random), CALIBRATION_EXAMPLES)
        return np.concatenate([graph(each.fine[:CALIBRATION_HOPS]) for each, _ in examples])

    def clips(self) -> list[Array]:
        """A little audio from all over the corpus."""
        spread = self.utterances[:: -(-len(self.utterances) // CLIPS)]
        clips = []
        for recording in {id(u.recording): u.recording for u in spread}.values():
            start = int(max(recording.segments[0].start_s - 1, 0) * SAMPLE_RATE)
            clips.append(recording.read(SAMPLE_RATE)[start:][: CLIP_SECONDS * SAMPLE_RATE].copy())
        return clips
