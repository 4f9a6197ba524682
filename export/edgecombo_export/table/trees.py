"""Decision trees, forests and gradient boosting, which branch exactly as scikit-learn's do."""

from collections.abc import Sequence
from itertools import cycle
from typing import Any, NamedTuple

import numpy as np
from onnx import numpy_helper
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import GradientBoostingClassifier, HistGradientBoostingClassifier

from edgecombo_export.graph import Value
from edgecombo_export.table.features import TableFeatures, dense
from edgecombo_export.table.outputs import ClassifierOutputs
from edgecombo_export.table.transformers import refuse_text, transformed
from edgecombo_runtime.arrays import Array


class Tree(NamedTuple):
    """One entry a node. `values` has a column a class.

    Rows go left where feature <= threshold, or where it is NaN and `gaps_left`.
    """

    is_leaf: Array
    feature: Array
    threshold: Array
    left: Array
    right: Array
    values: Array
    gaps_left: Array
    training_rows: Array


def add_forest(forest: Any, features: TableFeatures) -> ClassifierOutputs:
    fitted = [tree.tree_ for tree in getattr(forest, "estimators_", [forest])]
    trees = [_from_sklearn(tree, tree.value[:, 0]) for tree in fitted]
    return ClassifierOutputs.of_probabilities(
        _summed(trees, features, np.float32) / float(len(trees))
    )


def add_gradient_boosting(
    model: GradientBoostingClassifier, features: TableFeatures
) -> ClassifierOutputs | None:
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


def add_histogram_boosting(
    model: HistGradientBoostingClassifier, features: TableFeatures
) -> ClassifierOutputs | None:
    if model.is_categorical_ is not None:
        features = transformed(features, model._preprocessor)
    refuse_text(features, model)
    predictors = [predictor for stage in model._predictors for predictor in stage]
    nodes = [predictor.nodes.copy() for predictor in predictors]
    if any(each["is_categorical"].any() for each in nodes):
        features = _with_category_tests(features, predictors, nodes)
    to_logits = _to_logits(len(model.classes_))
    trees = list(map(_from_histogram, nodes, cycle(to_logits)))
    start = model._baseline_prediction @ to_logits
    source = features.source
    dtype = features.dtype if features.steps or source.rounded else source.dtype
    return ClassifierOutputs.of_logits(_summed(trees, features, dtype) + start)


def _with_category_tests(
    features: TableFeatures, predictors: list[Any], nodes: list[Array]
) -> TableFeatures:
    """Add a column for each test of a set of categories, and change `nodes` to read those.

    It is 0 for left and 1 for right, from a table with a place for each code, and last for a gap.
    """
    tests: dict[tuple[int, bytes], int] = {}
    bitsets = np.vstack([predictor.raw_left_cat_bitsets for predictor in predictors])
    gap = int(np.flatnonzero(_bits(bitsets).any(axis=0)).max(initial=0)) + 2
    for predictor, tree in zip(predictors, nodes, strict=True):
        for node in np.flatnonzero(tree["is_categorical"] & (tree["is_leaf"] == 0)):
            left = _bits(predictor.raw_left_cat_bitsets[tree["bitset_idx"][node]])
            right = 1 - np.append(np.pad(left, (0, 1))[:gap], tree["missing_go_to_left"][node])
            test = int(tree["feature_idx"][node]), right.astype(np.uint8).tobytes()
            tree["feature_idx"][node] = features.width + tests.setdefault(test, len(tests))
            tree["num_threshold"][node] = 0.5
    build, (x, dtype) = features.build, features.tensor()
    columns, tables = zip(*tests, strict=True)
    codes = x.op("Gather", np.array(columns, np.int32), axis=1).cast(np.float32)
    codes = codes.op("IsNaN").op("Where", float(gap), codes.op("Min", gap - 1.0))
    places = codes.cast(np.int32) + np.arange(len(tests), dtype=np.int32) * np.int32(gap + 1)
    sides = build.graph.op("Gather", np.frombuffer(b"".join(tables), np.uint8), places)
    sample = np.pad(dense(features.sample), [(0, 0), (0, len(tests))])
    return TableFeatures.at(build, x.op("Concat", sides.cast(dtype), axis=1), dtype, sample)


def _bits(bitsets: Array) -> Array:
    return np.unpackbits(bitsets.astype("<u4").view(np.uint8), axis=-1, bitorder="little")


def _to_logits(classes: int) -> Array:
    """From each of a stage's trees to the classes. With two classes, one tree is for the second."""
    return np.eye(classes)[1:] if classes == 2 else np.eye(classes)


def _from_sklearn(tree: Any, values: Array) -> Tree:
    left, right = tree.children_left, tree.children_right
    gaps = tree.missing_go_to_left, tree.n_node_samples
    return Tree(left < 0, tree.feature, tree.threshold, left, right, values, *gaps)


def _from_histogram(nodes: Array, column: Array) -> Tree:
    split = (nodes[name] for name in ("feature_idx", "num_threshold", "left", "right"))
    values, gaps = np.outer(nodes["value"], column), (nodes["missing_go_to_left"], nodes["count"])
    feature, threshold, left, right = split
    return Tree(nodes["is_leaf"] > 0, feature, threshold, left, right, values, *gaps)


def _learned_gaps(tree: Tree) -> bool:
    """A tree that saw no gaps sends them the way that most rows went."""
    splits = ~tree.is_leaf
    left, right = tree.training_rows[tree.left[splits]], tree.training_rows[tree.right[splits]]
    unusual = (left != right) & (tree.gaps_left[splits] != (left > right))
    return bool(unusual.any() or np.isinf(tree.threshold[splits]).any())


def _summed(trees: Sequence[Tree], features: TableFeatures, dtype: Any) -> Value:
    """The sum of the leaves that a row reaches, comparing in `dtype`."""
    features.build.learned_gaps |= any(map(_learned_gaps, trees))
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
        nodes_missing_value_tracks_true=np.where(nodes.is_leaf, 0, nodes.gaps_left).tolist(),
        target_treeids=tree_ids[leaves].tolist(),
        target_nodeids=node_ids[leaves].tolist(),
        target_ids=targets.tolist(),
        **{f"{name}_as_tensor": numpy_helper.from_array(array) for name, array in floats.items()},
    )
