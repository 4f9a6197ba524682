"""`run`: a file in, timed sounds or tags out."""

import argparse
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from edgecombo_runtime.errors import InputError, ModelFileError
from edgecombo_runtime.files import check_output, write_output
from edgecombo_runtime.loader import READY_MODELS, load, locate
from edgecombo_runtime.model import Model

if TYPE_CHECKING:
    from edgecombo_runtime import SpeechModel, TableModel, TaggerModel

HELP = "Run a model on a file: timed sounds for audio, tags for text."
FORMATS = ("text", "csv", "json", "textgrid", "audacity")
SUFFIX_FORMATS = {".csv": "csv", ".json": "json", ".textgrid": "textgrid"}
# Options that mean something to only some kinds of model; the others refuse them.
KINDS_OF_OPTION = {
    **dict.fromkeys(("format", "json", "only", "classify", "target", "align"), ("speech",)),
    **dict.fromkeys(("text", "words", "lexicon", "sensitivity"), ("speech",)),
    "encoding": ("table", "tagger"),
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a model file, or en-phones")
    parser.add_argument("input", metavar="INPUT", type=Path, help="the file to run it on")
    parser.add_argument(
        "-o", "--output", metavar="FILE", type=Path, help="write here, not to standard output"
    )
    parser.add_argument(
        "--probabilities", action="store_true", help="give every label's probability"
    )
    parser.add_argument(
        "--encoding", metavar="NAME", help="of text that is not Unicode, such as cp1252"
    )
    speech = parser.add_argument_group("speech models")
    form = speech.add_mutually_exclusive_group()
    form.add_argument(
        "--format",
        type=str.lower,
        choices=FORMATS,
        help="default: as the output's name says (.csv, .json, .TextGrid), else text",
    )
    form.add_argument("--json", action="store_true", help="the same as --format json")
    speech.add_argument(
        "--only", metavar="SOUNDS", help="answer with these sounds only, as in s,sh"
    )
    question = speech.add_mutually_exclusive_group()
    question.add_argument("--classify", action="store_true", help="name the one sound in the clip")
    question.add_argument("--target", metavar="SOUND", help="score the clip against this sound")
    question.add_argument(
        "--align", metavar="PHONES", help='find and score each of these phones, as in "sh iy p"'
    )
    question.add_argument("--text", help="judge each word and phone of a reading of this text")
    question.add_argument(
        "--words", metavar="PHRASES", help="which of these was said, if any, as in ship,sip"
    )
    add_spelling_arguments(speech)


def add_spelling_arguments(parser: argparse._ActionsContainer) -> None:
    parser.add_argument(
        "--lexicon", metavar="FILE", type=Path, help="pronunciations (default: built-in English)"
    )
    parser.add_argument(
        "--sensitivity",
        metavar="0..1",
        type=float,
        help="of --words: higher misses fewer, and gives more false alarms (default: 0.5)",
    )


def execute(arguments: argparse.Namespace) -> int:
    write_answer(prepare(arguments), arguments)
    return 0


def load_model_for(name: str, data: Path) -> Model:
    """`load`, for a command that takes a model and then data, which people swap."""
    try:
        return load(name)
    except ModelFileError as error:
        is_model = data.suffix.lower() == ".onnx" or locate(data).parent == READY_MODELS
        if is_model and Path(name).suffix.lower() != ".onnx":
            raise InputError(f"the model comes first: give {data}, and then {name}") from error
        raise


def prepare(arguments: argparse.Namespace) -> Model:
    """The model, once the output and the options are found to suit it."""
    model = load_model_for(arguments.model, arguments.input)
    if arguments.output:
        inputs = [locate(arguments.model), arguments.input, arguments.lexicon]
        check_output(arguments.output, [path for path in inputs if path])
    for option, kinds in KINDS_OF_OPTION.items():
        if getattr(arguments, option) and model.kind not in kinds:
            raise InputError(
                f"--{option} is for {' and '.join(kinds)} models, and this is a {model.kind} model"
            )
    if _format(arguments) in ("json", "textgrid") and model.kind not in KINDS_OF_OPTION["format"]:
        raise InputError(
            f"only a speech model writes {arguments.output.suffix} files, and this is a "
            f"{model.kind} model: give the output another name"
        )
    return model


def write_answer(model: Model, arguments: argparse.Namespace) -> None:
    write_output(arguments.output, ANSWERS[model.kind](model, arguments))


def _format(arguments: argparse.Namespace) -> str:
    suffix = arguments.output.suffix.lower() if arguments.output else ""
    return "json" if arguments.json else arguments.format or SUFFIX_FORMATS.get(suffix, "text")


def _speech_answer(model: "SpeechModel", arguments: argparse.Namespace) -> Iterable[str]:
    from edgecombo_runtime.speech.answers import answer

    return answer(model, arguments, _format(arguments))


def _tagger_answer(model: "TaggerModel", arguments: argparse.Namespace) -> Iterable[str]:
    from edgecombo_runtime.sequence.textfiles import for_standard_output, tag_file

    if model.reads_frames:
        raise InputError("this model tags frames of numbers: give `edgecombo run` a table")
    pieces = tag_file(model, arguments.input, arguments.probabilities, arguments.encoding)
    return pieces if arguments.output else for_standard_output(pieces)


def _table_answer(model: "TableModel", arguments: argparse.Namespace) -> Iterable[str]:
    raise InputError(
        f"{arguments.model} is a table model, and reading tables takes the full package: "
        "use `edgecombo run`, or on the device call load(...).predict(rows) in Python"
    )


ANSWERS: dict[str, Callable[..., Iterable[str]]] = {
    "speech": _speech_answer,
    "tagger": _tagger_answer,
    "table": _table_answer,
}
