"""From a table to the most accurate model within its budget."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np

from edgecombo.budget.cost import price
from edgecombo.budget.fitting import INT8_ALLOWANCE, Candidate, choose
from edgecombo.ensemble.fusion import COMMITTEES, check_combiner
from edgecombo.table.members import MemberSpec, parse_members
from edgecombo.table.sizing import MemberSearch
from edgecombo.table.validation import ValidatedMember, Validation, clearly_worse
from edgecombo_export.draft import Draft
from edgecombo_runtime.arrays import Array
from edgecombo_runtime.errors import BudgetError

COMMITTEE_ROUNDS = 7
# As a share of an equal weight.
IDLE_WEIGHT = 0.5
# How often int8 must give float's label on held-out rows: well above what a written file needs.
MIN_AGREEMENT = 0.95


@dataclass(frozen=True)
class TableCandidate:
    """A file that could be written, with the held-out scores of its first-trained members.

    `predicted` is its label for each of those rows, and `agreement` how often that is float's too.
    `int8_loss` is the accuracy that it has less than float.
    """

    candidate: Candidate
    draft: Draft
    first: Any
    predicted: Array
    agreement: float
    int8_loss: float


@dataclass(frozen=True)
class Selection:
    """`entries` are all that were priced; `members` all that were trained."""

    chosen: TableCandidate
    entries: list[TableCandidate]
    members: dict[str, ValidatedMember]


def select_model(validation: Validation) -> Selection:
    """Fill the budget in int8 unless float is asked for, or int8 turns out to cost accuracy."""
    options = validation.options
    check_combiner(combiner := options.combiner or "ahp")
    if options.precision != "auto":
        return _select(MemberSearch(validation, options.precision, combiner), [options.precision])
    in_int8 = _select(MemberSearch(validation, "int8", combiner), ["int8", "float32"])
    chosen = in_int8.chosen
    if chosen.agreement >= MIN_AGREEMENT and chosen.int8_loss < INT8_ALLOWANCE:
        return in_int8
    try:
        in_float = _select(MemberSearch(validation, "float32", combiner), ["float32"])
    except BudgetError:
        return in_int8
    best = _best(validation, [chosen, in_float.chosen])
    members = in_int8.members if best is chosen else in_float.members
    return Selection(best, in_int8.entries + in_float.entries, members)


def train_members(search: MemberSearch) -> dict[str, ValidatedMember]:
    names = search.validation.options.members
    return search.named_members(parse_members(names)) if names else search.default_members()


def train_committee(search: MemberSearch) -> tuple[Any, Any]:
    """Bagging or boosting, on the first part and on all rows. One named member is repeated."""
    validation = search.validation
    specs = (
        parse_members(validation.options.members)
        if validation.options.members
        else [MemberSpec("mlp")]
    )
    committee = search.committee(specs * COMMITTEE_ROUNDS if len(specs) == 1 else specs)
    (member,) = validation.train(search.combiner.capitalize(), [committee])
    return member.first, member.final


def _select(search: MemberSearch, precisions: list[str]) -> Selection:
    validation = search.validation
    if search.combiner in COMMITTEES:
        first, final = train_committee(search)
        entries = [_entry(validation, first, final, precision) for precision in precisions]
        return Selection(_best(validation, entries), entries, {})
    members = train_members(search)
    kept = (
        members
        if validation.options.members
        else _without_idle(validation, members, search.combiner)
    )
    contenders = [
        _entry(validation, *validation.ensembles(kept, search.combiner), p) for p in precisions
    ]
    neighbours = list(islice(_shrinking(validation, kept, search.combiner), 2))
    neighbours += [members] if len(kept) < len(members) else []
    others = [
        _entry(validation, *validation.ensembles(n, search.combiner), precisions[0])
        for n in neighbours
    ]
    fitting = any(entry.candidate.cost.fits(validation.options.budget) for entry in contenders)
    chosen = _best(
        validation, contenders if fitting or validation.options.members else contenders + others
    )
    return Selection(chosen, contenders + others, members)


def _best(validation: Validation, entries: list[TableCandidate]) -> TableCandidate:
    budget = validation.options.budget
    usable = [e for e in entries if e.agreement >= MIN_AGREEMENT and e.candidate.cost.fits(budget)]
    best = choose([entry.candidate for entry in usable or entries], budget)
    return next(entry for entry in entries if entry.candidate is best)


def _without_idle(
    validation: Validation, members: dict[str, ValidatedMember], combiner: str
) -> dict[str, ValidatedMember]:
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


def _shrinking(
    validation: Validation, members: dict[str, ValidatedMember], combiner: str
) -> Iterator[dict[str, ValidatedMember]]:
    """Ever fewer members, each time without the one that is missed least."""
    while len(members) > 1:
        left_out = list(members)[validation.least_missed(list(members.values()), combiner)]
        members = {name: member for name, member in members.items() if name != left_out}
        yield members


def _entry(validation: Validation, first: Any, final: Any, precision: str) -> TableCandidate:
    rows = validation.held_out.rows
    probabilities = in_float = (
        validation.draft(first, "float32", sketch=True).load().predict_proba(rows)
    )
    if precision == "int8":
        probabilities = validation.draft(first, precision).load().predict_proba(rows)
    draft = validation.draft(final, precision)
    cost = price(draft, validation.options.budget)
    precision = draft.metadata["precision"]
    name = f"{describe_members(final)}, {precision}"
    candidate = Candidate(name, cost, validation.accuracy(probabilities), precision == "int8")
    predicted, loss = (
        probabilities.argmax(axis=1),
        validation.accuracy(in_float) - candidate.accuracy,
    )
    agreement = float(np.mean(predicted == in_float.argmax(axis=1)))
    return TableCandidate(candidate, draft, first, validation.classes[predicted], agreement, loss)


def describe_members(ensemble: Any) -> str:
    """Such as "3 mlp + svm"."""
    kinds = [name.partition("-")[0] for name in ensemble.members_]
    counted = {kind: kinds.count(kind) for kind in kinds}
    return " + ".join(kind if count == 1 else f"{count} {kind}" for kind, count in counted.items())
