"""From the rows that a graph takes to those that members train on."""

from typing import Any

import numpy as np
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.preprocessing import OneHotEncoder

from edgecombo.budget.limits import Budget
from edgecombo.table.columns import TableSchema
from edgecombo_export.table.draft import FLOAT64_BEYOND
from edgecombo_runtime.arrays import Array


def in_input_type(rows: Array, budget: Budget) -> Array:
    """float32, unless a feature would lose its digits in it and the device can feed float64.

    onnxruntime's Objective-C interface has no float64 tensors.
    """
    spread = np.nanstd(rows, axis=0)
    varies = np.nanmax(rows, axis=0) > np.nanmin(rows, axis=0)
    far_from_zero = np.abs(np.nanmean(rows, axis=0)) > FLOAT64_BEYOND * spread
    on_phone = (budget.device or "").startswith("phone")
    return rows if (varies & far_from_zero).any() and not on_phone else rows.astype(np.float32)


def fit_encoder(rows: Array, schema: TableSchema) -> Any:
    """None for a table of numbers with no gaps.

    A missing number becomes its column's mean, with a flag. A category becomes a column for each
    value, all zero where it is missing or unseen.
    """
    if not schema.gaps:
        return None
    numbers = [place for place, known in enumerate(schema.categories) if known is None]
    texts = [place for place, known in enumerate(schema.categories) if known]
    codes = [np.arange(len(known), dtype=rows.dtype) for known in schema.categories if known]
    imputer = SimpleImputer(add_indicator=True) if np.isnan(rows[:, numbers]).any() else None
    if not texts:
        return imputer and imputer.fit(rows)
    one_hot = OneHotEncoder(
        categories=codes, handle_unknown="ignore", sparse_output=False, dtype=rows.dtype
    )
    parts = [("numbers", imputer or "passthrough", numbers), ("categories", one_hot, texts)]
    return ColumnTransformer(parts).fit(rows)
