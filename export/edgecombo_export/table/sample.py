"""The rows that a table model is calibrated and verified on."""

import warnings
from typing import Any

import numpy as np
import pandas as pd
from sklearn.exceptions import NotFittedError
from sklearn.utils import _safe_indexing
from sklearn.utils.validation import check_is_fitted

from edgecombo_export.table.features import dense
from edgecombo_runtime.arrays import Array
from edgecombo_runtime.errors import ExportError, InputError

CROSSED_ROWS = 300
# However rare a class, this many of its rows are calibrated on.
ROWS_A_CLASS = 20
# What pandas calls the contents of a column that a graph can take as it is.
NUMERIC = {"floating", "integer", "mixed-integer-float", "decimal", "boolean", "empty"}


def checked_rows(estimator: Any, sample: Any) -> Any:
    """The sample as the estimator takes it, under its column names if it has any."""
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
    rows = _as_rows(estimator, sample)
    if np.isinf(dense(rows)).any():
        raise InputError("the sample holds infinity, which a model refuses: leave those rows out")
    gaps = np.asarray(pd.isna(rows))
    try:
        labels = estimator.predict(_safe_indexing(rows, np.unique(gaps.argmax(axis=0))))
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} refuses the sample: {str(error).splitlines()[0]}") from error
    if np.ndim(labels) != 1:
        raise ExportError(f"{name} is not a classifier with one label a row")
    return rows


def text_columns(rows: Any) -> list[bool]:
    """Whether each column holds something other than numbers, such as text or dates."""
    if isinstance(rows, np.ndarray) and rows.dtype.kind in "biuf":
        return [False] * rows.shape[1]
    frame = pd.DataFrame(rows)
    return [
        dtype.kind not in "biuf"
        and pd.api.types.infer_dtype(frame.iloc[:, place].dropna().astype(object)) not in NUMERIC
        for place, dtype in enumerate(frame.dtypes)
    ]


def columns_with_gaps(estimator: Any, rows: Any) -> list[int]:
    """The columns in which the estimator takes NaN."""

    def takes(places: list[int]) -> bool:
        row = pd.DataFrame(rows[:1]).copy()
        for place in places:
            row.isetitem(place, pd.Series(np.nan, row.index, object if text[place] else float))
        try:
            estimator.predict(row if hasattr(rows, "columns") else row.to_numpy())
        except TypeError, ValueError:
            return False
        return True

    def among(places: list[int]) -> list[int]:
        if takes(places):
            return places
        half = len(places) // 2
        return among(places[:half]) + among(places[half:]) if half else []

    text = text_columns(rows)
    with warnings.catch_warnings(action="ignore"):
        return among(list(range(len(text))))


def with_every_class(labels: Array, count: int) -> Array:
    """The places of about `count` evenly spread rows, and of some more for each rare class."""
    spread = np.arange(0, len(labels), -(-len(labels) // count))
    firsts = pd.Series(labels).groupby(labels).head(ROWS_A_CLASS).index
    return np.union1d(spread, firsts)


def with_crossed_rows(rows: Any) -> Any:
    """Add rows that take each value from one of two others: training rows flatter trees and kNN."""
    values, random = np.asarray(rows), np.random.default_rng(0)
    first, second = values[random.integers(len(values), size=(2, CROSSED_ROWS))]
    values = np.vstack([values, np.where(random.random(first.shape) < 0.25, second, first)])
    if not hasattr(rows, "columns"):
        return values
    frame = pd.DataFrame(values, columns=rows.columns, dtype=values.dtype)
    return frame.astype(rows.dtypes) if values.dtype == object else frame


def _as_rows(estimator: Any, sample: Any) -> Any:
    """Floats, unless a column holds text."""
    columns = getattr(estimator, "feature_names_in_", None)
    if hasattr(sample, "columns"):
        if missing := [name for name in (() if columns is None else columns) if name not in sample]:
            raise InputError(f"the sample lacks the column {missing[0]!r}")
        rows = sample if columns is None else sample[list(columns)]
    elif hasattr(sample, "toarray"):
        rows = sample.toarray()
    else:
        rows = sample if isinstance(sample, np.ndarray) else np.array(sample, object)
    width = getattr(estimator, "n_features_in_", rows.shape[-1])
    if rows.ndim != 2 or rows.shape[1] != width or not len(rows):
        raise InputError(f"the sample must be rows of {width} features, not {rows.shape}")
    if not any(text_columns(rows)):
        rows = dense(rows)
    elif columns is None or not hasattr(rows, "columns"):
        rows = np.asarray(rows, object)
    return rows if columns is None else pd.DataFrame(rows, columns=columns)
