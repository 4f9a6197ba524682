"""The kinds of model: which one the user's data calls for, and the code and options of each."""

import math
from collections.abc import Iterable
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Protocol, cast

from edgecombo.options import Options
from edgecombo_runtime.errors import InputError
from edgecombo_runtime.files import check_output

if TYPE_CHECKING:
    from edgecombo.report.outcome import Outcome
    from edgecombo_export.draft import Draft
    from edgecombo_runtime.model import Model


class Kind(NamedTuple):
    """`package` trains and scores it. `run_command` is what `export` suggests next."""

    package: str
    reads: str
    run_command: str


KINDS = {
    "speech": Kind("speech", "audio", "edgecombo-runtime run {} AUDIO.wav"),
    "table": Kind("table", "a CSV or TSV file", "edgecombo run {} TABLE.csv"),
    "tagger": Kind("sequence", "a file of text or of frames", "edgecombo run {} FILE"),
}
OWN_SUFFIXES = {".onnx", ".html"}

# Options that mean something to only some kinds; the others refuse them.
KINDS_OF_OPTION = {
    "vtln": ["speech"],
    "warp_shape": ["speech"],
    "speakers": ["speech"],
    "tier": ["speech"],
    "label_map": ["speech"],
    "base": ["speech"],
    "words": ["speech"],
    "lexicon": ["speech"],
    "noise": ["speech"],
    "rooms": ["speech"],
    "effort": ["speech"],
    "carry_warp": ["speech"],
    "group_weights": ["speech", "table"],
    "class_weights": ["table"],
    "label": ["table", "tagger"],
    "ignore": ["table", "tagger"],
    "keep": ["table", "tagger"],
    "group": ["table", "tagger"],
    "sequence": ["tagger"],
}


class KindCommands(Protocol):
    """The `commands` module of one kind of model. `evaluate` and `run` take a model of that kind.

    Speech has no `run`, since the device package answers for it.
    """

    def train(self, data: Path, options: Options) -> tuple[Draft, Outcome]: ...

    def evaluate(self, model: Model, data: Path, options: Options) -> Outcome: ...

    def compare(self, data: Path, test: Path, options: Options) -> Outcome: ...

    def run(
        self,
        model: Model,
        data: Path,
        output: Path | None,
        probabilities: bool,
        encoding: str | None = None,
    ) -> None: ...


def commands_for(kind: str, options: Options) -> KindCommands:
    defaults = Options()
    for name, kinds in KINDS_OF_OPTION.items():
        if kind not in kinds and getattr(options, name) != getattr(defaults, name):
            flag = "from" if name == "base" else name.replace("_", "-")
            raise InputError(f"--{flag} does not apply to a {kind} model")
    return cast(KindCommands, import_module(f"edgecombo.{KINDS[kind].package}.commands"))


def kind_of(data: Path, options: Options) -> str:
    from edgecombo.data.columns import find_columns
    from edgecombo.data.conll import is_conll
    from edgecombo.data.numbers import as_number
    from edgecombo.data.tables import read_table

    if not data.exists():
        raise InputError(f"{data} does not exist")
    if data.is_dir() or _is_audio(data) or data.name == "wav.scp":
        return "speech"
    _refuse_model(data)
    # A table's header names its target, and a manifest's names its paths.
    headings = (options.label, "path")
    if options.sequence or all(is_conll(data, name, options.encoding) for name in headings):
        return "tagger"
    table = read_table(
        data, expected=[options.label or "label"], max_rows=20, encoding=options.encoding
    )

    def names_audio(column: str) -> bool:
        return any(_is_audio(Path(cell)) for cell in table.text(column, allow_empty=True))

    ignored = {table.columns[table.index(name)] for name in options.ignore if name in table}
    columns = {role: name for role, name in find_columns(table).items() if name not in ignored}
    rest = table.others(*columns.values())
    if "path" in columns and names_audio(columns["path"]):
        # A table of measurements may name each row's audio too, as `filename`.
        measured = any(math.isfinite(as_number(table.text(n, allow_empty=True)[0])) for n in rest)
        if columns["path"].lower() == "path" or "text" in columns or not measured:
            return "speech"
    if len(rest) == 1 and not ignored and names_audio(rest[0]):
        raise InputError(f"{data} lists audio files: call the column {rest[0]!r} 'path'")
    return "table"


def check_suits(kind: str, data: Path) -> None:
    """Refuse what is plainly no data for this kind of model, before a reader calls it damaged."""
    _refuse_model(data)
    if kind != "speech" and (data.is_dir() or _is_audio(data)):
        found = "a folder" if data.is_dir() else "audio"
        raise InputError(f"{data} is {found}, and this {kind} model reads {KINDS[kind].reads}")


def check_outputs(
    outputs: Iterable[Path | None],
    kind: str,
    data: Path | None,
    options: Options,
    *also_read: Path | None,
) -> None:
    """Refuse, before any work, an output that cannot be written or that the command reads."""
    from edgecombo_runtime.loader import locate

    base = options.base and locate(options.base)
    named = data, base, options.speakers, options.label_map, options.lexicon, *also_read
    inputs = [path for path in named if isinstance(path, Path)]
    for output in filter(None, outputs):
        check_output(output, inputs)
        # Reading a corpus is slow, and an earlier model or report is no part of one.
        may_be_data = output.exists() and output.resolve().suffix not in OWN_SUFFIXES
        if kind == "speech" and data and may_be_data:
            from edgecombo.speech.training import open_corpus

            check_output(output, open_corpus(data, options).files)


def _is_audio(path: Path) -> bool:
    from edgecombo.data.folders import AUDIO_SUFFIXES

    return path.suffix.lower() in AUDIO_SUFFIXES


def _refuse_model(data: Path) -> None:
    if data.suffix.lower() == ".onnx" and data.is_file():
        raise InputError(f"{data} is a model, and data is needed in its place")
