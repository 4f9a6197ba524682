"""Estimators that have no graph of ours go through skl2onnx, and are checked on the way."""

import warnings
from typing import Any

import numpy as np
import onnx
from sklearn.base import BaseEstimator, is_classifier

from edgecombo_export.draft import FLOAT_TOLERANCE
from edgecombo_export.graph import IR_VERSION, OPSETS, Value
from edgecombo_export.table.features import TableFeatures, dense
from edgecombo_runtime.arrays import Array
from edgecombo_runtime.engines import open_engine
from edgecombo_runtime.errors import ExportError

ROW_ATTRIBUTES = {"support_vectors_", "_fit_X", "X_fit_", "X_train_", "component_indices_"}


def inline(estimator: Any, features: TableFeatures, expected: Array) -> tuple[Value, Any]:
    """The estimator's last output, and its type: the narrowest in which it gives `expected`."""
    rows = dense(features.sample)
    features.build.holds_training_rows |= _keeps_rows(estimator)
    causes = []
    for dtype in (np.float32, np.float64):
        try:
            model = _converted(estimator, rows[:1].astype(dtype))
            engine = open_engine(model.SerializeToString(), "onnxruntime")
            got = engine.run({"X": np.ascontiguousarray(rows, dtype)})[-1]
        except Exception as error:  # skl2onnx raises errors of every kind
            causes.append(f"cannot convert it ({' '.join(str(error).split())[:160]})")
            continue
        allowed = FLOAT_TOLERANCE * np.maximum(
            np.nanstd(expected, axis=0), is_classifier(estimator)
        )
        if got.shape == expected.shape and np.isclose(got, expected, 0, allowed + 1e-7, True).all():
            kept = np.float64 if got.dtype == np.float64 else np.float32
            value = _copied_in(model, features.exact(dtype))
            return features.build.cast(value, got.dtype, kept), kept
        causes.append("converts it to a graph that answers differently")
    raise ExportError(
        f"edgecombo has no graph for {type(estimator).__name__}, and skl2onnx {causes[0]}"
    )


def _keeps_rows(part: Any) -> bool:
    """Whether an estimator, or one inside it, keeps neighbours, support vectors or the like."""
    if isinstance(part, list | tuple):
        return any(map(_keeps_rows, part))
    if not isinstance(part, BaseEstimator):
        return False
    return bool(ROW_ATTRIBUTES & vars(part).keys()) or _keeps_rows(list(vars(part).values()))


def _converted(estimator: Any, row: Array) -> onnx.ModelProto:
    classifier = is_classifier(estimator) and hasattr(estimator, "predict_proba")
    with warnings.catch_warnings(action="ignore"):
        # It takes a second to import, and most exports do without it.
        from skl2onnx import to_onnx

        options = {id(estimator): {"zipmap": False}} if classifier else None
        model: onnx.ModelProto = to_onnx(estimator, row, target_opset=OPSETS, options=options)
    if others := {node.domain for node in model.graph.node} - set(OPSETS):
        raise ExportError(f"it needs operators of {', '.join(sorted(others))}")
    model.ir_version = IR_VERSION
    for opset in model.opset_import:
        opset.version = OPSETS.get(opset.domain, opset.version)
    return model


def _copied_in(model: onnx.ModelProto, x: Value) -> Value:
    graph = x.graph
    theirs = onnx.compose.add_prefix_graph(model.graph, f"{graph.fresh_name()}_")
    graph.constants |= {tensor.name: tensor for tensor in theirs.initializer}
    graph.nodes.append(onnx.helper.make_node("Identity", [x.name], [theirs.input[0].name]))
    for node in theirs.node:
        node.name = f"members{graph.fresh_name()}"
    graph.nodes.extend(theirs.node)
    return Value(graph, theirs.output[-1].name)
