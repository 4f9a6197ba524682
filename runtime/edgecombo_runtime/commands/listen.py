"""`listen`: live feedback from a microphone or a pipe."""

import argparse
import sys

from edgecombo_runtime.errors import InputError

HELP = "Show the sounds being spoken, live. Into a pipe, write JSON lines."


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
    parser.add_argument("--microphone", metavar="NAME", help="part of its name, or its number")
    parser.add_argument("--rate", type=int, metavar="HZ", help="of the input (default: 16000)")
    parser.add_argument(
        "--channels", type=int, default=1, metavar="N", help="of the input (default: 1)"
    )


def execute(arguments: argparse.Namespace) -> int:
    from edgecombo_runtime.loader import load
    from edgecombo_runtime.speech.bandwidth import BandwidthCheck
    from edgecombo_runtime.speech.capture import Microphone, Pipe
    from edgecombo_runtime.speech.listener import Listener
    from edgecombo_runtime.speech.model import SpeechModel
    from edgecombo_runtime.speech.screen import JsonLines, Screen
    from edgecombo_runtime.speech.sounds import Sounds

    if not 1 <= arguments.channels <= 64:
        raise InputError(f"--channels must be 1 to 64, not {arguments.channels}")
    model = load(arguments.model).require(SpeechModel, "listen")
    sounds = Sounds(model, arguments.only)
    target = None if arguments.target is None else sounds.find(arguments.target)
    source: Microphone | Pipe
    if arguments.piped:
        source = Pipe(sys.stdin, arguments.rate or model.sample_rate, arguments.channels)
    else:
        source = Microphone(
            arguments.microphone, arguments.rate, model.sample_rate, arguments.channels
        )
    view = Screen(sys.stdout) if sys.stdout.isatty() else JsonLines(sys.stdout)

    def note(line: str) -> None:
        nonlocal view
        print(line, file=sys.stderr)
        if isinstance(view, Screen) and sys.stderr.isatty():
            # The next drawing would move up over the note, so a new one starts below it.
            view = Screen(sys.stdout)
            view.show([start])

    try:
        listener = Listener(model, source.sample_rate, arguments.only, target)
        bandwidth = BandwidthCheck(source.sample_rate, model.min_bandwidth_hz, note)
        start = listener.start(source.buffer_ms)
        view.show([start])
        for samples, overrun in source.blocks():
            bandwidth.push(samples)
            view.show(listener.push(samples, overrun))
        view.show(listener.flush())
        bandwidth.finish()
    finally:
        source.close()
    return 0
