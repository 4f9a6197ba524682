"""A corpus as compact features: a byte for each channel of each 10 ms frame."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from edgecombo.data.corpus import SILENCE_NAMES, Recording
from edgecombo.report.terminal import progress
from edgecombo.speech.graphs import fine_bank
from edgecombo_export.speech.features import LOOK_AHEAD_HOPS
from edgecombo_export.speech.frontend import HOP, SAMPLE_RATE
from edgecombo_runtime.arrays import Array
from edgecombo_runtime.errors import InputError

UNLABELLED = -1
HOPS_A_SECOND = SAMPLE_RATE // HOP
PACKING_STEP = 0.1
MAX_LABELS = 2000
# Longer recordings are cut, so that each piece is augmented, shuffled and held out by itself.
MAX_UTTERANCE_HOPS = 1000
# Unlabelled audio this far below the labelled sounds is taken to be background.
QUIET_DB = 25


@dataclass(frozen=True)
class LabelSet:
    """The classes that members learn: the labels and, if none means silence, one for that."""

    labels: list[str]

    @classmethod
    def of(cls, recordings: Sequence[Recording]) -> "LabelSet":
        labels = sorted({s.label for recording in recordings for s in recording.segments})
        if len(labels) < 2 or all(map(is_silence, labels)):
            raise InputError(f"the corpus has only {', '.join(labels)}: it needs more sounds")
        if len(labels) > MAX_LABELS:
            raise InputError(
                f"the corpus has {len(labels):,} labels, and the limit is {MAX_LABELS:,}: "
                "are these words or sentences, and not sounds?"
            )
        return cls(labels)

    @property
    def silence_labels(self) -> list[str]:
        return list(filter(is_silence, self.labels))

    @property
    def classes(self) -> int:
        return len(self.labels) + (not self.silence_labels)

    @property
    def background(self) -> int:
        """The class of silence and noise."""
        known = [self.labels.index(label) for label in self.silence_labels]
        return max(known, key=lambda i: self.labels[i].lower() == "sil", default=len(self.labels))


@dataclass(frozen=True)
class Utterance:
    """`packed` has LOOK_AHEAD_HOPS more rows than `truth`: the audio after it, or a flush.

    `sounding` marks the frames of labelled sounds, and `power` is their mean over all channels.
    """

    packed: Array
    truth: Array
    sounding: Array
    power: float
    recording: Recording

    @property
    def fine(self) -> Array:
        return np.multiply(self.packed, PACKING_STEP, dtype=np.float32)

    @property
    def speaker(self) -> str | None:
        return self.recording.speaker

    def mapped(self, matrix: Array) -> "Utterance":
        """With its fine bank multiplied by `matrix`."""
        return replace(self, packed=np.rint(self.packed @ matrix).astype(np.uint8))


def is_silence(label: str) -> bool:
    return label.lower() in SILENCE_NAMES


def segment_frames(recording: Recording, frames: int) -> Iterator[tuple[slice, str]]:
    """The frames whose middles lie in each segment. A shorter segment gets its nearest frame."""
    for start_s, end_s, label in recording.segments:
        start, end = (int(time * HOPS_A_SECOND + 0.499) for time in (start_s, end_s))
        start = min(start, frames - 1)
        yield slice(start, min(max(end, start + 1), frames)), label


def frame_truth(recording: Recording, frames: int, index_of: Mapping[str, int]) -> Array:
    truth = np.full(frames, UNLABELLED, np.int16)
    for span, label in segment_frames(recording, frames):
        truth[span] = index_of[label]
    return truth


def read_utterances(recordings: Sequence[Recording], label_set: LabelSet) -> list[Utterance]:
    utterances: list[Utterance] = []
    with progress("Reading audio", len(recordings)) as advance:
        for recording in recordings:
            utterances += _utterances(recording, label_set)
            advance()
    return utterances


def _utterances(recording: Recording, label_set: LabelSet) -> Iterator[Utterance]:
    fine = fine_bank(recording.read(SAMPLE_RATE))
    frames = len(fine) - LOOK_AHEAD_HOPS
    truth = frame_truth(recording, frames, {label: i for i, label in enumerate(label_set.labels)})
    silent = [UNLABELLED, *map(label_set.labels.index, label_set.silence_labels)]
    sounding = ~np.isin(truth, silent)
    # A window is centred on the hop before its newest.
    powers = np.exp(fine[1 : frames + 1]).sum(axis=1)
    power = float(powers[sounding].mean() if sounding.any() else powers.mean())
    labelled = truth != UNLABELLED
    if sounding.any():
        quiet = powers < np.median(powers[sounding]) * 10 ** (-QUIET_DB / 10)
        truth[quiet & ~labelled] = label_set.background
    packed = np.clip(np.rint(fine / PACKING_STEP), 0, 255).astype(np.uint8)
    pieces = -(-frames // MAX_UTTERANCE_HOPS)
    for start, end in pairwise(np.linspace(0, frames, pieces + 1).astype(int)):
        if labelled[start:end].any():
            rows = packed[start : end + LOOK_AHEAD_HOPS].copy()
            yield Utterance(rows, truth[start:end], sounding[start:end], power, recording)
