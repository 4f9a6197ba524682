"""Instructions of a 10 ms push on an emulated Cortex-A53: ours against numpy + skl2onnx.

    python portability/prepare.py
    python benchmarks/instructions.py

The speechocean model has the default size but is trained briefly: weights change no count.
"""

import pickle
import sys
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from edgecombo_runtime.loader import load_bytes
from speech_peers import HOP, LOOK_AHEAD, NumpyStack, Session

sys.path.append(str(Path(__file__).resolve().parents[1] / "portability"))
from count_instructions import instructions_a_call, run_between_marks

PRECISIONS = ("float32", "int8")


def pushes(job):
    calls = {}
    for precision in PRECISIONS:
        sessions = map(Session, job["peer"][precision])
        calls[f"numpy + skl2onnx, {precision}"] = NumpyStack(job["tables"], *sessions).push
        calls[f"edgecombo, {precision}"] = load_bytes(job["ours"][precision]).stream().push
    numpy_engine = load_bytes(job["ours"]["int8"], engine="numpy")
    return calls | {"edgecombo, numpy engine": numpy_engine.stream().push}


@cache
def briefly_trained():
    """The model, some of its audio as int16, and the first 200 hops of that."""
    from edgecombo import train_speech
    from timing import data_folder

    trained = train_speech(data_folder() / "speechocean" / "train", effort=0.02, jobs=1)
    pcm = (np.concatenate([clip for clip, _ in trained.examples]) * 32767).astype(np.int16)
    return trained, pcm, list(pcm[: 200 * HOP].reshape(-1, HOP))


def check_agreement(our_rows, peer_rows):
    ours = np.vstack(our_rows)
    # Without a label for silence, the members have one class more than the file shows.
    peers = np.vstack(peer_rows)[LOOK_AHEAD:, : ours.shape[1]]
    np.testing.assert_allclose(ours, peers / peers.sum(axis=1, keepdims=True), atol=1e-3)


def job_for():
    from speech_estimators import front_end_tables, onnx_files

    trained, pcm, hops = briefly_trained()
    return {
        "hops": hops,
        "tables": front_end_tables(trained),
        "peer": {"float32": onnx_files(trained), "int8": onnx_files(trained, pcm)},
        "ours": {precision: trained.draft(precision).to_bytes() for precision in PRECISIONS},
    }


def main():
    job = job_for()
    rows = {name: list(map(push, job["hops"])) for name, push in pushes(job).items()}
    check_agreement(rows["edgecombo, float32"], rows["numpy + skl2onnx, float32"])
    with TemporaryDirectory() as folder:
        path = Path(folder, "job.pickle")
        path.write_bytes(pickle.dumps(job))
        counts = dict(zip(rows, instructions_a_call(__file__, "--emulated", path), strict=True))
    fewest = min(count for name, count in counts.items() if "skl2onnx" in name)
    print(f"An int8 file of {len(job['ours']['int8']) / 1000:.0f} kB")
    for name, count in counts.items():
        print(f"{name:27} {count:9,} instructions; the better peer has {fewest / count:.2f}x")


if __name__ == "__main__":
    if sys.argv[1:2] == ["--emulated"]:
        emulated = pickle.loads(Path(sys.argv[2]).read_bytes())
        for call in pushes(emulated).values():
            run_between_marks(call, emulated["hops"])
    else:
        main()
