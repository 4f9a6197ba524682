"""Writing results so that a failure loses nothing and leaves nothing behind."""

import os
import sys
from collections.abc import Iterable
from pathlib import Path

from edgecombo_runtime.errors import InputError
from edgecombo_runtime.signals import cleanup_on_termination

# Names that promise a format which no command writes.
_FOREIGN_SUFFIXES = {
    *(".tflite", ".lite", ".pb", ".h5", ".hdf5", ".keras", ".pt", ".pth", ".ptl", ".pte", ".ckpt"),
    *(".mlmodel", ".mlpackage", ".ort", ".engine", ".trt", ".rknn", ".hef", ".gguf", ".pmml"),
    *(".safetensors", ".pkl", ".pickle", ".joblib", ".skops", ".npy", ".npz", ".parquet"),
    *(".xlsx", ".xls", ".ods", ".pdf", ".zip", ".gz"),
}
_NOT_MODEL_SUFFIXES = {".c", ".h", ".cc", ".cpp", ".wasm", ".js", ".py", ".json", ".csv", ".html"}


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
    if path.suffix.lower() in _FOREIGN_SUFFIXES:
        raise InputError(
            f"cannot write {path}: edgecombo writes no {path.suffix} files; "
            "a model is ONNX (.onnx), and results are text"
        )


def check_model_output(path: Path) -> None:
    """As `check_output`, for a file that will hold ONNX."""
    check_output(path)
    if path.suffix.lower() in _NOT_MODEL_SUFFIXES:
        raise InputError(f"cannot write {path}: a model is an ONNX file, so end its name in .onnx")


def write_output(path: Path | None, pieces: Iterable[str]) -> None:
    """Text, as UTF-8, to the file or else to standard output."""
    if path:
        write_atomically(path, map(str.encode, pieces))
    else:
        sys.stdout.buffer.writelines(map(str.encode, pieces))


def write_atomically(path: Path, data: bytes | Iterable[bytes]) -> None:
    """Afterwards `path` holds either all of `data` or what it held before."""
    check_output(path)
    target = path.resolve()
    partial = target.with_name(f".edgecombo-{os.urandom(4).hex()}.part")
    with cleanup_on_termination():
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
