"""The candidate noun phrases of a corpus, which all of a parser's members score."""

from typing import Any

import numpy as np

from edgecombo.sequence.chunks import bracketed, chunks
from edgecombo.sequence.corpus import TaggedCorpus
from edgecombo_export.sequence.parser import Patterns
from edgecombo_runtime.arrays import Array
from edgecombo_runtime.sequence.atoms import REACH
from edgecombo_runtime.sequence.chart import Phrase, best_phrases
from edgecombo_runtime.sequence.patterns import Grammar, PatternTrees


def true_phrases(corpus: TaggedCorpus) -> tuple[Array, Array]:
    """The rows of `corpus.atoms` that are the first and the last token of each noun phrase."""
    read = bracketed if corpus.has_brackets else chunks
    origins = corpus.positions[np.cumsum(corpus.lengths) - corpus.lengths] + REACH
    spans = [
        (origin + start, origin + end - 1)
        for origin, tags in zip(origins.tolist(), corpus.tags, strict=True)
        for start, end, kind in read(tags)
        if kind in ("NP", "")
    ]
    firsts, lasts = np.array(spans, np.int64).reshape(-1, 2).T
    return firsts, lasts


class Candidates:
    """The spans of a corpus that a grammar admits, and which of them are phrases."""

    def __init__(self, grammar: Grammar, corpus: TaggedCorpus) -> None:
        self._corpus = corpus
        self._firsts, self._lasts = grammar.candidates(corpus.atoms)
        self._phrases = _packed(*true_phrases(corpus))
        self.answers = grammar.describe(corpus.atoms, self._firsts, self._lasts)
        self.is_phrase = np.isin(_packed(self._firsts, self._lasts), self._phrases)
        self.sentences = self._sentence_of(self._firsts)

    def scores(self, member: Patterns) -> Array:
        """(spans, 2), as the combiners take them."""
        trees = PatternTrees(member.ids, member.questions, np.zeros(1, int))
        chances = member.probabilities[trees.most_specific(self.answers)[0]]
        return np.stack([1 - chances, chances], axis=1)

    def parse(self, scores: Array) -> list[Phrase]:
        return best_phrases(self._firsts, self._lasts + 1, scores[:, 1], self._corpus.has_brackets)

    def errors(self, scores: Array) -> Array:
        """Each sentence's share of wrong ones among the phrases that are true or were found."""
        found = np.array([_packed(start, end - 1) for start, end, _ in self.parse(scores)], int)
        wrong, all_ = (
            np.bincount(self._sentence_of(spans >> 32), minlength=len(self._corpus))
            for spans in (np.setxor1d(found, self._phrases), np.union1d(found, self._phrases))
        )
        return np.asarray(wrong / np.maximum(all_, 1))

    def _sentence_of(self, rows: Array) -> Array:
        return np.searchsorted(np.cumsum(self._corpus.lengths + REACH), rows, "right")


def _packed(firsts: Any, lasts: Any) -> Any:
    return firsts << 32 | lasts
