"""A whole tagger as a graph: CRFs and Brill taggers, fused in any nesting."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from edgecombo_export.fusion import TINY, FittedFusion, add_rule
from edgecombo_export.graph import Graph, Value
from edgecombo_export.sequence.crf import (
    CrfWeights,
    add_frame_scores,
    add_marginals,
    add_token_scores,
    as_gaps,
)
from edgecombo_runtime.arrays import Array
from edgecombo_runtime.sequence.rules import NO_TAG, BrillTaggers, Rule

# The probability that a Brill tagger spreads over all labels, so that it can be calibrated.
BRILL_SMOOTHING = 0.05


@dataclass(frozen=True)
class TokenInput:
    """The CRFs' features: `terms` as in `Templates`, and `checks` as in `KeyTable`."""

    terms: Array
    checks: Array


@dataclass(frozen=True)
class FrameInput:
    """The CRFs see (frame - mean) / scale."""

    mean: Array
    scale: Array


@dataclass(frozen=True)
class BrillTagger:
    """`lexicon` has a label for each of the ascending `words`, and last the guess for others."""

    terms: Array
    words: Array
    lexicon: Array
    rules: Sequence[Rule]


@dataclass(frozen=True)
class TaggerEnsemble:
    members: Sequence[Member]
    fusion: FittedFusion


Member = CrfWeights | BrillTagger | TaggerEnsemble
# For each kind of leaf: its probabilities as (items, leaves, labels), and the leaves' ids.
Outputs = dict[type, tuple[Value, list[int]]]


def leaves[Leaf: (CrfWeights, BrillTagger)](member: Member, kind: type[Leaf]) -> Iterator[Leaf]:
    if isinstance(member, TaggerEnsemble):
        for part in member.members:
            yield from leaves(part, kind)
    elif isinstance(member, kind):
        yield member


def rounded(member: Member) -> Member:
    """The member as an int8 file holds it."""
    if isinstance(member, TaggerEnsemble):
        return replace(member, members=list(map(rounded, member.members)))
    return member.rounded() if isinstance(member, CrfWeights) else member


def joined(taggers: Sequence[BrillTagger]) -> BrillTaggers:
    """The taggers with one vocabulary, which is then stored once."""
    vocabulary = np.unique(np.concatenate([tagger.words for tagger in taggers]))
    lexicons = np.full((len(taggers), len(vocabulary) + 1), NO_TAG)
    for lexicon, tagger in zip(lexicons, taggers, strict=True):
        lexicon[np.append(np.searchsorted(vocabulary, tagger.words), -1)] = tagger.lexicon
    return BrillTaggers(taggers[0].terms, vocabulary, lexicons, [t.rules for t in taggers])


def brill_probabilities(labels: int) -> Array:
    """Row i is what a Brill tagger is taken to believe when it says label i."""
    return np.eye(labels) * (1 - BRILL_SMOOTHING) + BRILL_SMOOTHING / labels


def tagger_graph(
    root: Member,
    source: TokenInput | FrameInput | None,
    label_of_state: Array,
    moves: Array | None,
    int8: bool,
) -> Graph:
    """Its output is "probabilities" (sequences, steps, labels), valid where "present" is true."""
    graph, labels = Graph(), int(label_of_state.max()) + 1
    present = graph.input("present", ["sequences", "steps"], bool)
    outputs: Outputs = {}
    if crfs := list(leaves(root, CrfWeights)):
        assert source is not None
        with graph.stage("members"):
            scores = _add_scores(present, source, crfs, int8)
        with graph.stage("chain"):
            marginals = add_marginals(scores, crfs, label_of_state, int8)
        outputs[CrfWeights] = marginals.reshape(-1, len(crfs), labels), list(map(id, crfs))
    if brills := list(leaves(root, BrillTagger)):
        outputs[BrillTagger] = _add_votes(graph, brills, labels), list(map(id, brills))
    if moves is not None:
        graph.store("moves", moves)
    with graph.stage("fusion"):
        if isinstance(root, CrfWeights):
            result = marginals.op("Squeeze", [2])
        else:
            shape = present.op("Shape").op("Concat", [labels], axis=0)
            result = _side_by_side([root], outputs, labels).op("Reshape", shape)
    graph.output("probabilities", result, ["sequences", "steps", labels])
    return graph


def _add_scores(
    present: Value, source: TokenInput | FrameInput, crfs: Sequence[CrfWeights], int8: bool
) -> Value:
    graph = present.graph
    if isinstance(source, FrameInput):
        frames = graph.input("frames", ["sequences", "steps", len(source.mean)])
        standard = (frames.reshape(-1, len(source.mean)) - source.mean) / source.scale
        return add_frame_scores(standard, present, crfs, int8)
    slots = np.flatnonzero(source.checks)
    gaps, own = as_gaps(slots)
    checks = np.zeros(len(gaps), np.uint8)
    checks[own] = source.checks[slots]
    graph.store("terms", source.terms.astype(np.int32))
    graph.store("slots", len(source.checks))
    graph.store("slot_gaps", gaps)
    graph.store("slot_checks", checks)
    features = int(source.terms[:, 0].max()) + 1
    rows = graph.input("rows", [features, "items"], np.int32)
    return add_token_scores(rows, present, features, crfs, int8)


def _add_votes(graph: Graph, brills: Sequence[BrillTagger], labels: int) -> Value:
    taggers, small = joined(brills), np.min_scalar_type(-labels)
    rules = np.array([rule for own in taggers.rules for rule in own], np.int64)
    rules = rules.reshape(-1, len(Rule._fields))
    graph.store("rule_terms", brills[0].terms.astype(np.int32))
    graph.store("vocabulary", taggers.vocabulary.astype(np.uint32))
    graph.store("lexicons", taggers.lexicons.astype(small))
    graph.store("rule_keys", rules[:, 0].astype(np.uint32))
    graph.store("rules", rules[:, 1:].astype(small))
    graph.store("rule_ends", np.cumsum([len(own) for own in taggers.rules]))
    votes = graph.input("votes", ["items", len(brills)], np.int32).op("Unsqueeze", [2])
    said = votes.op("Equal", np.arange(labels, dtype=np.int32)).cast(np.float32)
    return said * (1 - BRILL_SMOOTHING) + BRILL_SMOOTHING / labels


def _side_by_side(members: Sequence[Member], outputs: Outputs, labels: int) -> Value:
    """The members' probabilities as (items, members, labels)."""
    if len({type(member) for member in members}) == 1 and not isinstance(
        members[0], TaggerEnsemble
    ):
        value, ids = outputs[type(members[0])]
        places = [ids.index(id(member)) for member in members]
        return value if len(places) == len(ids) else value.op("Gather", places, axis=1)
    if len(members) > 1:
        first, *rest = (_side_by_side([member], outputs, labels) for member in members)
        return first.op("Concat", *rest, axis=1)
    assert isinstance(members[0], TaggerEnsemble)
    fusion, parts = members[0].fusion, _side_by_side(members[0].members, outputs, labels)
    if (fusion.temperatures != 1).any():
        logits = parts.op("Max", TINY).op("Log") / fusion.temperatures[:, None]
        parts = logits.op("Softmax", axis=-1)
    return add_rule(parts, fusion.rule, fusion.weights, labels).reshape(-1, 1, labels)
