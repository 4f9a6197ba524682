"""Frame, speech-frame and segment accuracy, for everyone and for each group of speakers."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from edgecombo.data.corpus import Recording
from edgecombo.data.labelmaps import labels_of
from edgecombo.data.recording import is_silence
from edgecombo.speech.utterances import UNLABELLED, frame_truth, segment_frames
from edgecombo_runtime.arrays import Array
from edgecombo_runtime.speech.model import SpeechModel
from edgecombo_runtime.speech.pooling import classify_frames
from edgecombo_runtime.speech.segments import sliced
from edgecombo_runtime.speech.sounds import Sounds
from edgecombo_runtime.speech.stream import Frames

MEASURES = ("frames", "speech_frames", "segments")
EVERYONE = None


class GroupRatio:
    """A count out of a total, such as right frames out of all frames."""

    def __init__(self) -> None:
        self._counts: Counter[str | None] = Counter()
        self._totals: Counter[str | None] = Counter()

    @property
    def groups(self) -> list[str]:
        return sorted(group for group in self._totals if group is not None)

    def add(self, group: str | None, count: int, total: int) -> None:
        for each in {EVERYONE, group}:
            self._counts[each] += count
            self._totals[each] += total

    def of(self, group: str | None = EVERYONE) -> float | None:
        return self._counts[group] / self._totals[group] if self._totals[group] else None

    def total(self, group: str | None = EVERYONE) -> int:
        return self._totals[group]


class Scores:
    """Adds up recordings. A label that the model lacks is always an error.

    Frames are the labelled ones; speech frames leave out silence. A segment's answer is the
    label with the most probability over its frames, and silent segments are not counted.
    """

    def __init__(self, model_labels: Sequence[str], recordings: Sequence[Recording]) -> None:
        self.unknown = sorted(labels_of(recordings) - set(model_labels))
        self.labels = [*model_labels, *self.unknown]
        self.confusion = np.zeros((len(self.labels), len(self.labels)), int)
        self._index_of = {label: index for index, label in enumerate(self.labels)}
        self._is_sound = ~np.array(list(map(is_silence, self.labels)))
        self.ratios = {measure: GroupRatio() for measure in MEASURES}

    @property
    def groups(self) -> list[str]:
        return self.ratios["frames"].groups

    def add(self, recording: Recording, probabilities: Array) -> list[Array]:
        """Counts the recording. Gives, for each of MEASURES, whether each item was right."""
        truth = frame_truth(recording, len(probabilities), self._index_of)
        labelled = truth != UNLABELLED
        truth, answers = truth[labelled], probabilities.argmax(axis=1)[labelled]
        np.add.at(self.confusion, (truth, answers), 1)
        segments = [
            probabilities[span].sum(axis=0).argmax() == self._index_of[label]
            for span, label in segment_frames(recording, len(probabilities))
            if not is_silence(label)
        ]
        frames = truth == answers
        results = [frames, frames[self._is_sound[truth]], np.array(segments, bool)]
        for measure, hits in zip(MEASURES, results, strict=True):
            self.ratios[measure].add(recording.group, int(hits.sum()), len(hits))
        return results

    def accuracy(self, measure: str, group: str | None = EVERYONE) -> float | None:
        return self.ratios[measure].of(group)

    def count(self, measure: str, group: str | None = EVERYONE) -> int:
        return self.ratios[measure].total(group)


class OwnLabelScores:
    """Segment accuracy when the model may answer only with the corpus's own sounds.

    A segment's answer is that of `classify`. `labels` is empty, and nothing is counted, unless
    the corpus has at least two of the model's sounds and lacks others.
    """

    def __init__(self, model: SpeechModel, recordings: Sequence[Recording]) -> None:
        sounds = Sounds(model).labels
        own = sorted(labels_of(recordings).intersection(sounds))
        self.labels = own if 1 < len(own) < len(sounds) else []
        self.accuracy = GroupRatio()
        self._sounds = Sounds(model, self.labels or None)

    def add(self, recording: Recording, frames: Frames) -> None:
        if self.labels:
            hits = [
                classify_frames(self._sounds, [sliced(frames, span.start, span.stop)]).label
                == label
                for span, label in segment_frames(recording, len(frames.activity))
                if not is_silence(label)
            ]
            self.accuracy.add(recording.group, sum(hits), len(hits))
