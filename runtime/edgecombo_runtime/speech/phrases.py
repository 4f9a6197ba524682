"""The phrases to listen for or choose among: their sounds, and the thresholds that suit them."""

import re
from collections.abc import Iterable
from contextlib import suppress
from copy import copy
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from edgecombo_runtime.arrays import Array
from edgecombo_runtime.errors import InputError
from edgecombo_runtime.speech import thresholds
from edgecombo_runtime.speech.phrasegraph import Chain, PhraseGraph, Rules, build_graph
from edgecombo_runtime.speech.reading import Pronouncing, columns_of, lexicon_for
from edgecombo_runtime.speech.scorer import Curve
from edgecombo_runtime.speech.wordgraph import Pronunciations

if TYPE_CHECKING:
    from edgecombo_runtime.speech.model import SpeechModel

Texts: TypeAlias = str | Iterable[str] | None

MAX_PHRASES, MAX_CHARACTERS = 5000, 300
# Each sound counts by its best 50 ms, and the frames between them little: a long vowel then weighs
# no more than a short consonant.
SPOTTING = Rules(span=5, entering=1 / 5, staying=0.06, doubt=0.5, frame_nats=0.005)
CHOOSING = Rules(span=5, entering=1 / 5, staying=0.045, doubt=0.5, outside=0.08, most_outside=6.0)

# A word that the model names outright must be heard for this share of a word's usual length.
WHOLE_SHARE, MOST_REPEATS = 0.4, 6
DEFAULT_SENSITIVITY = 0.5
# A model with fewer English phones than this is taken for one of whole words or of a few sounds.
LEAST_ENGLISH_PHONES = 30


class Phrases:
    """Arrays have an entry for each of `texts`. Totals and thresholds are in nats.

    Without `texts`, these are the phrases that the model's file listens for.
    """

    def __init__(
        self,
        model: "SpeechModel",
        texts: Texts = None,
        pronunciations: Pronouncing = None,
        sensitivity: float | None = None,
    ) -> None:
        self.curve, self._model = Curve(model), model
        if texts is None:
            stored = self._read_stored()
            sensitivity = stored["sensitivity"] if sensitivity is None else sensitivity
        else:
            self.texts = split_phrases(texts)
            spelled = [self._spell(text, pronunciations) for text in self.texts]
            self.words = [words for words, _ in spelled]
            self.whole = np.array([whole for _, whole in spelled])
        self._set_chains()
        self._set_thresholds(DEFAULT_SENSITIVITY if sensitivity is None else sensitivity)

    def at(self, sensitivity: float) -> "Phrases":
        """The same phrases, with another sensitivity."""
        other = copy(self)
        other._set_thresholds(sensitivity)
        return other

    def spotting_graph(self) -> PhraseGraph:
        # A pronunciation that is easier to hear by chance pays the difference.
        handicaps = [[word.max() - word for word in worths] for worths in self._worths]
        chains = list(map(Chain, self._chains, handicaps, self._run_on_nats))
        return build_graph(chains, SPOTTING, len(self._model.labels))

    def choosing_graph(self) -> PhraseGraph:
        return build_graph(list(map(Chain, self._chains)), CHOOSING, len(self._model.labels))

    def scores(self, totals: Array) -> Array:
        """From 0 to 1: about how likely the phrase's average sound was."""
        scores: Array = np.exp(totals / self.lengths)
        return scores

    @property
    def notes(self) -> list[str]:
        return [
            f"{text!r} is too short to be safe: it will also be heard in other speech. "
            "A phrase of three syllables or more does better"
            for text, short in zip(self.texts, self.too_short, strict=True)
            if short
        ]

    def description(self) -> dict[str, Any]:
        """What a file holds to give these phrases back."""
        labels = self._model.labels
        return {
            "phrases": self.texts,
            "pronunciations": [
                [[[labels[column] for column in phones] for phones in word] for word in words]
                for words in self.words
            ],
            "whole": self.whole.tolist(),
            "sensitivity": self.sensitivity,
        }

    def _read_stored(self) -> dict[str, Any]:
        stored: dict[str, Any] | None = self._model.metadata.get("words")
        if not stored:
            raise InputError("this model holds no phrases: name those to listen for")
        column = self._model.labels.index
        self.texts, self.whole = stored["phrases"], np.array(stored["whole"])
        self.words = [
            [[list(map(column, phones)) for phones in word] for word in words]
            for words in stored["pronunciations"]
        ]
        return stored

    def _spell(self, text: str, given: Pronouncing) -> tuple[list[Pronunciations], bool]:
        """The phrase's words, and whether the model names them outright."""
        lexicon, sounds = lexicon_for(self._model, given), self.curve.sounds
        knows_english = len({label.lower() for label in sounds.labels} & _english_phones())
        by_phones = knows_english >= LEAST_ENGLISH_PHONES
        if not by_phones and not given:
            with suppress(InputError):
                return self._as_labels(text), True
        try:
            if words := columns_of(self._model, lexicon.transcribe(text)):
                return words, False
            raise InputError(f"{text!r} has no word to listen for")
        except InputError as error:
            try:
                return self._as_labels(text), True
            except InputError:
                if by_phones or given:
                    raise error from None
                raise

    def _as_labels(self, text: str) -> list[Pronunciations]:
        sounds = self.curve.sounds
        for name in text, text.replace(" ", "_"), text.replace(" ", "-"):
            with suppress(InputError):
                return [[[sounds.column_of(name)]]]
        return [[[sounds.column_of(name)]] for name in text.split()]

    def _set_thresholds(self, sensitivity: float) -> None:
        if not 0 <= sensitivity <= 1:
            raise InputError(f"the sensitivity lies between 0 and 1, not at {sensitivity}")
        self.sensitivity, eased = float(sensitivity), sensitivity - DEFAULT_SENSITIVITY
        whole = thresholds.for_whole_words(self.lengths, eased)
        spotting = thresholds.for_spotting(self._worths, self.lengths, self._run_on_nats, eased)
        self.too_short: Array = spotting.too_short & ~self.whole
        self.spotting_thresholds: Array = np.where(self.whole, whole, spotting.thresholds)
        choosing = thresholds.for_choosing(self.lengths, eased)
        self.choosing_thresholds: Array = np.where(self.whole, 2 * whole, choosing)
        # Rivals are compared by how far each is beyond chance, whatever their thresholds.
        lifts = np.where(self.whole, 0, spotting.thresholds - spotting.safe)
        self.lifts: Array = lifts - lifts.min()

    def _set_chains(self) -> None:
        """A label that is a whole word is searched for as several sounds in a row."""
        usual_spans = self._model.metadata["segment_hops"] / SPOTTING.span
        repeats = min(max(round(WHOLE_SHARE * usual_spans), 1), MOST_REPEATS)
        self._chains = [
            [[[*phones] * (repeats if whole else 1) for phones in word] for word in words]
            for words, whole in zip(self.words, self.whole, strict=True)
        ]
        priors = np.array(self._model.metadata["priors"])
        worth = thresholds.sound_worths(priors / priors[self.curve.sounds.columns].sum())
        self._worths = [
            [np.array([worth[phones].sum() for phones in word]) for word in words]
            for words in self._chains
        ]
        self.lengths = np.array([sum(len(word[0]) for word in words) for words in self._chains])
        self._run_on_nats = thresholds.run_on_nats(self.lengths) * ~self.whole


def split_phrases(texts: str | Iterable[str]) -> list[str]:
    """One string has commas or line ends between its phrases. A repeated phrase counts once."""
    listed = (
        re.split(r"[\n\r\uff0c\u3001]|,(?!\d{3}\b)", texts) if isinstance(texts, str) else texts
    )
    distinct: dict[str, str] = {}
    for text in listed:
        if not isinstance(text, str):
            raise InputError(f"a phrase is a string, not {text!r}")
        if len(text) > MAX_CHARACTERS:
            raise InputError(f"a phrase may have {MAX_CHARACTERS} characters, not {len(text):,}")
        if text.strip():
            distinct.setdefault(" ".join(text.split()), text.strip())
        if len(distinct) > MAX_PHRASES:
            raise InputError(f"there may be at most {MAX_PHRASES:,} phrases")
    if not distinct:
        raise InputError("there is no phrase to listen for")
    return list(distinct.values())


def _english_phones() -> set[str]:
    from edgecombo_runtime.lexicon import Lexicon

    return set(Lexicon.english().phones)
