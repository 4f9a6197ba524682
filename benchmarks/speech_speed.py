"""Speech models against numpy + skl2onnx around the same networks, and against 0.2.0.

    python benchmarks/speech_speed.py [--release FOLDER] [--model default|en-phones]

FOLDER holds the source of 0.2.0. The count of ARM instructions needs portability/prepare.py.
"""

import argparse
from contextlib import nullcontext
from dataclasses import astuple
from functools import partial

import numpy as np
import soxr

import instructions
from edgecombo_runtime.loader import load_bytes
from speech_estimators import front_end_tables, onnx_files
from speech_models import DEFAULT, LABELS, MODELS, audio, check_agreement, chunks, pushing
from speech_peers import HOP, NumpyStack, session
from speech_release import release
from timing import Ratio, interleave

# The sample rate, and the milliseconds of a push.
PUSHES = {"10 ms": (16000, 10), "32 ms": (16000, 32), "20 ms at 48 kHz": (48000, 20)}
FILE_SECONDS = (3, 30)
ROUNDS = 11


def peer_pushes(new_stack, rate, size):
    """The peer's ways to take such chunks. The fastest counts."""
    if (rate, size) == (16000, HOP):
        return [new_stack().push]
    pushes = [partial(new_stack().push_any, batched=batched) for batched in (True, False)]
    if rate == 16000:
        return pushes

    def resampling(push):
        resample = soxr.ResampleStream(rate, 16000, 1, dtype="float32").resample_chunk
        return lambda pcm: push(resample(pcm.astype(np.float32)[:, None])[:, 0])

    return list(map(resampling, pushes))


def compare(ours, peers, earlier, calls):
    """Table cells. `peers` has a list of jobs for each precision."""
    jobs = {"ours": ours} | {(p, i): job for p in peers for i, job in enumerate(peers[p])}
    seconds = {name: np.empty(ROUNDS) for name in [*jobs, "earlier"]}
    for round_ in range(ROUNDS):
        for name, job in jobs.items():
            [seconds[name][round_]] = interleave({name: job}, 1)[name]
        seconds["earlier"][round_] = earlier() if earlier else np.nan
    our, old = seconds.pop("ours"), seconds.pop("earlier")
    peer = min(seconds, key=lambda name: np.median(seconds[name]))
    return [
        f"{np.median(our) / calls * 1e6:.1f}",
        f"{np.median(seconds[peer]) / calls * 1e6:.1f} ({peer[0]})",
        str(Ratio.of(seconds[peer], our)),
        str(Ratio.of(old, our)) if earlier else "",
    ]


def rows(name, earlier_seconds):
    model, files = MODELS[name]()
    tables, peer_files = front_end_tables(model), onnx_files(model, audio(2))
    networks = {precision: list(map(session, each)) for precision, each in peer_files.items()}
    new_stack = {p: partial(NumpyStack, tables, each) for p, each in networks.items()}
    check_peer(load_bytes(files["float32"]), new_stack["float32"])
    for precision, data in files.items():
        loaded = load_bytes(data)
        # 0.2.0 cannot write the ready model's shape, so it runs our file of it.
        shape = (*astuple(DEFAULT), precision == "int8") if name == "default" else data
        # An int8 file must beat whichever of the peer's precisions is the faster.
        allowed = {p: new_stack[p] for p in (precision, "float32")}
        old = earlier_seconds and partial(earlier_seconds, shape, tuple(LABELS.labels))
        for title, (rate, milliseconds) in PUSHES.items():
            size = rate * milliseconds // 1000
            pieces = chunks(audio(2, rate), size)
            peers = {
                p: [pushing(push, pieces) for push in peer_pushes(new, rate, size)]
                for p, new in allowed.items()
            }
            ours = pushing(loaded.stream(rate).push, pieces)
            earlier = old and partial(old, rate, pieces)
            yield [f"A push of {title}", precision, *compare(ours, peers, earlier, len(pieces))]
        for seconds in FILE_SECONDS:
            pcm = audio(seconds)
            peers = {p: [partial(new().whole_file, pcm)] for p, new in allowed.items()}
            earlier = old and partial(old, 16000, [pcm])
            cells = compare(partial(loaded.analyse, pcm), peers, earlier, len(pcm) / HOP)
            yield [f"A frame of a {seconds} s file", precision, *cells]


def check_peer(ours, new_stack):
    pcm = audio(3)
    check_agreement(ours.stream().push(pcm), list(map(new_stack().push, chunks(pcm))))
    batches = map(new_stack().push_any, chunks(pcm, 480))
    check_agreement(ours.stream().push(pcm), [batch for [batch] in batches])
    np.testing.assert_allclose(
        ours.analyse(pcm).probabilities, new_stack().whole_file(pcm), atol=2e-4
    )


def main(folder=None, names=tuple(MODELS)):
    with release(folder) if folder else nullcontext() as earlier_seconds:
        for name in names:
            print(f"\nModel: {name}\n")
            print("| Work | File | Ours, us | Peer, us | Against the peer | Against 0.2.0 |")
            print("|---" * 6 + "|")
            for cells in rows(name, earlier_seconds):
                print("|", " | ".join(cells), "|", flush=True)
    if "default" in names:
        instructions.main()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--release", metavar="FOLDER")
    parser.add_argument("--model", choices=MODELS)
    arguments = parser.parse_args()
    main(arguments.release, [arguments.model] if arguments.model else MODELS)
