"""What `run` says about an audio file, in the format that was asked for."""

import argparse
import sys
from collections.abc import Iterator

import numpy as np

from edgecombo_runtime.arrays import Array
from edgecombo_runtime.errors import InputError
from edgecombo_runtime.speech import formats, practice
from edgecombo_runtime.speech.assessment import Assessor, Phone
from edgecombo_runtime.speech.audiofile import AudioFile
from edgecombo_runtime.speech.bandwidth import BandwidthCheck
from edgecombo_runtime.speech.choosing import Chooser
from edgecombo_runtime.speech.model import SpeechModel
from edgecombo_runtime.speech.phrases import Phrases
from edgecombo_runtime.speech.pooling import Score, classify_frames, score_frames
from edgecombo_runtime.speech.reading import check_duration, read_lexicon
from edgecombo_runtime.speech.reports import write_choice, write_report
from edgecombo_runtime.speech.scorer import Scorer
from edgecombo_runtime.speech.segments import Segment, SegmentDecoder
from edgecombo_runtime.speech.sounds import Sounds
from edgecombo_runtime.speech.stream import Frames
from edgecombo_runtime.speech.wordsfile import without_words


def answer(model: SpeechModel, arguments: argparse.Namespace, form: str) -> Iterator[str]:
    """Bad options are refused at once; the audio is then worked through as the text is taken."""
    audio, only = AudioFile(arguments.input), arguments.only
    asked = _question(model, arguments, form)
    lexicon = read_lexicon(arguments.lexicon) if arguments.lexicon else None
    if asked == "words":
        chooser = Chooser(Phrases(model, arguments.words, lexicon, arguments.sensitivity))
        return write_choice(chooser.choose(_frames(without_words(model), audio)), form)
    model = without_words(model)
    if asked == "text":
        check_duration(audio.duration_s)
        assessor = Assessor(model, arguments.text, lexicon)
        report = assessor.report(Frames.joined(_frames(model, audio)))
        return write_report(report, form, audio.duration_s)
    if arguments.probabilities:
        return _probabilities(model, audio, only, form)

    rows: formats.Rows
    columns: tuple[str, ...]
    if arguments.align is not None:
        check_duration(audio.duration_s)
        columns = Phone._fields
        rows = practice.align(model, _whole(model, audio), arguments.align, audio.sample_rate)
    elif arguments.target is not None:
        sounds, columns = Sounds(model, only), Score._fields
        target = sounds.find(arguments.target)
        rows = [score_frames(Scorer(model), sounds, _frames(model, audio), target)]
    elif arguments.classify:
        found = classify_frames(Sounds(model, only), _frames(model, audio))
        columns = ("label", "probability")
        rows = list(found.probabilities.items())[: 3 if form == "text" else None]
        rows = _or_note(rows if found.label else [], audio)
    else:
        columns = Segment._fields
        rows = _or_note(_segments(SegmentDecoder(model, only), _frames(model, audio)), audio)
    return formats.WRITERS[form](columns, rows, audio.duration_s)


def _question(model: SpeechModel, arguments: argparse.Namespace, form: str) -> str | None:
    """The option that says what is asked, once the others are found to suit it."""
    questions = ("target", "align", "text", "words")
    asked = next((name for name in questions if getattr(arguments, name) is not None), None)
    asked = "classify" if arguments.classify else asked
    wants_times = form in ("textgrid", "audacity")
    if "words" in model.metadata and not (arguments.probabilities or arguments.only or wants_times):
        asked = asked or "words"
    if arguments.probabilities and asked:
        raise InputError(f"--probabilities does not go with --{asked}")
    if wants_times and (arguments.probabilities or asked not in (None, "align", "text")):
        raise InputError(f"the {form} format holds timed sounds only: use text, csv or json")
    if arguments.only is not None and asked in ("align", "text", "words"):
        raise InputError(f"--{asked} scores each phone against all sounds: leave out --only")
    if arguments.lexicon and arguments.text is None and arguments.words is None:
        raise InputError("--lexicon goes with --text or --words")
    if arguments.sensitivity is not None and asked != "words":
        raise InputError("--sensitivity goes with --words")
    return asked


def _blocks(model: SpeechModel, audio: AudioFile) -> Iterator[Array]:
    """The samples, with a note on standard error if their band is too narrow for the model."""
    bandwidth = BandwidthCheck(audio.sample_rate, model.min_bandwidth_hz)
    for block in audio.blocks():
        bandwidth.push(block)
        yield block
    bandwidth.finish()


def _whole(model: SpeechModel, audio: AudioFile) -> Array:
    return np.concatenate([np.zeros(0, np.float32), *_blocks(model, audio)])


def _frames(model: SpeechModel, audio: AudioFile) -> Iterator[Frames]:
    """The stream is opened at once, so that a missing resampler is named before any output."""
    stream = model.stream(audio.sample_rate, live=False)

    def blocks() -> Iterator[Frames]:
        yield from map(stream.push_frames, _blocks(model, audio))
        yield stream.flush_frames()

    return blocks()


def _segments(decoder: SegmentDecoder, blocks: Iterator[Frames]) -> Iterator[Segment]:
    for frames in blocks:
        yield from decoder.push(frames)
    yield from decoder.flush()


def _or_note(rows: formats.Rows, audio: AudioFile) -> formats.Rows:
    row = None
    for row in rows:
        yield row
    if row is None:
        print(f"No sound was recognised in {audio.duration_s:.2f} s of audio.", file=sys.stderr)


def _probabilities(
    model: SpeechModel, audio: AudioFile, only: str | None, form: str
) -> Iterator[str]:
    write = formats.probabilities_as_json if form == "json" else formats.probabilities_as_csv
    if only is None:
        return write(model.labels, (frames.probabilities for frames in _frames(model, audio)))
    sounds = Sounds(model, only)
    return write(sounds.labels, (sounds.choices(each)[:, :-1] for each in _frames(model, audio)))
