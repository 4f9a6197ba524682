"""The one screen that `export` shows of a speech model."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from edgecombo.budget.cost import price
from edgecombo.budget.fitting import require_fit
from edgecombo.budget.tradeoff import add_tradeoff
from edgecombo.ensemble.fusion import COMMITTEES
from edgecombo.report.outcome import Outcome, Table, counted
from edgecombo.speech.dataset import Dataset
from edgecombo.speech.result import TrainedSpeech
from edgecombo.speech.selection import CLEAN, Selection
from edgecombo_export.speech.verification import compare

NO_GROUP = "speakers"


def summarise(
    trained: TrainedSpeech, choice: Selection, dataset: Dataset, held_out: str, notes: list[str]
) -> Outcome:
    draft, budget = trained.draft(), trained.budget
    cost = price(draft, budget)
    require_fit(cost, budget, "the trained model")
    model = draft.load()
    speakers = {u.speaker: u.recording.group for u in dataset.utterances}
    outcome = Outcome(
        f"Speech model: {len(trained.labels)} labels, VTLN {model.metadata['vtln']}, "
        f"{model.look_ahead_ms} ms look-ahead",
        notes=list(notes),
        confusion=choice.confusion,
        group_accuracy=choice.group_accuracy,
    )
    _add_members(outcome, trained, choice, held_out)
    hard = {name: share for name, share in choice.condition_accuracy.items() if name != CLEAN}
    listed = ", ".join(f"{name} {share:.1%}" for name, share in hard.items())
    outcome.notes.append(f"Frames right with the held-out audio made harder: {listed}.")
    outcome.figures["condition_accuracy"] = hard
    difference, agreement = compare(model, trained.references, trained.fusion.rule)
    outcome.notes.append(
        f"The int8 file gives the members' own label on {agreement:.1%} of sample frames."
        if trained.int8
        else f"The file's probabilities are within {difference:.0e} of the trained members'."
    )
    if trained.model.features.tracker:
        add_warps(outcome, dataset.warps, speakers, "off-line warp")
    chosen = replace(choice.chosen, cost=cost)
    candidates = [chosen if other is choice.chosen else other for other in choice.candidates]
    add_tradeoff(outcome, candidates, chosen, budget)
    passed_over = (c for c in candidates if c.cost.size_bytes < cost.size_bytes)
    if any(candidate.accuracy > chosen.accuracy for candidate in passed_over):
        outcome.notes.append("A smaller model scored higher, but that alone may be chance.")
    outcome.figures |= {
        "labels": trained.labels,
        "look_ahead_ms": model.look_ahead_ms,
        "precision": model.metadata["precision"],
        "label_agreement": agreement,
    }
    return outcome


def add_warps(
    outcome: Outcome,
    warps: Mapping[str, float],
    groups: Mapping[str | None, str | None],
    what: str,
) -> None:
    for speaker, warp in warps.items():
        outcome.speaker_warps.setdefault(groups[speaker] or NO_GROUP, {})[speaker] = warp
    medians = {g: float(np.median([*own.values()])) for g, own in outcome.speaker_warps.items()}
    outcome.figures["median_warps"] = medians
    if medians.keys() - {NO_GROUP}:
        ranked = sorted(medians, key=medians.__getitem__, reverse=True)
        listed = ", ".join(f"{group} {medians[group]:.2f}" for group in ranked)
        outcome.notes.append(f"Median {what}: {listed}.")


def _add_members(
    outcome: Outcome, trained: TrainedSpeech, choice: Selection, held_out: str
) -> None:
    fusion, combiner = trained.fusion, trained.model.metadata["combiner"]
    names: Sequence[str] = [member.name for member in trained.model.members]
    weights = outcome.member_weights = dict(zip(names, map(float, fusion.weights), strict=True))
    rows = [
        [name, f"{accuracy:.2%}", f"{weights[name]:.3f}" if name in weights else "dropped"]
        for name, accuracy in choice.member_accuracy.items()
    ]
    rows.append([f"ensemble ({combiner})", f"{choice.chosen.accuracy:.2%}", ""])
    use = "" if combiner in COMMITTEES else " (used for the weights)"
    outcome.tables.append(Table(f"Scores on {held_out}{use}", ["member", "frames", "weight"], rows))
    ratio = fusion.consistency_ratio
    if combiner == "ahp":
        shown = "0, as no judgements conflict" if ratio is None else f"{ratio:.4f}"
        outcome.notes.append(f"AHP consistency ratio: {shown} (under 0.1 is consistent).")
    if absent := list(np.array(trained.labels)[~choice.confusion.counts.any(axis=1)]):
        outcome.notes.append(
            f"The scores leave out {counted(len(absent), 'label')} with no held-out example: "
            f"{', '.join(absent[:10])}."
        )
    outcome.figures |= {
        "members": [
            {"name": name, "held_out_accuracy": accuracy, "weight": weights.get(name, 0.0)}
            for name, accuracy in choice.member_accuracy.items()
        ],
        "held_out": held_out,
        "held_out_accuracy": choice.chosen.accuracy,
        "consistency_ratio": ratio,
    }
