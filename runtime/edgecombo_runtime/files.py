"""Writing a file so that a failure loses nothing."""

import os
from collections.abc import Iterable
from pathlib import Path

from edgecombo_runtime.errors import InputError


def check_output(path: Path, inputs: Iterable[Path] = ()) -> None:
    """Refuse, before any work, an output that cannot be written or that is one of the inputs."""
    folder = path.resolve().parent
    if path.is_dir():
        raise InputError(f"cannot write {path}: it is a folder")
    if not folder.is_dir():
        raise InputError(f"cannot write {path}: the folder {folder} does not exist")
    if path.exists() and not path.is_file():
        raise InputError(f"cannot write {path}: it is not an ordinary file")
    if not os.access(folder, os.W_OK) or (path.exists() and not os.access(path, os.W_OK)):
        raise InputError(f"cannot write {path}: it or its folder is read-only")
    if path.exists() and any(source.exists() and path.samefile(source) for source in inputs):
        raise InputError(f"will not overwrite {path}: it is an input")


def write_atomically(path: Path, data: bytes | Iterable[bytes]) -> None:
    """Afterwards `path` holds either all of `data` or what it held before."""
    check_output(path)
    target = path.resolve()
    partial = target.with_name(f".edgecombo-{os.urandom(4).hex()}.part")
    try:
        with partial.open("xb") as file:
            if target.exists():
                partial.chmod(target.stat().st_mode)
            file.writelines([data] if isinstance(data, bytes) else data)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(target)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from error
    finally:
        partial.unlink(missing_ok=True)
