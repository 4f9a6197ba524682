"""A model's header and source file: the generated steps inside a thin interface."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from edgecombo_export.c.kernels import c_type
from edgecombo_export.c.lowering import check_kind, lower
from edgecombo_export.c.memory import Plan, plan_memory
from edgecombo_export.c.passes.layout import SHORT_SUM
from edgecombo_export.c.statements import Statements, c_identifier, c_numbers, c_string
from edgecombo_runtime.engines.library import fingerprint
from edgecombo_runtime.errors import InputError
from edgecombo_runtime.model import Model

# Only files with these words near their top are ever overwritten.
MARK = "Written by `edgecombo compile`"
MAX_NAME_LENGTH = 48
# A header of one of these names would hide the C library's.
SYSTEM_HEADERS = frozenset(
    [
        "alloca",
        "arduino",
        "assert",
        "complex",
        "ctype",
        "endian",
        "errno",
        "features",
        "fenv",
        "float",
        "inttypes",
        "limits",
        "locale",
        "math",
        "newlib",
        "setjmp",
        "signal",
        "stdarg",
        "stdbool",
        "stddef",
        "stdint",
        "stdio",
        "stdlib",
        "string",
        "strings",
        "time",
        "unistd",
        "wchar",
    ]
)

_TEMPLATES = Environment(
    loader=PackageLoader("edgecombo_export.c"),
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
)
_TEMPLATES.filters |= {
    "c_string": c_string,
    "c_type": c_type,
    "c_identifier": c_identifier,
    "c_floats": lambda values: c_numbers(np.array(values, np.float32)),
    "c_starts": lambda lists: c_numbers(np.cumsum([0, *map(len, lists)])),
}


def render(template: str, **values: Any) -> str:
    return _TEMPLATES.get_template(f"{template}.jinja").render(mark=MARK, **values)


def name_for(stem: str) -> str:
    """A file's name as a C name."""
    name = re.sub(r"[^a-z0-9]+", "_", stem.lower()).strip("_")[: MAX_NAME_LENGTH - 6]
    return name if name[:1].isalpha() and name not in SYSTEM_HEADERS else f"model_{name}".strip("_")


def check_name(name: str) -> None:
    if not re.fullmatch(rf"[A-Za-z]\w{{0,{MAX_NAME_LENGTH - 1}}}", name, re.ASCII):
        raise InputError(
            f"the name {name!r} is no C name: use up to {MAX_NAME_LENGTH} ASCII letters, digits "
            "and underscores, starting with a letter"
        )
    if name.lower() in SYSTEM_HEADERS:
        raise InputError(f"{name}.h would hide the system's header: choose another name")


@dataclass(frozen=True)
class CSource:
    """`files` has the text of NAME.h and NAME.c. `values` are what their templates were given."""

    plan: Plan
    files: dict[str, str]
    values: dict[str, Any]

    def write(self, folder: Path) -> Path:
        """Gives the path of the .c file."""
        for file, text in self.files.items():
            (folder / file).write_text(text)
        return folder / f"{self.values['name']}.c"


def write_source(model: Model, name: str) -> CSource:
    check_kind(model.kind)
    program = lower(model.engine.data)
    plan = plan_memory(program)
    source = program.inputs["audio" if model.kind == "speech" else "features"]
    values = {
        "name": name,
        "NAME": name.upper(),
        "kind": model.kind,
        "metadata": model.metadata,
        "fingerprint": fingerprint(model.engine.data),
        "source": source,
        "ports": {"inputs": list(program.inputs), "outputs": list(program.outputs)},
        "states": {key: t for key, t in program.inputs.items() if t is not source},
        "results": {key: t for key, t in program.outputs.items() if not key.startswith("next_")},
        "scratch": plan.scratch,
        "code": Statements(plan, source),
        "short_sum": SHORT_SUM,
    }
    files = {f"{name}.{end}": render(f"{model.kind}.{end}", **values) for end in ("h", "c")}
    return CSource(plan, files, values)
