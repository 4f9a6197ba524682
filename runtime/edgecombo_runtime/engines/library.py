"""Finding the C that `edgecombo compile` wrote for a model, and building it for this machine."""

import hashlib
import os
import platform
import re
import shlex
import shutil
import subprocess
import sys
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path

from edgecombo_runtime.errors import ExportError, InputError, MissingExtraError

ZIG = [sys.executable, "-m", "ziglang", "cc"]


def fingerprint(data: bytes) -> str:
    """Stands in the first line of the source, and ties it to one model file."""
    return f"sha256:{hashlib.sha256(data).hexdigest()}"


def find_compiler() -> list[str]:
    if named := os.environ.get("CC"):
        return shlex.split(named)
    if found := next(filter(None, map(shutil.which, ("cc", "gcc", "clang"))), None):
        return [found]
    if find_spec("ziglang"):
        return ZIG
    raise MissingExtraError(
        "no C compiler was found: install one (apt install gcc, or xcode-select --install, or on "
        "any system pip install ziglang), or name it in the variable CC"
    )


def run_compiler(command: Sequence[str | Path]) -> None:
    try:
        finished = subprocess.run(command, capture_output=True, text=True, errors="replace")
    except OSError as error:
        raise InputError(
            f"cannot start the C compiler {command[0]}: {error.strerror}; install one, such as "
            "gcc, or name it in the variable CC"
        ) from error
    if finished.returncode:
        lines = finished.stderr.splitlines() or [f"status {finished.returncode}"]
        cause = next((line for line in lines if "error" in line), lines[-1])
        raise ExportError(f"the C compiler failed: {cause}")


def build_library(source: Path, library: Path) -> None:
    """For this very processor."""
    is_x86 = platform.machine().lower() in ("x86_64", "amd64", "i686")
    options = ["-O2", "-march=native" if is_x86 else "-mcpu=native", "-shared", "-fPIC"]
    files: list[str | Path] = [source.resolve(), "-o", library.resolve()]
    run_compiler([*find_compiler(), *options, "-DEDGECOMBO_ENGINE", *files, "-lm"])


def library_for(data: bytes, folder: Path) -> Path:
    """It is built at first use and kept in the folder's `extras`, which Arduino ignores."""
    source = _source_of(data, folder)
    # The folder may be copied to a processor that lacks some of this one's instructions.
    key = hashlib.sha256(source.read_bytes() + _processor().encode()).hexdigest()[:16]
    library = folder / "extras" / f"{source.stem}-{key}.so"
    if not library.exists():
        partial = library.with_suffix(f".{os.urandom(4).hex()}.part")
        try:
            library.parent.mkdir(exist_ok=True)
            build_library(source, partial)
            partial.replace(library)
        except OSError as error:
            raise InputError(f"cannot build the library in {folder}: {error.strerror}") from error
        finally:
            partial.unlink(missing_ok=True)
    return library


def _source_of(data: bytes, folder: Path) -> Path:
    wanted = fingerprint(data).encode()
    for source in sorted(folder.glob("*.c")):
        with source.open("rb") as file:
            if wanted in file.readline(1000):
                return source
    raise InputError(
        f"{folder} holds no C for this model: write it with `edgecombo compile MODEL -o FOLDER`, "
        "and name the folder as in --engine c:FOLDER"
    )


def _processor() -> str:
    info = Path("/proc/cpuinfo")
    features = re.findall(r"(?m)^(?:flags|Features).*", info.read_text()) if info.exists() else []
    return " ".join([sys.platform, platform.machine(), *features[:1]])
