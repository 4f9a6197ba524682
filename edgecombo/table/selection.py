"""From a table to the most accurate model within its budget."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np

from edgecombo.budget.cost import price
from edgecombo.budget.fitting import INT8_ALLOWANCE, Candidate, choose
from edgecombo.ensemble.classifier import EnsembleClassifier
from edgecombo.ensemble.fusion import COMMITTEES, check_combiner
from edgecombo.table.members import parse_members
from edgecombo.table.sizing import MemberSearch
from edgecombo.table.validation import Members, TableValidation, clearly_worse
from edgecombo_export.draft import Draft
from edgecombo_runtime.arrays import Array
from edgecombo_runtime.errors import BudgetError, ExportError
from edgecombo_runtime.table import TableModel

COMMITTEE_ROUNDS = 7
# As a share of an equal weight.
IDLE_WEIGHT = 0.5
# How often int8 must give float's label on held-out rows: well above what a written file needs.
MIN_AGREEMENT = 0.95


@dataclass(frozen=True)
class TableCandidate:
    """A file that could be written, with the held-out scores of its first-trained members.

    `predicted` is its label for each of those rows, and `agreement` how often that is float's too.
    `int8_loss` is the accuracy that it has less than float. It is `usable` if int8 keeps float's
    labels, and the probability of every class.
    """

    candidate: Candidate
    draft: Draft[TableModel]
    first: EnsembleClassifier
    final: EnsembleClassifier
    predicted: Array
    agreement: float
    int8_loss: float
    usable: bool


@dataclass(frozen=True)
class TableSelection:
    """`entries` are all that were priced; `members` all that were trained."""

    chosen: TableCandidate
    entries: list[TableCandidate]
    members: Members


def select_model(validation: TableValidation) -> TableSelection:
    """Fill the budget in int8 unless float is asked for, or int8 turns out to cost accuracy."""
    options = validation.options
    check_combiner(combiner := options.combiner or "ahp")
    if options.precision != "auto":
        return _select(MemberSearch(validation, options.precision, combiner), [options.precision])
    in_int8 = _select(MemberSearch(validation, "int8", combiner), ["int8", "float32"])
    chosen = in_int8.chosen
    if chosen.usable and chosen.int8_loss < INT8_ALLOWANCE:
        return in_int8
    try:
        in_float = _select(MemberSearch(validation, "float32", combiner), ["float32"])
    except BudgetError:
        return in_int8
    best = _best(validation, [chosen, in_float.chosen])
    members = in_int8.members if best is chosen else in_float.members
    return TableSelection(best, in_int8.entries + in_float.entries, members)


def train_members(search: MemberSearch) -> Members:
    names = search.validation.options.members
    return search.named_members(parse_members(names)) if names else search.default_members()


def train_committee(search: MemberSearch) -> tuple[EnsembleClassifier, EnsembleClassifier]:
    """Bagging or boosting, on the first part and on all rows. One named member is repeated."""
    validation = search.validation
    specs = parse_members(validation.options.members or ["mlp"])
    committee = search.committee(specs * COMMITTEE_ROUNDS if len(specs) == 1 else specs)
    (member,) = validation.train(search.combiner.capitalize(), [committee])
    return member.first, member.final


def _select(search: MemberSearch, precisions: list[str]) -> TableSelection:
    """Train members, prune them, and choose among the precisions."""
    validation, combiner, named = (
        search.validation,
        search.combiner,
        search.validation.options.members,
    )
    if combiner in COMMITTEES:
        first, final = train_committee(search)
        entries = [_candidate(validation, first, final, precision) for precision in precisions]
        return TableSelection(_best(validation, entries), entries, {})

    def candidate(members: Members, precision: str) -> TableCandidate:
        return _candidate(validation, *validation.ensembles(members, combiner), precision)

    members = train_members(search)
    kept = members if named else _pruned(validation, members, combiner)
    contenders = [candidate(kept, precision) for precision in precisions]
    # These show what a smaller or larger file would score, and stand in if no contender fits.
    other_sizes = list(islice(_shrinking(validation, kept, combiner), 2))
    other_sizes += [members] if len(kept) < len(members) else []
    entries = contenders + [candidate(each, precisions[0]) for each in other_sizes]
    fits = any(entry.candidate.cost.fits(validation.options.budget) for entry in contenders)
    return TableSelection(
        _best(validation, contenders if fits or named else entries), entries, members
    )


def _best(validation: TableValidation, entries: list[TableCandidate]) -> TableCandidate:
    budget = validation.options.budget
    usable = [e for e in entries if e.usable and e.candidate.cost.fits(budget)]
    best = choose([entry.candidate for entry in usable or entries], budget)
    return next(entry for entry in entries if entry.candidate is best)


def _pruned(validation: TableValidation, members: Members, combiner: str) -> Members:
    """Drop a member that clearly does harm, or that does no good and has next to no weight.

    A gain within chance is not enough: on a few hundred rows it would drop useful members.
    """
    for fewer in _shrinking(validation, members, combiner):
        listed = list(members.values())
        with_it, without = (validation.losses(list(m.values()), combiner) for m in (members, fewer))
        weights = dict(zip(members, validation.fuse(listed, combiner).weights, strict=True))
        (name,) = members.keys() - fewer.keys()
        idle = weights[name] * len(members) < IDLE_WEIGHT and without.mean() <= with_it.mean()
        if not (idle or clearly_worse(with_it, without)):
            break
        members = fewer
    return members


def _shrinking(validation: TableValidation, members: Members, combiner: str) -> Iterator[Members]:
    """Ever fewer members, each time without the one that is least useful."""
    while len(members) > 1:
        left_out = list(members)[validation.least_useful(list(members.values()), combiner)]
        members = {name: member for name, member in members.items() if name != left_out}
        yield members


def _candidate(
    validation: TableValidation,
    first: EnsembleClassifier,
    final: EnsembleClassifier,
    precision: str,
) -> TableCandidate:
    rows = validation.rows[validation.split.held]
    scores = in_float = validation.draft(first, "float32", sketch=True).load().predict_proba(rows)
    if precision == "int8":
        scores = validation.draft(first, precision).load().predict_proba(rows)
    draft = validation.draft(final, precision)
    cost, int8 = price(draft, validation.options.budget), draft.metadata["precision"] == "int8"
    name = f"{describe_members(final)}, {draft.metadata['precision']}"
    candidate = Candidate(name, cost, validation.accuracy(scores), int8)
    best, loss = scores.argmax(axis=1), validation.accuracy(in_float) - candidate.accuracy
    agreement = float(np.mean(best == in_float.argmax(axis=1)))
    usable = agreement >= MIN_AGREEMENT and (not int8 or _verifies(draft))
    predicted = validation.classes[best]
    return TableCandidate(candidate, draft, first, final, predicted, agreement, loss, usable)


def _verifies(draft: Draft[TableModel]) -> bool:
    try:
        draft.verify(draft.load())
    except ExportError:
        return False
    return True


def describe_members(ensemble: EnsembleClassifier) -> str:
    """Such as "3 mlp + svm"."""
    kinds = [name.partition("-")[0] for name in ensemble.members_]
    counted = {kind: kinds.count(kind) for kind in kinds}
    return " + ".join(kind if count == 1 else f"{count} {kind}" for kind, count in counted.items())
