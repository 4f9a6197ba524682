"""What the scorer learns from: phones that were rated, said rightly, or wrong for their text."""

from typing import NamedTuple

import numpy as np
from readings import altered, other_sound

from edgecombo_runtime.speech.goodness import Goodness, measure, measure_alone
from edgecombo_runtime.speech.reading import align_readings

# The silence put around a word that is cut out of its sentence.
MARGIN_FRAMES = 10
LEAST_ALONE_FRAMES = 6


class Example(NamedTuple):
    """One alignment's phones. A rating is from 0 to 1, or NaN for a phone that is not used."""

    kind: str
    reading: object
    goodness: Goodness
    ratings: np.ndarray
    words: np.ndarray


class Examples:
    """Gathers examples in `found`, from readings and their `Curve.shortfalls`."""

    def __init__(self, labels, seed=0):
        self.found = []
        self._labels, self._random = labels, np.random.default_rng(seed)

    def add(self, reading, shortfalls, copies, parts):
        """The reading as it is, `copies` with a wrong text, and `parts` of each shorter kind."""
        kind = "rated" if reading.phone_ratings else "native"
        alignment = self._align(shortfalls, reading.words)
        if alignment is None:
            return
        said = {
            word: reading.words[word][variant]
            for word, variant in zip(alignment.words, alignment.variants, strict=True)
        }
        ratings = {
            word: reading.phone_ratings[word] if kind == "rated" else np.ones(len(phones))
            for word, phones in said.items()
        }
        self._keep(kind, reading, shortfalls, alignment, ratings)
        right = [word for word in said if ratings[word].min() == 1]
        if not right:
            return
        for _ in range(copies):
            share = self._random.uniform(0.05, 0.35)
            wrong = self._random.choice(right, int(np.ceil(share * len(right))), replace=False)
            self._add_altered(f"{kind} altered", reading, shortfalls, reading.words, said, wrong)
        for word in self._random.permutation(right)[:parts]:
            own = np.flatnonzero(alignment.words == word)
            frames = shortfalls[alignment.starts[own[0]] : alignment.ends[own[-1]]]
            self._add_word(reading, frames, said[word])
        long = np.isin(alignment.words, right)
        long &= alignment.ends - alignment.starts >= LEAST_ALONE_FRAMES
        for at in self._random.permutation(np.flatnonzero(long))[: 2 * parts]:
            frames = shortfalls[alignment.starts[at] : alignment.ends[at]]
            self._add_alone(reading, frames, alignment.columns[at])

    def add_other_speech(self, reading, shortfalls, words):
        if (alignment := self._align(shortfalls, words)) is not None:
            ratings = {w: np.zeros(np.sum(alignment.words == w)) for w in set(alignment.words)}
            self._keep("other speech", reading, shortfalls, alignment, ratings)

    def _add_altered(self, kind, reading, shortfalls, words, said, wrong):
        """Only the altered words are used: the others are in the reading as it is."""
        words, ratings = list(words), {}
        for word in wrong:
            phones, own = altered(said[word], self._random)
            if phones not in words[word]:
                words[word], ratings[word] = [phones], own
        if (alignment := self._align(shortfalls, words)) is not None:
            self._keep(kind, reading, shortfalls, alignment, ratings)

    def _add_word(self, reading, frames, phones):
        silence = np.full((MARGIN_FRAMES, frames.shape[1]), -8, np.float32)
        silence[:, -1] = 0
        shortfalls = np.concatenate([silence, frames, silence])
        if (alignment := self._align(shortfalls, [[phones]])) is not None:
            self._keep("word", reading, shortfalls, alignment, {0: np.ones(len(phones))})
        self._add_altered("word altered", reading, shortfalls, [[phones]], {0: phones}, [0])

    def _add_alone(self, reading, frames, column):
        held = np.repeat(frames, self._random.integers(1, 5), axis=0)
        other = self._labels.index(other_sound(self._labels[column], self._random))
        for kind, target, rating in (("sound", column, 1.0), ("sound altered", other, 0.0)):
            goodness = measure_alone(held, target)
            self.found.append(Example(kind, reading, goodness, np.array([rating]), np.zeros(1)))

    def _align(self, shortfalls, words):
        columns = [[list(map(self._labels.index, phones)) for phones in word] for word in words]
        (alignment,) = align_readings([(shortfalls, columns)], may_skip=True)
        return alignment if alignment is not None and len(alignment.words) else None

    def _keep(self, kind, reading, shortfalls, alignment, word_ratings):
        ratings = np.full(len(alignment.words), np.nan)
        for word in word_ratings.keys() & set(alignment.words):
            ratings[alignment.words == word] = word_ratings[word]
        goodness = measure(shortfalls, alignment)
        self.found.append(Example(kind, reading, goodness, ratings, alignment.words))
