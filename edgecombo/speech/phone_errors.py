"""The phone error rate of free decoding, against transcripts."""

from collections.abc import Sequence

import numpy as np

from edgecombo.data.corpus import Recording
from edgecombo.data.labelmaps import match_labels
from edgecombo.data.recording import Tally
from edgecombo.speech.scoring import GroupRatio
from edgecombo_runtime.lexicon import Lexicon, UnknownWordError
from edgecombo_runtime.speech.model import SpeechModel
from edgecombo_runtime.speech.segments import FRAMES_PER_S, SegmentDecoder, sliced
from edgecombo_runtime.speech.stream import Frames

# A path costs this for each edit and 1 for each phone of the text, so one number holds both.
EDIT_COST = 1 << 32


class PhoneErrors:
    """Adds up, over transcripts, the edits that turn the recognised phones into those of the text.

    The phones are the ones that `run` prints. `rate` divides the edits by the text's phones.
    """

    def __init__(self, model: SpeechModel, lexicon: Lexicon, tally: Tally) -> None:
        self.rate = GroupRatio()
        self._model, self._lexicon, self._tally = model, lexicon, tally
        self._phone_of = match_labels(model.labels, lexicon.phones)

    @property
    def is_possible(self) -> bool:
        """Whether the model has most of the lexicon's phones, and so can spell its words."""
        phones = set(self._lexicon.phones)
        return len(phones.intersection(self._phone_of.values())) > len(phones) / 2

    def add(self, recording: Recording, frames: Frames) -> None:
        for start_s, end_s, text in recording.transcripts:
            try:
                words = self._lexicon.transcribe(text)
            except UnknownWordError as error:
                case = f"{error.word!r} in {recording.name}"
                self._tally.add("Transcripts skipped for a word not in the lexicon", case)
                continue
            if not words:
                self._tally.add("Transcripts skipped for holding no word", recording.name)
                continue
            for word in (word for word in words if word.guessed):
                self._tally.add("Words whose phones are guessed from their spelling", word.text)
            spoken = sliced(frames, round(start_s * FRAMES_PER_S), round(end_s * FRAMES_PER_S))
            decoder = SegmentDecoder(self._model)
            heard = [self._phone_of[s.label] for s in decoder.push(spoken) + decoder.flush()]
            edits, phones = fewest_edits(heard, [word.pronunciations for word in words])
            self.rate.add(recording.group, edits, phones)


def fewest_edits(heard: Sequence[str], words: Sequence[Sequence[Sequence[str]]]) -> tuple[int, int]:
    """The edit distance to the best-matching choice of each word's pronunciations, and the number
    of phones in that choice. Of equally good choices, the shortest counts.
    """
    labels = np.array(heard, str)
    insertions = np.arange(len(heard) + 1, dtype=np.int64) * EDIT_COST
    # costs[i] is that of matching the text so far with the first i phones that were heard.
    costs = insertions
    for pronunciations in words:
        endings = []
        for pronunciation in pronunciations:
            row = costs
            for phone in pronunciation:
                after = row + EDIT_COST
                np.minimum(after[1:], row[:-1] + (labels != phone) * EDIT_COST, out=after[1:])
                row = np.minimum.accumulate(after - insertions) + insertions + 1
            endings.append(row)
        costs = np.min(endings, axis=0)
    return divmod(int(costs[-1]), EDIT_COST)
