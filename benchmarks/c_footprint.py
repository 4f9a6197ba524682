"""Flash, RAM and instructions as C on an emulated Cortex-M4, beside `compile`'s estimates.

    python benchmarks/c_footprint.py [MODEL ...]

By default: each ready model, alone and listening for a phrase. With EDGECOMBO_DATA, speech models
hear real sentences. It needs arm-none-eabi-gcc, qemu-system-arm, Node and the extra `wasm`.
"""

import os
import sys
from pathlib import Path

import numpy as np

from edgecombo.budget.cost import cost_for
from edgecombo.budget.devices import find_device
from edgecombo_export.c.verification import example_inputs, expected_probabilities
from edgecombo_export.words import add_words
from edgecombo_runtime import load
from edgecombo_runtime.loader import READY_MODELS
from edgecombo_runtime.speech.audiofile import AudioFile
from table_data import print_table
from timing import data_folder

sys.path.append(str(Path(__file__).resolve().parents[1] / "portability"))
from compiled import run_on

COLUMNS = ["Model", "Flash", "RAM with the stack", "Instructions", "The file's label"]
SENTENCES = 8


def hops_of(paths):
    samples = np.concatenate([block for path in paths for block in AudioFile(path).blocks()])
    return (samples[: len(samples) // 160 * 160].reshape(-1, 160) * 32767).astype(np.int16)


def inputs_for(model):
    if model.kind != "speech" or not os.environ.get("EDGECOMBO_DATA"):
        return example_inputs(model)
    folder = data_folder() / "speechocean" / "test"
    paths = sorted(
        path for path in folder.rglob("*") if path.suffix in (".wav", ".flac", ".ogg", ".opus")
    )
    return hops_of(paths[:: len(paths) // SENTENCES])


def on_m4(model, inputs):
    """The run, and its cells: each measured figure with the estimate's error."""
    run = run_on("cortex-m4", model, inputs)
    estimate = cost_for(
        find_device("cortex-m4f").budget, model.engine.data, model.metadata
    ).firmware
    cells = [
        f"{getattr(run, key):,} ({getattr(estimate, key) / getattr(run, key) - 1:+.1%})"
        for key in ("flash_bytes", "ram_bytes", "instructions")
    ]
    same = run.answers.argmax(axis=1) == expected_probabilities(model, inputs).argmax(axis=1)
    return run, [*cells, f"{same.mean():.2%} of {len(same):,}"]


def ready_models():
    for path in sorted(READY_MODELS.glob("*.onnx"), key=lambda path: path.stem):
        if (model := load(path)).kind == "speech":
            yield path.stem, model
            yield f'{path.stem}, "lights on"', add_words(path.read_bytes(), ["lights on"]).load()


def rows(models):
    for name, model in models:
        inputs = inputs_for(model)
        module_bytes = run_on("wasm", model, inputs[:10]).flash_bytes
        yield [name, *on_m4(model, inputs)[1], f"{module_bytes:,}"]


def main(sources=()):
    models = [(Path(source).stem, load(source)) for source in sources] or ready_models()
    title = "Bytes, and the slowest call's instructions. In brackets, the estimate's error."
    print_table(title, [*COLUMNS, "WebAssembly"], rows(models))


if __name__ == "__main__":
    main(sys.argv[1:])
