"""Operators that make, move and pick values. Most give views, which cost a replay nothing."""

from collections.abc import Sequence
from math import prod
from typing import Any

import numpy as np

from edgecombo_runtime.arrays import Array
from edgecombo_runtime.engines.operator_table import ALL, operator
from edgecombo_runtime.engines.ops_arithmetic import clip
from edgecombo_runtime.engines.tape import Tape


@operator("Identity")
def identity(tape: Tape, x: Array) -> Array:
    return x


@operator("Constant")
def constant(tape: Tape, value: Array) -> Array:
    return value


@operator("Shape")
def shape_of(tape: Tape, x: Array, start: int = 0, end: int | None = None) -> Array:
    return np.array(x.shape[start:end], np.int64)


@operator("ConstantOfShape", ())
def constant_of_shape(tape: Tape, shape: Array, value: Array | None = None) -> Array:
    return np.full(shape.tolist(), np.float32(0) if value is None else value.flat[0])


@operator("Range", ())
def range_of(tape: Tape, start: Array, limit: Array, step: Array) -> Array:
    steps = np.arange(start.item(), limit.item(), step.item())
    return steps.astype(start.dtype)


@operator("Reshape", allowzero=(0,))
def reshape(tape: Tape, x: Array, shape: Array, allowzero: int = 0) -> Array:
    return tape.reshape(x, [size or x.shape[axis] for axis, size in enumerate(shape.tolist())])


@operator("Flatten")
def flatten(tape: Tape, x: Array, axis: int = 1) -> Array:
    return tape.reshape(x, (prod(x.shape[:axis]), prod(x.shape[axis:])))


@operator("Squeeze")
def squeeze(tape: Tape, x: Array, axes: Array | None = None) -> Array:
    return x.squeeze(None if axes is None else tuple(axes.tolist()))


@operator("Unsqueeze")
def unsqueeze(tape: Tape, x: Array, axes: Array) -> Array:
    return np.expand_dims(x, axes.tolist())


@operator("Transpose")
def transpose(tape: Tape, x: Array, perm: Sequence[int] | None = None) -> Array:
    return x.transpose(perm)


@operator("Expand")
def expand(tape: Tape, x: Array, shape: Array) -> Array:
    return np.broadcast_to(x, np.broadcast_shapes(x.shape, tuple(shape.tolist())))


@operator("Tile", ())
def tile(tape: Tape, x: Array, repeats: Array) -> Array:
    return np.tile(x, repeats.tolist())


@operator("Slice")
def slice_of(
    tape: Tape, x: Array, starts: Array, ends: Array, axes: Any = None, steps: Any = None
) -> Array:
    index = [slice(None)] * x.ndim
    for place, (start, end) in enumerate(zip(starts.tolist(), ends.tolist(), strict=True)):
        step = 1 if steps is None else int(steps[place])
        index[place if axes is None else int(axes[place])] = slice(start, end, step)
    return x[tuple(index)]


@operator("Split")
def split(
    tape: Tape, x: Array, sizes: Array | None = None, *, axis: int = 0, outputs: int
) -> list[Array]:
    equal = [x.shape[axis] // outputs] * outputs
    return _pieces(x, equal if sizes is None else sizes.tolist(), axis)


@operator("Concat", ALL)
def concat(tape: Tape, *parts: Array, axis: int) -> Array:
    result = np.concatenate(parts, axis)
    pieces = _pieces(result, [part.shape[axis] for part in parts], axis)
    for piece, part in zip(pieces, parts, strict=True):
        tape.again(piece.__setitem__, ..., part)
    return result


@operator("Pad", (), mode=("constant", "edge", "reflect"))
def pad(tape: Tape, x: Array, pads: Array, value: Any = 0, mode: Any = "constant") -> Array:
    ends = pads.reshape(2, -1).T
    x = x[tuple(slice(max(-before, 0), min(after, 0) or None) for before, after in ends.tolist())]
    options = {"constant_values": value} if mode == "constant" else {}
    padded: Array = np.pad(x, np.maximum(ends, 0).tolist(), mode, **options)
    return padded


@operator("Gather", ALL)
def gather(tape: Tape, x: Array, indices: Array, axis: int = 0) -> Array:
    # `take` accepts only the machine's own index type, which 32-bit ARM does not share.
    places = indices if indices.dtype == np.intp else tape.copy(indices, np.intp)
    result = np.asarray(x.take(places, axis))
    tape.again(x.take, places, axis, result, "wrap")
    return result


@operator("ArrayFeatureExtractor", ALL)
def pick_columns(tape: Tape, x: Array, columns: Array) -> Array:
    return gather(tape, np.atleast_2d(x), tape.reshape(columns, (-1,)), axis=-1)


@operator("GatherElements", ())
def gather_elements(tape: Tape, x: Array, indices: Array, axis: int = 0) -> Array:
    return np.asarray(x[_elements(indices, axis)])


@operator("ScatterElements", (), reduction=("none", "add"))
def scatter_elements(
    tape: Tape, x: Array, indices: Array, updates: Array, axis: int = 0, reduction: str = "none"
) -> Array:
    result = x.copy()
    if reduction == "add":
        np.add.at(result, _elements(indices, axis), updates)
    else:
        result[_elements(indices, axis)] = updates
    return result


@operator("ScatterND", ())
def scatter_nd(tape: Tape, x: Array, indices: Array, updates: Array) -> Array:
    result = x.copy()
    result[tuple(np.moveaxis(indices, -1, 0))] = updates
    return result


@operator("ArgMax", (), select_last_index=(0,))
def arg_max(
    tape: Tape, x: Array, axis: int = 0, keepdims: int = 1, select_last_index: int = 0
) -> Array:
    return np.asarray(x.argmax(axis, keepdims=True) if keepdims else x.argmax(axis), np.int64)


@operator("Hardmax", ())
def hard_max(tape: Tape, x: Array, axis: int = -1) -> Array:
    result = np.zeros_like(x)
    np.put_along_axis(result, x.argmax(axis, keepdims=True), 1, axis)
    return result


@operator("TopK", ())
def top_k(
    tape: Tape, x: Array, k: Array, axis: int = -1, largest: int = 1, sorted: int = 1
) -> list[Array]:
    """Of equal values the first wins, so ties at the boundary are counted off from the left."""
    count, rows = int(k.item()), np.moveaxis(x, axis, -1)
    keys = -rows if largest else rows
    boundary = np.partition(keys, count - 1)[..., count - 1 : count]
    inside = keys <= boundary
    if np.count_nonzero(inside) > boundary.size * count:
        inside, tied = keys < boundary, keys == boundary
        inside |= tied & (tied.cumsum(-1) <= count - inside.sum(-1, keepdims=True))
    places = np.flatnonzero(inside).reshape(*rows.shape[:-1], count) % rows.shape[-1]
    order = np.take_along_axis(keys, places, -1).argsort(kind="stable")
    places = np.moveaxis(np.take_along_axis(places, order, -1), -1, axis)
    return [np.take_along_axis(x, places, axis), places.astype(np.int64)]


@operator("GridSample", ALL, mode=("bilinear",), padding_mode=("border",), align_corners=(1,))
def grid_sample(
    tape: Tape,
    x: Array,
    grid: Array,
    mode: str = "bilinear",
    padding_mode: str = "zeros",
    align_corners: int = 0,
) -> Array:
    """Linear interpolation along images that are one row high."""
    images, channels, height, width = x.shape
    if height != 1:
        raise ValueError("GridSample is implemented for images that are one row high")
    half = (width - 1) / 2
    place = tape.each(np.add, tape.each(np.multiply, grid[:, None, :, :, 0], half), half)
    place = clip(tape, place, 0, width - 1)
    whole = tape.each(np.floor, place)
    fraction, index = tape.each(np.subtract, place, whole), tape.copy(whole, np.intp)
    if images * channels > 1:
        starts = np.arange(0, x.size, width, dtype=np.intp).reshape(images, channels, 1, 1)
        index = tape.each(np.add, index, starts)
    flat = tape.reshape(x, (-1,))
    left, right = np.empty((2, *index.shape), x.dtype)
    tape.do(flat.take, index, 0, left, "clip")
    # At a row's last place this reads the next row's first, with a fraction of zero.
    tape.do(flat[min(1, width - 1) :].take, index, 0, right, "clip")
    rise = tape.each(np.multiply, tape.each(np.subtract, right, left), fraction)
    return tape.each(np.add, left, rise)


def _pieces(x: Array, sizes: list[int], axis: int) -> list[Array]:
    before, pieces, start = (slice(None),) * (axis % x.ndim), [], 0
    for size in sizes:
        pieces.append(x[(*before, slice(start, start + size))])
        start += size
    return pieces


def _elements(indices: Array, axis: int) -> Any:
    index: list[Array] = list(np.indices(indices.shape, sparse=True))
    index[axis] = indices
    return tuple(index)
