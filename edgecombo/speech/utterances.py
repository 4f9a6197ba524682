"""A corpus as compact features: a byte for each channel of each 10 ms frame."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from joblib import Parallel, delayed

from edgecombo.data.corpus import Recording
from edgecombo.data.locating import UNREADABLE
from edgecombo.data.recording import Tally, is_silence
from edgecombo.report.terminal import progress
from edgecombo.speech.graphs import fine_bank
from edgecombo.speech.rooms import in_a_room
from edgecombo_export.speech.features import LOOK_AHEAD_HOPS
from edgecombo_export.speech.frontend import HOP, SAMPLE_RATE
from edgecombo_runtime.arrays import Array
from edgecombo_runtime.errors import InputError

UNLABELLED = -1
# A frame that is one of the model's sounds, with no telling which. Only made-up speech has these.
SOME_SOUND = -2
HOPS_A_SECOND = SAMPLE_RATE // HOP
PACKING_STEP = 0.1
NATS_A_DB = float(np.log(10) / 10)
MAX_LABELS = 2000
# Longer recordings are cut, so that each piece is augmented, shuffled and held out by itself.
MAX_UTTERANCE_HOPS = 1000
# Unlabelled audio this far below the labelled sounds is taken to be background.
QUIET_DB = 25
# Each utterance is also kept as heard in a room: in several rooms, up to this much audio in all.
ROOM_SECONDS, MOST_ROOMS = 10_000, 8


@dataclass(frozen=True)
class LabelSet:
    """The classes that members learn: the labels and, if none means silence, one for that."""

    labels: list[str]

    @classmethod
    def of(cls, recordings: Sequence[Recording]) -> LabelSet:
        return cls.checked(sorted({s.label for each in recordings for s in each.segments}))

    @classmethod
    def checked(cls, labels: list[str]) -> LabelSet:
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
    `in_rooms` has `packed` again, as heard in one room after another.
    """

    packed: Array
    truth: Array
    sounding: Array
    power: float
    recording: Recording
    in_rooms: Sequence[Array] = ()

    @property
    def fine(self) -> Array:
        return np.multiply(self.packed, PACKING_STEP, dtype=np.float32)

    @property
    def speaker(self) -> str | None:
        return self.recording.speaker

    def mapped(self, matrix: Array) -> Utterance:
        """With its fine bank multiplied by `matrix`."""
        banks = (self.packed, *self.in_rooms)
        packed, *in_rooms = (np.rint(bank @ matrix).astype(np.uint8) for bank in banks)
        return replace(self, packed=packed, in_rooms=in_rooms)


def pack(fine: Array) -> Array:
    return np.asarray(np.rint(fine / PACKING_STEP).clip(0, 255), np.uint8)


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


def map_recordings[Result](
    title: str,
    work: Callable[[int, Array], Result],
    recordings: Sequence[Recording],
    jobs: int,
    tally: Tally,
    wanted: Sequence[int] | None = None,
) -> dict[int, Result]:
    """`work(index, samples)` for each `wanted` recording. Those that do not decode are counted."""

    def attempt(index: int) -> list[Result]:
        try:
            samples = recordings[index].read(SAMPLE_RATE)
        except InputError:
            return []
        return [work(index, samples)]

    indices, results = range(len(recordings)) if wanted is None else wanted, {}
    threads = Parallel(jobs, require="sharedmem", return_as="generator", batch_size=8)
    with progress(title, len(indices)) as advance:
        for index, found in zip(indices, threads(map(delayed(attempt), indices)), strict=True):
            if found:
                results[index] = found[0]
            else:
                tally.add(UNREADABLE, recordings[index].name)
            advance()
    if not results:
        raise InputError(" ".join(["no audio could be read.", *tally.sentences()]))
    return results


def read_utterances(
    recordings: Sequence[Recording],
    label_set: LabelSet,
    rooms: Sequence[Array] = (),
    *,
    seed: int = 0,
    jobs: int = 1,
    tally: Tally | None = None,
) -> list[Utterance]:
    """`rooms` are recorded impulse responses, to use beside made-up ones."""
    seconds = sum(recording.duration_s for recording in recordings)
    copies = int(np.clip(ROOM_SECONDS // seconds, 1, MOST_ROOMS))

    def read(index: int, samples: Array) -> list[Utterance]:
        random, utterances = np.random.default_rng([seed, index]), []
        for utterance, start in _utterances(recordings[index], samples, label_set):
            rows = len(utterance.packed)
            own = samples[start * HOP : (start + rows) * HOP]
            heard = (in_a_room(own, rooms, random) for _ in range(copies))
            in_rooms = [pack(fine_bank(each)[:rows]) for each in heard]
            utterances.append(replace(utterance, in_rooms=in_rooms))
        return utterances

    found = map_recordings("Reading audio", read, recordings, jobs, tally or Tally())
    return [utterance for own in found.values() for utterance in own]


def _utterances(
    recording: Recording, samples: Array, label_set: LabelSet
) -> Iterator[tuple[Utterance, int]]:
    """The recording's pieces, each with its first frame."""
    fine = fine_bank(samples)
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
    pieces = -(-frames // MAX_UTTERANCE_HOPS)
    for start, end in pairwise(np.linspace(0, frames, pieces + 1).astype(int)):
        if labelled[start:end].any():
            rows = pack(fine[start : end + LOOK_AHEAD_HOPS])
            yield Utterance(rows, truth[start:end], sounding[start:end], power, recording), start
