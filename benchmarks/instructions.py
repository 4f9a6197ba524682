"""Instructions of a 10 ms push on an emulated Cortex-A53: ours against numpy + skl2onnx.

python portability/prepare.py
python benchmarks/instructions.py
"""

import pickle
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from edgecombo_runtime.loader import load_bytes
from speech_peers import HOP, NumpyStack, session

sys.path.append(str(Path(__file__).resolve().parents[1] / "portability"))
from count_instructions import instructions_a_call, run_between_marks
from targets import INSTRUCTION_COUNTER, TARGETS


def pushes(job):
    calls = {}
    for precision, data in job["ours"].items():
        networks = list(map(session, job["peer"][precision]))
        calls[f"numpy + skl2onnx, {precision}"] = NumpyStack(job["tables"], networks).push
        calls[f"edgecombo, {precision}"] = load_bytes(data).stream().push
    numpy_engine = load_bytes(job["ours"]["int8"], engine="numpy")
    return calls | {"edgecombo, numpy engine": numpy_engine.stream().push}


def main():
    if not (TARGETS["cortex-a53"].is_prepared() and INSTRUCTION_COUNTER.exists()):
        print("\nskipped the count of ARM instructions: run portability/prepare.py first")
        return
    # The emulated Python has only numpy and onnxruntime.
    from speech_estimators import front_end_tables, onnx_files
    from speech_models import audio, default

    model, files = default()
    job = {
        "pcm": audio(2).tobytes(),
        "tables": front_end_tables(model),
        "peer": onnx_files(model, audio(2)),
        "ours": files,
    }
    with TemporaryDirectory() as folder:
        path = Path(folder, "job.pickle")
        path.write_bytes(pickle.dumps(job))
        counts = instructions_a_call(__file__, "--emulated", path)
    counts = dict(zip(pushes(job), counts, strict=True))
    fewest = min(count for name, count in counts.items() if "skl2onnx" in name)
    print("\nA 10 ms push of the default model on a Cortex-A53")
    for name, count in counts.items():
        print(f"{name:27} {count:9,} instructions; the better peer has {fewest / count:.2f}x")


if __name__ == "__main__":
    if sys.argv[1:2] == ["--emulated"]:
        emulated = pickle.loads(Path(sys.argv[2]).read_bytes())
        for call in pushes(emulated).values():
            run_between_marks(call, list(np.frombuffer(emulated["pcm"], np.int16).reshape(-1, HOP)))
    else:
        main()
