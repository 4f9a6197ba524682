"""A tree ensemble as table look-ups: each step takes all the trees one level down."""

from typing import Any

import numpy as np
from onnx import numpy_helper

from edgecombo_export.c.tensors import Tensor, UnsupportedError, constant, joined
from edgecombo_runtime.arrays import Array


def walk_trees(x: Tensor, attributes: dict[str, Any]) -> Tensor:
    """The output of ONNX's TreeEnsembleRegressor, for one row."""
    modes = np.array(attributes["nodes_modes"])
    summed = attributes.get("aggregate_function", b"SUM") == b"SUM"
    plain = attributes.get("post_transform", b"NONE") == b"NONE"
    if not (summed and plain and set(modes) <= {b"LEAF", b"BRANCH_LEQ"}):
        raise UnsupportedError("trees other than sums of leaves under splits by <=")
    trees, is_leaf = np.array(attributes["nodes_treeids"]), modes == b"LEAF"
    order, roots, depth = _breadth_first(attributes, is_leaf)
    trees, is_leaf = trees[order], is_leaf[order]
    # A branch's children are neighbours. A leaf leads to itself, as nothing passes its threshold.
    left = np.where(is_leaf, np.arange(len(order)), roots + 2 * np.cumsum(~is_leaf) - 2)
    thresholds = np.minimum(_floats(attributes, "nodes_values")[order], np.finfo(x.dtype).max)
    thresholds = np.where(is_leaf, np.inf, thresholds)
    features, x = np.array(attributes["nodes_featureids"])[order], x.reshape(x.size)
    goes_left = np.array(attributes.get("nodes_missing_value_tracks_true", []), bool)
    if len(goes_left):
        # A missing cell is lowest in one copy of the row, and highest in another.
        features = np.where(goes_left[order], features, features + x.size)
        x = joined(
            [x.op("IsNaN").op("Where", constant(end, x.dtype), x) for end in (-np.inf, np.inf)]
        )
    tables = constant(features, np.int32), constant(thresholds, x.dtype), constant(left, np.int32)
    at = constant(np.arange(roots), np.int32)
    for _ in range(depth):
        feature, threshold, child = (table.take(at) for table in tables)
        at = child + x.take(feature).op("Greater", threshold).cast(np.int32)
    total = _sum_of_leaves(at, _leaf_values(attributes)[order], trees)
    return (total + _floats(attributes, "base_values", [0])).reshape(1, -1)


def _floats(attributes: dict[str, Any], name: str, default: list[float] | None = None) -> Array:
    tensor = attributes.get(f"{name}_as_tensor")
    return numpy_helper.to_array(tensor) if tensor else np.array(attributes.get(name, default))


def _positions(attributes: dict[str, Any], trees: str, nodes: str) -> Array:
    """Where the nodes that two attributes name stand in the list of all nodes."""
    keys, wanted = (
        np.array(attributes[tree], np.int64) << 32 | np.array(attributes[node])
        for tree, node in (("nodes_treeids", "nodes_nodeids"), (trees, nodes))
    )
    order = keys.argsort()
    return np.asarray(order[np.searchsorted(keys, wanted, sorter=order)])


def _breadth_first(attributes: dict[str, Any], is_leaf: Array) -> tuple[Array, int, int]:
    """The nodes level by level, the number of roots, and the greatest depth."""
    sides = ("nodes_truenodeids", "nodes_falsenodeids")
    children = np.stack([_positions(attributes, "nodes_treeids", side) for side in sides], axis=1)
    levels = [np.setdiff1d(np.arange(len(is_leaf)), children[~is_leaf])]
    while len(branches := levels[-1][~is_leaf[levels[-1]]]):
        levels.append(children[branches].ravel())
    return np.concatenate(levels), len(levels[0]), len(levels) - 1


def _leaf_values(attributes: dict[str, Any]) -> Array:
    values = np.zeros((len(attributes["nodes_treeids"]), attributes["n_targets"]), np.float32)
    leaves = _positions(attributes, "target_treeids", "target_nodeids")
    np.add.at(values, (leaves, attributes["target_ids"]), _floats(attributes, "target_weights"))
    return values


def _sum_of_leaves(at: Tensor, values: Array, trees: Array) -> Tensor:
    serves = np.zeros((trees.max() + 1, values.shape[1]), bool)
    np.logical_or.at(serves, trees, values != 0)
    if serves.sum(axis=1).max() <= 1:
        # In boosting, a tree adds to one class only.
        return constant(values.sum(axis=1)).take(at).reshape(1, -1) @ serves[trees[: at.size]]
    distinct, kinds = np.unique(values, axis=0, return_inverse=True)
    leaves = constant(distinct).take(constant(kinds.ravel(), np.int32).take(at), axis=0)
    return leaves.op("ReduceSum", [0])
