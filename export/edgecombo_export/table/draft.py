"""From a fitted scikit-learn classifier to the draft of a table model."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import _safe_indexing

from edgecombo_export.draft import FLOAT_TOLERANCE, Draft
from edgecombo_export.table.features import Categories, TableBuild, TableFeatures, dense
from edgecombo_export.table.members import add_classifier, naming
from edgecombo_export.table.sample import (
    checked_rows,
    columns_with_gaps,
    text_columns,
    with_crossed_rows,
    with_every_class,
)
from edgecombo_export.table.structure import as_float64, ensemble_parts, reach_core, unwrap
from edgecombo_export.table.verify import EstimatorAnswers, warn_of_ties
from edgecombo_runtime.errors import ExportError, InputError
from edgecombo_runtime.table import TableModel

MIN_INT8_AGREEMENT = 0.9
# The most that int8 may take, on average, from the probability of any one class on its own rows.
MAX_INT8_CLASS_LOSS = 0.1
# Rows that are not in the sample may be rounded a little worse than any that is.
SAFETY = 2.5
# The runtime takes as many rows at once as keep the widest tensor in the processor's cache.
BLOCK_VALUES = 2**18
# A feature this many deviations from zero would lose too many digits in float32.
FLOAT64_BEYOND = 100
# Building a graph needs examples for their ranges alone.
CALIBRATION_ROWS = 4000


def draft_table(estimator: Any, sample: Any, precision: str = "float32") -> Draft[TableModel]:
    """`sample` holds rows like those that the device will see.

    A float model takes and computes float32 if that agrees with the estimator, and else float64.
    """
    if precision not in ("float32", "int8"):
        raise InputError(f'the precision is "float32" or "int8", not {precision!r}')
    rows = checked_rows(estimator, sample)
    if precision == "int8":
        draft = _drafted(EstimatorAnswers(estimator, rows), int8=True)
        if draft.metadata["precision"] == "int8":
            return draft
    reference = EstimatorAnswers(estimator, with_crossed_rows(rows))
    tolerance = FLOAT_TOLERANCE / SAFETY
    for wide_input in (False, True):
        draft = _drafted(reference, wide_input=wide_input)
        if reference.compare(draft.load(), tolerance).error <= tolerance:
            return draft
    return _drafted(reference, wide_input=True, work=np.float64)


def sketch_table(estimator: Any, sample: Any, precision: str = "float32") -> Draft[TableModel]:
    """The float32 or int8 draft, to count its cost. It is not checked, nor calibrated for int8."""
    rows = checked_rows(estimator, sample)
    return _drafted(EstimatorAnswers(estimator, rows), int8=precision == "int8", sketch=True)


def _drafted(
    reference: EstimatorAnswers, *, wide_input: bool = False, **settings: Any
) -> Draft[TableModel]:
    """`settings` are those of `TableBuild`."""
    estimator, rows = reference.estimator, reference.rows
    build, examples = TableBuild(**settings), rows
    if len(rows) > CALIBRATION_ROWS:
        examples = _safe_indexing(rows, with_every_class(reference.labels, CALIBRATION_ROWS))
    graph, labels = build.graph, np.asarray(estimator.classes_).tolist()
    dtype = dense(examples).dtype.type if wide_input else np.float32
    x = graph.input("features", ["rows", rows.shape[1]], dtype)
    categories: Categories = [[] if text else None for text in text_columns(rows)]
    features = TableFeatures.at(build, x, dtype, examples, categories)
    with graph.stage("members"):
        outputs = add_classifier(estimator, features)
    source = features.source
    if build.wants_float64_work and build.work != np.float64:
        return _drafted(reference, wide_input=True, **settings | {"work": np.float64})
    if source.rounded and (build.wants_float64 or source.offset > FLOAT64_BEYOND):
        return _drafted(reference, wide_input=True, **settings)
    graph.output("probabilities", outputs.probabilities, ["rows", len(labels)])
    if outputs.choice:
        graph.output("choice", outputs.choice, ["rows", len(labels)])
    metadata = {
        "kind": "table",
        "labels": labels,
        "features": rows.shape[1],
        "columns": list(rows.columns) if hasattr(rows, "columns") else None,
        "block_rows": int(np.clip(BLOCK_VALUES // build.widest, 8, 1024)),
        "precision": "int8" if build.quantised else "float32",
        **_describe_members(unwrap(estimator)[1]),
    }
    if features.has_text:
        metadata["categories"] = categories
    has_gaps = build.learned_gaps or np.asarray(pd.isna(rows)).any()
    if has_gaps and not build.sketch:
        metadata["gaps"] = columns_with_gaps(estimator, rows)
    if build.holds_training_rows:
        metadata["holds_training_rows"] = True
    # Runtimes of version 1 know neither categories nor gaps, nor which way trees send a gap.
    has_trees = any(node.op_type == "TreeEnsembleRegressor" for node in graph.nodes)
    version = 2 if features.has_text or has_gaps or has_trees else 1
    verify = _verify_int8 if build.quantised else _verify_float
    return Draft(graph, metadata, partial(verify, reference), version)


def _describe_members(core: Any) -> dict[str, Any]:
    ensemble = ensemble_parts(core)
    if ensemble is None:
        return {"members": [{"name": type(core).__name__, "weight": 1.0}], "combiner": None}
    weights = np.round(ensemble.weights, 4).tolist()
    members = [{"name": n, "weight": w} for n, w in zip(ensemble.members, weights, strict=True)]
    return {"members": members, "combiner": ensemble.combiner}


def _verify_float(reference: EstimatorAnswers, model: TableModel) -> None:
    comparison = reference.compare(model)
    if comparison.error <= FLOAT_TOLERANCE:
        warn_of_ties(comparison, len(reference.rows))
        return
    core, rows = reach_core(reference.estimator, reference.rows)
    if ensemble := ensemble_parts(core):
        for name, member in ensemble.members.items():
            with naming(name):
                alone = draft_table(member, as_float64(rows))
                alone.verify(alone.load())
    found = "other labels" if comparison.error == 1 else f"errors of up to {comparison.error:.2g}"
    raise ExportError(
        f"the exported {type(core).__name__} would give {found} on the sample, "
        f"and only {FLOAT_TOLERANCE:g} is allowed: no file was written"
    )


def _verify_int8(reference: EstimatorAnswers, model: TableModel) -> None:
    labels, probabilities = model.predict_with_proba(np.asarray(reference.rows))
    agreement = np.mean(labels == reference.labels)
    if agreement < MIN_INT8_AGREEMENT:
        raise ExportError(
            f"in int8 the model agrees with the estimator on only {agreement:.1%} of the sample: "
            "export it as float32"
        )
    for place, label in enumerate(model.labels):
        own = reference.labels == label
        losses = reference.probabilities[own, place] - probabilities[own, place]
        if own.any() and losses.mean() > MAX_INT8_CLASS_LOSS:
            raise ExportError(
                f"in int8 the probability of {label!r} falls by {losses.mean():.2f} on that "
                "class's rows of the sample: export it as float32"
            )
