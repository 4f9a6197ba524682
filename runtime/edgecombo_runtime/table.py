"""A model that classifies rows of numbers and categories."""

from collections.abc import Callable, Mapping
from math import hypot, nan, sqrt
from typing import Any
from unicodedata import normalize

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
# The code of a category that the model does not know.
UNSEEN = -1
WORDS = {"": nan, "true": 1.0, "false": 0.0}

BoundCall = tuple[Array, Callable[[], None], list[Array]]


class TableModel(Model):
    """Rows are a 2-D array or a list of rows.

    If the model was trained on named `columns`, rows may also be a data frame, a structured array,
    a dict of columns, one dict, or a list of dicts. Those are matched by name.

    `categories` has an entry a feature: None for a number, or else the texts that it knows. In an
    array of floats, a category is its index there. `gaps` are the features that may be missing.
    """

    def __init__(self, engine: Engine, metadata: dict[str, Any]) -> None:
        super().__init__(engine, metadata)
        self.columns: list[str] | None = metadata["columns"]
        self.width: int = metadata["features"]
        self.categories: list[list[str] | None] = metadata.get("categories") or [None] * self.width
        self.gaps: list[int] = metadata.get("gaps", [])
        self._may_be_missing = np.isin(np.arange(self.width), self.gaps)
        # A model of a table file knows a category in any case, and a pipeline only as written.
        self._any_case = "label" in metadata
        self._codes = [
            None if texts is None else category_codes(texts, self._any_case)
            for texts in self.categories
        ]
        self._takes_cells = bool(self.gaps) or "categories" in metadata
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
        if not length < SAFE_LENGTH and not _is_safe(self._without_gaps(rows)):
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
            # BLAS would measure float64 on several threads, which is slow where a core is busy.
            with np.errstate(over="ignore"):
                narrow = block.astype(np.float32, copy=False)
            safe = _is_safe(narrow) or _is_safe(self._without_gaps(narrow))
            if not safe:
                self._require(np.abs(self._without_gaps(block)) < MAX_FEATURE, rows, start)
            features = narrow if self._dtype == narrow.dtype else np.asarray(block, self._dtype)
            answers[span] = self.engine.run({"features": features})[output]
            if not safe:
                self._require(np.isfinite(answers[span]), rows, start)
        return answers

    def _without_gaps(self, rows: Array) -> Array:
        return np.where(np.isnan(rows) & self._may_be_missing, 0, rows)

    def _require(self, good: Array, rows: Array, start: int) -> None:
        """Name the most extreme value in the first row that is not all `good`."""
        if not good.all():
            row = start + int(good.all(axis=1).argmin())
            column = int(np.abs(self._without_gaps(rows[row])).argmax())
            value = rows[row, column]
            cause = "it is too large" if np.isfinite(value) else "features must be finite numbers"
            if np.isnan(value):
                cause = "the model was not trained with missing values there"
            raise InputError(f"row {row}, column {self._name(column)} is {value}: {cause}")

    def _name(self, column: int) -> str:
        return repr(self.columns[column]) if self.columns else str(column)

    def _as_array(self, X: Any) -> Array:
        if isinstance(X, np.ma.MaskedArray):
            X = np.where(X.mask, np.nan, X.data)
        elif hasattr(X, "toarray"):
            X = X.toarray()
        try:
            X = self._by_name(X, self.columns) if self.columns else X
            if self._takes_cells and not (isinstance(X, np.ndarray) and X.dtype.kind in "biuf"):
                return self._encoded(np.asarray(X, object))
            rows = np.asarray(X)
            if rows.dtype.kind in "OSU":
                _refuse_text(rows)
            return rows.astype(
                np.float64, casting="unsafe" if rows.dtype == object else "same_kind"
            )
        except InputError:
            raise
        except (TypeError, ValueError) as error:
            raise InputError(f"expected rows of {self.width} numbers: {error}") from error

    def _encoded(self, cells: Array) -> Array:
        if cells.ndim != 2 or cells.shape[1] != self.width:
            return np.zeros(cells.shape)  # The caller names the wrong shape.
        rows = np.empty(cells.shape)
        for place, (column, codes) in enumerate(zip(cells.T.tolist(), self._codes, strict=True)):
            try:
                rows[:, place] = [_cell_value(cell, codes, self._any_case) for cell in column]
            except (TypeError, ValueError) as error:
                raise InputError(f"column {self._name(place)}: {error}") from error
        return rows

    def _by_name(self, X: Any, columns: list[str]) -> Any:
        """The columns in the model's order, if they have names."""
        if isinstance(X, list | tuple):
            named = X and isinstance(X[0], Mapping)
            return [self._picked(row, row, columns) for row in X] if named else X
        names = _names(X)
        if not any(isinstance(name, str) for name in names):
            return X
        if names == columns and hasattr(X, "columns"):
            return X
        picked = self._picked(X, set(names), columns)
        if self._takes_cells:
            return np.column_stack(np.broadcast_arrays(*(np.array(c, object) for c in picked)))
        return np.atleast_2d(np.array(picked).T)

    def _picked(self, X: Any, names: Any, columns: list[str]) -> list[Any]:
        """A text column with no categories is one that the model drops, so it may be left out."""
        needed = (name for name, codes in zip(columns, self._codes, strict=True) if codes != {})
        if missing := [repr(name) for name in needed if name not in names]:
            raise InputError(f"the rows lack the model's columns {', '.join(missing[:10])}")
        return [X[name] if name in names else None for name in columns]


def _is_safe(rows: Array) -> bool:
    return bool(np.vdot(rows, rows) < SAFE_LENGTH**2)


def folded(text: str) -> str:
    """The same for all the ways in which people type one category."""
    return normalize("NFKC", text).strip().removesuffix(".").casefold()


def category_codes(texts: list[str], any_case: bool) -> dict[str, int]:
    exact = {text: code for code, text in enumerate(texts)}
    return {folded(text): code for text, code in exact.items() if any_case} | exact


def _cell_value(cell: Any, codes: dict[str, int] | None, any_case: bool) -> float:
    """The number that the graph takes for a cell of a column with these category `codes`."""
    if codes is not None and not codes:
        return UNSEEN
    if isinstance(cell, str):
        if codes is None:
            return float(WORDS.get(cell.strip().lower(), cell))
        if cell in codes:
            return codes[cell]
        return codes.get(
            folded(cell) if any_case else cell.strip(), UNSEEN if cell.strip() else nan
        )
    if cell is None or type(cell).__name__ == "NAType":  # pandas' NA, without importing pandas
        return nan
    # A reader may have made a number of the category "2". Any other number is a code.
    return float(cell) if codes is None else codes.get(f"{cell:.15g}", float(cell))


def _names(X: Any) -> list[Any]:
    if hasattr(X, "columns"):
        return list(X.columns)
    if hasattr(X, "keys"):
        return list(X.keys())
    return list(getattr(getattr(X, "dtype", None), "names", None) or ())


def _refuse_text(rows: Array) -> None:
    for value in rows.flat:
        if isinstance(value, str | bytes):
            raise InputError(f"features must be numbers, not text such as {str(value)[:40]!r}")
