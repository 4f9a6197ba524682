"""The rows that a table model is calibrated and verified on."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted

from edgecombo_export.table.features import dense
from edgecombo_runtime.errors import ExportError, InputError

CROSSED_ROWS = 300


def checked_rows(estimator: Any, sample: Any) -> Any:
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


def with_crossed_rows(rows: Any) -> Any:
    """Add rows that take each value from one of two others: training rows flatter trees and kNN."""
    values, random = dense(rows), np.random.default_rng(0)
    first, second = values[random.integers(len(values), size=(2, CROSSED_ROWS))]
    crossed = np.where(random.random(first.shape) < 0.25, second, first)
    return _named(np.vstack([values, crossed]), getattr(rows, "columns", None))
