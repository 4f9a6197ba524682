"""How much of a push is the graph, and how much the Python around it.

python benchmarks/stream_overhead.py [MODEL]

The graph's part is timed by replaying the engine calls that the same pushes made.
"""

import sys

import numpy as np
import soxr

from edgecombo_runtime import load
from edgecombo_runtime.profiling.workload import speech_like
from timing import interleave

CASES = [(16000, 10), *((rate, ms) for rate in (16000, 44100, 48000) for ms in (20, 32, 64))]


def measure(model, rate, chunk_ms):
    samples = soxr.resample(np.tile(speech_like(16000), 2), 16000, rate)
    size = rate * chunk_ms // 1000
    chunks = samples[: len(samples) // size * size].reshape(-1, size)
    stream, counter = model.stream(rate), model.stream(rate)
    for chunk in chunks:
        counter.push(chunk)
    counts = [len(counter.push(chunk)) for chunk in chunks]
    bound = {count: counter._graph.step_for(count)[0] for count in set(counts) if count}
    calls = [bound[count] for count in counts if count]
    chunks = list(chunks)
    seconds = interleave(
        {
            "push": lambda: [stream.push(chunk) for chunk in chunks],
            "graph": lambda: [call() for call in calls],
        }
    )
    push_us, graph_us = (1e6 * np.median(seconds[job]) / len(chunks) for job in seconds)
    return f"{push_us:.1f} | {graph_us / push_us:.0%} | {stream.delay_ms}"


if __name__ == "__main__":
    model = load(sys.argv[1] if sys.argv[1:] else "en-phones")
    print("| Rate, Hz | Push, ms | Time, us | In the graph | Delay, ms |\n|---|---|---|---|---|")
    for rate, chunk_ms in CASES:
        print(f"| {rate} | {chunk_ms} | {measure(model, rate, chunk_ms)} |")
