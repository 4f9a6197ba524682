"""Learning a Brill tagger: a lexicon, rules for unknown words, then context rules.

Each rule is the one that mends the most errors, net. The counts behind that choice are kept up to
date: after a rule, only the places near a changed tag are counted again.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import count

import numpy as np

from edgecombo.sequence.corpus import TaggedCorpus
from edgecombo.sequence.templates import brill_templates, compile_terms
from edgecombo_export.sequence.tagger import BrillTagger, joined
from edgecombo_runtime.arrays import Array
from edgecombo_runtime.sequence.atoms import REACH
from edgecombo_runtime.sequence.features import Templates
from edgecombo_runtime.sequence.rules import NO_TAG, Rule, first_tags, lexical_atoms

MAX_RULES = 2000
# A rule must correct this many more tokens than it makes wrong.
MIN_GAIN, MIN_WEIGHTED_GAIN = 2, 4
# Weights are counted in whole steps of this part of a token, so that updates stay exact.
WEIGHT_STEPS = 16
FORM_SHARE = 0.5

# A rule's form: its feature's template, and the offsets of the tags that it looks at.
Form = tuple[int, int, int]


def learn_brill(
    corpus: TaggedCorpus, item_weights: Array | None = None, rng: np.random.Generator | None = None
) -> BrillTagger:
    """With `rng`, rules take a random share of the forms, so that a committee's members differ."""
    min_gain = MIN_GAIN if item_weights is None else MIN_WEIGHTED_GAIN
    if item_weights is None:
        corpus, item_weights = _without_copies(corpus)
    columns, tokens = len(corpus.schema.columns), corpus.positions
    templates = brill_templates(columns)
    terms = compile_terms(templates, columns)
    keys = Templates(terms).keys(corpus.atoms)
    weights, truth, known = (np.full(keys.shape[1], value) for value in (0, NO_TAG, NO_TAG))
    weights[tokens], truth[tokens] = np.rint(item_weights * WEIGHT_STEPS), corpus.truth

    words, word = np.unique(lexical_atoms(corpus.atoms)[tokens], return_inverse=True)
    seen = np.zeros((len(words), len(corpus.labels)), int)
    np.add.at(seen, (word, corpus.truth), 1)
    # Words that occur once stand in for the unknown words of new text.
    known[tokens] = np.where(seen.sum(axis=1) > 1, seen.argmax(axis=1), NO_TAG)[word]
    rare = corpus.truth[known[tokens] == NO_TAG]
    guess = int(np.bincount(rare if len(rare) else corpus.truth).argmax())
    tags, unknown = first_tags(known, guess, truth != NO_TAG)

    rules: list[Rule] = []
    spelling = [(index, 0, 0) for index in range(len(templates))]
    for unknown_only, forms in (True, spelling), (False, spelling + _context_forms(templates)):
        if rng:
            forms = rng.choice(forms, int(FORM_SHARE * len(forms)), replace=False).tolist()
        scope = tokens[unknown[tokens]] if unknown_only else tokens
        learner = _RuleLearner(keys, tags, truth, weights, unknown, scope, forms, unknown_only)
        while len(rules) < MAX_RULES and (rule := learner.next_rule(min_gain * WEIGHT_STEPS)):
            rules.append(rule)
    return BrillTagger(terms, words, np.append(seen.argmax(axis=1), guess), rules)


def brill_tags(tagger: BrillTagger, corpus: TaggedCorpus) -> Array:
    """Each token's label index."""
    is_token = np.isin(np.arange(len(corpus.atoms) - 2 * REACH), corpus.positions)
    return np.asarray(joined([tagger]).tags(corpus.atoms, is_token)[corpus.positions, 0])


def without_rare_words(tagger: BrillTagger, corpus: TaggedCorpus) -> BrillTagger:
    """The tagger less the words that `corpus` has once: its errors there are as on new text."""
    words, counts = np.unique(lexical_atoms(corpus.atoms)[corpus.positions], return_counts=True)
    kept = np.isin(tagger.words, words[counts > 1])
    return replace(tagger, words=tagger.words[kept], lexicon=tagger.lexicon[np.append(kept, True)])


def _without_copies(corpus: TaggedCorpus) -> tuple[TaggedCorpus, Array]:
    """A bootstrap sample's copies of a sentence become its weight, so that rare words stay rare."""
    sentences = [(tuple(s), tuple(t)) for s, t in zip(corpus.inputs, corpus.tags, strict=True)]
    copies, places = Counter(sentences), {sentence: i for i, sentence in enumerate(sentences)}
    distinct = corpus.take(places[sentence] for sentence in copies)
    return distinct, np.repeat(list(copies.values()), distinct.lengths)


def _context_forms(templates: Sequence[str]) -> list[Form]:
    pairs = [(-1, 0), (1, 0), (-2, 0), (2, 0), (-1, 1), (-2, -1), (1, 2)]
    beside = {"word", "shape", "suffix1", "suffix2", "column2", "column2@1", "column2@-1"}
    return [(templates.index("one"), *pair) for pair in pairs] + [
        (index, offset, 0)
        for index, template in enumerate(templates)
        if template in beside
        for offset in (-1, 1)
    ]


class _KeyCounts:
    """Weighted counts of int64 keys. `slots` is where each (form, place) is counted now."""

    def __init__(self, forms: int, places: int) -> None:
        self._slot_of: dict[int, int] = defaultdict(count(1).__next__)
        self.counts = np.zeros(1024, np.int64)
        self.slots = np.zeros((places, forms), np.int32)

    def assign(self, places: Array, keys: Array) -> None:
        distinct, inverse = np.unique(keys, return_inverse=True)
        slots = np.fromiter(map(self._slot_of.__getitem__, distinct.tolist()), np.int32)
        self.slots[places] = slots[inverse].reshape(keys.shape)
        if len(self._slot_of) >= len(self.counts):
            self.counts = np.pad(self.counts, (0, len(self._slot_of)))

    def add(self, places: Array, weights: Array) -> None:
        np.add.at(self.counts, self.slots[places].ravel(), np.repeat(weights, self.slots.shape[1]))

    def at(self, places: Array) -> Array:
        return self.counts.take(self.slots.take(places, axis=0))


class _RuleLearner:
    """Finds rules for the places in `scope`, and applies them to `tags`.

    For each condition, `_right` counts the tokens that are right, which any rule would break. For
    each condition and true tag, `_wrong` counts the tokens that a rule would mend.
    """

    def __init__(
        self,
        keys: Array,
        tags: Array,
        truth: Array,
        weights: Array,
        unknown: Array,
        scope: Array,
        forms: Sequence[Form],
        unknown_only: bool,
    ) -> None:
        self._keys, self._tags, self._truth, self._weights = keys, tags, truth, weights
        self._unknown, self._unknown_only, self._forms = unknown, unknown_only, forms
        self._in_scope = np.isin(np.arange(len(tags)), scope)
        self._features, self._offsets_a, self._offsets_b = np.array(forms).T
        self._right, self._wrong = (
            _KeyCounts(len(forms), len(truth)),
            _KeyCounts(len(forms), len(truth)),
        )
        self._is_wrong = np.zeros(len(truth), bool)
        self._multipliers = np.random.default_rng(0).integers(2**62, size=(5, len(forms))) | 1
        self._count(scope)

    def next_rule(self, min_gain: int) -> Rule | None:
        wrong = np.flatnonzero(self._is_wrong)
        gains = self._wrong.at(wrong) - self._right.at(wrong)
        if not len(wrong) or gains.max() < min_gain:
            return None
        # Of equal gains, take the one that touches, and so breaks, the fewest tokens.
        rows, forms = np.nonzero(gains == gains.max())
        best = self._wrong.counts[self._wrong.slots[wrong[rows], forms]].argmin()
        place, (feature, offset_a, offset_b) = wrong[rows[best]], self._forms[forms[best]]
        tags = self._tags
        fields = self._keys[feature, place], tags[place], self._truth[place], self._unknown_only
        context = offset_a, tags[place + offset_a], offset_b, tags[place + offset_b]
        rule = Rule(*map(int, fields + context))
        having = np.flatnonzero(self._keys[feature] == rule.key)
        changed = rule.fires_at(having, tags, self._unknown)
        near = np.unique(changed[:, None] + np.arange(-REACH, REACH + 1))
        near = near[self._in_scope[near]]
        self._add(near, -1)
        tags[changed] = rule.target
        self._count(near)
        return rule

    def _count(self, places: Array) -> None:
        column = places[:, None]
        parts = (
            self._keys[self._features, column],
            self._tags[column] + 2,
            self._tags[column + self._offsets_a],
            self._tags[column + self._offsets_b],
        )
        # Random multipliers make one int64 of a condition's parts, and of its form.
        conditions = (np.stack(np.broadcast_arrays(*parts)) * self._multipliers[:-1, None]).sum(
            axis=0
        )
        self._is_wrong[places] = wrong = self._tags[places] != self._truth[places]
        self._right.assign(places, conditions)
        mends = conditions[wrong] + self._truth[column[wrong]] * self._multipliers[-1]
        self._wrong.assign(places[wrong], mends)
        self._add(places, 1)

    def _add(self, places: Array, sign: int) -> None:
        wrong = self._is_wrong[places]
        for counts, part in (self._right, places[~wrong]), (self._wrong, places[wrong]):
            counts.add(part, sign * self._weights[part])
