"""Noun phrase parsers on the device: members score the same candidates, and a chart chooses."""

from bisect import bisect_right
from collections.abc import Mapping, Sequence

import numpy as np

from edgecombo_runtime.arrays import Array
from edgecombo_runtime.engines import Engine
from edgecombo_runtime.sequence.atoms import REACH, Token, atoms_of, token_positions
from edgecombo_runtime.sequence.chart import Phrase, best_phrases
from edgecombo_runtime.sequence.patterns import Grammar, PatternTrees


def by_sentence(phrases: Sequence[Phrase], lengths: Sequence[int]) -> list[list[Phrase]]:
    """From rows of `atoms_of` to positions in each sentence."""
    origins = (np.cumsum(np.add(lengths, REACH)) - lengths).tolist()
    parses: list[list[Phrase]] = [[] for _ in lengths]
    for start, end, probability in phrases:
        sentence = bisect_right(origins, start) - 1
        origin = origins[sentence]
        parses[sentence].append(Phrase(start - origin, end - origin, probability))
    return parses


class PhraseParser:
    def __init__(
        self, engine: Engine, tensors: Mapping[str, Array], columns: int, nested: bool
    ) -> None:
        self.nested = nested
        self._engine = engine
        self._columns = columns
        self._grammar = Grammar._make(tensors[name] for name in Grammar._fields)
        self._trees = PatternTrees(tensors["ids"], tensors["questions"], tensors["pattern_starts"])
        # Every member matches every span at once, so a committee takes fewer tokens at a time.
        self.block_tokens = max(16_000 // len(tensors["pattern_starts"]), 400)

    def parse(self, sentences: Sequence[Sequence[Token]]) -> list[list[Phrase]]:
        phrases = best_phrases(*self._candidates(sentences), self.nested)
        return by_sentence(phrases, [len(sentence) for sentence in sentences])

    def coverage(self, sentences: Sequence[Sequence[Token]]) -> list[Array]:
        """For each token (1 - p, p), p being the probability of the likeliest phrase around it."""
        starts, ends, chances = self._candidates(sentences)
        lengths = np.array([len(sentence) for sentence in sentences])
        best = np.zeros(lengths.sum() + REACH * len(lengths), np.float32)
        for offset in range(int(self._grammar.longest)):
            inside = starts + offset < ends
            np.maximum.at(best, starts[inside] + offset - REACH, chances[inside])
        best = best[token_positions(lengths)]
        return np.split(np.stack([1 - best, best], axis=1), np.cumsum(lengths)[:-1])

    def _candidates(self, sentences: Sequence[Sequence[Token]]) -> tuple[Array, Array, Array]:
        """Their starts and ends among the rows of `atoms_of`, and their fused probabilities."""
        atoms = atoms_of(sentences, self._columns)
        firsts, lasts = self._grammar.candidates(atoms)
        if not len(firsts):
            return firsts, lasts, np.zeros(0)
        matched = self._trees.most_specific(self._grammar.describe(atoms, firsts, lasts))
        (fused,) = self._engine.run({"patterns": np.ascontiguousarray(matched.T, np.int32)})
        return firsts, lasts + 1, fused[:, 1]
