"""Where a speech model's time goes, how far that is from the floor, and other shapes of model.

python benchmarks/speech_profile.py
"""

import time
from collections import Counter, defaultdict
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from edgecombo.budget.counting import count_work
from edgecombo.options import Options
from edgecombo.speech.architecture import Architecture
from edgecombo.speech.utterances import LabelSet
from edgecombo_export.dense import add_network
from edgecombo_export.graph import Graph
from edgecombo_export.int8 import quantise_networks
from edgecombo_export.layers import Layer
from edgecombo_export.speech.state import zero_state
from edgecombo_runtime.engines import open_engine
from edgecombo_runtime.engines.ort import OrtEngine
from edgecombo_runtime.loader import load_bytes
from edgecombo_runtime.profiling.stages import stage_shares
from edgecombo_runtime.speech.stream import BLOCK_HOPS
from speech_models import MODELS, audio, chunks, pushing
from speech_peers import HOP
from timing import interleave


def floor_us(model, rows):
    """A frame's share of one bare call, plus its multiply-adds at the rate of one large product."""
    random, work = np.random.default_rng(0), count_work(model.engine.data)
    sample, layer = random.random((2, 384)), Layer(random.random((384, 384)), np.zeros(384))
    builders = {
        "bare": lambda x: x.op("Neg"),
        "float": lambda x: add_network(x, [layer]),
        "int8": lambda x: add_network(x, quantise_networks([[layer]], sample)[0]),
    }
    jobs = {}
    for name, build in builders.items():
        graph = Graph()
        graph.output("y", build(graph.input("x", [rows, 384])), [rows, 384])
        x, y = random.random((2, rows, 384), np.float32)
        call = open_engine(graph.to_bytes()).bind({"x": x}, {"y": y})
        jobs[name] = lambda call=call: [call() for _ in range(20)]
    bare, floats, int8 = (np.median(s) / 20 / rows * 1e6 for s in interleave(jobs).values())
    products = (floats - bare) * work.float_multiply_adds + (int8 - bare) * work.int8_multiply_adds
    return bare + products / 384**2


def operator_shares(model, pcm):
    """Where a whole file's time goes, by onnxruntime's own trace."""
    hops = pcm[: BLOCK_HOPS * HOP].reshape(-1, HOP) / np.float32(32768)
    with TemporaryDirectory() as folder:
        engine = OrtEngine(model.engine.data, trace=Path(folder, "trace"))
        for _ in range(30):
            engine.run({"audio": hops, **zero_state(engine)})
        events = engine.end_trace()
    nodes, micros = defaultdict(list), Counter()
    for event in events:
        nodes[event["name"], event["args"]["op_name"]].append(event["dur"])
    for (_, operator), durations in nodes.items():
        micros[operator] += np.median(durations)
    return ", ".join(f"{name} {us / micros.total():.0%}" for name, us in micros.most_common(6))


def profile(name, model):
    push, times = model.stream().push, []
    for hop in chunks(audio(30)):
        start = time.perf_counter()
        push(hop)
        times.append(time.perf_counter() - start)
    stages = ", ".join(f"{key} {share:.0%}" for key, share in stage_shares(model.engine).items())
    print(f"\n{name}, int8")
    print(f"  A 10 ms push: floor {floor_us(model, 1):.1f} us; {stages}")
    print(f"  Its 99th percentile: {np.percentile(times, 99) / np.median(times):.2f} x the median")
    floor = floor_us(model, BLOCK_HOPS)
    print(f"  A frame of a file: floor {floor:.1f} us; {operator_shares(model, audio(3))}")


def other_shapes():
    """Microseconds a frame for untrained models, by the length of a push."""
    lengths = {"10 ms": 10, "32 ms": 32, "100 ms": 100, "1 s": 1000, "1 min": 60_000}
    print("\n| Classes | Members | Rate |", " | ".join(lengths), "|\n" + "|---" * 8 + "|")
    shapes = [(2, 1, 16000), (40, 3, 16000), (40, 3, 44100), (200, 3, 16000), (40, 20, 16000)]
    for classes, members, rate in shapes:
        label_set = LabelSet(["sil", *map(str, range(classes - 1))])
        model = Architecture(("mlp",) * members, 128, 1).draft(label_set, Options()).load()
        pcm, cells = audio(60, rate), []
        for milliseconds in lengths.values():
            pieces = chunks(pcm, rate * milliseconds // 1000)[: max(2000 // milliseconds, 1)]
            seconds = interleave({"": pushing(model.stream(rate).push, pieces)}, 5)[""]
            cells.append(f"{np.median(seconds) / (len(pieces) * milliseconds / 10) * 1e6:.1f}")
        print(f"| {classes} | {members} | {rate / 1000:g} kHz |", " | ".join(cells), "|")


def main():
    for name, make in MODELS.items():
        profile(name, load_bytes(make()[1]["int8"]))
    other_shapes()


if __name__ == "__main__":
    main()
