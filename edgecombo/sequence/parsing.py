"""Noun phrase parsers: one, or several combined by a rule, by bagging or by boosting."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from edgecombo.ensemble.boosting import drawn
from edgecombo.ensemble.fusion import Fusion
from edgecombo.sequence.candidates import Candidates, true_phrases
from edgecombo.sequence.corpus import TaggedCorpus
from edgecombo.sequence.patterns import MIN_EVIDENCE, learn_grammar, learn_patterns
from edgecombo.sequence.tagger import VERIFIED_ITEMS, describe, numbered
from edgecombo_export.draft import FLOAT_TOLERANCE, Draft
from edgecombo_export.sequence.parser import Patterns, parser_graph
from edgecombo_runtime import TaggerModel
from edgecombo_runtime.arrays import Array
from edgecombo_runtime.errors import ExportError, InputError
from edgecombo_runtime.sequence.chart import THRESHOLD
from edgecombo_runtime.sequence.patterns import Grammar

# Boosting over spans wants weak members: the more spans, the more evidence a pattern needs.
SPANS_PER_EVIDENCE, MOST_EVIDENCE = 6000, 25.0
# A drawn sample repeats its spans, which overstates their evidence.
DRAWN_EVIDENCE = 6.0
DRAWN_QUESTIONS, WEIGHTED_QUESTIONS = 0.5, 0.12


@dataclass(frozen=True)
class TrainedParser:
    corpus: TaggedCorpus
    grammar: Grammar
    members: Sequence[Patterns]
    fusion: Fusion

    @property
    def member_weights(self) -> dict[str, float]:
        return numbered(["patterns"], self.fusion.weights)

    def draft(self, precision: str = "auto") -> Draft[TaggerModel]:
        """A pattern's probability is a byte, whatever the `precision`."""
        metadata = describe(self.corpus, ["other", "NP"], self.member_weights)
        graph = parser_graph(self.grammar, self.members, self.fusion)
        return Draft(graph, metadata | {"nested": self.corpus.has_brackets}, self._verify)

    def _verify(self, model: TaggerModel) -> None:
        sample = self.corpus.head(VERIFIED_ITEMS)
        candidates = Candidates(self.grammar, sample)
        expected = candidates.parse(self.fusion(list(map(candidates.scores, self.members))))
        found = [phrase for phrases in model.parse_many(sample.inputs) for phrase in phrases]
        # Equal scores may be broken either way, so the parses' total scores are compared.
        worth, due = (sum(p.probability - THRESHOLD for p in side) for side in (found, expected))
        if abs(worth - due) > FLOAT_TOLERANCE * max(len(expected), 1):
            raise ExportError("the file parses differently from the trained parser")


class PatternLearner:
    """Parsers for one corpus. They share a grammar, so that they score the same candidates."""

    def __init__(self, corpus: TaggedCorpus) -> None:
        if corpus.has_frames or len(corpus.schema.columns) < 2:
            raise InputError("the pattern parser needs a part-of-speech column beside the words")
        if not (corpus.has_chunks or corpus.has_brackets) or not len(true_phrases(corpus)[0]):
            raise InputError(
                "the pattern parser needs noun phrases: NP chunk tags, or CoNLL-U with --label np"
            )
        self.grammar = learn_grammar(corpus.atoms, *true_phrases(corpus))
        self._candidates = Candidates(self.grammar, corpus)
        self._answers, self._is_phrase = self._candidates.answers, self._candidates.is_phrase
        self.sequences, self.items = len(corpus), len(self._is_phrase)

    def fit(self) -> Patterns:
        return learn_patterns(self._answers, self._is_phrase)

    def fit_drawn(self, counts: Array, seed: int) -> Patterns:
        spans = drawn(counts[self._candidates.sentences])
        answers, is_phrase = self._answers[:, spans], self._is_phrase[spans]
        return learn_patterns(answers, is_phrase, DRAWN_EVIDENCE, DRAWN_QUESTIONS, seed)

    def fit_weighted(self, item_weights: Array, seed: int) -> Patterns:
        rng = np.random.default_rng(seed)
        spans = drawn(rng.multinomial(self.items, item_weights / item_weights.sum()))
        answers, is_phrase = self._answers[:, spans], self._is_phrase[spans]
        evidence = min(MIN_EVIDENCE + self.items / SPANS_PER_EVIDENCE, MOST_EVIDENCE)
        return learn_patterns(answers, is_phrase, evidence, WEIGHTED_QUESTIONS, seed)

    def sequence_errors(self, member: Patterns) -> Array:
        return self._candidates.errors(self._candidates.scores(member))

    def item_errors(self, member: Patterns) -> Array:
        return np.asarray(self._candidates.scores(member).argmax(axis=1) != self._is_phrase)
