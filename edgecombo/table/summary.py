"""What `export` says of a table model."""

from pathlib import Path
from typing import Any

import numpy as np

from edgecombo.budget.fitting import INT8_ALLOWANCE
from edgecombo.budget.tradeoff import add_tradeoff
from edgecombo.report.errorrate import ErrorRate
from edgecombo.report.outcome import Outcome, Table, counted
from edgecombo.table.scoring import confusion_of
from edgecombo.table.selection import Selection, TableCandidate
from edgecombo.table.validation import Validation
from edgecombo_export.table.structure import unwrap


def summarise(path: Path, validation: Validation, selection: Selection) -> Outcome:
    data, chosen = validation.data, selection.chosen
    counts = {"rows": len(data), "features": len(data.columns), "classes": len(validation.classes)}
    features = counted(len(data.columns), "feature")
    title = f"{len(data):,} rows, {features}, {len(validation.classes):,} classes"
    outcome = Outcome(f"{path}: {title}", {"kind": "table", **counts}, notes=list(data.notes))
    _add_members(outcome, validation, chosen)
    if dropped := [name for name in selection.members if name not in chosen.first.members_]:
        outcome.notes.append(f"Left out, as adding nothing on held-out rows: {', '.join(dropped)}.")
    _add_held_out(outcome, validation, chosen)
    # Members that have no int8 form give the same file twice.
    candidates = {
        (e.candidate.name, e.candidate.cost): e.candidate for e in [*selection.entries, chosen]
    }
    add_tradeoff(outcome, list(candidates.values()), chosen.candidate, validation.options.budget)
    budget, accuracy = validation.options.budget, chosen.candidate.accuracy
    if any(
        c.accuracy > accuracy + INT8_ALLOWANCE and c.cost.fits(budget) for c in candidates.values()
    ):
        reason = (
            "members that you name are all kept"
            if validation.options.members
            else "not clearly beyond chance"
        )
        outcome.notes.append(f"Another model in the table scores higher, but {reason}.")
    return outcome


def _add_members(outcome: Outcome, validation: Validation, chosen: TableCandidate) -> None:
    ensemble, metadata = chosen.first, chosen.draft.metadata
    accuracies = map(validation.accuracy, ensemble.member_probabilities(validation.held_out.rows))
    accuracy_of = dict(zip(ensemble.members_, accuracies, strict=True))
    outcome.member_weights = {member["name"]: member["weight"] for member in metadata["members"]}
    rows = [
        [name, _shape(ensemble.members_[name]), f"{accuracy_of[name]:.2%}", f"{weight:.3f}"]
        # Boosting may stop earlier in one training than in the other.
        if name in accuracy_of
        else [name, "", "", f"{weight:.3f}"]
        for name, weight in outcome.member_weights.items()
    ]
    columns = ["member", "hidden units", "held-out accuracy", "weight"]
    outcome.tables.append(Table(f"Members, combined by {ensemble.combiner}", columns, rows))
    outcome.figures |= {key: metadata[key] for key in ("combiner", "precision")}
    outcome.figures["members"] = [
        member | {"held_out_accuracy": accuracy_of.get(member["name"])}
        for member in metadata["members"]
    ]
    ratio = outcome.figures["consistency_ratio"] = ensemble.consistency_ratio_
    if ratio is not None:
        outcome.notes.append(f"AHP consistency ratio: {ratio:.3f} (under 0.1 is consistent).")


def _add_held_out(outcome: Outcome, validation: Validation, chosen: TableCandidate) -> None:
    held_out = validation.held_out
    error = ErrorRate.of(chosen.predicted != held_out.labels)
    outcome.figures["held_out"] = {"rows": len(held_out), "accuracy": 1 - error.rate}
    outcome.figures["held_out"] |= error.figures()
    outcome.confusion = confusion_of(held_out.labels, chosen.predicted)
    rate, interval = error.cells()
    outcome.notes.append(
        f"Held-out error {rate} ({interval}), on {counted(len(held_out), 'row')} that the members "
        "had not trained on, but that chose their settings and weights. "
        "They then trained on all rows."
    )
    held, trained = held_out.units, validation.training.units
    if held is not None and trained is not None and np.isin(held, trained).any():
        outcome.notes.append("No whole group could be spared: the last rows of each class were.")
    if chosen.candidate.int8:
        outcome.figures["held_out"]["int8_agreement"] = chosen.agreement
        outcome.notes.append(
            f"There, int8 gives the same label as float32 on {chosen.agreement:.2%}."
        )


def _shape(member: Any) -> str:
    return " x ".join(map(str, getattr(unwrap(member)[1], "hidden_layer_sizes", ())))
