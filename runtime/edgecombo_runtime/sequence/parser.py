"""Noun phrase parsers on the device: members score the same candidates, and a chart chooses."""

from bisect import bisect_right
from collections.abc import Mapping, Sequence

import numpy as np

from edgecombo_runtime.arrays import Array
from edgecombo_runtime.engines import Engine
from edgecombo_runtime.sequence.chart import Phrase, best_phrases
from edgecombo_runtime.sequence.features import REACH, Token, atoms_of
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
        atoms = atoms_of(sentences, self._columns)
        firsts, lasts = self._grammar.candidates(atoms)
        if not len(firsts):
            return [[] for _ in sentences]
        answers = self._grammar.describe(atoms, firsts, lasts)
        matched = np.ascontiguousarray(self._trees.most_specific(answers).T, np.int32)
        (fused,) = self._engine.run({"patterns": matched})
        phrases = best_phrases(firsts, lasts + 1, fused[:, 1], self.nested)
        return by_sentence(phrases, [len(sentence) for sentence in sentences])
