"""`evaluate`: a model's scores on labelled data."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING, cast

from edgecombo.cli.arguments import DATA_HELP, add_data_arguments, options_from
from edgecombo.cli.kinds import check_outputs, check_suits, commands_for
from edgecombo.cli.results import add_result_arguments, deliver
from edgecombo.options import Options
from edgecombo.report.outcome import Outcome
from edgecombo_runtime.commands.run import load_model_for
from edgecombo_runtime.errors import InputError
from edgecombo_runtime.loader import locate

if TYPE_CHECKING:
    from edgecombo_runtime.speech.model import SpeechModel

HELP = "Score a model on labelled or transcribed data."


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a model file, or en-phones")
    parser.add_argument("data", metavar="DATA", type=Path, help=DATA_HELP)
    parser.add_argument(
        "--carry-warp",
        action="store_true",
        help="speech: keep each speaker's warp from one of their files to the next",
    )
    words = parser.add_argument_group("spotting phrases")
    words.add_argument(
        "--words", metavar='"A,B"', help="count misses and false alarms (default: the file's own)"
    )
    words.add_argument(
        "--sensitivity", metavar="0..1", type=float, help="higher misses fewer (default: 0.5)"
    )
    add_result_arguments(parser)
    add_data_arguments(parser)


def execute(arguments: argparse.Namespace) -> int:
    options = options_from(arguments)
    model = load_model_for(arguments.model, arguments.data)
    check_suits(model.kind, arguments.data)
    check_outputs([arguments.report], model.kind, arguments.data, options, locate(arguments.model))
    commands = commands_for(model.kind, options)
    if arguments.words is not None or "words" in model.metadata:
        outcome = _spotting(cast("SpeechModel", model), arguments, options)
    elif arguments.sensitivity is not None:
        raise InputError("--sensitivity is for phrases: name them with --words")
    else:
        outcome = commands.evaluate(model, arguments.data, options)
    # A report may be passed on, so it names the two without the folders above them.
    names = {"model": Path(arguments.model).name, "data": arguments.data.resolve().name}
    outcome.title = f"{names['model']} on {names['data']}: {outcome.title}"
    outcome.figures = names | outcome.figures
    deliver(outcome, arguments)
    return 0


def _spotting(model: SpeechModel, arguments: argparse.Namespace, options: Options) -> Outcome:
    from edgecombo.data.corpus import read_corpus
    from edgecombo.speech.spotting_errors import evaluate_spotting
    from edgecombo_runtime.speech.phrases import Phrases
    from edgecombo_runtime.speech.reading import read_lexicon

    if options.carry_warp:
        raise InputError("--carry-warp does not apply to spotting phrases")
    path = getattr(arguments, "lexicon", None)
    lexicon = read_lexicon(path, options.encoding) if path else None
    phrases = Phrases(model, arguments.words, lexicon, arguments.sensitivity)
    corpus = read_corpus(
        arguments.data,
        tier=options.tier,
        label_map=options.label_map,
        speakers=options.speakers,
        encoding=options.encoding,
        prefer_text=True,
    )
    return evaluate_spotting(model, phrases, corpus)
