"""Bagging and boosting for taggers and parsers alike."""

from collections.abc import Callable
from dataclasses import replace
from typing import Protocol

import numpy as np

from edgecombo.budget.fitting import widest
from edgecombo.ensemble.boosting import Committee, bag, boost, drawn
from edgecombo.ensemble.fusion import COMBINERS, COMMITTEES, equal_weights
from edgecombo.options import Options
from edgecombo.report.terminal import progress
from edgecombo.sequence.brill import learn_brill, without_rare_words
from edgecombo.sequence.corpus import TaggedCorpus
from edgecombo.sequence.parsing import TrainedParser
from edgecombo.sequence.sizing import CrfSpec
from edgecombo.sequence.tagger import TrainedTagger, member_probabilities
from edgecombo_export.draft import Draft
from edgecombo_export.sequence.tagger import BrillTagger, Member
from edgecombo_runtime.arrays import Array

# Weighs each token or span, where "boosting" draws whole sequences.
ITEM_BOOSTING = "item-boosting"
ITEM_BOOSTING_RATE = 0.3
# The combiners that make their own members from one family. A plain rule gets bootstrap samples.
OF_ONE_FAMILY = (
    *COMMITTEES,
    ITEM_BOOSTING,
    *(name for name, combiner in COMBINERS.items() if combiner.weigh is equal_weights),
)


class BaseLearner[Fitted](Protocol):
    """One family on one corpus. `fit_drawn` takes how often each sequence was drawn."""

    sequences: int
    items: int

    def fit_drawn(self, counts: Array, seed: int) -> Fitted: ...
    def fit_weighted(self, item_weights: Array, seed: int) -> Fitted: ...
    def sequence_errors(self, member: Fitted) -> Array: ...
    def item_errors(self, member: Fitted) -> Array: ...


class TaggerLearner:
    """A committee's view of CRFs or, without a `spec`, of Brill taggers."""

    def __init__(self, corpus: TaggedCorpus, spec: CrfSpec | None) -> None:
        self._corpus, self._spec = corpus, spec
        self.sequences, self.items = len(corpus), len(corpus.truth)

    def fit_drawn(self, counts: Array, seed: int) -> Member:
        return self._fit(self._corpus.take(drawn(counts)), None, seed)

    def fit_weighted(self, item_weights: Array, seed: int) -> Member:
        return self._fit(self._corpus, item_weights, seed)

    def sequence_errors(self, member: Member) -> Array:
        return self._corpus.mean_by_sequence(self.item_errors(member))

    def item_errors(self, member: Member) -> Array:
        corpus = self._corpus
        if isinstance(member, BrillTagger):
            member = without_rare_words(member, corpus)
        best = member_probabilities(member, self._spec, corpus).argmax(axis=1)
        return np.asarray(best != corpus.truth)

    def _fit(self, corpus: TaggedCorpus, item_weights: Array | None, seed: int) -> Member:
        if self._spec:
            return self._spec.train(corpus, seed, item_weights)
        return learn_brill(corpus, item_weights, np.random.default_rng(seed))


def train_committee[Fitted](
    learner: BaseLearner[Fitted], rounds: int, options: Options
) -> Committee[Fitted]:
    combiner, seed = options.combiner, options.seed
    fit = learner.fit_weighted if combiner == ITEM_BOOSTING else learner.fit_drawn

    def seeded(weights: Array, round_: int) -> Fitted:
        return fit(weights, seed * rounds + round_)

    if combiner not in ("boosting", ITEM_BOOSTING):
        return bag(seeded, learner.sequences, rounds, seed=seed, n_jobs=options.jobs)
    with progress("Boosting", rounds) as advance:

        def counted(weights: Array, round_: int) -> Fitted:
            advance()
            return seeded(weights, round_)

        if combiner == ITEM_BOOSTING:
            errors, rate = learner.item_errors, ITEM_BOOSTING_RATE
            return boost(counted, errors, learner.items, rounds, learning_rate=rate, seed=seed)
        errors = learner.sequence_errors
        return boost(counted, errors, learner.sequences, rounds, resample=True, seed=seed)


def rule_of(combiner: str | None, boosted: str) -> str:
    """The rule that fuses a committee: the one named, a vote for bagging, else `boosted`."""
    if combiner in COMBINERS:
        return COMBINERS[combiner].rule
    return "vote" if combiner == "bagging" else boosted


def committee_within_budget[Fitted, Result: (TrainedTagger, TrainedParser)](
    learner: BaseLearner[Fitted],
    most_rounds: int,
    build: Callable[[Committee[Fitted]], Result],
    options: Options,
) -> Result:
    """The model that `build` makes of as many rounds as the budget holds."""

    def fitting(members: list[Fitted], weights: Array) -> int:
        def draft(rounds: int) -> Draft:
            return build(Committee(members[:rounds], weights[:rounds])).draft()

        return widest(draft, range(1, len(members) + 1), options.budget)

    # The size of one member shows roughly how many the budget holds.
    first = train_committee(learner, 1, replace(options, jobs=1))
    room = fitting(first.members * most_rounds, np.ones(most_rounds))
    committee = train_committee(learner, min(room + room // 4, most_rounds), options)
    kept = fitting(committee.members, committee.weights)
    return build(Committee(committee.members[:kept], committee.weights[:kept]))
