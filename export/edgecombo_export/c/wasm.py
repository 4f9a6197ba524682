"""A model as a WebAssembly module with no imports. docs/c.md describes its exports."""

import json
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

from edgecombo_export.c.source import render, write_source
from edgecombo_export.c.verification import verify
from edgecombo_runtime.engines.library import ZIG, run_compiler
from edgecombo_runtime.errors import MissingExtraError
from edgecombo_runtime.model import Model

SPARE_STACK_BYTES = 65_536
OPTIONS = ["-target", "wasm32-wasi", "-mexec-model=reactor", "-msimd128", "-O2", "-s"]


def require_wasm_compiler() -> None:
    if not find_spec("ziglang"):
        raise MissingExtraError(
            'WebAssembly needs the extra `wasm`: in edgecombo\'s folder, run pip install ".[wasm]"'
        )


def compile_wasm(model: Model) -> bytes:
    """The module's bytes. Its C is first run on this machine, and compared with the file."""
    require_wasm_compiler()
    source = write_source(model, "model")
    outputs = {name: tensor.size for name, tensor in source.values["results"].items()}
    description = json.dumps(
        {"outputs": outputs, "metadata": model.metadata}, separators=(",", ":")
    )
    with TemporaryDirectory(ignore_cleanup_errors=True) as name:
        folder = Path(name)
        verify(model, source.write(folder))
        exports, module = folder / "exports.c", folder / "model.wasm"
        exports.write_text(render("wasm.c", description=description, **source.values))
        scratch = sum(dtype.itemsize * length for dtype, length in source.plan.scratch.items())
        stack = f"-Wl,-z,stack-size={(scratch // 16 + 1) * 16 + SPARE_STACK_BYTES}"
        run_compiler([*ZIG, *OPTIONS, stack, exports, folder / "model.c", "-o", module])
        return module.read_bytes()
