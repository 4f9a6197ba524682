"""Which kind of model a user's data or model file calls for."""

from importlib import import_module
from pathlib import Path
from types import ModuleType

from edgecombo.options import Options
from edgecombo_runtime.errors import InputError

PACKAGES = {"speech": "speech", "table": "table", "tagger": "sequence"}
CONLL_SUFFIXES = {".conllu", ".conll", ".txt", ".bio", ".iob", ".iob2"}

# Options that mean something to only some kinds; the others refuse them.
KINDS_OF_OPTION = {
    "vtln": ["speech"],
    "warp_shape": ["speech"],
    "speakers": ["speech"],
    "tier": ["speech"],
    "label_map": ["speech"],
    "effort": ["speech"],
    "carry_warp": ["speech"],
    "label": ["table", "tagger"],
    "ignore": ["table", "tagger"],
    "group": ["table", "tagger"],
    "sequence": ["tagger"],
}


def commands_for(kind: str, options: Options) -> ModuleType:
    defaults = Options()
    for name, kinds in KINDS_OF_OPTION.items():
        if kind not in kinds and getattr(options, name) != getattr(defaults, name):
            raise InputError(f"--{name.replace('_', '-')} does not apply to a {kind} model")
    return import_module(f"edgecombo.{PACKAGES[kind]}.commands")


def kind_of(data: Path, options: Options) -> str:
    from edgecombo.data.folders import AUDIO_SUFFIXES
    from edgecombo.data.tables import read_table

    if not data.exists():
        raise InputError(f"{data} does not exist")
    suffix = Path(data.name.lower().removesuffix(".gz")).suffix
    if data.is_dir() or suffix in AUDIO_SUFFIXES:
        return "speech"
    if options.sequence or suffix in CONLL_SUFFIXES:
        return "tagger"
    table = read_table(data, expected=[options.label or "label"], max_rows=20)
    paths = table.text("path", allow_empty=True) if "path" in table else []
    is_manifest = any(Path(path.strip()).suffix.lower() in AUDIO_SUFFIXES for path in paths)
    return "speech" if is_manifest else "table"


def input_files(kind: str, data: Path, options: Options) -> list[Path]:
    """Everything that a command reads, so that no output takes its place."""
    named = [path for path in (data, options.speakers, options.label_map) if path]
    if kind != "speech":
        return named
    from edgecombo.speech.commands import open_corpus

    return named + open_corpus(data, options).files
