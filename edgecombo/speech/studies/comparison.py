"""`compare` on speech: unwarped, RT-VTLN and Concat members under every combiner."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from edgecombo.budget.cost import price
from edgecombo.data.corpus import Corpus
from edgecombo.ensemble.fusion import COMBINERS, COMMITTEES, Fusion
from edgecombo.options import Options
from edgecombo.report.errorrate import ErrorRate
from edgecombo.report.outcome import Outcome, Table, counted
from edgecombo.speech.architecture import Architecture, choose_architecture
from edgecombo.speech.dataset import CARRIED_SPREAD, Dataset
from edgecombo.speech.graphs import FineGraph, fine_bank
from edgecombo.speech.holdout import Split
from edgecombo.speech.network import SpeechNetwork
from edgecombo.speech.offline_vtln import OfflineWarps
from edgecombo.speech.result import TrainedSpeech
from edgecombo.speech.scoring import Scores
from edgecombo.speech.selection import Validation
from edgecombo.speech.studies.segments import study_segments
from edgecombo.speech.trainer import Trainer, training_frames
from edgecombo.speech.training import fit_model, labelled_seconds, prepare
from edgecombo.speech.utterances import read_utterances
from edgecombo_export.speech.frontend import CHANNEL_HZ, SAMPLE_RATE, channel_of
from edgecombo_export.speech.model import AcousticModel, Member
from edgecombo_export.speech.verification import label_probabilities
from edgecombo_export.speech.warping import SHAPES, interpolation
from edgecombo_export.speech.writer import draft_speech
from edgecombo_runtime.arrays import Array
from edgecombo_runtime.profiling.units import size_text

MODES = {"off": "Unwarped", "realtime": "RT-VTLN", "concat": "Concat"}


class Result(NamedTuple):
    """Whether each test frame, speech frame and segment was right."""

    hits: Sequence[Array]
    size_bytes: int | None = None


def compare_speech(corpus: Corpus, test: Corpus, options: Options) -> Outcome:
    architecture, split, dataset, notes = prepare(corpus, options)
    seconds = labelled_seconds(dataset.recordings)
    dataset = replace(dataset, utterances=split.training)
    combiners = [options.combiner] if options.combiner else [*COMBINERS, *COMMITTEES]
    outcome = Outcome(
        f"Trained on {counted(len(corpus.recordings), 'recording')}, "
        f"tested on {len(test.recordings):,}",
        notes=notes + test.notes,
    )
    for mode, title in MODES.items():
        own = replace(options, vtln=mode, combiner=None)
        shape = choose_architecture(dataset.label_set, seconds, own)
        _add_table(outcome, mode, title, _study(shape, dataset, split, own, test, combiners))
    if dataset.warps:
        result = offline_result(architecture, dataset, options, test)
        _add_table(outcome, "offline", "Off-line LD-VTLN", {"one member": result})
    segments = study_segments(corpus.recordings, test.recordings, options.seed)
    cells = [[name, *error.cells()] for name, error in segments.items()]
    outcome.tables.append(Table("Segment classifiers", ["model", "error", "95% interval"], cells))
    outcome.figures["segment_classifiers"] = {name: e.figures() for name, e in segments.items()}
    outcome.notes += [
        f"Weights and the best member were chosen on {split.description}. Unlike in `export`, "
        "members did not then learn from that data. Errors are the float estimators'.",
        "The oracle is right wherever any member is. Off-line warps use the test labels. "
        "Intervals are for segments, since neighbouring frames are not independent.",
        "To export a row: edgecombo export DATA --vtln off|realtime|concat --combiner NAME",
    ]
    return outcome


def offline_result(
    architecture: Architecture, dataset: Dataset, options: Options, test: Corpus
) -> Result:
    """One member, on banks that were warped beforehand by each speaker's own best warp."""
    label_set, known = dataset.label_set, set(dataset.label_set.labels)
    kept = [
        replace(r, segments=[s for s in r.segments if s.label in known]) for r in test.recordings
    ]
    offline = OfflineWarps(dataset.utterances, label_set.classes, options.warp_shape)
    warps = offline.of_new_speakers(read_utterances(kept, label_set))

    def warping(warp: float) -> Array:
        return interpolation(channel_of(SHAPES[options.warp_shape](CHANNEL_HZ, warp)))

    utterances = [u.mapped(warping(dataset.warp_of(u))) for u in dataset.utterances]
    augmentation = replace(dataset.augmentation, scale_spread=CARRIED_SPREAD, child_share=0)
    warped = Dataset(utterances, label_set, augmentation=augmentation)
    alone = replace(architecture, kinds=architecture.kinds[:1])
    own = replace(options, vtln="off", combiner=None)
    model, _ = fit_model(alone, warped, _trainer(dataset, own), own)
    matrices = {speaker: warping(warp) for speaker, warp in warps.items()}
    return Result(_hits(model, [Fusion.fixed("sum", [1])], test, matrices)[0])


def _trainer(dataset: Dataset, options: Options) -> Trainer:
    random = np.random.default_rng(options.seed)
    return Trainer(training_frames(dataset, options.effort), random, options.jobs)


def _study(
    architecture: Architecture,
    dataset: Dataset,
    split: Split,
    options: Options,
    test: Corpus,
    combiners: list[str],
) -> dict[str, Result]:
    trainer = _trainer(dataset, options)
    model, _ = fit_model(architecture, dataset, trainer, options)
    validation = Validation(model, replace(dataset, utterances=split.held), options)
    rows = dataset.calibration_rows(model.features, trainer.random)

    def size_bytes(part: AcousticModel, fusion: Fusion) -> int:
        trained = TrainedSpeech(part, fusion, rows, [], options.budget, int8=True)
        return price(draft_speech(trained.exported(options.precision)), options.budget).size_bytes

    def score(members: Sequence[Member], fusions: Mapping[str, Fusion]) -> dict[str, Result]:
        part = replace(model, members=members)
        sizes = (size_bytes(part, fusion) for fusion in fusions.values())
        hits = _hits(part, [*fusions.values()], test, {})
        return dict(zip(fusions, map(Result, hits, sizes, strict=True), strict=True))

    results: dict[str, Result] = {}
    for member in model.members:
        results |= score([member], {member.name: Fusion.fixed("sum", [1])})
    by_measure = zip(*(result.hits for result in results.values()), strict=True)
    oracle = Result([np.any(hits, axis=0) for hits in by_measure])
    accuracy = validation.member_accuracy
    results |= {"best member": results[max(accuracy, key=accuracy.__getitem__)], "oracle": oracle}
    fusions = {name: validation.fit_fusion(model, name) for name in combiners if name in COMBINERS}
    results |= score(model.members, fusions)
    untrained = architecture.initial_model(dataset.label_set, options, trainer.random).members
    for method in (name for name in combiners if name in COMMITTEES):
        committee = trainer.fit_committee(replace(model, members=untrained), dataset, method)
        results |= score(committee.members, {method: committee.fusion("sum")})
    return results


def _hits(
    model: AcousticModel, fusions: list[Fusion], test: Corpus, warpings: Mapping[str, Array]
) -> list[list[Array]]:
    """For each fusion of the model's members, a `Result`'s hits."""
    scores, labels = Scores(model.labels, test.recordings), len(model.labels)
    features, network = FineGraph(model.features), SpeechNetwork(model)
    hits: list[list[list[Array]]] = [[] for _ in fusions]
    for recording in test.recordings:
        fine = fine_bank(recording.read(SAMPLE_RATE))
        if recording.speaker and recording.speaker in warpings:
            fine = fine @ warpings[recording.speaker]
        members = network.probabilities(features(fine))
        for own, fusion in zip(hits, fusions, strict=True):
            own.append(scores.add(recording, label_probabilities(fusion(members), labels)))
    return [list(map(np.concatenate, zip(*own, strict=True))) for own in hits]


def _add_table(outcome: Outcome, key: str, title: str, results: Mapping[str, Result]) -> None:
    rows, figures = [], outcome.figures.setdefault(key, {})
    for name, (hits, size_bytes) in results.items():
        frames, speech_frames, segments = (ErrorRate.of(~right) for right in hits)
        size = size_text(size_bytes) if size_bytes else ""
        rows.append([name, f"{frames.rate:.2%}", *segments.cells(), size])
        figures[name] = {
            "frame_error": frames.rate,
            "speech_frame_error": speech_frames.rate,
            "segments": segments.figures(),
            "size_bytes": size_bytes,
        }
    columns = ["model", "frame error", "segment error", "95% interval", "file size"]
    outcome.tables.append(Table(title, columns, rows))
