"""A trained tagger, and the checked file that it becomes."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np

from edgecombo.ensemble.fusion import Fusion
from edgecombo.options import check_choice
from edgecombo.sequence.brill import brill_tags
from edgecombo.sequence.corpus import TaggedCorpus
from edgecombo.sequence.sizing import CrfSpec
from edgecombo_export.draft import FLOAT_TOLERANCE, Draft
from edgecombo_export.sequence.tagger import (
    BrillTagger,
    Member,
    TaggerEnsemble,
    brill_probabilities,
    rounded,
    tagger_graph,
)
from edgecombo_runtime import TaggerModel
from edgecombo_runtime.arrays import Array
from edgecombo_runtime.errors import ExportError

VERIFIED_ITEMS = 3000
# Where votes or ranks are fused, rounding may tip a near tie on this share of the items.
NEAR_TIES = 0.005


@dataclass(frozen=True)
class TrainedTagger:
    """`corpus` is what it was trained on, and `spec` what its CRFs share, if it has any."""

    corpus: TaggedCorpus
    spec: CrfSpec | None
    root: Member
    names: Sequence[str]
    precision: str = "int8"

    @property
    def member_weights(self) -> dict[str, float]:
        weights = self.root.fusion.weights if isinstance(self.root, TaggerEnsemble) else [1.0]
        return numbered(self.names, weights)

    def probabilities(self, corpus: TaggedCorpus) -> Array:
        """(items, labels), in float and without a file."""
        return member_probabilities(self.root, self.spec, corpus)

    def draft(self, precision: str = "auto") -> Draft[TaggerModel]:
        check_choice("precision", precision)
        precision = self.precision if precision == "auto" else precision
        corpus, spec, int8 = self.corpus, self.spec, precision == "int8"
        graph = tagger_graph(
            self.root,
            spec.source if spec else None,
            spec.label_of_state if spec else np.arange(len(corpus.labels)),
            corpus.allowed_transitions,
            int8,
        )
        metadata = describe(corpus, corpus.labels, self.member_weights)
        stored = replace(self, root=rounded(self.root)) if int8 else self
        return Draft(graph, metadata | {"precision": precision}, stored._verify)

    def _verify(self, model: TaggerModel) -> None:
        sample = self.corpus.head(VERIFIED_ITEMS)
        found = np.concatenate(model.predict_proba_many(sample.inputs))
        differs = ~(np.abs(found - self.probabilities(sample)).max(axis=1) <= FLOAT_TOLERANCE)
        if differs.sum() > np.ceil(NEAR_TIES * len(differs)) * _has_ties(self.root):
            count = f"{differs.sum()} of {len(differs)}"
            raise ExportError(f"the file differs from the trained tagger on {count} items")


def member_probabilities(member: Member, spec: CrfSpec | None, corpus: TaggedCorpus) -> Array:
    if isinstance(member, TaggerEnsemble):
        parts = [member_probabilities(part, spec, corpus) for part in member.members]
        return cast(Fusion, member.fusion)(parts)
    if isinstance(member, BrillTagger):
        return np.asarray(brill_probabilities(len(corpus.labels))[brill_tags(member, corpus)])
    assert spec is not None
    return spec.probabilities(member, corpus)


def numbered(names: Sequence[str], weights: Iterable[float]) -> dict[str, float]:
    """Members' weights by name. One name stands for members of one family."""
    weights = list(weights)
    names = list(names) * (len(weights) // len(names))
    distinct = [
        name if names.count(name) == 1 else f"{name} {names[: place + 1].count(name)}"
        for place, name in enumerate(names)
    ]
    return {name: round(float(weight), 4) for name, weight in zip(distinct, weights, strict=True)}


def describe(corpus: TaggedCorpus, labels: list[str], weights: dict[str, float]) -> dict[str, Any]:
    """The metadata of a tagger's or a parser's file."""
    schema = corpus.schema
    return {
        "kind": "tagger",
        "labels": labels,
        "columns": schema.columns,
        "target": schema.target,
        "sequence": schema.sequence,
        "members": [{"name": name, "weight": weight} for name, weight in weights.items()],
    }


def _has_ties(member: Member) -> bool:
    return isinstance(member, TaggerEnsemble) and (
        member.fusion.rule in ("vote", "borda") or any(map(_has_ties, member.members))
    )
