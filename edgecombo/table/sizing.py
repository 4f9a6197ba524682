"""Which members to train, and how wide, so that they fill a budget and no more."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from edgecombo.budget.cost import price
from edgecombo.budget.fitting import widest
from edgecombo.budget.limits import Budget
from edgecombo.ensemble.classifier import EnsembleClassifier
from edgecombo.ensemble.fusion import COMBINERS, COMMITTEES, Fusion
from edgecombo.table.members import (
    KINDS,
    REGULARISATIONS,
    MemberFactory,
    MemberSpec,
    Regularisation,
    numbered,
    parse_members,
)
from edgecombo.table.validation import (
    TableEnsemble,
    TableValidation,
    ValidatedMember,
    clearly_worse,
)
from edgecombo_export.draft import Draft
from edgecombo_runtime.table import TableModel

WIDTHS = [*range(4, 64, 2), *range(64, 128, 4), *range(128, 513, 8)]
# More weights than this for each training row gain nothing.
WEIGHTS_A_ROW = 12
MOST_NETWORKS = 6
COMMITTEE_ROUNDS = 7
# The budget is shared among n networks once it holds n * n times this many weights.
WEIGHTS_TO_SHARE = 22_000
PROBE_WIDTH, PROBE_EFFORT = 128, 0.35
# Networks differ in their noise as well as in their seed.
NOISE_FACTORS = (1, 1.35, 0.75)
# Members of other kinds may take this much of the file, and each this much of it.
OTHERS_SHARE, EACH_SHARE = 0.6, 0.3
FEW_ROWS = 100
# Rows times features times classes beyond which members other than networks take minutes.
MOST_TREE_WORK = 1e8


@dataclass(frozen=True)
class MemberSearch:
    validation: TableValidation
    precision: str
    combiner: str

    def ensemble(self) -> TableEnsemble:
        """The named members, or else those that suit the data, trained and weighed."""
        validation, names = self.validation, self.validation.options.members
        specs = parse_members(names or ["mlp"])
        if self.combiner in COMMITTEES:
            committee = self._committee(specs * COMMITTEE_ROUNDS if len(specs) == 1 else specs)
            (member,) = validation.train(self.combiner.capitalize(), [committee])
            return TableEnsemble({}, member.first, member.final)
        members = self._named_members(specs) if names else self._default_members()
        return validation.ensemble(members, self.combiner)

    def _default_members(self) -> dict[str, ValidatedMember]:
        """Networks, beside any other kind that fits and helps as much as one more network would."""
        alone = self._width([MemberSpec("mlp")], [], capped=False)
        count = round((self._factory.weights((alone, alone)) / WEIGHTS_TO_SHARE) ** 0.5)
        networks = [MemberSpec("mlp")] * int(np.clip(count, 1, MOST_NETWORKS))
        probes = self._probes(alone)
        others = self._helpful_others(probes, networks)
        return self._with_networks(networks, list(others.items()), probes)

    def _named_members(self, specs: Sequence[MemberSpec]) -> dict[str, ValidatedMember]:
        networks = [spec for spec in specs if spec.kind == "mlp"]
        width = self._width(networks, []) if networks else 0
        others = [
            (spec.kind, self._best_of(spec.kind, self._factory_for(0.9 / len(specs), index)))
            for index, spec in enumerate(specs)
            if spec.kind != "mlp"
        ]
        return self._with_networks(networks, others, self._probes(width) if networks else [])

    def _committee(self, specs: Sequence[MemberSpec]) -> EnsembleClassifier:
        """Untrained: one round of bagging or boosting for each spec."""
        factory = self._factory_for(0.9 / len(specs))
        networks = [spec for spec in specs if spec.kind == "mlp"]
        members = [(r.kind, KINDS[r.kind](factory)[-1]) for r in specs if r.kind != "mlp"]
        if networks:
            stand_ins = self.validation.train("Sizing members", [member for _, member in members])
            width = self._width(networks, stand_ins)
            # A bootstrap sample has fewer different rows, and is learned in half the steps.
            designed = self._networks(networks, width, self._probes(width), effort=0.5)
            members += [("mlp", network) for network in designed]
        names = numbered([kind for kind, _ in members])
        named = [(name, member) for name, (_, member) in zip(names, members, strict=True)]
        seed = self.validation.options.seed % 2**32
        return EnsembleClassifier(named, self.combiner, rounds=len(named), random_state=seed)

    @property
    def _budget(self) -> Budget:
        return self.validation.options.budget

    @property
    def _weighs_few_rows(self) -> bool:
        """A few heavy rows are easily overfitted, and too few are held out to show it."""
        rarest = np.unique(self.validation.data.labels, return_counts=True)[1].min()
        return bool(self.validation.options.class_weights and rarest < FEW_ROWS)

    @cached_property
    def _factory(self) -> MemberFactory:
        return self._factory_for(EACH_SHARE)

    def _factory_for(self, share: float, index: int = 0) -> MemberFactory:
        """For a member that may take this share of the file."""
        validation, room = self.validation, int(share * self._budget.max_size_bytes)
        seed = validation.options.seed + index
        return MemberFactory(validation.training.features, validation.classes, seed, room)

    def _with_networks(
        self,
        networks: list[MemberSpec],
        others: list[tuple[str, ValidatedMember]],
        probes: list[ValidatedMember],
    ) -> dict[str, ValidatedMember]:
        members = [member for _, member in others]
        if networks:
            designed = self._networks(networks, self._width(networks, members), probes)
            members = self.validation.train("Training networks", designed) + members
        names = numbered(["mlp"] * len(networks) + [kind for kind, _ in others])
        return dict(zip(names, members, strict=True))

    def _probes(self, width: int) -> list[ValidatedMember]:
        """A quickly trained network for each regularisation."""
        hidden = (min(width, PROBE_WIDTH),) * 2
        probes = [
            self._factory.network(hidden, regularisation, -1 - index, PROBE_EFFORT)
            for index, regularisation in enumerate(REGULARISATIONS)
        ]
        return self.validation.train("Trying networks", probes, refit=False)

    def _networks(
        self, specs: list[MemberSpec], width: int, probes: list[ValidatedMember], effort: float = 1
    ) -> list[Any]:
        losses = [self.validation.losses([probe]) for probe in probes]
        best = min(losses, key=np.mean)
        # Longer training overfits more than a probe, so near ties get more regularisation.
        good = [each.mean() <= 1.05 * best.mean() for each in losses]
        if self._weighs_few_rows:
            good = [not clearly_worse(each, best) for each in losses]
        noise, decay = REGULARISATIONS[np.flatnonzero(good)[-1]]
        return [
            self._factory.network(
                spec.hidden or (width, width),
                Regularisation(noise * NOISE_FACTORS[index % len(NOISE_FACTORS)], decay),
                index,
                effort,
            )
            for index, spec in enumerate(specs)
        ]

    def _helpful_others(
        self, probes: list[ValidatedMember], networks: list[MemberSpec]
    ) -> dict[str, ValidatedMember]:
        best, second, *_ = sorted(probes, key=self.validation.brier)
        tried = {kind: self._best_of(kind, self._factory) for kind in self._affordable_kinds()}
        losses = {kind: self.validation.losses([best, member]) for kind, member in tried.items()}
        of_networks = self.validation.losses([best, second])
        chosen: dict[str, ValidatedMember] = {}
        for kind in sorted(tried, key=lambda kind: losses[kind].mean()):
            if clearly_worse(losses[kind], of_networks):
                continue
            cost = price(
                self._sketch(networks, WIDTHS[0], [*chosen.values(), tried[kind]]), self._budget
            )
            # A kind that clearly beats the networks may take most of the budget.
            leads = clearly_worse(of_networks, self.validation.losses([tried[kind]]))
            room = (0.9 if leads else OTHERS_SHARE) * self._budget.max_size_bytes
            if cost.size_bytes <= room and cost.load_on(self._budget) < 0.9:
                chosen[kind] = tried[kind]
        return chosen

    def _affordable_kinds(self) -> list[str]:
        """Those that train in seconds and could fit. svm and knn would hold training rows."""
        classes, room = len(self.validation.classes), OTHERS_SHARE * self._budget.max_size_bytes
        if len(self.validation.data) * self._factory.features * classes > MOST_TREE_WORK:
            return []
        trees = room > 15_000 * classes and not self._weighs_few_rows
        return ["trees", "logistic"] if trees else ["logistic"]

    def _best_of(self, kind: str, factory: MemberFactory) -> ValidatedMember:
        members = self.validation.train(f"Training {kind}", KINDS[kind](factory))
        return min(members, key=self.validation.brier)

    def _width(
        self, networks: list[MemberSpec], others: list[ValidatedMember], capped: bool = True
    ) -> int:
        """The widest networks that fit beside `others`. It fails if not even the narrowest do."""
        most = WEIGHTS_A_ROW * len(self.validation.data) if capped else np.inf
        widths = [w for w in WIDTHS if w <= 32 or self._factory.weights((w, w)) <= most]
        if not capped:
            widths += range(WIDTHS[-1] + 64, 1025, 64)
        return widest(lambda width: self._sketch(networks, width, others), widths, self._budget)

    def _sketch(
        self, networks: list[MemberSpec], width: int, others: list[ValidatedMember]
    ) -> Draft[TableModel]:
        """The graph with untrained networks, which costs what the trained one will."""
        validation, factory = self.validation, self._factory
        members = [
            factory.placeholder(spec.hidden or (width, width), index)
            for index, spec in enumerate(networks)
        ] + [member.final for member in others]
        weights = np.random.default_rng(0).dirichlet(np.ones(len(members)))
        rule = COMBINERS[self.combiner].rule if self.combiner in COMBINERS else "vote"
        named = {f"member-{index}": member for index, member in enumerate(members)}
        ensemble = EnsembleClassifier.of_fitted(named, Fusion(rule, weights, 1 + weights), rule)
        return validation.draft(ensemble, self.precision, sketch=True)
