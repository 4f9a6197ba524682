"""`compare` on speech: unwarped, RT-VTLN and Concat members under every combiner."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from edgecombo.data.corpus import Corpus
from edgecombo.ensemble.fusion import COMBINERS, COMMITTEES, Fusion
from edgecombo.options import Options
from edgecombo.report.errorrate import ErrorRate
from edgecombo.report.outcome import Outcome, Table, counted
from edgecombo.speech.architecture import choose_architecture
from edgecombo.speech.members import Member
from edgecombo.speech.offline_vtln import OfflineWarps
from edgecombo.speech.scoring import Scores
from edgecombo.speech.selection import Judge
from edgecombo.speech.studies.segments import study_segments
from edgecombo.speech.trainer import Learner, Panel
from edgecombo.speech.training import prepare, train_ensemble
from edgecombo.speech.utterances import fine_bank, read_utterances
from edgecombo_export.speech.features import Features
from edgecombo_export.speech.frontend import SAMPLE_RATE
from edgecombo_export.speech.writer import label_probabilities
from edgecombo_runtime.arrays import Array
from edgecombo_runtime.profiling.units import size_text

MODES = {"off": "Unwarped", "realtime": "RT-VTLN", "concat": "Concat"}


class Result(NamedTuple):
    """Whether each test frame, speech frame and segment was right."""

    hits: Sequence[Array]
    size_bytes: int | None = None


def compare_speech(corpus: Corpus, test: Corpus, options: Options) -> Outcome:
    learner, split, offline = prepare(corpus, options)
    judge = Judge(split.held, learner.dataset)
    combiners = [options.combiner] if options.combiner else [*COMBINERS, *COMMITTEES]
    outcome = Outcome(
        f"Trained on {counted(len(corpus.recordings), 'recording')}, "
        f"tested on {len(test.recordings):,}",
        notes=corpus.notes + test.notes,
    )
    for mode, title in MODES.items():
        own = replace(options, vtln=mode, combiner=None)
        plan = choose_architecture(learner.dataset.label_set, corpus, own)
        results = _study(replace(learner, plan=plan, options=own), judge, test, combiners)
        _add_table(outcome, mode, title, results)
    if offline.warps:
        result = offline_result(learner, offline, test)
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


def offline_result(learner: Learner, offline: OfflineWarps, test: Corpus) -> Result:
    """One member, on bands warped by each speaker's own best warp."""
    label_set, known = learner.dataset.label_set, set(learner.dataset.label_set.labels)
    kept = [
        replace(r, segments=[s for s in r.segments if s.label in known]) for r in test.recordings
    ]
    warps = offline.of_new_speakers(read_utterances(kept, label_set))
    alone = replace(learner, plan=replace(learner.plan, kinds=learner.plan.kinds[:1]))
    panel = alone.panel(Features(alone.plan.delays, given_shape=alone.options.warp_shape))
    return Result(_hits(panel, [Fusion.fixed("sum", [1])], label_set.labels, test, warps)[0])


def _study(learner: Learner, judge: Judge, test: Corpus, combiners: list[str]) -> dict[str, Result]:
    trained = train_ensemble(learner, judge, learner.dataset)
    precision = "float32" if learner.options.precision == "float32" else "int8"

    def score(members: list[Member], fusions: Mapping[str, Fusion]) -> dict[str, Result]:
        panel = trained.panel.of(members)
        hits = _hits(panel, [*fusions.values()], trained.labels, test, {})
        models = (replace(trained, panel=panel, fusion=fusion) for fusion in fusions.values())
        sizes = (model.priced(precision)[1].size_bytes for model in models)
        return dict(zip(fusions, map(Result, hits, sizes), strict=True))

    results: dict[str, Result] = {}
    for member in trained.members:
        results |= score([member], {member.name: Fusion.fixed("sum", [1])})
    by_measure = zip(*(result.hits for result in results.values()), strict=True)
    oracle = Result([np.any(hits, axis=0) for hits in by_measure])
    accuracy = judge.member_accuracy(trained)
    results |= {"best member": results[max(accuracy, key=accuracy.__getitem__)], "oracle": oracle}
    fusions = {
        name: judge.fusion(trained.panel, replace(learner.options, combiner=name))
        for name in combiners
        if name in COMBINERS
    }
    results |= score(trained.members, fusions)
    for method in (name for name in combiners if name in COMMITTEES):
        committee = learner.committee(trained.panel, method)
        results |= score(committee.members, {method: committee.fusion("sum")})
    return results


def _hits(
    panel: Panel, fusions: list[Fusion], labels: list[str], test: Corpus, warps: Mapping[str, float]
) -> list[list[Array]]:
    """For each fusion of the panel's members, a `Result`'s hits."""
    scores = Scores(labels, test.recordings)
    hits: list[list[list[Array]]] = [[] for _ in fusions]
    for recording in test.recordings:
        fine = fine_bank(recording.read(SAMPLE_RATE))
        members = panel.probabilities(fine, warps.get(recording.speaker or "", 1.0))
        for own, fusion in zip(hits, fusions, strict=True):
            own.append(scores.add(recording, label_probabilities(fusion(members), len(labels))))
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
