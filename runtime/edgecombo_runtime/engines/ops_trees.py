"""Tree ensembles, from the `ai.onnx.ml` domain. All rows descend all trees together."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from edgecombo_runtime.arrays import Array
from edgecombo_runtime.engines.operator_table import OPERATORS, Operator
from edgecombo_runtime.engines.tape import Tape

# Bounds the (rows, trees, targets) array of leaf values.
BLOCK_VALUES = 1 << 18


class Forest(NamedTuple):
    """The nodes of all trees in one row. A leaf is its own child, so a row that is there stays."""

    roots: Array
    features: Array
    thresholds: Array
    children: Array  # node i's are at 2i (when the test fails) and 2i + 1
    values: Array
    depth: int
    gaps_pass: Array


def _forest(
    n_targets: int,
    nodes_treeids: Sequence[int],
    nodes_nodeids: Sequence[int],
    nodes_modes: Sequence[str],
    nodes_featureids: Sequence[int],
    nodes_truenodeids: Sequence[int],
    nodes_falsenodeids: Sequence[int],
    nodes_values_as_tensor: Array,
    target_treeids: Sequence[int],
    target_nodeids: Sequence[int],
    target_ids: Sequence[int],
    target_weights_as_tensor: Array,
    nodes_missing_value_tracks_true: Sequence[int] = (),
) -> dict[str, Any]:
    def keys(trees: Sequence[int], nodes: Sequence[int]) -> Array:
        return np.asarray(np.array(trees, np.int64) << 32 | np.array(nodes, np.int64))

    own = keys(nodes_treeids, nodes_nodeids)
    order = own.argsort()

    def places(trees: Sequence[int], nodes: Sequence[int]) -> Array:
        found: Array = order[own.searchsorted(keys(trees, nodes), sorter=order)]
        return found

    is_leaf = np.array([mode == "LEAF" for mode in nodes_modes])
    sides = [places(nodes_treeids, side) for side in (nodes_falsenodeids, nodes_truenodeids)]
    children = np.where(is_leaf, np.arange(len(own)), sides).T
    values = np.zeros((len(own), n_targets), np.float32)
    np.add.at(
        values,
        (places(target_treeids, target_nodeids), np.array(target_ids)),
        target_weights_as_tensor,
    )
    roots: Array = np.flatnonzero(np.diff(nodes_treeids, prepend=-1))
    level, depth = roots, 0
    while len(level := children[level[~is_leaf[level]]].ravel()):
        depth += 1
        if depth > len(own) or len(level) > len(own):
            raise ValueError("the nodes of a tree form a loop")
    features = np.array(nodes_featureids, np.intp)
    gaps_pass = np.array(nodes_missing_value_tracks_true or [0] * len(own), bool)
    thresholds = nodes_values_as_tensor
    return {
        "forest": Forest(roots, features, thresholds, children.ravel(), values, depth, gaps_pass)
    }


def _summed_leaves(tape: Tape, x: Array, forest: Forest) -> Array:
    starts, flat = np.arange(0, x.size, x.shape[1])[:, None], x.ravel()
    nodes = np.broadcast_to(forest.roots, (len(x), len(forest.roots)))
    has_gaps = np.isnan(flat).any()
    for _ in range(forest.depth):
        tested = flat.take(starts + forest.features.take(nodes))
        passed = tested <= forest.thresholds.take(nodes)
        if has_gaps:
            passed |= np.isnan(tested) & forest.gaps_pass.take(nodes)
        nodes = forest.children.take(2 * nodes + passed)
    rows = max(1, BLOCK_VALUES // (len(forest.roots) * forest.values.shape[1]))
    blocks = (nodes[start : start + rows] for start in range(0, len(x), rows))
    return np.concatenate([forest.values.take(block, 0).sum(1) for block in blocks])


OPERATORS["TreeEnsembleRegressor"] = Operator(
    _summed_leaves, only={"nodes_modes": ("BRANCH_LEQ", "LEAF")}, prepare=_forest
)
