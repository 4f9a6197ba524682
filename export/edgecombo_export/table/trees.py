"""Decision trees, forests and gradient boosting, which branch exactly as scikit-learn's do."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from onnx import numpy_helper
from sklearn.dummy import DummyClassifier

from edgecombo_export.graph import Value
from edgecombo_export.table.features import TableFeatures
from edgecombo_export.table.outputs import ClassifierOutputs
from edgecombo_runtime.arrays import Array


class Tree(NamedTuple):
    """One entry a node. Rows go left where feature <= threshold; `values` has a column a class."""

    is_leaf: Array
    feature: Array
    threshold: Array
    left: Array
    right: Array
    values: Array


def add_forest(forest: Any, features: TableFeatures) -> ClassifierOutputs:
    fitted = [tree.tree_ for tree in getattr(forest, "estimators_", [forest])]
    trees = [_from_sklearn(tree, tree.value[:, 0]) for tree in fitted]
    return ClassifierOutputs.of_probabilities(
        _summed(trees, features, np.float32) / float(len(trees))
    )


def add_gradient_boosting(model: Any, features: TableFeatures) -> ClassifierOutputs | None:
    if model.init_ != "zero" and not isinstance(model.init_, DummyClassifier):
        return None
    to_logits = _to_logits(len(model.classes_))
    trees = [
        _from_sklearn(tree.tree_, model.learning_rate * tree.tree_.value[:, 0] * column)
        for stage in model.estimators_
        for tree, column in zip(stage, to_logits, strict=True)
    ]
    start = model._raw_predict_init(np.zeros((1, features.width), np.float32)) @ to_logits
    scores = _summed(trees, features, np.float32) + start
    logits = scores * 2.0 if model.loss == "exponential" else scores
    return ClassifierOutputs(logits.op("Softmax", axis=-1), logits, scores)


def add_histogram_boosting(model: Any, features: TableFeatures) -> ClassifierOutputs | None:
    if model.is_categorical_ is not None:
        return None
    to_logits = _to_logits(len(model.classes_))
    trees = [
        _from_histogram(predictor.nodes, column)
        for stage in model._predictors
        for predictor, column in zip(stage, to_logits, strict=True)
    ]
    start = model._baseline_prediction @ to_logits
    return ClassifierOutputs.of_logits(_summed(trees, features, features.dtype) + start)


def _to_logits(classes: int) -> Array:
    """From each of a stage's trees to the classes. With two classes, one tree is for the second."""
    return np.eye(classes)[1:] if classes == 2 else np.eye(classes)


def _from_sklearn(tree: Any, values: Array) -> Tree:
    left, right = tree.children_left, tree.children_right
    return Tree(left < 0, tree.feature, tree.threshold, left, right, values)


def _from_histogram(nodes: Array, column: Array) -> Tree:
    fields = (nodes[name] for name in ("feature_idx", "num_threshold", "left", "right"))
    feature, threshold, left, right = fields
    return Tree(
        nodes["is_leaf"] > 0, feature, threshold, left, right, np.outer(nodes["value"], column)
    )


def _summed(trees: Sequence[Tree], features: TableFeatures, dtype: Any) -> Value:
    """The sum of the leaves that a row reaches, comparing in `dtype`."""
    nodes = Tree(*map(np.concatenate, zip(*trees, strict=True)))
    tree_ids = np.repeat(np.arange(len(trees)), [len(tree.left) for tree in trees])
    node_ids = np.concatenate([np.arange(len(tree.left)) for tree in trees])
    listed = nodes.is_leaf[:, None] & (nodes.values != 0)
    listed[nodes.is_leaf & ~listed.any(axis=1), 0] = True
    leaves, targets = np.nonzero(listed)
    thresholds = nodes.threshold.astype(dtype)
    # Rounded down, a threshold parts float32 numbers just as it did in float64.
    thresholds = np.where(
        thresholds > nodes.threshold, np.nextafter(thresholds, -np.inf), thresholds
    )
    weights = nodes.values[leaves, targets].astype(dtype)
    floats = {"nodes_values": thresholds, "target_weights": weights}
    return features.exact(dtype).op(
        "TreeEnsembleRegressor",
        domain="ai.onnx.ml",
        n_targets=nodes.values.shape[1],
        nodes_treeids=tree_ids.tolist(),
        nodes_nodeids=node_ids.tolist(),
        nodes_modes=np.where(nodes.is_leaf, "LEAF", "BRANCH_LEQ").tolist(),
        nodes_featureids=np.where(nodes.is_leaf, 0, nodes.feature).tolist(),
        nodes_truenodeids=np.where(nodes.is_leaf, 0, nodes.left).tolist(),
        nodes_falsenodeids=np.where(nodes.is_leaf, 0, nodes.right).tolist(),
        target_treeids=tree_ids[leaves].tolist(),
        target_nodeids=node_ids[leaves].tolist(),
        target_ids=targets.tolist(),
        **{f"{name}_as_tensor": numpy_helper.from_array(array) for name, array in floats.items()},
    )
