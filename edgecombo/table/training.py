"""From a table to the most accurate model within its budget."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np

from edgecombo.budget.cost import price
from edgecombo.budget.fitting import INT8_ALLOWANCE, Candidate, choose
from edgecombo.ensemble.fusion import COMMITTEES, check_combiner
from edgecombo.table.members import Request, parse_members
from edgecombo.table.planning import Planner
from edgecombo.table.trial import Member, Trial, clearly_worse
from edgecombo_export.draft import Draft
from edgecombo_runtime.arrays import Array
from edgecombo_runtime.errors import BudgetError

COMMITTEE_ROUNDS = 7
# As a share of an equal weight.
IDLE_WEIGHT = 0.5
# How often int8 must give float's label on held-out rows: well above what a written file needs.
FAITHFUL = 0.95


@dataclass(frozen=True)
class Entry:
    """A file that could be written, with the held-out scores of its first-trained members.

    `said` is its label for each of those rows, and `agreement` how often that is float's too.
    `int8_loss` is the accuracy that it has less than float.
    """

    candidate: Candidate
    draft: Draft
    first: Any
    said: Array
    agreement: float
    int8_loss: float


@dataclass(frozen=True)
class Selection:
    """`entries` are all that were priced; `members` all that were trained."""

    chosen: Entry
    entries: list[Entry]
    members: dict[str, Member]


def select_model(trial: Trial) -> Selection:
    """Fill the budget in int8 unless float is asked for, or int8 turns out to cost accuracy."""
    options = trial.options
    check_combiner(combiner := options.combiner or "ahp")
    if options.precision != "auto":
        return _select(Planner(trial, options.precision, combiner), [options.precision])
    in_int8 = _select(Planner(trial, "int8", combiner), ["int8", "float32"])
    chosen = in_int8.chosen
    if chosen.agreement >= FAITHFUL and chosen.int8_loss < INT8_ALLOWANCE:
        return in_int8
    try:
        in_float = _select(Planner(trial, "float32", combiner), ["float32"])
    except BudgetError:
        return in_int8
    best = _best(trial, [chosen, in_float.chosen])
    members = in_int8.members if best is chosen else in_float.members
    return Selection(best, in_int8.entries + in_float.entries, members)


def train_members(planner: Planner) -> dict[str, Member]:
    names = planner.trial.options.members
    return planner.named_members(parse_members(names)) if names else planner.default_members()


def train_committee(planner: Planner) -> tuple[Any, Any]:
    """Bagging or boosting, on the first part and on all rows. One named member is repeated."""
    trial = planner.trial
    requests = parse_members(trial.options.members) if trial.options.members else [Request("mlp")]
    committee = planner.committee(requests * COMMITTEE_ROUNDS if len(requests) == 1 else requests)
    (member,) = trial.train(planner.combiner.capitalize(), [committee])
    return member.first, member.final


def _select(planner: Planner, precisions: list[str]) -> Selection:
    trial = planner.trial
    if planner.combiner in COMMITTEES:
        first, final = train_committee(planner)
        entries = [_entry(trial, first, final, precision) for precision in precisions]
        return Selection(_best(trial, entries), entries, {})
    members = train_members(planner)
    kept = members if trial.options.members else _without_idle(trial, members, planner.combiner)
    contenders = [_entry(trial, *trial.ensembles(kept, planner.combiner), p) for p in precisions]
    neighbours = list(islice(_shrinking(trial, kept, planner.combiner), 2))
    neighbours += [members] if len(kept) < len(members) else []
    others = [
        _entry(trial, *trial.ensembles(n, planner.combiner), precisions[0]) for n in neighbours
    ]
    fitting = any(entry.candidate.cost.fits(trial.options.budget) for entry in contenders)
    chosen = _best(trial, contenders if fitting or trial.options.members else contenders + others)
    return Selection(chosen, contenders + others, members)


def _best(trial: Trial, entries: list[Entry]) -> Entry:
    budget = trial.options.budget
    usable = [e for e in entries if e.agreement >= FAITHFUL and e.candidate.cost.fits(budget)]
    best = choose([entry.candidate for entry in usable or entries], budget)
    return next(entry for entry in entries if entry.candidate is best)


def _without_idle(trial: Trial, members: dict[str, Member], combiner: str) -> dict[str, Member]:
    """Drop a member that clearly does harm, or that does no good and has next to no weight.

    A gain within chance is not enough: on a few hundred rows it would drop useful members.
    """
    for fewer in _shrinking(trial, members, combiner):
        listed = list(members.values())
        with_it, without = (trial.losses(list(m.values()), combiner) for m in (members, fewer))
        weights = dict(zip(members, trial.fuse(listed, combiner).weights, strict=True))
        (name,) = members.keys() - fewer.keys()
        idle = weights[name] * len(members) < IDLE_WEIGHT and without.mean() <= with_it.mean()
        if not (idle or clearly_worse(with_it, without)):
            break
        members = fewer
    return members


def _shrinking(
    trial: Trial, members: dict[str, Member], combiner: str
) -> Iterator[dict[str, Member]]:
    """Ever fewer members, each time without the one that is missed least."""
    while len(members) > 1:
        left_out = list(members)[trial.least_missed(list(members.values()), combiner)]
        members = {name: member for name, member in members.items() if name != left_out}
        yield members


def _entry(trial: Trial, first: Any, final: Any, precision: str) -> Entry:
    rows = trial.held_out.rows
    probabilities = in_float = trial.draft(first, "float32", sketch=True).load().predict_proba(rows)
    if precision == "int8":
        probabilities = trial.draft(first, precision).load().predict_proba(rows)
    draft = trial.draft(final, precision)
    cost = price(draft, trial.options.budget)
    precision = draft.metadata["precision"]
    name = f"{describe_members(final)}, {precision}"
    candidate = Candidate(name, cost, trial.accuracy(probabilities), precision == "int8")
    said, loss = probabilities.argmax(axis=1), trial.accuracy(in_float) - candidate.accuracy
    agreement = float(np.mean(said == in_float.argmax(axis=1)))
    return Entry(candidate, draft, first, trial.classes[said], agreement, loss)


def describe_members(ensemble: Any) -> str:
    """Such as "3 mlp + svm"."""
    kinds = [name.partition("-")[0] for name in ensemble.members_]
    counted = {kind: kinds.count(kind) for kind in kinds}
    return " + ".join(kind if count == 1 else f"{count} {kind}" for kind, count in counted.items())
