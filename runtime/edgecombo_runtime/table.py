"""A model that classifies rows of numbers."""

from collections.abc import Callable, Mapping
from math import hypot, sqrt
from typing import Any

import numpy as np

from edgecombo_runtime.arrays import Array
from edgecombo_runtime.engines import Engine
from edgecombo_runtime.errors import InputError
from edgecombo_runtime.model import Model

# Rows shorter than this, as one vector, overflow nothing, so their answers need no check.
# Engines give plausible answers for NaN, which fails this test too. `vdot`, unlike `dot`, does
# not warn if the sum itself overflows.
SAFE_LENGTH = 1e7
# Up to this many features, Python has measured a row before numpy has started.
NARROW = 32
MAX_FEATURE = 1e30

BoundCall = tuple[Array, Callable[[], None], list[Array]]


class TableModel(Model):
    """Rows are a 2-D array or a list of rows.

    If the model was trained on named `columns`, rows may also be a data frame, a structured array,
    a dict of columns, one dict, or a list of dicts. Those are matched by name.
    """

    def __init__(self, engine: Engine, metadata: dict[str, Any]) -> None:
        super().__init__(engine, metadata)
        self.columns: list[str] | None = metadata["columns"]
        self.width: int = metadata["features"]
        self._block_rows: int = metadata["block_rows"]
        self._classes = np.array(self.labels)
        self._dtype = np.dtype(engine.inputs["features"].dtype)
        self._one_row = (1, self.width)
        # Buffers for one row a call. A thread takes a set out for the length of its call.
        self._idle: list[BoundCall] = []

    def predict_proba(self, X: Any) -> Array:
        """(rows, labels), in the order of `labels`."""
        return self._answer(X, 0)

    def predict(self, X: Any) -> Array:
        """Each row's label."""
        # The last output is the probabilities, unless the estimator chose by other scores.
        labels: Array = self._classes[self._answer(X, -1).argmax(1)]
        return labels

    def predict_with_proba(self, X: Any) -> tuple[Array, Array]:
        """Both of the above, with the work done once where the label is the most probable class."""
        probabilities = self.predict_proba(X)
        if "choice" in self.engine.outputs:
            return self.predict(X), probabilities
        return self._classes[probabilities.argmax(1)], probabilities

    def _answer(self, X: Any, output: int) -> Array:
        rows = X if type(X) is np.ndarray and X.dtype.char in "fd" else self._as_array(X)
        if rows.shape != self._one_row:
            return self._in_blocks(rows, output)
        length = hypot(*rows.tolist()[0]) if self.width <= NARROW else sqrt(np.vdot(rows, rows))
        if not length < SAFE_LENGTH:
            return self._in_blocks(rows, output)
        try:
            bound = self._idle.pop()
        except IndexError:
            bound = self._bind()
        row, call, results = bound
        row[...] = rows
        call()
        answer = results[output].copy()
        self._idle.append(bound)
        return answer

    def _bind(self) -> BoundCall:
        row = np.zeros(self._one_row, self._dtype)
        results = {name: np.zeros((1, len(self.labels)), "float32") for name in self.engine.outputs}
        return row, self.engine.bind({"features": row}, results), list(results.values())

    def _in_blocks(self, rows: Array, output: int) -> Array:
        if rows.shape != (0,) and (rows.ndim != 2 or rows.shape[1] != self.width):
            hint = "; pass one row as [row]" if rows.shape == (self.width,) else ""
            raise InputError(f"expected rows of {self.width} features, not {rows.shape}{hint}")
        answers = np.empty((len(rows), len(self.labels)), np.float32)
        for start in range(0, len(rows), self._block_rows):
            span = slice(start, start + self._block_rows)
            block = np.ascontiguousarray(rows[span])
            safe = np.vdot(block, block) < SAFE_LENGTH**2
            if not safe:
                self._require(np.abs(block) < MAX_FEATURE, rows, start)
            feeds = {"features": block.astype(self._dtype, copy=False)}
            answers[span] = self.engine.run(feeds)[output]
            if not safe:
                self._require(np.isfinite(answers[span]), rows, start)
        return answers

    def _require(self, good: Array, rows: Array, start: int) -> None:
        """Name the most extreme value in the first row that is not all `good`."""
        if not good.all():
            row = start + int(good.all(axis=1).argmin())
            column = int(np.abs(rows[row]).argmax())
            value = rows[row, column]
            name = repr(self.columns[column]) if self.columns else column
            cause = "it is too large" if np.isfinite(value) else "features must be finite numbers"
            raise InputError(f"row {row}, column {name} is {value}: {cause}")

    def _as_array(self, X: Any) -> Array:
        if isinstance(X, np.ma.MaskedArray):
            X = np.where(X.mask, np.nan, X.data)
        elif hasattr(X, "toarray"):
            X = X.toarray()
        try:
            rows = np.asarray(self._by_name(X, self.columns) if self.columns else X)
            if rows.dtype.kind in "OSU":
                _refuse_text(rows)
            return rows.astype(
                np.float64, casting="unsafe" if rows.dtype == object else "same_kind"
            )
        except InputError:
            raise
        except (TypeError, ValueError) as error:
            raise InputError(f"expected rows of {self.width} numbers: {error}") from error

    def _by_name(self, X: Any, columns: list[str]) -> Any:
        """The columns in the model's order, if they have names."""
        if isinstance(X, list | tuple):
            named = X and isinstance(X[0], Mapping)
            return [_picked(row, row, columns) for row in X] if named else X
        names = _names(X)
        if not any(isinstance(name, str) for name in names):
            return X
        if names == columns and hasattr(X, "columns"):
            return X
        return np.atleast_2d(np.array(_picked(X, set(names), columns)).T)


def _names(X: Any) -> list[Any]:
    if hasattr(X, "columns"):
        return list(X.columns)
    if hasattr(X, "keys"):
        return list(X.keys())
    return list(getattr(getattr(X, "dtype", None), "names", None) or ())


def _picked(X: Any, names: Any, columns: list[str]) -> list[Any]:
    if missing := [name for name in columns if name not in names]:
        raise InputError(f"the rows lack the model's columns {', '.join(map(repr, missing[:10]))}")
    return [X[name] for name in columns]


def _refuse_text(rows: Array) -> None:
    for value in rows.flat:
        if isinstance(value, str | bytes):
            raise InputError(f"features must be numbers, not text such as {str(value)[:40]!r}")
