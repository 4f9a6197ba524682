"""The numpy calls that operators are written in, so that one pass can be recorded and replayed.

An operator passes what depends on its input's values to the tape, and does all else (views,
shapes, preparing weights) in plain numpy. A replay is then only the arithmetic, on fixed arrays.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from edgecombo_runtime.arrays import Array


class Tape:
    """Computes, and keeps nothing."""

    def do(self, function: Callable[..., Any], *arguments: Any, **options: Any) -> None:
        """A call that writes into one of its arguments."""
        function(*arguments, **options)

    def each(self, ufunc: Any, *operands: Array | float) -> Array:
        """An element-wise function. Its first operand is an array."""
        return np.asarray(ufunc(*operands))

    def assign(self, target: Array, source: Array) -> None:
        self.do(target.__setitem__, ..., source)

    def copy(self, x: Array, dtype: Any = None) -> Array:
        result = np.empty(x.shape, dtype or x.dtype)
        self.assign(result, x)
        return result

    def reshape(self, x: Array, shape: Sequence[int]) -> Array:
        view = x.reshape(shape)
        if x.flags.c_contiguous or np.may_share_memory(view, x):
            return view
        return self.copy(x).reshape(shape)

    def reduce(self, ufunc: Any, x: Array, axes: tuple[int, ...]) -> Array:
        """The reduced axes are kept, with length 1."""
        reduced = {axis % x.ndim for axis in axes}
        shape = [1 if axis in reduced else size for axis, size in enumerate(x.shape)]
        if ufunc is np.add and reduced == {x.ndim - 1} and x.dtype.kind == "f":
            return self.matmul(x, np.ones((x.shape[-1], 1), x.dtype))  # a third of the time
        result = np.empty(shape, x.dtype)
        self.do(ufunc.reduce, x, axes, x.dtype, result, True)
        return result

    def matmul(self, a: Array, b: Array) -> Array:
        """`dot` starts sooner than `matmul`, so it gets all that is really two-dimensional."""
        if a.ndim < 2 or b.ndim < 2 or any(size != 1 for size in b.shape[:-2]):
            result = np.asarray(a @ b)
            self.again(np.matmul, a, b, result)
            return result
        shape = (*[1] * (b.ndim - a.ndim), *a.shape[:-1], b.shape[-1])
        a, b = self.reshape(a, (-1, a.shape[-1])), b.reshape(b.shape[-2:])
        product: Array = a.dot(b)
        self.again(a.dot, b, product)
        return product.reshape(shape)

    def again(self, function: Callable[..., Any], *arguments: Any, **options: Any) -> None:
        """A call for replays only: its effect is there already."""


class RecordingTape(Tape):
    """Computes, and keeps each call with its arrays."""

    def __init__(self) -> None:
        self.calls: list[Callable[[], Any]] = []

    def do(self, function: Callable[..., Any], *arguments: Any, **options: Any) -> None:
        self.again(function, *arguments, **options)
        self.calls[-1]()

    def again(self, function: Callable[..., Any], *arguments: Any, **options: Any) -> None:
        self.calls.append(partial(function, *arguments, **options))

    def each(self, ufunc: Any, *operands: Array | float) -> Array:
        result = super().each(ufunc, *operands)
        dtype = np.asarray(operands[0]).dtype
        arrays = [x if isinstance(x, np.ndarray) else np.asarray(x, dtype) for x in operands]
        arrays = [_without_broadcast(x, result) for x in arrays]
        if ufunc in (np.maximum, np.minimum):  # numpy deprecates a positional `out` for these
            self.again(ufunc, *arrays, out=result)
        else:
            self.again(ufunc, *arrays, result)
        return result


def _without_broadcast(operand: Array, result: Array) -> Array:
    """numpy starts twice as fast on operands that have the result's shape, or no dimensions."""
    if operand.size == result.size:
        return operand.reshape(result.shape)
    return operand.reshape(()) if operand.size == 1 else operand
