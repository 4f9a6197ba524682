"""`listen`: live feedback from a microphone or a pipe."""

import argparse
import sys

from edgecombo_runtime.commands.run import add_spelling_arguments
from edgecombo_runtime.errors import InputError

HELP = "Show the sounds or phrases being spoken, live. Into a pipe, write JSON lines."


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a speech model file, or en-phones")
    # A flag, because argparse would refuse an optional positional that follows an option.
    parser.add_argument(
        "-",
        dest="piped",
        action="store_true",
        help="read raw 16-bit PCM, or WAV, from standard input (default: the microphone)",
    )
    parser.add_argument("--target", metavar="SOUND", help="show this sound's score")
    parser.add_argument("--only", metavar="SOUNDS", help="choose among these only, as in s,sh")
    parser.add_argument(
        "--words", metavar="PHRASES", help='report these phrases, as in "lights on,lights off"'
    )
    add_spelling_arguments(parser)
    parser.add_argument("--microphone", metavar="NAME", help="part of its name, or its number")
    parser.add_argument("--rate", type=int, metavar="HZ", help="of the input (default: 16000)")
    parser.add_argument(
        "--channels", type=int, default=1, metavar="N", help="of the input (default: 1)"
    )


def execute(arguments: argparse.Namespace) -> int:
    from edgecombo_runtime.loader import load
    from edgecombo_runtime.speech.bandwidth import BandwidthCheck
    from edgecombo_runtime.speech.capture import Microphone, Pipe
    from edgecombo_runtime.speech.listener import Listener, PhraseListener
    from edgecombo_runtime.speech.model import SpeechModel
    from edgecombo_runtime.speech.phrases import Phrases
    from edgecombo_runtime.speech.reading import read_lexicon
    from edgecombo_runtime.speech.screen import Lines, PhraseLines, Screen
    from edgecombo_runtime.speech.sounds import Sounds
    from edgecombo_runtime.speech.spotting import Spotter
    from edgecombo_runtime.speech.wordsfile import without_words

    if not 1 <= arguments.channels <= 64:
        raise InputError(f"--channels must be 1 to 64, not {arguments.channels}")
    model = load(arguments.model).require(SpeechModel, "listen")
    sounds = Sounds(model, arguments.only)
    target = None if arguments.target is None else sounds.find(arguments.target)
    spots = _wants_phrases(arguments, "words" in model.metadata)
    lexicon = read_lexicon(arguments.lexicon) if arguments.lexicon else None
    if spots:
        # A mistake in the phrases is named before the wait for audio.
        Phrases(model, arguments.words, lexicon, arguments.sensitivity)
    source: Microphone | Pipe
    if arguments.piped:
        source = Pipe(sys.stdin, arguments.rate or model.sample_rate, arguments.channels)
    else:
        source = Microphone(
            arguments.microphone, arguments.rate, model.sample_rate, arguments.channels
        )
    for_person = PhraseLines if spots else Screen
    view = for_person(sys.stdout) if sys.stdout.isatty() else Lines(sys.stdout)
    try:
        listener: Listener | PhraseListener
        if spots:
            options = {"pronunciations": lexicon, "sensitivity": arguments.sensitivity}
            spotter = Spotter(model, arguments.words, source.sample_rate, warn=False, **options)
            for line in spotter.notes:
                view.note(line)
            listener = PhraseListener(spotter, source.sample_rate)
        else:
            listener = Listener(without_words(model), source.sample_rate, arguments.only, target)
        bandwidth = BandwidthCheck(source.sample_rate, model.min_bandwidth_hz, view.note)
        view.show([listener.start(source.buffer_ms)])
        for samples, overrun in source.blocks():
            bandwidth.push(samples)
            view.show(listener.push(samples, overrun))
        view.show(listener.flush())
        bandwidth.finish()
    finally:
        source.close()
    return 0


def _wants_phrases(arguments: argparse.Namespace, file_has_words: bool) -> bool:
    wants_sounds = arguments.target is not None or arguments.only is not None
    if arguments.words is not None and wants_sounds:
        raise InputError("--words does not go with --target or --only")
    spots = arguments.words is not None or (file_has_words and not wants_sounds)
    if arguments.lexicon and arguments.words is None:
        raise InputError("--lexicon goes with --words")
    if arguments.sensitivity is not None and not spots:
        raise InputError("--sensitivity goes with --words")
    return spots
