"""Imputers and category encoders. A gap is NaN in the graph, and a text category is its code."""

import warnings
from copy import copy
from typing import Any

import numpy as np
import pandas as pd
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder

from edgecombo_export.table.features import TableFeatures, dense
from edgecombo_runtime.arrays import Array
from edgecombo_runtime.errors import ExportError

# NaN equals nothing, so this stands in for it in comparisons. No feature may be as large.
GAP_IN = 2.0**110
# And this in products, which NaN would spoil. Sums with it are exact in float32.
GAP_OUT = -(2.0**20)


def add_imputer(imputer: Any, features: TableFeatures, result: Any) -> TableFeatures:
    build, (x, dtype) = features.build, features.tensor()
    columns, fills = features.categories, imputer.statistics_
    if pd.isna(imputer.missing_values):
        build.learned_gaps = True
        missing = x.op("IsNaN")
    else:
        marks = [_code(imputer.missing_values, column) for column in columns]
        missing = x.op("Equal", build.graph.constant(marks, dtype))
    # A column that was empty in training is dropped.
    kept = np.flatnonzero(~pd.isna(fills) | imputer.keep_empty_features)
    codes = np.array(list(map(_code, fills, columns, strict=True)), np.float64)
    # To scikit-learn, None among text is no gap but a category, which an encoder then looks up.
    if features.has_text:
        codes[kept[pd.isna(np.asarray(result)).any(axis=0)[: len(kept)]]] = np.nan
    x = missing.op("Where", build.graph.constant(codes, dtype), x)
    if len(kept) < len(fills):
        x = x.op("Gather", kept, axis=1)
    flagged = imputer.indicator_.features_ if imputer.add_indicator else []
    if len(flagged):
        x = x.op("Concat", missing.cast(dtype).op("Gather", flagged, axis=1), axis=1)
    categories = [columns[place] for place in kept.tolist()] + [None] * len(flagged)
    return TableFeatures.at(build, x, dtype, result, categories)


def add_encoder(encoder: Any, features: TableFeatures, result: Any) -> TableFeatures:
    """Each column is compared with its categories, and a product looks up what they encode to."""
    build, (x, dtype) = features.build, features.tensor()
    owners, values, places = list[int](), list[float](), list[int]()
    for column, known in enumerate(encoder.categories_):
        codes = [_code(value, features.categories[column]) for value in known]
        # None and NaN may both be categories, and the graph has one gap.
        unique = {GAP_IN if np.isnan(code) else code: place for place, code in enumerate(codes)}
        owners += [column] * len(unique)
        values += unique
        places += unique.values()
    if GAP_IN in values:
        build.learned_gaps = True
        x = x.op("IsNaN").op("Where", build.graph.constant(GAP_IN, dtype), x)
    compared = x.op("Gather", np.array(owners, np.int32), axis=1)
    matches = compared.op("Equal", build.graph.constant(values, dtype))
    build.holds(len(values))
    encoded, unseen = _encodings(encoder, features)
    output_owners = np.repeat(np.arange(features.width), _output_widths(encoder, len(unseen)))
    table = (encoded[places] - unseen) * (np.array(owners)[:, None] == output_owners)
    dtype = dense(result[:1]).dtype.type if (table % 1).any() else np.float32
    y = matches.cast(dtype)
    if isinstance(encoder, OneHotEncoder) and (table.sum(axis=0) == 1).all() and not unseen.any():
        y = y if len(table) == len(unseen) else y.op("Gather", table.argmax(axis=0), axis=1)
    else:
        y = y.op("Gemm", build.graph.constant(table, dtype), build.graph.constant(unseen, dtype))
    if GAP_OUT in encoded or GAP_OUT in unseen:
        is_gap = y.op("Equal", build.graph.constant(GAP_OUT, dtype))
        y = is_gap.op("Where", build.graph.constant(np.nan, dtype), y)
    exact_type = dense(result[:1]).dtype.type
    return TableFeatures.at(build, build.cast(y, dtype, exact_type), exact_type, result)


def _encodings(encoder: Any, features: TableFeatures) -> tuple[Array, Array]:
    """The encoder's output where each column holds its n-th category, and where it is unseen."""
    tolerant = copy(encoder)
    if isinstance(encoder, OneHotEncoder) and encoder.handle_unknown in ("error", "warn"):
        tolerant.handle_unknown = (
            "infrequent_if_exist" if encoder.handle_unknown == "warn" else "ignore"
        )
    elif isinstance(encoder, OrdinalEncoder) and encoder.handle_unknown == "error":
        tolerant.handle_unknown, tolerant.unknown_value = "use_encoded_value", -1
    longest = max(map(len, encoder.categories_))
    probe = pd.DataFrame(
        {
            column: pd.Series([*np.resize(known, longest), "\1"], dtype=object)
            if features.categories[column] is not None
            else pd.Series([*np.resize(known, longest), GAP_OUT], dtype=_number_type(known))
            for column, known in enumerate(encoder.categories_)
        }
    )
    probe.columns = getattr(encoder, "feature_names_in_", probe.columns)
    with warnings.catch_warnings(action="ignore"):
        encoded = np.nan_to_num(dense(tolerant.transform(probe)).astype(np.float64), nan=GAP_OUT)
    return encoded[:-1], encoded[-1]


def _number_type(known: Array) -> Any:
    return object if known.dtype == object else np.float64


def _output_widths(encoder: Any, outputs: int) -> Any:
    if isinstance(encoder, OneHotEncoder):
        return encoder._n_features_outs
    return outputs // len(encoder.categories_)


def _code(value: Any, categories: list[str] | None) -> float:
    """A number stands for itself. Text is added to its column's `categories` if it is new."""
    if pd.isna(value):
        return np.nan
    if categories is None:
        if isinstance(value, str):
            raise ExportError(f"the sample has no text in a column whose values include {value!r}")
        return float(value)
    if not isinstance(value, str):
        raise ExportError(f"a category is text or a number, not {value!r}")
    if value not in categories:
        categories.append(str(value))
    return categories.index(value)
