"""What `export` says of a table model."""

from pathlib import Path
from typing import Any

import numpy as np

from edgecombo.budget.fitting import INT8_ALLOWANCE
from edgecombo.budget.tradeoff import add_tradeoff
from edgecombo.ensemble.summary import add_int8_agreement, add_members, note_consistency
from edgecombo.report.errorrate import ErrorRate
from edgecombo.report.outcome import Outcome, counted
from edgecombo.table.scoring import confusion_of, recall_figures, table_by_label
from edgecombo.table.selection import TableCandidate, TableSelection
from edgecombo.table.validation import TableValidation
from edgecombo_export.table.structure import unwrap
from edgecombo_runtime.arrays import Array

# Fewer runs or groups than this do not show how much they vary.
MIN_UNITS = 10
RARE_RATIO, LOW_RECALL = 4, 0.7


def summarise(path: Path, validation: TableValidation, selection: TableSelection) -> Outcome:
    data, chosen = validation.data, selection.chosen
    width, classes = data.rows.shape[1], len(validation.classes)
    figures = {"kind": "table", "rows": len(data), "features": width, "classes": classes}
    title = f"{path}: {len(data):,} rows, {counted(width, 'feature')}, {classes:,} classes"
    outcome = Outcome(title, figures, notes=data.notes + validation.split.notes)
    outcome.figures["columns"] = data.schema.columns
    _add_members(outcome, validation, chosen)
    if dropped := [name for name in selection.whole.members if name not in chosen.ensemble.members]:
        outcome.notes.append(f"Left out, as adding nothing on held-out rows: {', '.join(dropped)}.")
    _add_held_out(outcome, validation, chosen)
    # Members that have no int8 form give the same file twice.
    candidates = {(each.name, each.cost): each for each in [*selection.candidates, chosen]}
    budget, accuracy = validation.options.budget, chosen.accuracy
    add_tradeoff(outcome, list(candidates.values()), chosen, budget)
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


def _add_members(outcome: Outcome, validation: TableValidation, chosen: TableCandidate) -> None:
    ensemble, metadata = chosen.ensemble.first, chosen.draft.metadata
    accuracies = map(
        validation.accuracy, ensemble.member_probabilities(validation.held_out.features)
    )
    accuracy_of = dict(zip(ensemble.members_, accuracies, strict=True))
    weights = {member["name"]: member["weight"] for member in metadata["members"]}
    # Boosting may stop earlier in one training than in the other.
    scored = [name for name in weights if name in accuracy_of]
    columns = {
        "hidden units": {name: _shape(ensemble.members_[name]) for name in scored},
        "held-out accuracy": {name: f"{accuracy_of[name]:.2%}" for name in scored},
    }
    add_members(outcome, f"Members, combined by {ensemble.combiner}", weights, columns)
    outcome.figures |= {key: metadata[key] for key in ("combiner", "precision")}
    outcome.figures["members"] = [
        member | {"held_out_accuracy": accuracy_of.get(member["name"])}
        for member in metadata["members"]
    ]
    outcome.figures["holds_training_rows"] = metadata.get("holds_training_rows", False)
    if outcome.figures["holds_training_rows"]:
        outcome.notes.append(
            "The file holds training rows, which anyone who has it can read: svm and knn members "
            "keep them."
        )
    ratio = outcome.figures["consistency_ratio"] = ensemble.consistency_ratio_
    if ratio is not None:
        note_consistency(outcome, f"{ratio:.3f}")


def _add_held_out(outcome: Outcome, validation: TableValidation, chosen: TableCandidate) -> None:
    split, labels = validation.split, validation.data.labels
    rows = np.concatenate([np.flatnonzero(mask) for mask in (split.held, *split.folds)])
    further = [validation.cross_predict(chosen.ensemble.first, fold) for fold in split.folds]
    predicted = np.concatenate([chosen.predicted, *further])
    wrong = predicted != labels[rows]
    error = float(wrong.mean())
    low, high = _interval(wrong, rows if split.units is None else split.units[rows])
    outcome.confusion = confusion_of(labels[rows], predicted)
    figures = {"rows": len(rows), "accuracy": 1 - error, "error": error, "interval": [low, high]}
    outcome.figures["held_out"] = figures | (recalls := recall_figures(outcome.confusion))
    outcome.tables.append(table_by_label(outcome.confusion))
    how = (
        f"held out in {len(split.folds) + 1} folds. The first chose the members and weights"
        if split.folds
        else "that the members had not trained on, but that chose their settings and weights"
    )
    outcome.notes.append(
        f"Held-out error {error:.2%} ({low:.2%} to {high:.2%}), on {counted(len(rows), 'row')} "
        f"{how}. They then trained on all rows."
    )
    _note_rare_classes(outcome, validation, recalls["recall"])
    if chosen.int8:
        add_int8_agreement(outcome, chosen.agreement)


def _interval(wrong: Array, units: Array) -> tuple[float, float]:
    """Wilson's, for as many independent rows as would vary as much as these units do."""
    rate, units = wrong.mean(), np.unique(units, return_inverse=True)[1]
    count = units.max() + 1
    if count == len(wrong):
        return ErrorRate.of(wrong).interval
    variance = np.square(np.bincount(units, wrong - rate)).sum() / len(wrong) ** 2
    if count >= MIN_UNITS and variance:
        count = np.clip(rate * (1 - rate) / variance, count, len(wrong))
    return ErrorRate(round(float(rate * count)), round(float(count))).interval


def _note_rare_classes(
    outcome: Outcome, validation: TableValidation, recall: dict[str, float]
) -> None:
    classes, counts = np.unique(validation.data.labels, return_counts=True)
    if unscored := [label for label in classes.tolist() if label not in recall]:
        outcome.notes.append(f"No row could be held out of: {', '.join(unscored[:10])}.")
    rare = classes[counts < counts.max() / RARE_RATIO].tolist()
    missed = [label for label in rare if recall.get(label, 1) < LOW_RECALL]
    if missed and not validation.options.class_weights:
        outcome.notes.append(
            f"Rare and often missed: {', '.join(missed[:10])}. "
            "--class-weights balanced finds more, with more false alarms."
        )


def _shape(member: Any) -> str:
    return " x ".join(map(str, getattr(unwrap(member)[1], "hidden_layer_sizes", ())))
