"""CRFs as graph nodes: from features to each item's label probabilities."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from onnx import helper

from edgecombo_export.graph import Graph, Value, tensor_type
from edgecombo_runtime.arrays import Array

# Added to the score of a state that cannot be.
IMPOSSIBLE = -1e4


@dataclass(frozen=True)
class CrfWeights:
    """Scores are `x @ first + bias`, or `relu(x @ first + hidden_bias) @ second + bias`.

    `transitions` has one more state than the scores: the boundary around a sequence.
    """

    first: Array
    hidden_bias: Array
    second: Array | None
    bias: Array
    transitions: Array

    def rounded(self) -> "CrfWeights":
        """As an int8 file holds them."""
        matrices = {name: getattr(self, name) for name in ("first", "second", "transitions")}
        exact = {n: np.multiply(*_as_int8(m)) for n, m in matrices.items() if m is not None}
        return replace(self, **exact)


def _as_int8(weights: Array) -> tuple[Array, np.float32]:
    scale = np.float32(max(np.abs(weights).max(initial=0), 1e-6) / 127)
    return np.rint(weights / scale).astype(np.int8), scale


def _stacked(graph: Graph, matrices: Sequence[Array], int8: bool) -> Value:
    """The members' matrices as one float tensor, which engines work out once, at load."""
    if not int8:
        return graph.constant(np.stack(matrices), np.float32)
    whole, scales = zip(*map(_as_int8, matrices), strict=True)
    return graph.constant(np.stack(whole)).cast(np.float32) * np.reshape(scales, (-1, 1, 1))


def _with_boundary(by_state: Array, value: float = 0) -> Array:
    padding = [(0, 0)] * (by_state.ndim - 1) + [(0, 1)]
    return np.pad(by_state, padding, constant_values=value)


def as_gaps(places: Array) -> tuple[Array, Array]:
    """Ascending places at a byte each: `cumsum(gaps)[own] - 1`. Fillers bridge the wide gaps."""
    distances = np.diff(places, prepend=-1)
    fillers = (distances - 1) // 255
    own = np.cumsum(fillers + 1) - 1
    gaps = np.full(len(places) + fillers.sum(), 255, np.uint8)
    gaps[own] = distances - 255 * fillers
    return gaps, own


def add_token_scores(rows: Value, features: int, crfs: Sequence[CrfWeights], int8: bool) -> Value:
    """From `rows` (features, items) to scores (members, items, states + 1).

    The file holds only the weights that some member uses. The table is unpacked at load, with a
    last row of zeros for unknown features.
    """
    graph, members = rows.graph, len(crfs)
    known, states = crfs[0].first.shape
    pairs = [_as_int8(crf.first) if int8 else (crf.first, 1.0) for crf in crfs]
    weights = np.stack([_with_boundary(first).ravel() for first, _ in pairs], axis=1)
    used = np.union1d(np.flatnonzero(weights.any(axis=1)), [0])
    gaps, own = as_gaps(used)
    values = np.zeros((len(gaps), members), weights.dtype)
    values[own] = weights[used]
    places = graph.constant(gaps).cast(np.int64).op("CumSum", np.int64(0)) - np.int64(1)
    empty = graph.op("Expand", np.zeros(1, values.dtype), [(known + 1) * (states + 1), members])
    table = empty.op("ScatterND", places.reshape(-1, 1), values).reshape(known + 1, -1)
    picked = table.op("Gather", rows).reshape(features, -1)
    if int8:
        sums = graph.op("MatMulInteger", np.ones((1, features), np.uint8), picked).cast(np.float32)
    else:
        sums = np.ones((1, features), np.float32) @ picked
    if members == 1:
        sums = sums.reshape(1, -1, states + 1)
    else:
        sums = sums.reshape(-1, states + 1, members).op("Transpose", perm=[2, 0, 1])
    scales = np.reshape([scale for _, scale in pairs], (-1, 1, 1))
    return sums * scales + _biases(crfs)


def add_frame_scores(frames: Value, crfs: Sequence[CrfWeights], int8: bool) -> Value:
    """From standardised `frames` (items, features) to scores (members, items, states + 1)."""
    graph = frames.graph
    seconds = [crf.second for crf in crfs if crf.second is not None]
    if seconds:
        frames = frames @ _stacked(graph, [crf.first for crf in crfs], int8)
        frames = (frames + np.stack([crf.hidden_bias for crf in crfs])[:, None]).op("Relu")
    lasts = list(map(_with_boundary, seconds or [crf.first for crf in crfs]))
    return frames @ _stacked(graph, lasts, int8) + _biases(crfs)


def _biases(crfs: Sequence[CrfWeights]) -> Array:
    return _with_boundary(np.stack([crf.bias for crf in crfs])[:, None], IMPOSSIBLE)


def add_chains(
    scores: Value, present: Value, crfs: Sequence[CrfWeights], label_of_state: Array, int8: bool
) -> Value:
    """Marginals (items, members, labels). Items are the cells of `present` (sequences, steps).

    One Scan runs the forward and the backward pass of every member and sequence side by side.
    """
    graph, members, states = scores.graph, len(crfs), len(crfs[0].transitions)
    boundary = np.eye(states, dtype=np.float32)[-1]
    grid = graph.op("Concat", [members], present.op("Shape"), [states], axis=0)
    evidence = scores.op("Softmax", axis=-1).op("Reshape", grid)
    evidence = present.op("Unsqueeze", [2]).op("Where", evidence, boundary)
    evidence = evidence.op("Transpose", perm=[2, 0, 1, 3])
    both_ways = evidence.op("Concat", _reversed(evidence), axis=1)
    moves = _stacked(graph, [crf.transitions for crf in crfs], int8).op("Exp")
    moves = moves.op("Concat", moves.op("Transpose", perm=[0, 2, 1]), axis=0)
    start = graph.op("Expand", boundary, both_ways.op("Shape", start=1))
    _, messages = graph.multi_op("Scan", 2, start, both_ways, body=_step(moves), num_scan_inputs=1)
    forward, backward = graph.multi_op("Split", 2, messages, [members, members], axis=1)
    beliefs = (forward * evidence * _reversed(backward)).op("Transpose", perm=[2, 0, 1, 3])
    # The boundary goes to the first label, so that no row is all zeros.
    owners = np.append(label_of_state, 0).astype(np.int32)
    labels = int(owners.max()) + 1
    to_labels = graph.op("Equal", owners[:, None], np.arange(labels, dtype=np.int32))
    by_label = beliefs.reshape(-1, members, states) @ to_labels.cast(np.float32)
    return by_label.op("LpNormalization", p=1, axis=-1)


def _reversed(steps: Value) -> Value:
    return steps.op("Slice", [-1], [-(2**62)], [0], [-1])


def _step(moves: Value) -> object:
    """The Scan's body: it emits the message into a step, and keeps the belief after it."""
    nodes = [
        helper.make_node("MatMul", ["before", moves.name], ["message"]),
        helper.make_node("Mul", ["message", "evidence"], ["product"]),
        helper.make_node("LpNormalization", ["product"], ["after"], p=1, axis=-1),
    ]
    inputs, outputs = (
        [helper.make_tensor_value_info(name, tensor_type(np.float32), None) for name in names]
        for names in (("before", "evidence"), ("after", "message"))
    )
    return helper.make_graph(nodes, "step", inputs, outputs)
