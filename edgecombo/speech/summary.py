"""The one screen that `export` shows of a speech model."""

from collections.abc import Mapping

import numpy as np

from edgecombo.budget.tradeoff import add_tradeoff
from edgecombo.ensemble.fusion import COMMITTEES
from edgecombo.ensemble.summary import add_members, note_consistency
from edgecombo.pipeline import Selection
from edgecombo.report.outcome import Outcome, counted
from edgecombo.speech.dataset import Dataset
from edgecombo.speech.result import TrainedSpeech
from edgecombo.speech.selection import CLEAN, SpeechCandidate, Validation
from edgecombo_export.speech.verification import compare

NO_GROUP = "speakers"


def summarise(
    trained: TrainedSpeech,
    selection: Selection[TrainedSpeech, SpeechCandidate],
    validation: Validation,
    dataset: Dataset,
    held_out: str,
    notes: list[str],
) -> Outcome:
    model, chosen = trained.draft().load(), selection.chosen
    confusion = validation.confusion(chosen.predicted)
    speakers = {u.speaker: u.recording.group for u in dataset.utterances}
    outcome = Outcome(
        f"Speech model: {len(trained.labels)} labels, VTLN {model.metadata['vtln']}, "
        f"{model.look_ahead_ms} ms look-ahead",
        notes=list(notes),
        confusion=confusion,
        group_accuracy=validation.group_accuracy(chosen.predicted),
    )
    _add_members(outcome, trained, chosen.accuracy, validation.member_accuracy, held_out)
    if absent := list(np.array(trained.labels)[~confusion.counts.any(axis=1)]):
        outcome.notes.append(
            f"The scores leave out {counted(len(absent), 'label')} with no held-out example: "
            f"{', '.join(absent[:10])}."
        )
    by_condition = validation.condition_accuracy(chosen.trained)
    hard = {name: share for name, share in by_condition.items() if name != CLEAN}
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
    add_tradeoff(outcome, selection.candidates, chosen, trained.budget)
    passed_over = (c for c in selection.candidates if c.cost.size_bytes < chosen.cost.size_bytes)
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
    outcome: Outcome,
    trained: TrainedSpeech,
    accuracy: float,
    member_accuracy: Mapping[str, float],
    held_out: str,
) -> None:
    """`member_accuracy` has the dropped members too."""
    fusion, combiner = trained.fusion, trained.model.metadata["combiner"]
    names = [member.name for member in trained.model.members]
    weights = dict(zip(names, map(float, fusion.weights), strict=True))
    use = "" if combiner in COMMITTEES else " (used for the weights)"
    frames = {name: f"{share:.2%}" for name, share in member_accuracy.items()}
    footer = [f"ensemble ({combiner})", f"{accuracy:.2%}", ""]
    add_members(outcome, f"Scores on {held_out}{use}", weights, {"frames": frames}, [footer])
    ratio = fusion.consistency_ratio
    if combiner == "ahp":
        note_consistency(
            outcome, "0, as no judgements conflict" if ratio is None else f"{ratio:.4f}"
        )
    outcome.figures |= {
        "members": [
            {"name": name, "held_out_accuracy": share, "weight": weights.get(name, 0.0)}
            for name, share in member_accuracy.items()
        ],
        "held_out": held_out,
        "held_out_accuracy": accuracy,
        "consistency_ratio": ratio,
    }
