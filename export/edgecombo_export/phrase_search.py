"""The runtime's search for phrases (`phrasegraph.py`), as nodes of a graph."""

from collections.abc import Callable, Sequence
from functools import partialmethod

import numpy as np
from numpy.typing import ArrayLike, DTypeLike
from onnx import TensorProto, helper

from edgecombo_export.graph import Graph, Operand, Value
from edgecombo_runtime.speech.phrasegraph import PAUSE_NATS, STRAY_NATS, UNHEARD, Costs, PhraseGraph
from edgecombo_runtime.speech.scorer import Curve
from edgecombo_runtime.speech.trellis import LEAST_PROBABILITY
from edgecombo_runtime.speech.wordsfile import STATE_PREFIX


def take(value: Value, indices: ArrayLike, axis: int = 0) -> Value:
    return value.op("Gather", np.asarray(indices, np.int32), axis=axis)


def concat(*parts: Value, axis: int = 0) -> Value:
    return parts[0].op("Concat", *parts[1:], axis=axis)


class Loop(Graph):
    """The body of a `Scan` over the hops. Its states are the stream's, and start as zeros."""

    def __init__(self, outer: Graph) -> None:
        super().__init__()
        self._outer = outer
        self._states: dict[str, tuple[Value, list[int]]] = {}
        self._next: dict[str, Value] = {}
        self._rows: list[tuple[Value, Value]] = []

    def fresh_name(self) -> str:
        return self._outer.fresh_name()

    def constant(self, values: ArrayLike, dtype: DTypeLike | None = None, name: str = "") -> Value:
        return Value(self, self._outer.constant(values, dtype).name)

    def row_of(self, rows: Value) -> Value:
        self._rows.append((rows, Value(self, self.fresh_name())))
        return self._rows[-1][1]

    def state(self, name: str, *shape: int) -> Value:
        self._states[name] = Value(self, self.fresh_name()), list(shape)
        return self._states[name][0]

    def keep(self, name: str, value: Value) -> None:
        self._next[name] = value

    def close(self, results: Sequence[Value]) -> list[Value]:
        """Add the loop to the outer graph; give each of `results` with a row for each hop."""
        outer, states = self._outer, self._states
        inputs = [value for value, _ in states.values()] + [row for _, row in self._rows]
        outputs = [
            value.op("Identity") for value in (*map(self._next.__getitem__, states), *results)
        ]
        reads, writes = (
            [helper.make_tensor_value_info(value.name, TensorProto.FLOAT, None) for value in values]
            for values in (inputs, outputs)
        )
        given = outer.multi_op(
            "Scan",
            len(outputs),
            *(outer.input(f"{STATE_PREFIX}_{name}", shape) for name, (_, shape) in states.items()),
            *(rows for rows, _ in self._rows),
            body=helper.make_graph(self.nodes, "hop", reads, writes),
            num_scan_inputs=len(self._rows),
        )
        for value, (name, (_, shape)) in zip(given, states.items(), strict=False):
            outer.output(f"next_{STATE_PREFIX}_{name}", value, shape)
        return given[len(states) :]


class GraphNumpy:
    """The functions of numpy that `peaks.py` calls, on a graph's tensors."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph

    def _apply(self, op_type: str, *operands: Operand) -> Value:
        return self._graph.op(op_type, *operands)

    less = partialmethod(_apply, "Less")
    equal = partialmethod(_apply, "Equal")
    logical_and = partialmethod(_apply, "And")
    logical_or = partialmethod(_apply, "Or")
    logical_not = partialmethod(_apply, "Not")
    maximum = partialmethod(_apply, "Max")
    where = partialmethod(_apply, "Where")
    reshape = partialmethod(_apply, "Reshape")

    def max(self, value: Value, axis: int) -> Value:
        return value.op("ReduceMax", axes=[axis], keepdims=0)


def add_columns(probabilities: Value, activity: Value, curve: Curve) -> tuple[Value, Value]:
    """`Curve.shortfalls` with the search's two further columns, and each frame's doubt."""
    is_sound = np.zeros(len(curve.offsets), np.float32)
    is_sound[curve.sounds.columns] = 1
    share = probabilities @ is_sound[:, None] + 1e-20
    activity = activity.op("Min", share)
    chances = concat(probabilities * is_sound * (activity / share), 1.0 - activity, axis=1)
    logs = (chances + LEAST_PROBABILITY).op("Log") + curve._offsets
    shortfalls = logs - logs.op("ReduceMax", axes=[1])
    nothing = shortfalls.slice(len(is_sound), axis=1)
    columns = concat(shortfalls, nothing - PAUSE_NATS, nothing.op("Max", -STRAY_NATS), axis=1)
    return columns, shortfalls.op("Exp").op("ReduceSum", [1]).op("Log")


class SearchStep:
    """One hop of the search. `totals` has each phrase's."""

    def __init__(
        self, loop: Loop, name: str, graph: PhraseGraph, columns: Value, doubt: Value, width: int
    ) -> None:
        self._loop, self._name, self._graph = loop, name, graph
        span, size, slots = graph.rules.span, len(graph.first_row), len(graph.before)
        self._newest = np.arange(slots) + (span - 1) * size
        self.entering, self.staying = self._costs(columns, doubt, width)
        # Totals are stored less 1, which leaves 0 to mean the start of the stream.
        stored = loop.state(f"{name}_totals", span * size)
        first = concat(*[loop.constant(graph.first_row - 1)] * span)
        stored = loop.op("Where", stored.op("Less", 0.0), stored, first)
        entered = take(stored, graph.before) + self.entering
        stayed = stored.slice((span - 1) * size, (span - 1) * size + slots) + self.staying
        self.took = stayed.op("Less", entered)
        best = entered.op("Max", stayed)
        self._rivals = take(best, graph.joins)
        row = concat(best, self._rivals.op("ReduceMax", axes=[0], keepdims=0))
        loop.keep(f"{name}_totals", concat(stored.slice(size), row))
        self.totals = take(row, graph.finals) + 1.0

    def carry(self, width: int, update: Callable[[Value], Value]) -> Value:
        """(phrases, width) numbers that travel along the best paths. Slots `update` them."""
        loop, graph, size = self._loop, self._graph, len(self._graph.first_row)
        stored = loop.state(f"{self._name}_carried", graph.rules.span * size, width)
        sources = self.took.op("Where", graph.before.astype("i4"), self._newest.astype("i4"))
        carried = update(stored.op("Gather", sources))
        winners = loop.op("GatherElements", graph.joins.astype("i4"), self._rivals.op("ArgMax"))
        row = concat(carried, carried.op("Gather", winners.reshape(-1)))
        loop.keep(f"{self._name}_carried", concat(stored.slice(size), row))
        return take(row, graph.finals)

    def lengths(self) -> Value:
        """The frames since each phrase's best path started."""
        frames = (costs.frames[costs.of_slot] for costs in (self._graph.entries, self._graph.stays))
        spent = self.took.op("Where", *frames).reshape(-1, 1)
        return self.carry(1, lambda lengths: lengths + spent).reshape(-1)

    def mean_shortfalls(self) -> Value:
        """(phrases, sounds): the mean over each sound's frames less 1, or 0 if off the path."""
        loop, sounds, running = self._loop, self._graph.sounds, []
        for name, first, more in (
            ("sums", self.entering, self.staying),
            ("frames", float(self._graph.rules.span), 1.0),
        ):
            so_far = loop.state(f"{self._name}_{name}", len(sounds))
            running.append(self.took.op("Where", first, so_far + more))
            loop.keep(f"{self._name}_{name}", running[-1])
        means = (running[0] / running[1] - 1.0).reshape(-1, 1)
        places = np.arange(sounds.max() + 1, dtype=np.int32)
        is_own = loop.op("Equal", sounds[:, None].astype(np.int32), places)
        return self.carry(len(places), lambda carried: is_own.op("Where", means, carried))

    def _costs(self, columns: Value, doubt: Value, width: int) -> tuple[Value, Value]:
        graph, rules = self._graph, self._graph.rules
        doubted = columns - doubt * rules.doubt if rules.doubt else columns
        stored = self._loop.state(f"{self._name}_recent", rules.span - 1, width)
        recent = concat(stored, (doubted - UNHEARD).reshape(1, -1))
        self._loop.keep(f"{self._name}_recent", recent.slice(1))
        sums = recent.op("ReduceSum", [0], keepdims=0) + UNHEARD * rules.span
        best = take(columns, graph.stays.columns).op("ReduceMax", axes=[0], keepdims=0)
        return (
            _weighted(take(sums, graph.entries.columns), graph.entries),
            _weighted(best, graph.stays),
        )


def _weighted(values: Value, costs: Costs) -> Value:
    return take(values * costs.weights + costs.offsets, costs.of_slot)
