"""A push in C against numpy + skl2onnx around the same networks: time here, and A53 instructions.

    python portability/prepare.py
    python benchmarks/c_speed.py

It needs gcc and aarch64-linux-gnu-gcc.
"""

import ctypes
import pickle
import platform
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from speech_peers import NumpyStack, session

sys.path.append(str(Path(__file__).resolve().parents[1] / "portability"))
from count_instructions import instructions_a_call, run_between_marks

BUILDS = {"this processor": "-march=native"}
if platform.machine() == "x86_64":
    BUILDS |= {"AVX2": "-march=haswell", "SSE2": "-march=x86-64"}
LOOP = """#include "model.h"
static model_state state;
void push_all(const int16_t *hops, int count, float *row) {
    for (int i = 0; i < count; ++i) model_push(&state, hops + i * MODEL_HOP, row);
}
"""


def peers(job):
    stacks = {
        precision: NumpyStack(job["tables"], list(map(session, files)))
        for precision, files in job["peer"].items()
    }
    return {precision: stack.push for precision, stack in stacks.items()}


def rows_for(shape, build, folder):
    # The emulated Python has only numpy and onnxruntime.
    from compiled import call, run_on

    from edgecombo_export.c.source import write_source
    from edgecombo_runtime.loader import load_bytes
    from speech_estimators import front_end_tables, onnx_files
    from speech_models import audio, chunks
    from timing import Ratio, interleave

    networks, files = build()
    model, hops = load_bytes(files["int8"]), np.array(chunks(audio(2)))
    job = {
        "hops": hops,
        "tables": front_end_tables(networks),
        "peer": onnx_files(networks, audio(2)),
    }
    write_source(model, "model").write(folder)
    (folder / "loop.c").write_text(LOOP)
    row = np.empty(len(model.labels), np.float32)
    jobs = {name: lambda push=push: list(map(push, hops)) for name, push in peers(job).items()}
    for name, flag in BUILDS.items():
        library = folder / f"{shape}{flag}.so"
        call(
            folder,
            "gcc",
            "-O2",
            flag,
            "-shared",
            "-fPIC",
            "loop.c",
            "model.c",
            "-lm",
            "-o",
            library,
        )
        push_all = ctypes.CDLL(str(library)).push_all
        jobs[name] = lambda push_all=push_all: push_all(hops.ctypes, len(hops), row.ctypes)
    seconds = interleave(jobs)
    micros = {
        name: f"{np.median(times) / len(hops) * 1e6:.1f} us" for name, times in seconds.items()
    }
    peer = min(job["peer"], key=lambda name: np.median(seconds[name]))
    title = f"{shape}, {model.size_bytes / 1000:.0f} kB"
    for name in BUILDS:
        ratio = Ratio.of(seconds[peer], seconds[name])
        yield [title, name, micros[name], f"{micros[peer]} ({peer})", ratio]
    (folder / "job.pickle").write_bytes(pickle.dumps(job))
    counts = instructions_a_call(__file__, "--emulated", folder / "job.pickle")
    fewest, peer = min(zip(counts, job["peer"], strict=True))
    ours = run_on("cortex-a53", model, hops).instructions
    yield [title, "A53 instructions", f"{ours:,}", f"{fewest:,} ({peer})", f"{fewest / ours:.2f}x"]


def main():
    from speech_models import MODELS
    from table_data import print_table

    with TemporaryDirectory() as folder:
        rows = (row for item in MODELS.items() for row in rows_for(*item, Path(folder)))
        print_table("A 10 ms push", ["Model", "Built for", "C", "The better peer", "Ratio"], rows)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--emulated"]:
        emulated = pickle.loads(Path(sys.argv[2]).read_bytes())
        for push in peers(emulated).values():
            run_between_marks(push, emulated["hops"])
    else:
        main()
