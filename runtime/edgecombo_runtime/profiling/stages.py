"""How a call's time divides between the graph's stages: front end, VTLN, members and fusion.

An engine's own profiler costs more than most of these nodes do. So the graph is cut short after
each stage, and each stage gets the time that it adds to the graph before it.
"""

import time
from collections.abc import Callable
from itertools import groupby
from typing import Any

import numpy as np

from edgecombo_runtime.engines import ENGINES, Engine, open_engine
from edgecombo_runtime.engines.schema import parse_model

ROUNDS = 30
ROUND_S = 0.001


def stage_shares(engine: Engine) -> dict[str, float]:
    """Shares that sum to one. Empty for a graph whose nodes name fewer than two stages."""
    runs = _stage_runs(parse_model(engine.data).graph)
    shares = {stage: 0.0 for stage, _ in runs}
    # Compiled C runs only its own whole graph.
    if len(shares) < 2 or engine.name not in ENGINES:
        return {}
    calls = [_bound_call(_cut_short(engine.data, end), engine) for _, end in runs]
    seconds = np.min([[_seconds_a_call(call) for call in calls] for _ in range(ROUNDS)], axis=0)
    seconds = np.maximum.accumulate(seconds)
    for (stage, _), added in zip(runs, np.diff(seconds, prepend=0), strict=True):
        shares[stage] += float(added / seconds[-1])
    return shares


def _varying_nodes(graph: Any) -> dict[int, Any]:
    """The nodes that depend on an input, by index. The others are folded at load."""
    varying, nodes = {port.name for port in graph.input}, {}
    for index, node in enumerate(graph.node):
        if varying.intersection(node.input):
            varying.update(filter(None, node.output))
            nodes[index] = node
    return nodes


def _stage_runs(graph: Any) -> list[tuple[str, int]]:
    """Each run of nodes of one stage, with the index that ends it."""
    stages = {index: node.name.rpartition("_")[0] for index, node in _varying_nodes(graph).items()}
    staged = [index for index, stage in stages.items() if stage]
    return [(stage, max(indices) + 1) for stage, indices in groupby(staged, stages.__getitem__)]


def _cut_short(data: bytes, end: int) -> bytes:
    """The first `end` nodes, with all that later nodes need from them as outputs."""
    model = parse_model(data)
    graph = model.graph
    needed = {name for node in graph.node[end:] for name in node.input}
    needed.update(port.name for port in graph.output)
    del graph.node[end:], graph.output[:]
    for node in _varying_nodes(graph).values():
        for name in filter(None, node.output):
            if name in needed:
                graph.output.add(name=name)
    return bytes(model.SerializeToString())


def _bound_call(data: bytes, whole: Engine) -> Callable[[], None]:
    sizes = {dim: 1 for port in whole.inputs.values() for dim in port.shape if isinstance(dim, str)}
    engine = open_engine(data, whole.name).specialised(**sizes)
    feeds = {name: port.zeros() for name, port in engine.inputs.items()}
    return engine.bind(feeds, dict(zip(engine.outputs, engine.run(feeds), strict=True)))


def _seconds_a_call(call: Callable[[], None]) -> float:
    start, calls = time.perf_counter(), 0
    while (elapsed := time.perf_counter() - start) < ROUND_S or not calls:
        call()
        calls += 1
    return elapsed / calls
