"""A pipeline's transformers as steps of `TableFeatures`."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.compose import ColumnTransformer
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.impute import SimpleImputer
from sklearn.preprocessing import (
    FunctionTransformer,
    MaxAbsScaler,
    MinMaxScaler,
    OneHotEncoder,
    OrdinalEncoder,
    RobustScaler,
    StandardScaler,
    TargetEncoder,
)
from sklearn.utils import check_array

from edgecombo_export.table.encoders import add_encoder, add_imputer
from edgecombo_export.table.fallback import inline
from edgecombo_export.table.features import TableFeatures, dense
from edgecombo_export.table.structure import unwrap
from edgecombo_runtime.errors import ExportError

FUNCTIONS = {np.arcsinh: "Asinh", np.abs: "Abs", np.exp: "Exp", np.log: "Log", np.log1p: "Log"}
FUNCTIONS |= {np.sqrt: "Sqrt", np.tanh: "Tanh"}


def transformed(features: TableFeatures, transformer: Any) -> TableFeatures:
    """Any transformer that has no entry in `TRANSFORMERS` goes through skl2onnx."""
    steps, last = unwrap(transformer)
    for step in (*steps, last):
        if hasattr(step, "transform"):
            sample = step.transform(features.sample.copy())
            convert = TRANSFORMERS.get(type(step), _fallback)
            if convert not in (add_imputer, add_encoder, _columns) and not _is_identity(step):
                refuse_text(features, step)
            features = replace(convert(step, features, sample), sample=sample)
    return features


def refuse_text(features: TableFeatures, step: Any) -> None:
    if features.has_text:
        raise ExportError(
            f"text reaches {type(step).__name__}: put a OneHotEncoder, OrdinalEncoder or "
            "TargetEncoder before it"
        )


def _is_identity(step: Any) -> bool:
    """True of "passthrough", and of the check of numbers inside histogram boosting."""
    function = getattr(step, "func", False)
    return function is None or getattr(function, "func", None) is check_array


def _standard(scaler: Any, features: TableFeatures, result: Any) -> TableFeatures:
    return features.then("Sub", scaler.mean_ if scaler.with_mean else None).then(
        "Div", scaler.scale_
    )


def _robust(scaler: Any, features: TableFeatures, result: Any) -> TableFeatures:
    return features.then("Sub", scaler.center_).then("Div", scaler.scale_)


def _min_max(scaler: Any, features: TableFeatures, result: Any) -> TableFeatures:
    features = features.then("Mul", scaler.scale_).then("Add", scaler.min_)
    return _clipped(features, result, *scaler.feature_range) if scaler.clip else features


def _max_abs(scaler: Any, features: TableFeatures, result: Any) -> TableFeatures:
    features = features.then("Div", scaler.scale_)
    return _clipped(features, result, -1, 1) if scaler.clip else features


def _clipped(features: TableFeatures, result: Any, low: float, high: float) -> TableFeatures:
    dtype, build = features.dtype, features.build
    x = build.once("Clip", features.exact(dtype), np.array(low, dtype), np.array(high, dtype))
    return TableFeatures.at(build, x, dtype, result)


def _pca(pca: Any, features: TableFeatures, result: Any) -> TableFeatures:
    axes = pca.components_.T / (np.sqrt(pca.explained_variance_) if pca.whiten else 1)
    return _projected(features, result, pca.mean_, axes)


def _lda(lda: Any, features: TableFeatures, result: Any) -> TableFeatures:
    centre = lda.xbar_ if lda.solver == "svd" else 0
    return _projected(features, result, centre, lda.scalings_[:, : result.shape[1]])


def _projected(features: TableFeatures, result: Any, centre: Any, axes: Any) -> TableFeatures:
    build = features.build
    x = build.once("MatMul", features.shifted(centre, build.work), axes.astype(build.work))
    return TableFeatures.at(build, x, build.work, result)


def _function(transformer: Any, features: TableFeatures, result: Any) -> TableFeatures:
    function = transformer.func
    if _is_identity(transformer):
        return features
    if function not in FUNCTIONS:
        known = ", ".join(f"numpy.{known.__name__}" for known in FUNCTIONS)
        raise ExportError(f"a FunctionTransformer can be exported only with one of {known}")
    build = features.build
    x = features.shifted(-1 if function is np.log1p else 0, build.work)
    if function is np.arcsinh and build.work == np.float64:
        # onnxruntime has this operator only in float32.
        size = x.op("Abs") + (x * x + build.graph.constant(1, np.float64)).op("Sqrt")
        return TableFeatures.at(build, size.op("Log") * x.op("Sign"), build.work, result)
    return TableFeatures.at(build, build.once(FUNCTIONS[function], x), build.work, result)


def _columns(transformer: Any, features: TableFeatures, result: Any) -> TableFeatures:
    build, dtype, sample = features.build, dense(result[:1]).dtype.type, features.sample
    rows, rows_type = features.tensor()
    parts, categories = [], list[list[str] | None]()
    for name, step, columns in transformer.transformers_:
        places = _places(columns, getattr(transformer, "feature_names_in_", []), features.width)
        if step == "drop" or not len(places):
            continue
        if np.isscalar(columns):
            raise ExportError(
                f"edgecombo has no graph for {type(step).__name__} on a single column"
            )
        picked = sample.iloc[:, places] if hasattr(sample, "iloc") else sample[:, places]
        x, texts = rows.op("Gather", places, axis=1), [features.categories[p] for p in places]
        part = transformed(TableFeatures.at(build, x, rows_type, picked, texts), step)
        parts.append(
            part.then("Mul", (transformer.transformer_weights or {}).get(name)).exact(dtype)
        )
        categories += part.categories
    joined = build.graph.op("Concat", *parts, axis=1)
    return TableFeatures.at(build, joined, dtype, result, categories)


def _places(columns: Any, names: Any, width: int) -> Any:
    """A `ColumnTransformer`'s choice of columns, by place, name or mask, as places."""
    place: dict[Any, Any] = {name: index for index, name in enumerate(names)}
    if isinstance(columns, slice):
        stop = place[columns.stop] + 1 if columns.stop in place else columns.stop
        return np.arange(width)[place.get(columns.start, columns.start) : stop : columns.step]
    chosen: list[Any] = [place.get(column, column) for column in np.atleast_1d(columns)]
    return np.arange(width)[chosen]


def _fallback(transformer: Any, features: TableFeatures, result: Any) -> TableFeatures:
    value, dtype = inline(transformer, features, dense(result))
    return TableFeatures.at(features.build, value, dtype, result)


TRANSFORMERS: dict[type, Callable[[Any, TableFeatures, Any], TableFeatures]] = {
    StandardScaler: _standard,
    RobustScaler: _robust,
    MinMaxScaler: _min_max,
    MaxAbsScaler: _max_abs,
    PCA: _pca,
    LinearDiscriminantAnalysis: _lda,
    FunctionTransformer: _function,
    ColumnTransformer: _columns,
    SimpleImputer: add_imputer,
    OneHotEncoder: add_encoder,
    OrdinalEncoder: add_encoder,
    TargetEncoder: add_encoder,
}
