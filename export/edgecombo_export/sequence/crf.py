"""CRFs as graph nodes: from features to each item's label probabilities."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from edgecombo_export.graph import Graph, Value
from edgecombo_export.layers import joined
from edgecombo_export.sequence.chain import add_chains
from edgecombo_runtime.arrays import Array

# Added to the score of a state that cannot be.
IMPOSSIBLE = -1e30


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

    def rounded(self) -> CrfWeights:
        """As an int8 file holds them."""
        matrices = {name: getattr(self, name) for name in ("first", "second", "transitions")}
        exact = {n: np.multiply(*_as_int8(m)) for n, m in matrices.items() if m is not None}
        return replace(self, **exact)


def _as_int8(weights: Array) -> tuple[Array, np.float32]:
    scale = np.float32(max(np.abs(weights).max(initial=0), 1e-6) / 127)
    return np.rint(weights / scale).astype(np.int8), scale


def _named(graph: Graph, name: str, tensor: Array) -> Value:
    """A constant that the runtime may also read by name, as its `LinearCrf` does."""
    graph.store(name, tensor)
    return Value(graph, name)


def _stacked(graph: Graph, matrices: Sequence[Array], int8: bool, name: str) -> Value:
    """The members' matrices as one float tensor, which engines work out once, at load."""
    if not int8:
        return graph.constant(np.stack(matrices), np.float32)
    whole, scales = zip(*map(_as_int8, matrices), strict=True)
    factors = _named(graph, f"{name}_scales", np.reshape(scales, (-1, 1, 1)))
    return _named(graph, f"{name}s", np.stack(whole)).cast(np.float32) * factors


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


def add_token_scores(
    rows: Value, present: Value, features: int, crfs: Sequence[CrfWeights], int8: bool
) -> Value:
    """From `rows` (features, items) to scores (sequences, steps, members, states + 1).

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
    places = _named(graph, "weight_gaps", gaps).cast(np.int64).op("CumSum", np.int64(0)) - np.int64(
        1
    )
    empty = graph.op("Expand", np.zeros(1, values.dtype), [(known + 1) * (states + 1), members])
    table = empty.op("ScatterND", places.reshape(-1, 1), _named(graph, "weights", values))
    table = table.reshape(known + 1, -1, members)
    picked = table.op("Transpose", perm=[0, 2, 1]).op("Gather", rows).reshape(features, -1)
    if int8:
        sums = graph.op("MatMulInteger", np.ones((1, features), np.uint8), picked).cast(np.float32)
    else:
        sums = np.ones((1, features), np.float32) @ picked
    # Operands of a whole item's width, since onnxruntime is slow to broadcast over short rows.
    item = [1, members, states + 1]
    scales = np.array([[scale] for _, scale in pairs], np.float32)
    factors = _named(graph, "weight_scales", scales).op("Expand", item)
    blank = graph.op("Expand", _only_boundary(states), item)
    biases = blank.op(
        "Concat", _named(graph, "biases", _biases(crfs).reshape(item).astype("f4")), axis=0
    )
    biases = biases.op("Gather", present.cast(np.int32))
    return sums.op("Reshape", biases.op("Shape")) * factors + biases


def add_frame_scores(
    frames: Value, present: Value, crfs: Sequence[CrfWeights], int8: bool
) -> Value:
    """From standardised `frames` (items, features) to scores, as `add_token_scores` gives them."""
    graph, states = frames.graph, len(crfs[0].bias)

    def products(rows: list[Value], matrices: list[Array], biases: Array, name: str) -> list[Value]:
        """A node for each member, since onnxruntime lays out only plain matrices at load."""
        stack = _stacked(graph, matrices, int8, name)
        return [x.op("Gemm", stack.op("Gather", i), biases[i]) for i, x in enumerate(rows)]

    rows, lasts = [frames] * len(crfs), [crf.first for crf in crfs]
    if seconds := [crf.second for crf in crfs if crf.second is not None]:
        hidden = products(rows, lasts, np.stack([crf.hidden_bias for crf in crfs]), "hidden")
        rows, lasts = [each.op("Relu") for each in hidden], seconds
    scores = joined(products(rows, list(map(_with_boundary, lasts)), _biases(crfs), "output"), 1)
    scores = scores.op("Reshape", present.op("Shape").op("Concat", [len(crfs), -1], axis=0))
    return present.op("Unsqueeze", [2, 3]).op("Where", scores, _only_boundary(states))


def _biases(crfs: Sequence[CrfWeights]) -> Array:
    return _with_boundary(np.stack([crf.bias for crf in crfs])[:, None], IMPOSSIBLE)


def _only_boundary(states: int) -> Array:
    """The scores of a step that holds no item."""
    return _with_boundary(np.full(states, IMPOSSIBLE))


def add_marginals(
    scores: Value, crfs: Sequence[CrfWeights], label_of_state: Array, int8: bool
) -> Value:
    """Each label's probability given the whole sequence: (sequences, steps, members, labels)."""
    transitions = [crf.transitions for crf in crfs]
    potentials = _stacked(scores.graph, transitions, int8, "transition").op("Exp")
    # The boundary goes to the first label, so that no row is all zeros.
    owners = _named(
        scores.graph, "state_labels", np.append(label_of_state, 0).astype("i4")[:, None]
    )
    labels = np.arange(label_of_state.max() + 1, dtype=np.int32)
    by_state = add_chains(scores, potentials, np.stack(transitions))
    by_label = by_state @ owners.op("Equal", labels).cast(np.float32)
    return by_label.op("LpNormalization", p=1, axis=-1).op("Transpose", perm=[2, 0, 1, 3])
