"""A labelled recording, and the tally of what was changed or left out while reading a corpus."""

import unicodedata
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soxr

from edgecombo_runtime.arrays import Array
from edgecombo_runtime.speech.audiofile import AudioFile

# Labels that mean "no sound of speech", in lower case.
SILENCE_NAMES = frozenset(
    {"sil", "silence", "<sil>", "sp", "pau", "pause", "h#", "epi", "<p:>", "<eps>"}
    | {"noise", "background", "_background_noise_", "_silence_"}
)
# What aligners write for speech that they could not name. It is no class, and is not scored.
UNKNOWN_NAMES = frozenset({"spn", "<spn>", "<unk>"})


def is_silence(label: str) -> bool:
    return label.lower() in SILENCE_NAMES


def composed(name: str) -> str:
    """macOS stores an accent apart from its letter; people type them as one."""
    return unicodedata.normalize("NFC", name)


class TimedLabel(NamedTuple):
    start_s: float
    end_s: float
    label: str


@dataclass(frozen=True)
class Recording:
    """One speaker's part of an audio file. `segments` are sorted and do not overlap.

    `transcripts` are stretches with text and no times for its sounds: each one's `label` is the
    text as written. A recording has segments or transcripts.

    `speaker_is_guess` says that `speaker` is a folder that may be a session or a group of people.
    """

    name: str
    audio: AudioFile
    segments: list[TimedLabel]
    speaker: str | None = None
    group: str | None = None
    channel: int | None = None
    transcripts: list[TimedLabel] = field(default_factory=list)
    speaker_is_guess: bool = False

    @property
    def duration_s(self) -> float:
        return self.audio.duration_s

    def read(self, sample_rate: int) -> Array:
        """Mono float32 in [-1, 1], read from the file at each call."""
        if sample_rate == self.audio.sample_rate:
            return self.audio.read(self.channel)
        resampler = soxr.ResampleStream(self.audio.sample_rate, sample_rate, 1)
        blocks = [resampler.resample_chunk(block) for block in self.audio.blocks(self.channel)]
        blocks.append(resampler.resample_chunk(np.zeros(0, np.float32), last=True))
        samples: Array = np.concatenate(blocks)
        return np.clip(samples, -1, 1, out=samples)


@dataclass(frozen=True)
class Source:
    """What a corpus's files say of a recording, before it is checked against the audio."""

    name: str
    audio: AudioFile
    speaker: str | None = None
    # Timed labels, or one label for the whole clip.
    labels: list[TimedLabel] | str = field(default_factory=list)
    channel: int | None = None
    transcripts: list[TimedLabel] = field(default_factory=list)
    group: str | None = None
    speaker_is_guess: bool = False

    @property
    def timed_labels(self) -> list[TimedLabel]:
        if isinstance(self.labels, str):
            return [TimedLabel(0, self.audio.duration_s, self.labels)]
        return self.labels


@dataclass(frozen=True)
class ReadOptions:
    """`speakers` are the names that the user listed, in lower case."""

    tier: str | None = None
    encoding: str | None = None
    prefer_text: bool = False
    speakers: Collection[str] = ()


class Track(NamedTuple):
    """One speaker's part of a label file. `speaker` is None unless the file names them."""

    segments: list[TimedLabel]
    transcripts: list[TimedLabel]
    speaker: str | None = None
    channel: int | None = None
    speaker_is_guess: bool = False


class Tally:
    """Counts each kind of event, and keeps its first case so that the user can look it up."""

    def __init__(self) -> None:
        self.remarks: list[str] = []
        self._counts: Counter[str] = Counter()
        self._first: dict[str, str | Path] = {}

    def add(self, event: str, case: str | Path, count: int = 1) -> None:
        if count:
            self._counts[event] += count
            self._first.setdefault(event, case)

    def sentences(self) -> list[str]:
        return self.remarks + [
            f"{event}: {count:,} ({'first: ' if count > 1 else ''}{self._first[event]})."
            for event, count in self._counts.items()
        ]
