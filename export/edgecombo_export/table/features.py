"""Rows on their way from the graph's input to a member.

Scalers are not emitted where they stand. A network folds them into its first layer, a kernel
machine merges them with its own centring, and trees repeat their arithmetic to the last bit.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, DTypeLike

from edgecombo_export.graph import Graph, Value, tensor_type
from edgecombo_runtime.arrays import Array

# For each column, None if it holds numbers, or else the texts that its codes stand for.
Categories = Sequence[list[str] | None]


@dataclass
class TableBuild:
    """What the parts of one graph share. `work` is the type that kernels are computed in."""

    int8: bool = False
    work: type[np.floating[Any]] = np.float32
    # A sketch is a graph built only to count its cost, so int8 is not calibrated with care.
    sketch: bool = False
    graph: Graph = field(default_factory=Graph)
    widest: int = 1
    # Set by a member whose answer could change if the input were rounded to float32.
    wants_float64: bool = False
    # Set by one that would magnify float32's rounding of the work too.
    wants_float64_work: bool = False
    # Set by a step that learned what to do with missing values.
    learned_gaps: bool = False
    holds_training_rows: bool = False
    # Set by a member that int8 made less exact. Trees, for one, have no int8 form.
    quantised: bool = False
    _emitted: dict[tuple[str, ...], Value] = field(default_factory=dict)

    def once(self, op_type: str, x: Value, *constants: Array, **attributes: Any) -> Value:
        """A node that several members may ask for, such as the same scaling."""
        operands = [self.graph.constant(array, array.dtype) for array in constants]
        key = (op_type, x.name, str(attributes), *(operand.name for operand in operands))
        if key not in self._emitted:
            self._emitted[key] = x.op(op_type, *operands, **attributes)
        return self._emitted[key]

    def cast(self, x: Value, source: DTypeLike, target: DTypeLike) -> Value:
        same = np.dtype(source) == np.dtype(target)
        return x if same else self.once("Cast", x, to=tensor_type(target))

    def holds(self, values_a_row: int) -> None:
        """Note a tensor's width: the widest decides how many rows the runtime takes at once."""
        self.widest = max(self.widest, int(values_a_row))


@dataclass(frozen=True, eq=False)
class RowTensor:
    """A tensor of rows, with examples of it. `rounded` if it stands for rows of float64."""

    build: TableBuild
    value: Value
    dtype: type[np.floating[Any]]
    sample: Array
    rounded: bool = False

    @cached_property
    def mean(self) -> Array:
        return np.asarray(self.sample.mean(axis=0, dtype=np.float64).astype(self.dtype))

    @cached_property
    def spread(self) -> Array:
        varies = np.ptp(self.sample, axis=0) > 0
        return np.where(varies, self.sample.std(axis=0, dtype=np.float64), 1)

    @property
    def offset(self) -> float:
        return float(np.max(np.abs(self.mean) / self.spread))

    @property
    def calibration(self) -> Array:
        """The rows that set the ranges and rounding of integer layers."""
        return self.sample[:2] if self.build.sketch else self.sample

    def shifted(self, centre: Array, factor: Array, dtype: DTypeLike) -> Value:
        """(rows - centre) * factor, with the subtraction at the source's own precision."""
        build, wide = self.build, np.result_type(self.dtype, dtype)
        x = build.cast(self.value, self.dtype, wide)
        if np.any(centre):
            x = build.once("Sub", x, centre.astype(wide))
        x = build.cast(x, wide, dtype)
        return build.once("Mul", x, factor.astype(dtype)) if np.any(factor != 1) else x


@dataclass(frozen=True)
class TableFeatures:
    """`source` after the pending `steps`, each an operator with a constant for every column.

    `sample` is what scikit-learn's transformers made of the example rows up to here.
    The lists in `categories` are the input's own, which each encoder extends with what it knows.
    """

    source: RowTensor
    sample: Any
    categories: Categories
    steps: tuple[tuple[str, Array], ...] = ()

    @classmethod
    def at(
        cls, build: TableBuild, value: Value, dtype: Any, sample: Any, categories: Categories = ()
    ) -> TableFeatures:
        """Start afresh from a tensor that holds `sample`'s columns."""
        rows = dense(sample)
        build.holds(rows.shape[1])
        categories = categories or [None] * rows.shape[1]
        known = ~np.isnan(rows) & [column is None for column in categories]
        if not known.all():
            means = np.where(known, rows, 0).sum(axis=0) / np.maximum(known.sum(axis=0), 1)
            rows = np.where(known, rows, means).astype(rows.dtype)
        source = RowTensor(build, value, dtype, rows, np.dtype(dtype) < rows.dtype)
        return cls(source, sample, categories)

    @property
    def has_text(self) -> bool:
        return any(column is not None for column in self.categories)

    @property
    def build(self) -> TableBuild:
        return self.source.build

    @property
    def width(self) -> int:
        return int(self.source.sample.shape[1])

    @property
    def dtype(self) -> Any:
        """The type in which scikit-learn holds these rows."""
        return dense(self.sample[:1]).dtype.type

    def then(self, op_type: str, constant: ArrayLike | None) -> TableFeatures:
        if constant is None:
            return self
        return replace(self, steps=(*self.steps, (op_type, np.asarray(constant, self.dtype))))

    def affine(self) -> tuple[Array, Array]:
        """The mean and scale for which these rows are (source - mean) / scale."""
        mean, scale = np.zeros(self.width), np.ones(self.width)
        for op_type, constant in self.steps:
            if op_type in ("Sub", "Add"):
                mean = mean + scale * (constant if op_type == "Sub" else -constant)
            else:
                scale = scale * constant if op_type == "Div" else scale / constant
        return mean, scale

    def shifted(self, centre: Array | float = 0, dtype: DTypeLike = np.float32) -> Value:
        """These rows less `centre`, in at most one subtraction and one multiplication."""
        mean, scale = self.affine()
        return self.source.shifted(mean + centre * scale, 1 / scale, dtype)

    def tensor(self) -> tuple[Value, Any]:
        """These rows and their type, with no cast if no step is pending."""
        if self.steps:
            return self.exact(self.dtype), self.dtype
        return self.source.value, self.source.dtype

    def exact(self, dtype: DTypeLike) -> Value:
        """Bit for bit what scikit-learn computes and casts to `dtype`, for trees to branch on."""
        source, build = self.source, self.build
        if source.rounded and (self.steps or dtype == np.float64):
            build.wants_float64 = True
        if not self.steps:
            return build.cast(source.value, source.dtype, dtype)
        x, held = source.value, source.dtype
        for op_type, constant in self.steps:
            x = build.once(op_type, build.cast(x, held, constant.dtype), constant)
            held = constant.dtype.type
        return build.cast(x, held, dtype)


def dense(rows: Any) -> Array:
    """As floats, with NaN for a gap and for text."""
    array = np.asarray(rows.toarray() if hasattr(rows, "toarray") else rows)
    if array.dtype.kind not in "biuf":
        flat = pd.to_numeric(array.ravel().astype(object), errors="coerce")
        array = np.asarray(flat, np.float64).reshape(array.shape)
    return array if array.dtype == np.float32 else array.astype(np.float64, copy=False)
