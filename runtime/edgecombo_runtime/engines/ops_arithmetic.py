"""Element-wise operators, reductions, matrix products and quantisation, as of ONNX opset 17."""

from collections.abc import Sequence
from functools import partial, reduce
from typing import Any

import numpy as np

from edgecombo_runtime.arrays import Array
from edgecombo_runtime.engines.operator_table import ALL, OPERATORS, Operator, operator
from edgecombo_runtime.engines.schema import DTYPES
from edgecombo_runtime.engines.tape import Tape

_UNARY = {
    "Abs": np.absolute,
    "Asinh": np.arcsinh,
    "Ceil": np.ceil,
    "Cos": np.cos,
    "Exp": np.exp,
    "Floor": np.floor,
    "IsNaN": np.isnan,
    "Log": np.log,
    "Neg": np.negative,
    "Not": np.logical_not,
    "Reciprocal": np.reciprocal,
    "Round": np.rint,
    "Sign": np.sign,
    "Sin": np.sin,
    "Sqrt": np.sqrt,
    "Tanh": np.tanh,
}
_CHAINED = {
    "Add": np.add,
    "And": np.logical_and,
    "Equal": np.equal,
    "Greater": np.greater,
    "GreaterOrEqual": np.greater_equal,
    "Less": np.less,
    "LessOrEqual": np.less_equal,
    "Max": np.maximum,
    "Min": np.minimum,
    "Mul": np.multiply,
    "Or": np.logical_or,
    "Sub": np.subtract,
    "Sum": np.add,
}
_REDUCTIONS = {
    "ReduceLogSumExp": np.logaddexp,
    "ReduceMax": np.maximum,
    "ReduceMin": np.minimum,
    "ReduceProd": np.multiply,
    "ReduceSum": np.add,
}


def _unary(ufunc: Any, tape: Tape, x: Array) -> Array:
    return tape.each(ufunc, x)


def _chained(ufunc: Any, tape: Tape, *operands: Array) -> Array:
    return reduce(partial(tape.each, ufunc), operands)


def _reduction(
    ufunc: Any, tape: Tape, x: Array, axes: Sequence[int] | Array | None = None, keepdims: int = 1
) -> Array:
    chosen = tuple(range(x.ndim) if axes is None or not len(axes) else map(int, axes))
    result = tape.reduce(ufunc, x, chosen)
    return result if keepdims else result.squeeze(chosen)


OPERATORS.update({name: Operator(partial(_unary, f), ALL) for name, f in _UNARY.items()})
OPERATORS.update({name: Operator(partial(_chained, f), ALL) for name, f in _CHAINED.items()})
OPERATORS.update({name: Operator(partial(_reduction, f), (0,)) for name, f in _REDUCTIONS.items()})


@operator("ReduceMean")
def reduce_mean(tape: Tape, x: Array, axes: Sequence[int] = (), keepdims: int = 1) -> Array:
    total = _reduction(np.add, tape, x, axes, keepdims)
    return tape.each(np.multiply, total, total.size / x.size)


@operator("ReduceSumSquare")
def reduce_sum_square(tape: Tape, x: Array, axes: Sequence[int] = (), keepdims: int = 1) -> Array:
    return _reduction(np.add, tape, tape.each(np.square, x), axes, keepdims)


@operator("Div", ALL)
def divide(tape: Tape, a: Array, b: Array) -> Array:
    if a.dtype.kind == "f":
        return tape.each(np.divide, a, b)
    towards_zero = tape.each(np.subtract, a, tape.each(np.fmod, a, b))
    return tape.each(np.floor_divide, towards_zero, b)


@operator("Mod", ALL)
def modulo(tape: Tape, a: Array, b: Array, fmod: int = 0) -> Array:
    return tape.each(np.fmod if fmod else np.mod, a, b)


@operator("Pow", ALL)
def power(tape: Tape, base: Array, exponent: Array) -> Array:
    return _as_type(tape, tape.each(np.power, base, exponent), base.dtype)


@operator("Relu")
def relu(tape: Tape, x: Array) -> Array:
    return tape.each(np.maximum, x, 0)


@operator("Sigmoid")
def sigmoid(tape: Tape, x: Array) -> Array:
    odds_against = tape.each(np.exp, tape.each(np.negative, x))
    return tape.each(np.reciprocal, tape.each(np.add, odds_against, 1))


@operator("Softplus")
def softplus(tape: Tape, x: Array) -> Array:
    return tape.each(np.logaddexp, x, 0)


@operator("Clip", ALL)
def clip(tape: Tape, x: Array, low: Any = None, high: Any = None) -> Array:
    x = x if low is None else tape.each(np.maximum, x, low)
    return x if high is None else tape.each(np.minimum, x, high)


@operator("Cast", to=range(1, 14))
def cast(tape: Tape, x: Array, to: int) -> Array:
    return _as_type(tape, x, DTYPES[to])


@operator("Where", ALL)
def where(tape: Tape, condition: Array, chosen: Array, otherwise: Array) -> Array:
    result = np.empty(np.broadcast(condition, chosen, otherwise).shape, chosen.dtype)
    tape.assign(result, otherwise)
    tape.do(np.copyto, result, chosen, where=condition)
    return result


@operator("Softmax")
def softmax(tape: Tape, x: Array, axis: int = -1) -> Array:
    odds = tape.each(np.exp, _less_peak(tape, x, axis))
    return tape.each(np.divide, odds, tape.reduce(np.add, odds, (axis,)))


@operator("LogSoftmax")
def log_softmax(tape: Tape, x: Array, axis: int = -1) -> Array:
    x = _less_peak(tape, x, axis)
    total = tape.reduce(np.add, tape.each(np.exp, x), (axis,))
    return tape.each(np.subtract, x, tape.each(np.log, total))


@operator("LpNormalization", p=(1, 2))
def normalise(tape: Tape, x: Array, axis: int = -1, p: int = 2) -> Array:
    norm = tape.reduce(np.add, tape.each(np.absolute if p == 1 else np.square, x), (axis,))
    norm = norm if p == 1 else tape.each(np.sqrt, norm)
    return tape.each(np.divide, x, tape.each(np.maximum, norm, 1e-45))


@operator("CumSum", exclusive=(0,))
def cumulative_sum(
    tape: Tape, x: Array, axis: Array, exclusive: int = 0, reverse: int = 0
) -> Array:
    along, result = int(axis.item()), np.empty(x.shape, x.dtype)
    source, target = (np.flip(x, along), np.flip(result, along)) if reverse else (x, result)
    tape.do(np.add.accumulate, source, along, x.dtype, target)
    return result


OPERATORS["MatMul"] = Operator(lambda tape, a, b: tape.matmul(a, b), ALL)


@operator("Gemm", ALL)
def gemm(
    tape: Tape,
    a: Array,
    b: Array,
    bias: Array | None = None,
    alpha: float = 1,
    beta: float = 1,
    transA: int = 0,
    transB: int = 0,
) -> Array:
    product = scaled(tape, tape.matmul(a.T if transA else a, b.T if transB else b), alpha)
    return product if bias is None else tape.each(np.add, product, scaled(tape, bias, beta))


@operator("Conv", kernel_shape=(1,))
def pointwise_convolution(
    tape: Tape,
    x: Array,
    kernels: Array,
    bias: Array,
    kernel_shape: Sequence[int] | None = None,
    group: int = 1,
) -> Array:
    """A matrix product for each group of channels."""
    grouped = tape.reshape(x, (len(x), group, kernels.shape[1], -1))
    product = tape.matmul(kernels.reshape(group, -1, kernels.shape[1]), grouped)
    return tape.each(np.add, tape.reshape(product, (len(x), len(bias), -1)), bias[:, None])


@operator("MatMulInteger", ())
def integer_matmul(tape: Tape, a: Array, b: Array, a_zero: Any = 0, b_zero: Any = 0) -> Array:
    """In float64, which holds every such sum exactly and, unlike integers, has BLAS."""
    product: Array = (a.astype(np.float64) - a_zero) @ (b.astype(np.float64) - b_zero)
    return product.astype(np.int32)


@operator("QuantizeLinear")
def quantise(tape: Tape, x: Array, scale: Array, zero: Array | None = None, axis: int = 1) -> Array:
    zero = np.zeros((), np.uint8) if zero is None else zero
    steps = tape.each(np.rint, tape.each(np.divide, x, _along(scale, axis, x)))
    if zero.any():
        steps = tape.each(np.add, steps, _along(zero, axis, x).astype(x.dtype))
    limits = np.iinfo(zero.dtype)
    return tape.copy(clip(tape, steps, limits.min, limits.max), zero.dtype)


@operator("DequantizeLinear")
def dequantise(
    tape: Tape, x: Array, scale: Array, zero: Array | None = None, axis: int = 1
) -> Array:
    # In place, since weights come this way and a second copy would raise the peak memory.
    result = tape.copy(x, scale.dtype)
    if zero is not None and zero.any():
        tape.do(np.subtract, result, _along(zero, axis, x).astype(scale.dtype), result)
    tape.do(np.multiply, result, _along(scale, axis, x), result)
    return result


def scaled(tape: Tape, x: Array, factor: float) -> Array:
    return x if factor == 1 else tape.each(np.multiply, x, factor)


def _as_type(tape: Tape, x: Array, dtype: Any) -> Array:
    return x if x.dtype == dtype else tape.copy(x, dtype)


def _less_peak(tape: Tape, x: Array, axis: int) -> Array:
    return tape.each(np.subtract, x, tape.reduce(np.maximum, x, (axis,)))


def _along(values: Array, axis: int, x: Array) -> Array:
    """One value, or one for each place on `axis`, shaped to broadcast against `x`."""
    return values.reshape(() if values.size == 1 else (-1, *[1] * (x.ndim - 1 - axis % x.ndim)))
