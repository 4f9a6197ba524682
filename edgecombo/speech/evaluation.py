"""Scoring a model file on a labelled corpus, through the runtime."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from edgecombo.data.corpus import Corpus, Recording
from edgecombo.data.labelmaps import with_labels
from edgecombo.report.outcome import Confusion, Outcome, Table, Utterance, counted
from edgecombo.report.terminal import progress
from edgecombo.speech.scoring import EVERYONE, MEASURES, Scores
from edgecombo.speech.summary import add_warps
from edgecombo_runtime.arrays import Array
from edgecombo_runtime.errors import InputError
from edgecombo_runtime.speech.model import SpeechModel
from edgecombo_runtime.speech.stream import Stream

SHOWN_SECONDS = 6


def evaluate_corpus(
    model: SpeechModel,
    corpus: Corpus,
    carry_warp: bool = False,
    alter: Callable[[Array], Array] = np.asarray,
) -> Outcome:
    """Each file gets a new stream, unless `carry_warp`. `alter` changes the audio first."""
    corpus = replace(corpus, recordings=with_labels(corpus.recordings, model.labels))
    scores = Scores(model.labels, corpus.recordings)
    if carry_warp and not any(recording.speaker for recording in corpus.recordings):
        raise InputError("--carry-warp needs speakers: name them in a manifest's speaker column")
    streams: dict[str | None, Stream] = {}
    warps = defaultdict(list)
    with progress("Scoring", len(corpus.recordings)) as advance:
        for recording in corpus.recordings:
            stream = streams.get(recording.speaker) or model.stream(model.sample_rate, live=False)
            rows = stream.push(alter(recording.read(model.sample_rate)))
            scores.add(recording, np.concatenate([rows, stream.flush()]))
            if recording.speaker is not None:
                warps[recording.speaker].append(stream.warp)
                if carry_warp:
                    streams[recording.speaker] = stream
            advance()
    outcome = _outcome(scores, corpus, carry_warp)
    if model.metadata["vtln"] != "off":
        groups = {recording.speaker: recording.group for recording in corpus.recordings}
        medians = {speaker: float(np.median(own)) for speaker, own in warps.items()}
        add_warps(outcome, medians, groups, "warp")
    outcome.member_weights = {m["name"]: m["weight"] for m in model.metadata["members"]}
    outcome.utterance = shown_utterance(model, corpus.recordings[0])
    return outcome


def shown_utterance(model: SpeechModel, recording: Recording) -> Utterance:
    samples = recording.read(model.sample_rate)[: SHOWN_SECONDS * model.sample_rate]
    frames = model.analyse(samples)
    shown = frames.probabilities * (1 if model.silence_labels else frames.activity[:, None])
    return Utterance(recording.name, samples, model.sample_rate, model.labels, shown)


def _outcome(scores: Scores, corpus: Corpus, carry_warp: bool) -> Outcome:
    def figures(group: str | None) -> dict[str, float | None]:
        accuracies = {f"{m[:-1]}_accuracy": scores.accuracy(m, group) for m in MEASURES}
        return accuracies | {measure: scores.count(measure, group) for measure in MEASURES}

    def row(group: str | None) -> list[str]:
        shares = (scores.accuracy(measure, group) for measure in MEASURES)
        cells = ["-" if share is None else f"{share:.2%}" for share in shares]
        return [group or "all", *cells, f"{scores.count('frames', group):,}"]

    streams = "one stream for each speaker" if carry_warp else "a new stream for each"
    columns = ["group", "frames", "speech frames", "segments", "frames scored"]
    outcome = Outcome(
        f"Accuracy on {counted(len(corpus.recordings), 'recording')}, with {streams}",
        figures={
            **figures(EVERYONE),
            "groups": {group: figures(group) for group in scores.groups},
            "unknown_labels": scores.unknown,
        },
        tables=[Table("Right answers", columns, [row(g) for g in (EVERYONE, *scores.groups)])],
        notes=list(corpus.notes),
        confusion=Confusion(scores.labels, scores.confusion),
        group_accuracy={group: scores.accuracy("frames", group) or 0 for group in scores.groups},
    )
    if scores.unknown:
        frames = scores.confusion[-len(scores.unknown) :].sum()
        outcome.notes.append(
            f"Labels that the model never saw, counted as errors: {len(scores.unknown)}, on "
            f"{frames:,} frames ({', '.join(scores.unknown[:10])})."
        )
    return outcome
