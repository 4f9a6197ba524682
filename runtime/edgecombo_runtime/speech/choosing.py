"""Which of some words or phrases a clip holds, if any."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from edgecombo_runtime.arrays import Array
from edgecombo_runtime.speech.phrases import Phrases, Texts
from edgecombo_runtime.speech.phrasesearch import PhraseSearch, unpacked
from edgecombo_runtime.speech.reading import Pronouncing, analyse_clip
from edgecombo_runtime.speech.segments import in_blocks
from edgecombo_runtime.speech.stream import Frames
from edgecombo_runtime.speech.wordsfile import without_words

if TYPE_CHECKING:
    from edgecombo_runtime.speech.model import SpeechModel


class Choice(NamedTuple):
    """`text` is None if it was none of them. `scores` are from 0 to 1, the highest first."""

    text: str | None
    scores: dict[str, float]


class Chooser:
    """Chooses among the same phrases for clip after clip. For one thread."""

    def __init__(self, phrases: Phrases) -> None:
        self._phrases = phrases
        self._search = PhraseSearch(phrases.choosing_graph())

    def choose(self, parts: Iterable[Frames]) -> Choice:
        phrases = self._phrases
        self._search.reset()
        totals = np.full(len(phrases.texts), -np.inf)
        for block in (block for frames in parts for block in in_blocks(frames)):
            totals = unpacked(self._search.advance(phrases.curve.shortfalls(block))[-1])[0]
        scores = phrases.scores(totals)
        order = np.argsort(-scores, kind="stable")
        best = order[0]
        text = phrases.texts[best] if totals[best] >= phrases.choosing_thresholds[best] else None
        return Choice(text, {phrases.texts[index]: float(scores[index]) for index in order})


def choose(
    model: "SpeechModel",
    samples: Array,
    phrases: Texts = None,
    sample_rate: int = 16000,
    *,
    pronunciations: Pronouncing = None,
    sensitivity: float | None = None,
    warp: float | None = None,
) -> Choice:
    """Which of `phrases` was said. Without them, the choice is among those in the model's file.

    A higher `sensitivity`, from 0 to 1, answers None less often.
    """
    chooser = Chooser(Phrases(model, phrases, pronunciations, sensitivity))
    return chooser.choose([analyse_clip(without_words(model), samples, sample_rate, warp)])


def choose_frames(
    model: "SpeechModel",
    parts: Iterable[Frames],
    phrases: Texts = None,
    *,
    pronunciations: Pronouncing = None,
    sensitivity: float | None = None,
) -> Choice:
    """As `choose`, for a clip that comes in parts."""
    return Chooser(Phrases(model, phrases, pronunciations, sensitivity)).choose(parts)
