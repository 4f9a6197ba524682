"""Feedback on a text that was read aloud: times, a score and a verdict for each word and phone."""

from collections.abc import Sequence
from itertools import repeat
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from edgecombo_runtime.arrays import Array
from edgecombo_runtime.errors import InputError
from edgecombo_runtime.speech.alignment import Alignment
from edgecombo_runtime.speech.goodness import Goodness, measure
from edgecombo_runtime.speech.reading import (
    Pronouncing,
    align_readings,
    analyse_clip,
    columns_of,
    lexicon_for,
)
from edgecombo_runtime.speech.scorer import PASS_MARK, Scorer
from edgecombo_runtime.speech.segments import FRAMES_PER_S, SHORTEST_FRAMES
from edgecombo_runtime.speech.stream import Frames

if TYPE_CHECKING:
    from edgecombo_runtime.speech.model import SpeechModel

MAX_TEXT_CHARACTERS = 200_000
# A lone word that was not found keeps this share of the score that it has when forced in.
UNHEARD_SHARE = 0.6


class Phone(NamedTuple):
    """One phone of a text. `score` is from 0 to 1.

    `heard` is `label` if the phone was right, else what was said in its place, or None if nothing
    was. `rival` is the likeliest other sound there, and `rival_score` its probability.
    """

    start_s: float
    end_s: float
    label: str
    score: float
    heard: str | None
    rival: str | None
    rival_score: float

    @property
    def ok(self) -> bool:
        return self.score >= PASS_MARK


class WordReport(NamedTuple):
    """`score` is that of the word's worst phone. A word that was not said takes no time."""

    start_s: float
    end_s: float
    text: str
    score: float
    phones: list[Phone]

    @property
    def ok(self) -> bool:
        return self.score >= PASS_MARK

    @property
    def said(self) -> bool:
        return self.end_s > self.start_s


class Report(NamedTuple):
    """`score`, from 0 to 1, is for the whole text, so words that were not said lower it."""

    score: float
    words: list[WordReport]

    @property
    def words_correct_per_minute(self) -> float:
        """Over the time from the first word that was said to the last."""
        said = [word for word in self.words if word.said]
        right = sum(word.ok for word in said)
        return 60 * right / (said[-1].end_s - said[0].start_s) if said else 0.0


class Assessor:
    """A text, ready to judge readings of it by."""

    def __init__(self, model: "SpeechModel", text: str, pronunciations: Pronouncing = None) -> None:
        self._scorer, self._labels = Scorer(model), model.labels
        if not isinstance(text, str):
            raise InputError(f"the text must be a string, not a {type(text).__name__}")
        if len(text) > MAX_TEXT_CHARACTERS:
            raise InputError(f"a text may have {MAX_TEXT_CHARACTERS:,} characters: split it")
        self._words = lexicon_for(model, pronunciations).transcribe(text)
        if not self._words:
            raise InputError("the text has no words")
        self._columns = columns_of(model, self._words)

    def report(self, frames: Frames) -> Report:
        shortfalls = self._scorer.curve.shortfalls(frames)
        (alignment,) = align_readings([(shortfalls, self._columns)], may_skip=True)
        if alignment is None or not len(alignment.words):
            return Report(0.0, self._by_word({}, {}))
        goodness = measure(shortfalls, alignment)
        scores = self._scorer.phones(goodness)
        said: dict[int, list[Phone]] = {}
        phones = judged_phones(self._labels, alignment, goodness, scores)
        for word, phone in zip(alignment.words.tolist(), phones, strict=True):
            said.setdefault(word, []).append(phone)
        said = {at: word for at, word in said.items() if not _is_squeezed_in(word)}
        if not said:
            return Report(0.0, self._by_word({}, {}))
        words = self._by_word(said, self._doubtful_scores(shortfalls, set(said)))
        share_said = sum(map(len, said.values())) / sum(len(word.phones) for word in words)
        return Report(share_said * self._scorer.reading(goodness, scores), words)

    def _doubtful_scores(self, shortfalls: Array, said: set[int]) -> dict[int, list[float]]:
        """Phone scores for each lone missing word, from an alignment that must include it.

        Such a word was often mumbled, not skipped, and raters then give it some marks.
        """
        found = said | {-1, len(self._words)}
        lone = {at for at in range(len(self._words)) if {at - 1, at + 1} <= found} - said
        if not lone:
            return {}
        kept = sorted(said | lone)
        columns = [self._columns[at][: 1 if at in lone else None] for at in kept]
        (forced,) = align_readings([(shortfalls, columns)], may_skip=False)
        if forced is None:
            return {}
        scores = UNHEARD_SHARE * self._scorer.phones(measure(shortfalls, forced))
        words = np.take(kept, forced.words)
        return {at: scores[words == at].tolist() for at in lone}

    def _by_word(
        self, said: dict[int, list[Phone]], doubtful: dict[int, list[float]]
    ) -> list[WordReport]:
        words, now = [], 0.0
        for at, word in enumerate(self._words):
            phones = said.get(at) or [
                Phone(now, now, self._labels[column], score, None, None, 0.0)
                for column, score in zip(
                    self._columns[at][0], doubtful.get(at, repeat(0.0)), strict=False
                )
            ]
            now, score = phones[-1].end_s, min(phone.score for phone in phones)
            words.append(WordReport(phones[0].start_s, now, word.text, score, phones))
        return words


def _is_squeezed_in(word: list[Phone]) -> bool:
    """A wrong word that takes the least time that the search allows was skipped."""
    frames = round((word[-1].end_s - word[0].start_s) * FRAMES_PER_S)
    return frames <= SHORTEST_FRAMES * len(word) and not all(phone.ok for phone in word)


def assess(
    model: "SpeechModel",
    samples: Array,
    text: str,
    sample_rate: int = 16000,
    *,
    pronunciations: Pronouncing = None,
    warp: float | None = None,
) -> Report:
    """Judge a reading of `text`. The reader may skip, repeat or misread words, or stop early.

    `pronunciations` gives some words' phones, as in {"ship": "sh ih p"}, or is a whole `Lexicon`.
    """
    return Assessor(model, text, pronunciations).report(
        analyse_clip(model, samples, sample_rate, warp)
    )


def judged_phones(
    labels: Sequence[str], alignment: Alignment, goodness: Goodness, scores: Array
) -> list[Phone]:
    others = goodness.rivals.copy()
    others[np.arange(len(scores)), goodness.columns] = 0
    rivals, rival_scores = others[:, :-1].argmax(axis=1), others[:, :-1].max(axis=1)
    times = alignment.starts / FRAMES_PER_S, alignment.ends / FRAMES_PER_S
    table = (*times, goodness.columns, scores, rivals, rival_scores, others[:, -1])
    phones = []
    for start_s, end_s, column, score, rival, rival_score, nothing in zip(
        *(values.tolist() for values in table), strict=True
    ):
        label, other = labels[column], labels[rival] if rival_score else None
        heard = label if score >= PASS_MARK else other if rival_score > nothing else None
        phones.append(Phone(start_s, end_s, label, score, heard, other, rival_score))
    return phones
