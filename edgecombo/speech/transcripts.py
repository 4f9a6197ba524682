"""From recordings with text to recordings with timed phones, which training can learn from."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from edgecombo.data.corpus import Corpus, Recording, TimedLabel
from edgecombo.data.labelmaps import labels_of, with_labels
from edgecombo.data.recording import Tally, is_silence
from edgecombo.options import Options
from edgecombo.speech import hmm
from edgecombo.speech.graphs import fine_bank
from edgecombo.speech.trainer import Trainer
from edgecombo.speech.utterances import HOPS_A_SECOND, map_recordings, segment_frames
from edgecombo_export.speech.frontend import HOP
from edgecombo_runtime import load
from edgecombo_runtime.arrays import Array
from edgecombo_runtime.errors import InputError
from edgecombo_runtime.lexicon import UnknownWordError
from edgecombo_runtime.speech.alignment import Alignment, align_words
from edgecombo_runtime.speech.model import SpeechModel
from edgecombo_runtime.speech.reading import PAUSE_NATS, read_lexicon
from edgecombo_runtime.speech.scorer import Curve
from edgecombo_runtime.speech.wordgraph import ScoredUtterance, Topology

# With less audio than this, a model that knows the phones aligns better than a new aligner.
LEAST_SECONDS_FOR_NEW_ALIGNER = 3600
MISFIT = "Sentences left out for not fitting their text"


class Text(NamedTuple):
    """Where a sentence lies in its recording, and its words' pronunciations."""

    frames: slice
    words: list[Sequence[Sequence[str]]]


class Timing(NamedTuple):
    """Each phone's label, first frame and end frame, and how well they fit the audio."""

    labels: Sequence[str]
    starts: Array
    ends: Array
    fit: float


def time_transcripts(corpus: Corpus, options: Options) -> Corpus:
    """Sentences that cannot be pronounced, or do not fit their text, are left out and counted."""
    if not any(recording.transcripts for recording in corpus.recordings):
        return corpus
    tally = Tally()
    texts = _pronounce(corpus.recordings, options, tally)
    pronunciations = (v for own in texts for text in own for word in text.words for v in word)
    phones = sorted({phone for pronunciation in pronunciations for phone in pronunciation})
    recordings = with_labels(corpus.recordings, [*phones, "sil"])
    known = load(options.base or "en-phones").require(SpeechModel, "--from")
    frames = sum(text.frames.stop - text.frames.start for own in texts for text in own)
    if frames < LEAST_SECONDS_FOR_NEW_ALIGNER * HOPS_A_SECOND and {*phones} <= {*known.labels}:
        timings = _align_by_model(known, recordings, texts, options, tally)
    else:
        timings = _align_by_new_aligner(phones, recordings, texts, options, tally)
    fits = [timing.fit for own in timings for timing in own if timing]
    least_fit = hmm.least_fit(fits)
    silence = min(filter(is_silence, labels_of(recordings)), default="sil")
    timed = []
    for recording, own_texts, own_timings in zip(recordings, texts, timings, strict=True):
        segments = list(recording.segments)
        for text, timing in zip(own_texts, own_timings, strict=False):
            if timing is None or timing.fit < least_fit:
                tally.add(MISFIT, recording.name)
            elif not segments or segments[-1].end_s <= text.frames.start / HOPS_A_SECOND:
                segments += _segments(timing, text.frames, silence)
            else:
                tally.add("Sentences left out for overlapping the one before", recording.name)
        if segments:
            timed.append(replace(recording, segments=segments, transcripts=[]))
    if not timed:
        raise InputError(" ".join(["no sentence could be used.", *tally.sentences()]))
    return Corpus(timed, corpus.notes + tally.sentences(), corpus.files)


def _pronounce(recordings: Sequence[Recording], options: Options, tally: Tally) -> list[list[Text]]:
    lexicon = read_lexicon(options.lexicon, options.encoding)
    texts: list[list[Text]] = [[] for _ in recordings]
    for recording, own in zip(recordings, texts, strict=True):
        for start_s, end_s, text in recording.transcripts:
            try:
                words = lexicon.transcribe(text)
            except UnknownWordError as error:
                tally.add("Sentences left out for a word that the lexicon lacks", error.word)
                continue
            frames = slice(round(start_s * HOPS_A_SECOND), int(end_s * HOPS_A_SECOND))
            if words and frames.stop > frames.start:
                own.append(Text(frames, [word.pronunciations for word in words]))
            for word in (word for word in words if word.guessed):
                tally.add("Words pronounced from their spelling", word.text)
    if not any(texts):
        raise InputError(" ".join(["no transcript could be pronounced.", *tally.sentences()]))
    return texts


def _numbered(text: Text, phones: Sequence[str]) -> list[list[list[int]]]:
    return [[[phones.index(phone) for phone in each] for each in word] for word in text.words]


def _align_by_model(
    model: SpeechModel,
    recordings: Sequence[Recording],
    texts: Sequence[Sequence[Text]],
    options: Options,
    tally: Tally,
) -> list[list[Timing | None]]:
    curve, topology = Curve(model), Topology(len(model.labels), pause_nats=PAUSE_NATS)

    def align(index: int, samples: Array) -> list[Timing | None]:
        scores = curve.shortfalls(model.analyse(samples))
        utterances = [
            ScoredUtterance(scores[t.frames], _numbered(t, model.labels)) for t in texts[index]
        ]
        return [_timing(found, model.labels, 1) for found in align_words(utterances, topology)]

    wanted = [index for index, own in enumerate(texts) if own]
    found = map_recordings("Aligning", align, recordings, options.jobs, tally, wanted)
    return [found.get(index, []) for index in range(len(recordings))]


def _align_by_new_aligner(
    phones: Sequence[str],
    recordings: Sequence[Recording],
    texts: Sequence[Sequence[Text]],
    options: Options,
    tally: Tally,
) -> list[list[Timing | None]]:
    """Recordings that came with times teach the aligner too, and keep their times."""

    def read(index: int, samples: Array) -> list[hmm.Sentence]:
        if recordings[index].segments:
            return [_timed_sentence(recordings[index], samples, phones)]
        spans = (samples[t.frames.start * HOP : t.frames.stop * HOP] for t in texts[index])
        words = (_numbered(text, phones) for text in texts[index])
        return list(map(hmm.new_sentence, map(fine_bank, spans), words, strict=True))

    sentences = map_recordings("Reading audio to align", read, recordings, options.jobs, tally)
    by_speaker: dict[str | int, list[hmm.Sentence]] = defaultdict(list)
    for index, own in sentences.items():
        by_speaker[recordings[index].speaker or index] += own
    for own in filter(None, by_speaker.values()):
        hmm.normalise(own)
    trainer = Trainer(0, np.random.default_rng(options.seed), options.jobs)
    every = [sentence for own in sentences.values() for sentence in own]
    found = iter(hmm.align_sentences(every, len(phones), trainer, options.effort))
    return [
        [_timing(next(found), phones, hmm.STATES) for s in sentences.get(index, []) if s.words]
        for index in range(len(recordings))
    ]


def _timed_sentence(recording: Recording, samples: Array, phones: Sequence[str]) -> hmm.Sentence:
    sentence = hmm.new_sentence(fine_bank(samples), [])
    for span, label in segment_frames(recording, len(sentence.states)):
        if label in phones:
            sentence.states[span] = hmm.even_states([phones.index(label)], span.stop - span.start)
        elif is_silence(label):
            sentence.states[span] = hmm.STATES * len(phones)
    return sentence


def _timing(found: Alignment | None, labels: Sequence[str], states: int) -> Timing | None:
    """Each phone has so many `states`, and as many columns."""
    if found is None:
        return None
    spoken = [labels[column // states] for column in found.columns[::states]]
    return Timing(spoken, found.starts[::states], found.ends[states - 1 :: states], found.fit)


def _segments(timing: Timing, frames: slice, silence: str) -> list[TimedLabel]:
    edges = frames.start + np.column_stack([timing.starts, timing.ends]).ravel()
    times = (np.concatenate([[frames.start], edges, [frames.stop]]) / HOPS_A_SECOND).tolist()
    labels = [*(each for label in timing.labels for each in (silence, label)), silence]
    return [
        TimedLabel(*each)
        for each in zip(times, times[1:], labels, strict=False)
        if each[0] < each[1]
    ]
