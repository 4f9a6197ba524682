"""From a fitted scikit-learn classifier to the draft of a table model."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted

from edgecombo_export.draft import FLOAT_TOLERANCE, Draft
from edgecombo_export.table.features import Build, Features, dense
from edgecombo_export.table.members import add_classifier, naming
from edgecombo_export.table.structure import as_float64, panel_of, reach_core, unwrap
from edgecombo_export.table.verify import Reference, warn_of_ties
from edgecombo_runtime.errors import ExportError, InputError

MIN_INT8_AGREEMENT = 0.9
# Rows that are not in the sample may be rounded a little worse than any that is.
SAFETY = 2.5
# The runtime takes as many rows at once as keep the widest tensor in the processor's cache.
BLOCK_VALUES = 2**18
CROSSED_ROWS = 300
# A feature this many deviations from zero would lose too many digits in float32.
FLOAT64_BEYOND = 100
# Building a graph needs examples for their ranges alone.
CALIBRATION_ROWS = 4000


def draft_table(estimator: Any, sample: Any, precision: str = "float32") -> Draft:
    """`sample` holds rows like those that the device will see.

    A float model takes and computes float32 if that agrees with the estimator, and else float64.
    """
    if precision not in ("float32", "int8"):
        raise InputError(f'the precision is "float32" or "int8", not {precision!r}')
    rows = _checked_rows(estimator, sample)
    if precision == "int8":
        draft = _drafted(Reference(estimator, rows), int8=True)
        if draft.metadata["precision"] == "int8":
            return draft
    reference = Reference(estimator, _with_crossed_rows(rows))
    tolerance = FLOAT_TOLERANCE / SAFETY
    for wide_input in (False, True):
        draft = _drafted(reference, wide_input=wide_input)
        if reference.compare(draft.load(), tolerance).error <= tolerance:
            return draft
    return _drafted(reference, wide_input=True, work=np.float64)


def sketch_table(estimator: Any, sample: Any, precision: str = "float32") -> Draft:
    """The float32 or int8 draft, without running the estimator: enough to count its cost."""
    rows = _checked_rows(estimator, sample)
    return _drafted(Reference(estimator, rows), int8=precision == "int8")


def _drafted(
    reference: Reference, *, int8: bool = False, wide_input: bool = False, work: Any = np.float32
) -> Draft:
    estimator, rows = reference.estimator, reference.rows
    examples = rows[:: -(-len(rows) // CALIBRATION_ROWS)]
    build = Build(int8, work)
    graph, labels = build.graph, np.asarray(estimator.classes_).tolist()
    dtype = dense(examples).dtype.type if wide_input else np.float32
    x = graph.input("features", ["rows", rows.shape[1]], dtype)
    features = Features.at(build, x, dtype, examples)
    with graph.stage("members"):
        answer = add_classifier(estimator, features)
    source = features.source
    if source.rounded and (build.wants_float64 or source.offset > FLOAT64_BEYOND):
        return _drafted(reference, int8=int8, wide_input=True, work=work)
    graph.output("probabilities", answer.probabilities, ["rows", len(labels)])
    if answer.choice:
        graph.output("choice", answer.choice, ["rows", len(labels)])
    metadata = {
        "kind": "table",
        "labels": labels,
        "features": rows.shape[1],
        "columns": list(rows.columns) if hasattr(rows, "columns") else None,
        "block_rows": int(np.clip(BLOCK_VALUES // build.widest, 8, 1024)),
        "precision": "int8" if build.quantised else "float32",
        **_describe_members(unwrap(estimator)[1]),
    }
    verify = _verify_int8 if build.quantised else _verify_float
    return Draft(graph, metadata, partial(verify, reference))


def _describe_members(core: Any) -> dict[str, Any]:
    panel = panel_of(core)
    if panel is None:
        return {"members": [{"name": type(core).__name__, "weight": 1.0}], "combiner": None}
    weights = np.round(panel.weights, 4).tolist()
    members = [{"name": n, "weight": w} for n, w in zip(panel.members, weights, strict=True)]
    return {"members": members, "combiner": panel.combiner}


def _verify_float(reference: Reference, model: Any) -> None:
    comparison = reference.compare(model)
    if comparison.error <= FLOAT_TOLERANCE:
        warn_of_ties(comparison, len(reference.rows))
        return
    core, rows = reach_core(reference.estimator, reference.rows)
    if panel := panel_of(core):
        for name, member in panel.members.items():
            with naming(name):
                alone = draft_table(member, as_float64(rows))
                alone.verify(alone.load())
    found = "other labels" if comparison.error == 1 else f"errors of up to {comparison.error:.2g}"
    raise ExportError(
        f"the exported {type(core).__name__} would give {found} on the sample, "
        f"and only {FLOAT_TOLERANCE:g} is allowed: no file was written"
    )


def _verify_int8(reference: Reference, model: Any) -> None:
    agreement = np.mean(model.predict(dense(reference.rows)) == reference.labels)
    if agreement < MIN_INT8_AGREEMENT:
        raise ExportError(
            f"in int8 the model agrees with the estimator on only {agreement:.1%} of the sample: "
            "export it as float32"
        )


def _checked_rows(estimator: Any, sample: Any) -> Any:
    """The sample as the estimator takes it: floats, under its column names if it has any."""
    name = type(estimator).__name__
    try:
        check_is_fitted(estimator)
    except (NotFittedError, TypeError) as error:
        raise ExportError(f"{name} is not a fitted scikit-learn classifier") from error
    classes = getattr(estimator, "classes_", None)
    if classes is None or isinstance(classes, list):
        raise ExportError(f"{name} is not a classifier with one label a row")
    if not all(isinstance(label, str | int | float) for label in classes.tolist()):
        raise ExportError("labels must be text, numbers or booleans")
    columns = getattr(estimator, "feature_names_in_", None)
    if columns is not None and hasattr(sample, "columns"):
        if missing := [column for column in columns if column not in sample.columns]:
            raise InputError(f"the sample lacks the column {missing[0]!r}")
        sample = sample[list(columns)]
    try:
        rows = dense(sample)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"a model's features are numbers, and the sample's are not: {error}"
        ) from error
    width = getattr(estimator, "n_features_in_", rows.shape[-1])
    if rows.ndim != 2 or rows.shape[1] != width or not len(rows):
        raise InputError(f"the sample must be rows of {width} features, not {rows.shape}")
    if not np.isfinite(rows).all():
        raise InputError(
            "the sample holds NaN or infinity, which a model refuses: leave those rows out"
        )
    if np.ndim(estimator.predict(_named(rows[:1], columns))) != 1:
        raise ExportError(f"{name} is not a classifier with one label a row")
    return _named(rows, columns)


def _named(rows: Any, columns: Any) -> Any:
    return rows if columns is None else pd.DataFrame(rows, columns=columns)


def _with_crossed_rows(rows: Any) -> Any:
    """Add rows that take each value from one of two others: training rows flatter trees and kNN."""
    values, random = dense(rows), np.random.default_rng(0)
    first, second = values[random.integers(len(values), size=(2, CROSSED_ROWS))]
    crossed = np.where(random.random(first.shape) < 0.25, second, first)
    return _named(np.vstack([values, crossed]), getattr(rows, "columns", None))
