"""Frame, speech-frame and segment accuracy."""

from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np

from edgecombo.data.corpus import Recording
from edgecombo.speech.utterances import UNLABELLED, frame_truth, is_silence, segment_frames
from edgecombo_runtime.arrays import Array

MEASURES = ("frames", "speech_frames", "segments")
EVERYONE = None


class Scores:
    """Adds up recordings. A label that the model lacks is always an error.

    Frames are the labelled ones; speech frames leave out silence. A segment's answer is the
    label with the most probability over its frames, and silent segments are not counted.
    """

    def __init__(self, model_labels: Sequence[str], recordings: Sequence[Recording]) -> None:
        given = {segment.label for recording in recordings for segment in recording.segments}
        self.unknown = sorted(given - set(model_labels))
        self.labels = [*model_labels, *self.unknown]
        self.confusion = np.zeros((len(self.labels), len(self.labels)), int)
        self._index_of = {label: index for index, label in enumerate(self.labels)}
        self._is_sound = ~np.array(list(map(is_silence, self.labels)))
        self._right: dict[str | None, Counter[str]] = defaultdict(Counter)
        self._total: dict[str | None, Counter[str]] = defaultdict(Counter)

    @property
    def groups(self) -> list[str]:
        return sorted(group for group in self._total if group is not None)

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
            for group in {EVERYONE, recording.group}:
                self._right[group][measure] += int(hits.sum())
                self._total[group][measure] += len(hits)
        return results

    def accuracy(self, measure: str, group: str | None = EVERYONE) -> float | None:
        total = self.count(measure, group)
        return self._right[group][measure] / total if total else None

    def count(self, measure: str, group: str | None = EVERYONE) -> int:
        return self._total[group][measure]
