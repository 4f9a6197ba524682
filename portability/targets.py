"""The places where a model is tried, and the command that starts Python in each."""

import os
import sys
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
PROJECT = HERE.parent
CACHE = PROJECT / ".cache" / "portability"
WEB_ENGINE = HERE
# A part is a folder of CACHE that prepare.py fills.
QEMU, ARM64, ARMHF, OLDEST = (CACHE / name for name in ("qemu", "arm64", "armhf", "oldest"))
INSTRUCTION_COUNTER = CACHE / "counter" / "instruction_counter.so"


@dataclass(frozen=True)
class Target:
    description: str
    engine: str
    root: Path | None = None
    cpu: str | None = None

    def is_prepared(self):
        if self.engine == "onnxruntime-web":
            return (WEB_ENGINE / "node_modules" / "onnxruntime-web").is_dir()
        return self.root is None or self.root.is_dir()


TARGETS = {
    "cortex-a53": Target("64-bit ARM, as in a Pi Zero 2 W", "onnxruntime", ARM64, "cortex-a53"),
    "cortex-a76": Target("64-bit ARM, as in a Pi 5", "onnxruntime", ARM64, "cortex-a76"),
    "armhf": Target("32-bit ARM, Debian's numpy and protobuf", "numpy", ARMHF, "cortex-a7"),
    "oldest": Target("Python 3.10 with onnxruntime 1.19", "onnxruntime", OLDEST),
    "web": Target("WebAssembly under Node", "onnxruntime-web"),
    "numpy": Target("the numpy engine on this machine", "numpy"),
}


def python_command(target, emulator_options=()):
    """The start of a command that runs a script on the target, and its environment."""
    if target.root is None:
        return [sys.executable], dict(os.environ)
    paths = [
        PROJECT / "runtime",
        target.root / "site",
        target.root / "usr/lib/python3/dist-packages",
    ]
    environment = os.environ | {
        "PYTHONPATH": os.pathsep.join(map(str, paths)),
        "OPENBLAS_NUM_THREADS": "1",
    }
    # -S keeps the packages of this machine out.
    if target.cpu is None:
        return [target.root / "python", "-S"], environment
    environment.pop("OPENBLAS_CORETYPE", None)
    environment["PYTHONHOME"] = str(target.root / "usr")
    program = "qemu-aarch64" if target.root == ARM64 else "qemu-arm"
    emulator, environment = emulator_command(program, environment)
    options = ["-L", target.root, "-cpu", target.cpu, *emulator_options]
    options += ["-E", f"LD_LIBRARY_PATH={_library_path(target.root)}"]
    return [emulator, *options, target.root / "usr/bin/python3", "-S"], environment


def emulator_command(program, environment=os.environ):
    """One of the QEMU programs that prepare.py fetched, and the environment that it needs."""
    return QEMU / "usr/bin" / program, environment | {"LD_LIBRARY_PATH": _library_path(QEMU)}


def _library_path(root):
    """BLAS and LAPACK have folders of their own, which only an installed package links to."""
    patterns = ("usr/lib/*-linux-*", "usr/lib/*/blas", "usr/lib/*/lapack")
    return os.pathsep.join(str(path) for pattern in patterns for path in root.glob(pattern))
