"""Learning one parser's patterns from candidate spans, of which some are phrases.

The learner starts from the pattern that matches every candidate. A pattern that overfires is
specialised by the question that best tells its phrases from the rest: the span's tags with their
repetitions merged, its outline, its context, or a word in it. Only answers with enough evidence
become patterns; other spans stay general, and may be specialised by another question.
"""

import numpy as np

from edgecombo_export.sequence.parser import LEVELS, Patterns
from edgecombo_runtime.arrays import Array
from edgecombo_runtime.sequence.patterns import (
    MAX_DEPTH,
    NO_QUESTION,
    OTHERWISE,
    ROOT,
    Grammar,
    mix,
)

MAX_PHRASE_TOKENS = 60
COUNTED_TAGS = 10
# A pattern's probability starts from its parent's, counted as this many spans.
PRIOR_SPANS = 2.0
# The log likelihood that a specialisation must gain.
MIN_EVIDENCE = 3.0


def learn_grammar(atoms: Array, firsts: Array, lasts: Array) -> Grammar:
    """From the phrases' first and last rows in `atoms`."""
    tags = atoms[:, -1]
    opened = np.bincount(firsts, minlength=len(tags)) - np.bincount(lasts, minlength=len(tags))
    linked = np.flatnonzero(np.cumsum(opened))
    kinds, counts = np.unique(tags[tags != 0], return_counts=True)
    return Grammar(
        tags=np.union1d(tags[linked], tags[lasts]),
        links=np.unique(mix(tags[linked], tags[linked + 1])),
        outlines=np.unique(mix(tags[firsts], tags[lasts])),
        counted=kinds[np.argsort(-counts, kind="stable")[:COUNTED_TAGS]],
        longest=min(int((lasts - firsts).max()) + 1, MAX_PHRASE_TOKENS),
    )


def learn_patterns(
    answers: Array,
    is_phrase: Array,
    min_evidence: float = MIN_EVIDENCE,
    question_share: float = 1.0,
    seed: int = 0,
) -> Patterns:
    """`answers` is (questions, spans), as `Grammar.describe` gives it.

    Each level may ask a random `question_share` of the questions, which makes members differ.
    """
    rng, asked_count = np.random.default_rng(seed), int(question_share * len(answers))
    ids, chances = (
        np.array([ROOT], np.uint32),
        np.array([(is_phrase.sum() + 1) / (len(is_phrase) + 2)]),
    )
    spans, pattern = np.arange(len(is_phrase)), np.zeros(len(is_phrase), np.int64)
    levels = []
    for _ in range(MAX_DEPTH):
        truth = is_phrase[spans]
        offered = np.sort(rng.choice(len(answers), asked_count, replace=False))
        found = [
            _evidence(pattern, answers[question, spans], truth, chances, min_evidence)
            for question in offered
        ]
        totals = np.array([np.bincount(pairs >> 32, gains, len(ids)) for pairs, gains in found])
        questions = np.where(totals.max(axis=0) > 0, offered[totals.argmax(axis=0)], NO_QUESTION)
        levels.append((ids, questions, chances))
        asked = questions[pattern] != NO_QUESTION
        spans, pattern = spans[asked], pattern[asked]
        special = [
            pairs[questions[pairs >> 32] == question]
            for question, (pairs, _) in zip(offered, found, strict=True)
        ]
        pairs = pattern << 32 | answers[questions[pattern], spans]
        pairs[~np.isin(pairs, np.concatenate(special))] |= OTHERWISE
        children, pattern = np.unique(pairs, return_inverse=True)
        parents = children >> 32
        ids = mix(ids[parents], children & OTHERWISE)
        phrases, sizes = np.bincount(pattern, is_phrase[spans]), np.bincount(pattern)
        chances = _smoothed(phrases, sizes, chances[parents])
        overfires = ((phrases > 0) & (phrases < sizes))[pattern]
        spans, pattern = spans[overfires], pattern[overfires]
        if not len(spans):
            break
    levels.append((ids, np.full(len(ids), NO_QUESTION), chances))
    ids, questions, chances = map(np.concatenate, zip(*levels, strict=True))
    ids, order = np.unique(ids, return_index=True)
    as_bytes = np.minimum(chances[order] * LEVELS, LEVELS - 1).astype(np.uint8)
    return Patterns(ids, questions[order].astype(np.uint8), as_bytes)


def _smoothed(phrases: Array, sizes: Array, prior: Array) -> Array:
    return np.asarray((phrases + PRIOR_SPANS * prior) / (sizes + PRIOR_SPANS)).clip(1e-6, 1 - 1e-6)


def _evidence(
    pattern: Array, answers: Array, is_phrase: Array, chances: Array, min_evidence: float
) -> tuple[Array, Array]:
    """The (pattern << 32 | answer) pairs worth a pattern of their own, and what each gains."""
    ordered = np.sort((pattern << 32 | answers) << 1 | is_phrase)
    starts = np.flatnonzero(np.diff(ordered >> 1, prepend=-1))
    pairs, sizes = ordered[starts] >> 1, np.diff(starts, append=len(ordered))
    phrases, before = np.add.reduceat(ordered & 1, starts), chances[pairs >> 32]
    after = _smoothed(phrases, sizes, before)
    gains = phrases * np.log(after / before) + (sizes - phrases) * np.log(
        (1 - after) / (1 - before)
    )
    worth = gains > min_evidence
    return pairs[worth], gains[worth] - min_evidence
