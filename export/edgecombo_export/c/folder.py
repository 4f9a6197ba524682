"""From a model to a folder of verified C."""

import os
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from edgecombo_export.c.memory import Plan
from edgecombo_export.c.source import MARK, check_name, name_for, render, write_source
from edgecombo_export.c.verification import Agreement, verify
from edgecombo_export.c.wasm import compile_wasm
from edgecombo_runtime.engines.library import find_compiler
from edgecombo_runtime.errors import InputError
from edgecombo_runtime.files import write_atomically
from edgecombo_runtime.loader import READY_MODELS, load, locate
from edgecombo_runtime.model import Model

_BUILD_FILES = ("CMakeLists.txt", "library.properties")


@dataclass(frozen=True)
class Compiled:
    name: str
    model: Model
    plan: Plan
    agreement: Agreement
    files: list[Path]


def compile_model(
    model: str | os.PathLike[str],
    folder: str | os.PathLike[str],
    name: str | None = None,
    *,
    wasm: bool = False,
) -> Compiled:
    """Write NAME.h, NAME.c, NAME.md and build files. `name` follows from the file's by default.

    The C is first built, run and compared with the file. The folder may hold other models and the
    user's own files: none of the user's is overwritten. `wasm` adds NAME.wasm.
    """
    path, folder = locate(model), Path(folder)
    name = name_for(path.stem) if name is None else name
    check_name(name)
    loaded = load(model, engine="onnxruntime")
    _check_folder(folder, [f"{name}.{end}" for end in ("h", "c", "md")] + list(_BUILD_FILES))
    module = folder / f"{name}.wasm"
    if wasm and module.exists() and not _is_ours(folder / f"{name}.h"):
        raise InputError(f"will not overwrite {module}, which `compile` did not write")
    find_compiler()
    contents = {module: compile_wasm(loaded)} if wasm else {}
    source = write_source(loaded, name)
    with TemporaryDirectory(ignore_cleanup_errors=True) as trial:
        agreement = verify(loaded, source.write(Path(trial)))
    names = sorted({name, *(header.stem for header in folder.glob("*.h") if _is_ours(header))})
    files = source.files | {file: render(file, names=names) for file in _BUILD_FILES}
    files[f"{name}.md"] = render("credit.md", credit=credit_of(loaded, path), **source.values)
    contents |= {folder / f: text.encode(errors="backslashreplace") for f, text in files.items()}
    folder.mkdir(parents=True, exist_ok=True)
    for file, data in contents.items():
        write_atomically(file, data)
    return Compiled(name, loaded, source.plan, agreement, sorted(contents))


def credit_of(model: Model, path: Path) -> str:
    """A ready model has a card beside it. Any other model has what its file says."""
    card = path.with_suffix(".md")
    if path.parent == READY_MODELS and card.exists():
        return card.read_text("utf-8")
    return str(model.metadata.get("credit") or "")


def _check_folder(folder: Path, files: list[str]) -> None:
    nearest = next(path for path in (folder, *folder.resolve().parents) if path.exists())
    if not nearest.is_dir():
        raise InputError(f"cannot write the folder {folder}: {nearest} is a file")
    if not os.access(nearest, os.W_OK):
        raise InputError(f"cannot write the folder {folder}: {nearest} is read-only")
    for file in files:
        if (folder / file).exists() and not _is_ours(folder / file):
            raise InputError(
                f"will not overwrite {folder / file}, which `compile` did not write: "
                "give the model a folder of its own"
            )


def _is_ours(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return MARK.encode() in file.readline(1000)
