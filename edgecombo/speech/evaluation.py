"""Scoring a model file on a labelled or transcribed corpus, through the runtime."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from statistics import median

import numpy as np

from edgecombo.data.corpus import Corpus, Recording
from edgecombo.data.labelmaps import with_labels
from edgecombo.data.locating import UNREADABLE
from edgecombo.data.recording import Tally
from edgecombo.report.outcome import Confusion, Outcome, ShownUtterance, Table, counted
from edgecombo.report.terminal import progress
from edgecombo.speech.phone_errors import PhoneErrors
from edgecombo.speech.scoring import EVERYONE, MEASURES, GroupRatio, OwnLabelScores, Scores
from edgecombo.speech.summary import add_warps
from edgecombo_runtime.arrays import Array
from edgecombo_runtime.errors import InputError
from edgecombo_runtime.lexicon import Lexicon
from edgecombo_runtime.speech.bandwidth import bandwidth_hz, bandwidth_note
from edgecombo_runtime.speech.model import SpeechModel
from edgecombo_runtime.speech.stream import Frames, Stream

SHOWN_SECONDS = 6
# Fewer narrow recordings than this hardly move a score.
NOTED_NARROW_SHARE = 0.1


def evaluate_corpus(
    model: SpeechModel,
    corpus: Corpus,
    carry_warp: bool = False,
    alter: Callable[[Array], Array] = np.asarray,
    lexicon: Lexicon | None = None,
) -> Outcome:
    """Timed labels give accuracies, and transcripts a phone error rate by `lexicon` or English.

    Each file gets a new stream, unless `carry_warp`. `alter` changes the audio first.
    """
    recordings, tally = with_labels(corpus.recordings, model.labels), Tally()
    if carry_warp and not any(recording.speaker for recording in recordings):
        raise InputError("--carry-warp needs speakers: name them in a manifest's speaker column")
    scores, own_scores = Scores(model.labels, recordings), OwnLabelScores(model, recordings)
    errors = _phone_errors(model, recordings, lexicon, tally)
    usable = [recording for recording in recordings if recording.segments or errors]
    streams: dict[str | None, Stream] = {}
    scored, bandwidths, warps = [], [], defaultdict(list)
    for recording, clean in decoded(usable, model.sample_rate, tally):
        samples = alter(clean)
        stream = streams.get(recording.speaker) or model.stream(model.sample_rate, live=False)
        frames = Frames.joined([stream.push_frames(samples), stream.flush_frames()])
        if recording.segments:
            scores.add(recording, frames.probabilities)
            own_scores.add(recording, frames)
        elif errors:
            errors.add(recording, frames)
        scored.append(recording)
        limit = recording.audio.sample_rate / 2
        bandwidths.append(min(bandwidth_hz(samples, model.sample_rate), limit))
        if recording.speaker is not None:
            warps[recording.speaker].append(stream.warp)
            if carry_warp:
                streams[recording.speaker] = stream
    if not scores.count("frames") and not (errors and errors.rate.total()):
        raise InputError(" ".join(["nothing could be scored.", *tally.sentences()]))
    use = "one stream for each speaker" if carry_warp else "a new stream for each"
    outcome = Outcome(
        f"Accuracy on {counted(len(scored), 'recording')}, with {use}",
        notes=[*corpus.notes, *tally.sentences(), *_bandwidth_notes(model, bandwidths)],
    )
    _add_accuracies(outcome, scores, own_scores)
    if errors and errors.rate.total():
        _add_phone_errors(outcome, errors.rate)
    if model.metadata["vtln"] != "off":
        groups = {recording.speaker: recording.group for recording in scored}
        medians = {speaker: float(np.median(own)) for speaker, own in warps.items()}
        add_warps(outcome, medians, groups, "warp")
    outcome.member_weights = {m["name"]: m["weight"] for m in model.metadata["members"]}
    outcome.utterance = shown_utterance(model, scored[0])
    return outcome


def shown_utterance(model: SpeechModel, recording: Recording) -> ShownUtterance:
    samples = recording.read(model.sample_rate)[: SHOWN_SECONDS * model.sample_rate]
    frames = model.analyse(samples)
    shown = frames.probabilities * (1 if model.silence_labels else frames.activity[:, None])
    return ShownUtterance(recording.name, samples, model.sample_rate, model.labels, shown)


def _phone_errors(
    model: SpeechModel, recordings: Sequence[Recording], lexicon: Lexicon | None, tally: Tally
) -> PhoneErrors | None:
    """None if there is no transcript that the model can be scored on."""
    if not (transcribed := [recording for recording in recordings if recording.transcripts]):
        return None
    errors = PhoneErrors(model, Lexicon.english() if lexicon is None else lexicon, tally)
    if errors.is_possible:
        return errors
    phones = "English phones" if lexicon is None else "the lexicon's phones"
    cause = f"the model's labels are not {phones}"
    if len(transcribed) == len(recordings):
        raise InputError(
            f"the corpus has only transcripts, and {cause}: give a --lexicon that spells words in "
            f"them ({' '.join(model.labels[:8])} ...), or timed labels"
        )
    tally.add(f"Transcribed recordings skipped, as {cause}", transcribed[0].name, len(transcribed))
    return None


def decoded(
    recordings: Sequence[Recording], sample_rate: int, tally: Tally
) -> Iterator[tuple[Recording, Array]]:
    """Each recording with its samples. One that does not decode is counted."""
    with progress("Scoring", len(recordings)) as advance:
        for recording in recordings:
            try:
                samples = recording.read(sample_rate)
            except InputError:
                if len(recordings) == 1:
                    raise
                tally.add(UNREADABLE, recording.audio.path)
            else:
                yield recording, samples
            advance()


def _bandwidth_notes(model: SpeechModel, bandwidths: list[float]) -> list[str]:
    narrow = [hertz for hertz in bandwidths if bandwidth_note(hertz, model.min_bandwidth_hz)]
    if len(narrow) < NOTED_NARROW_SHARE * len(bandwidths):
        return []
    note = bandwidth_note(median(narrow), model.min_bandwidth_hz)
    return [f"{note} This holds for {len(narrow):,} of {counted(len(bandwidths), 'recording')}."]


def _add_accuracies(outcome: Outcome, scores: Scores, own_scores: OwnLabelScores) -> None:
    """The figures are there, as None, even if no recording has timed labels."""

    def figures(group: str | None) -> dict[str, float | None]:
        accuracies = {f"{m[:-1]}_accuracy": scores.accuracy(m, group) for m in MEASURES}
        own = {"own_label_accuracy": own_scores.accuracy.of(group)} if own_scores.labels else {}
        return accuracies | own | {measure: scores.count(measure, group) for measure in MEASURES}

    outcome.figures |= figures(EVERYONE)
    outcome.figures["groups"] = {group: figures(group) for group in scores.groups}
    outcome.figures["unknown_labels"] = scores.unknown
    if not scores.count("frames"):
        return
    shares = {measure.replace("_", " "): scores.ratios[measure] for measure in MEASURES}
    if own_scores.labels:
        shares[f"segments, among {len(own_scores.labels)}"] = own_scores.accuracy
        outcome.figures["own_labels"] = own_scores.labels
        outcome.notes.append(
            f"The corpus has {len(own_scores.labels)} of the model's sounds. \"Among "
            f'{len(own_scores.labels)}" lets the model answer only with those, as --only does.'
        )
    outcome.tables.append(_table("Right answers", shares, "frames scored"))
    outcome.confusion = Confusion(scores.labels, scores.confusion)
    outcome.group_accuracy = {g: scores.accuracy("frames", g) or 0 for g in scores.groups}
    if scores.unknown:
        frames = scores.confusion[-len(scores.unknown) :].sum()
        outcome.notes.append(
            f"Labels that the model never saw, counted as errors: {len(scores.unknown)}, on "
            f"{frames:,} frames ({', '.join(scores.unknown[:10])})."
        )


def _add_phone_errors(outcome: Outcome, rate: GroupRatio) -> None:
    for group in (EVERYONE, *rate.groups):
        own = outcome.figures["groups"].setdefault(group, {}) if group else outcome.figures
        own.update(phone_error_rate=rate.of(group), phones=rate.total(group))
    outcome.tables.append(_table("Against transcripts", {"phone error rate": rate}, "phones"))


def _table(title: str, shares: dict[str, GroupRatio], count_name: str) -> Table:
    """A row for everyone and for each group. The last column is the first share's total."""
    first, rows = next(iter(shares.values())), []
    for group in (EVERYONE, *first.groups):
        values = (ratio.of(group) for ratio in shares.values())
        cells = ["-" if value is None else f"{value:.2%}" for value in values]
        rows.append([group or "all", *cells, f"{first.total(group):,}"])
    return Table(title, ["group", *shares, count_name], rows)
