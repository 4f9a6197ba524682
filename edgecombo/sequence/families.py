"""Sizing, training and weighing the members of a tagger or a parser, family by family."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from edgecombo.ensemble.fusion import COMBINERS, Fusion, check_combiner, fit_fusion
from edgecombo.options import Options
from edgecombo.sequence.brill import learn_brill
from edgecombo.sequence.committees import (
    ITEM_BOOSTING,
    OF_ONE_FAMILY,
    TaggerLearner,
    committee_within_budget,
    rule_of,
)
from edgecombo.sequence.corpus import TaggedCorpus
from edgecombo.sequence.greedy import Booster, GreedyEnsemble, GreedyMethod, Mixture, train_greedy
from edgecombo.sequence.parsing import PatternLearner, TrainedParser
from edgecombo.sequence.sizing import CrfSpec, size_crfs
from edgecombo.sequence.tagger import TrainedTagger, member_probabilities
from edgecombo_export.draft import Draft
from edgecombo_export.sequence.tagger import BrillTagger, Member, TaggerEnsemble
from edgecombo_runtime.errors import InputError

GREEDY: dict[str, GreedyMethod] = {"crf-mixture": Mixture(), "crf-booster": Booster()}
FAMILIES = ("crf", *GREEDY, "tbl", "patterns")
# The most members of a committee; the budget may leave fewer.
ROUNDS = {"crf": 5, "tbl": 30, "patterns": 80}
# A greedy ensemble takes a further CRF for each of these in the budget, up to the most stages.
STAGE_BYTES, MOST_STAGES = {"frames": 25_000, "tokens": 120_000}, 8
# Room for one fusion's nodes.
FUSION_BYTES = 800
MAX_LABELS = 1000

Trained = TrainedTagger | TrainedParser


def name_of(options: Options) -> str:
    members = " + ".join(options.members or ())
    return f"{members} ({options.combiner})" if options.combiner else members


def needs_held_out(options: Options) -> bool:
    """Whether there are members' weights, or a greedy ensemble's steps, to choose."""
    return len(names := options.members or ()) > 1 or names[0] in GREEDY


def with_defaults(corpus: TaggedCorpus, options: Options) -> Options:
    """The options with the family and combiner filled in, once they are known to make sense."""
    if not 2 <= len(corpus.labels) <= MAX_LABELS and not corpus.has_brackets:
        raise InputError(
            f"a tagger needs from 2 to {MAX_LABELS:,} labels, and the column "
            f"{corpus.schema.target!r} has {len(corpus.labels):,}: choose another with --label"
        )
    names, combiner = options.members, options.combiner
    if not names and corpus.has_brackets:
        names, combiner = ("patterns",), combiner or ITEM_BOOSTING
    names = names or ("crf-mixture" if corpus.has_frames and not combiner else "crf",)
    for name in names:
        if name not in FAMILIES:
            raise InputError(f"no tagger is called {name!r}: use one of {', '.join(FAMILIES)}")
    if "tbl" in names and corpus.has_frames:
        raise InputError("tbl tags words, not frames: use crf, crf-mixture or crf-booster")
    if ("patterns" in names or corpus.has_brackets) and names != ("patterns",):
        raise InputError("noun phrases are parsed by --members patterns alone, with any --combiner")
    if combiner:
        check_combiner(combiner, dict.fromkeys([*COMBINERS, *OF_ONE_FAMILY]))
        if len(names) > 1 and combiner not in COMBINERS:
            raise InputError(f"{combiner} makes its own members: give --members one family")
        if len(names) == 1 and (combiner not in OF_ONE_FAMILY or names[0] in GREEDY):
            raise InputError(f"{combiner} needs several members here, as in --members crf tbl")
    return replace(options, members=names, combiner=combiner or ("ahp" if names[1:] else None))


def fit_members(
    corpus: TaggedCorpus,
    options: Options,
    held_out: TaggedCorpus | None = None,
    validated: Trained | None = None,
) -> Trained:
    """Steps and weights are chosen on `held_out`, or copied from the `validated` model."""
    if options.members == ("patterns",):
        return _fit_parser(corpus, options)
    if options.combiner and len(options.members or ()) == 1:
        return _fit_committee(corpus, options)
    earlier = validated.root if isinstance(validated, TrainedTagger) else None
    return _fit_families(corpus, options, held_out, earlier)


def _fit_parser(corpus: TaggedCorpus, options: Options) -> TrainedParser:
    learner = PatternLearner(corpus)
    if not options.combiner:
        return TrainedParser(corpus, learner.grammar, [learner.fit()], Fusion.fixed("sum", [1]))
    rule = rule_of(options.combiner, boosted="sum")
    return committee_within_budget(
        learner,
        ROUNDS["patterns"],
        lambda kept: TrainedParser(corpus, learner.grammar, kept.members, kept.fusion(rule)),
        options,
    )


def _fit_committee(corpus: TaggedCorpus, options: Options) -> TrainedTagger:
    (name,) = options.members or ()
    spec = _size(corpus, options, ROUNDS[name], []) if name == "crf" else None
    rule = rule_of(options.combiner, boosted="vote")
    return committee_within_budget(
        TaggerLearner(corpus, spec),
        ROUNDS[name],
        lambda kept: _tagger(
            corpus, spec, TaggerEnsemble(kept.members, kept.fusion(rule)), options
        ),
        options,
    )


def _fit_families(
    corpus: TaggedCorpus, options: Options, held_out: TaggedCorpus | None, earlier: Member | None
) -> TrainedTagger:
    """One member for each name. `earlier` is the validated model, whose choices are repeated."""
    names, seed = options.members or (), options.seed
    fused = earlier if isinstance(earlier, TaggerEnsemble) and len(names) > 1 else None
    steps = [
        member.steps if isinstance(member, GreedyEnsemble) else None
        for member in (fused.members if fused else [earlier] * len(names))
    ]
    stages = _stages(corpus, options)
    # Brill taggers come first, since the CRFs get the room that they leave. Repeated ones must
    # differ, so all but the first are randomised.
    brills = [
        learn_brill(corpus, rng=np.random.default_rng([seed, copy]) if copy else None)
        for copy in range(names.count("tbl"))
    ]
    crfs = names.count("crf") + sum(
        len(own) if own else stages
        for name, own in zip(names, steps, strict=True)
        if name in GREEDY
    )
    spec = _size(corpus, options, crfs, brills) if crfs else None

    def train(place: int, name: str) -> Member:
        own_seed = seed * len(names) + place
        if name == "tbl" or spec is None:
            return brills.pop(0)
        if name == "crf":
            return spec.train(corpus, own_seed)
        return train_greedy(GREEDY[name], spec, corpus, stages, own_seed, held_out, steps[place])

    members = [train(place, name) for place, name in enumerate(names)]
    if len(members) == 1:
        return _tagger(corpus, spec, members[0], options)
    fusion = fused.fusion if fused else _weigh(members, spec, held_out, options)
    return _tagger(corpus, spec, TaggerEnsemble(members, fusion), options)


def _weigh(
    members: Sequence[Member], spec: CrfSpec | None, held_out: TaggedCorpus | None, options: Options
) -> Fusion:
    if not held_out:
        return Fusion.fixed("sum", np.ones(len(members)))
    probabilities = [member_probabilities(member, spec, held_out) for member in members]
    return fit_fusion(probabilities, held_out.truth, options.combiner or "ahp", seed=options.seed)


def _stages(corpus: TaggedCorpus, options: Options) -> int:
    """How many CRFs a greedy ensemble may have."""
    each = STAGE_BYTES["frames" if corpus.has_frames else "tokens"]
    each *= len(options.members or ()) * (4 if options.precision == "float32" else 1)
    return int(
        np.clip(options.budget.max_size_bytes // each, 1 if corpus.has_frames else 2, MOST_STAGES)
    )


def _size(
    corpus: TaggedCorpus, options: Options, crfs: int, others: Sequence[BrillTagger]
) -> CrfSpec:
    def untrained(spec: CrfSpec) -> Draft:
        members: list[Member] = [*map(spec.untrained, range(crfs)), *others]
        if len(members) == 1:
            return _tagger(corpus, spec, members[0], options).draft()
        ensemble = TaggerEnsemble(members, Fusion.fixed("sum", np.ones(len(members))))
        draft = replace(_tagger(corpus, spec, ensemble, options), names=["crf-mixture"]).draft()
        # The real fusions are not known yet, and may take more nodes than this one.
        draft.metadata["padding"] = " " * FUSION_BYTES * len(options.members or ())
        return draft

    bytes_per_weight = 1 + crfs * (4 if options.precision == "float32" else 1)
    return size_crfs(corpus, options.budget, untrained, bytes_per_weight, options.seed)


def _tagger(
    corpus: TaggedCorpus, spec: CrfSpec | None, root: Member, options: Options
) -> TrainedTagger:
    precision = "float32" if options.precision == "float32" else "int8"
    return TrainedTagger(corpus, spec, root, options.members or (), precision)
