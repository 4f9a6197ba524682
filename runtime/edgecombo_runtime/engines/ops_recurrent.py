"""Operators that step through time. Only the forward direction is implemented."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from edgecombo_runtime.arrays import Array
from edgecombo_runtime.engines.operator_table import operator
from edgecombo_runtime.engines.ops_arithmetic import relu, scaled, sigmoid
from edgecombo_runtime.engines.tape import Tape

_ACTIVATIONS: dict[str, Callable[[Tape, Array], Array]] = {
    "Relu": relu,
    "Sigmoid": sigmoid,
    "Tanh": lambda tape, x: tape.each(np.tanh, x),
}
_IMPLEMENTED: dict[str, Any] = {"direction": ("forward",), "activations": (*_ACTIVATIONS, "Affine")}


@operator("RNN", (0, 5), **_IMPLEMENTED)
def rnn(
    tape: Tape,
    x: Array,
    weights: Array,
    recurrence: Array,
    bias: Array | None = None,
    lengths: None = None,
    first: Array | None = None,
    *,
    hidden_size: int,
    activations: Sequence[str] = ("Tanh",),
    activation_alpha: Sequence[float] = (),
    activation_beta: Sequence[float] = (),
    direction: str = "forward",
) -> list[Array]:
    squash = _functions(tape, activations, activation_alpha, activation_beta)[0]
    driven = _affine(tape, x, weights[0], None if bias is None else bias.reshape(2, -1).sum(0))
    hidden, steps = _state(first, x, hidden_size), []
    for drive in driven:
        hidden = squash(_plus_product(tape, drive, hidden, recurrence[0]))
        steps.append(hidden)
    return [_stacked(tape, steps)[:, None], hidden[None]]


@operator("GRU", (0, 5), **_IMPLEMENTED)
def gru(
    tape: Tape,
    x: Array,
    weights: Array,
    recurrence: Array,
    bias: Array | None = None,
    lengths: None = None,
    first: Array | None = None,
    *,
    hidden_size: int,
    activations: Sequence[str] = ("Sigmoid", "Tanh"),
    activation_alpha: Sequence[float] = (),
    activation_beta: Sequence[float] = (),
    direction: str = "forward",
    linear_before_reset: int = 0,
) -> list[Array]:
    gate, squash = _functions(tape, activations, activation_alpha, activation_beta)
    size, each = hidden_size, tape.each
    own, carried = np.zeros((2, 3 * size), x.dtype) if bias is None else bias.reshape(2, -1)
    inner = np.where((np.arange(3 * size) >= 2 * size) & bool(linear_before_reset), carried, 0)
    driven = _affine(tape, x, weights[0], own + carried - inner)
    gate_weights, new_weights = recurrence[0, : 2 * size], recurrence[0, 2 * size :]
    recalls = new_weights.any()
    hidden, steps = _state(first, x, size), []
    for drive in driven:
        gates = gate(_plus_product(tape, drive[:, : 2 * size], hidden, gate_weights))
        keep, reset, new = gates[:, :size], gates[:, size:], drive[:, 2 * size :]
        if linear_before_reset:
            recalled = _affine(tape, hidden, new_weights, inner[2 * size :])
            new = each(np.add, new, each(np.multiply, reset, recalled))
        elif recalls:
            new = _plus_product(tape, new, each(np.multiply, reset, hidden), new_weights)
        new = squash(new)
        hidden = each(np.add, new, each(np.multiply, keep, each(np.subtract, hidden, new)))
        steps.append(hidden)
    return [_stacked(tape, steps)[:, None], hidden[None]]


@operator("LSTM", (0, 5, 6), **_IMPLEMENTED)
def lstm(
    tape: Tape,
    x: Array,
    weights: Array,
    recurrence: Array,
    bias: Array | None = None,
    lengths: None = None,
    first_hidden: Array | None = None,
    first_cell: Array | None = None,
    *,
    hidden_size: int,
    activations: Sequence[str] = ("Sigmoid", "Tanh", "Tanh"),
    activation_alpha: Sequence[float] = (),
    activation_beta: Sequence[float] = (),
    direction: str = "forward",
) -> list[Array]:
    gate, squash, squash_cell = _functions(tape, activations, activation_alpha, activation_beta)
    size, each = hidden_size, tape.each
    driven = _affine(tape, x, weights[0], None if bias is None else bias.reshape(2, -1).sum(0))
    hidden, cell, steps = _state(first_hidden, x, size), _state(first_cell, x, size), []
    for drive in driven:
        total = _plus_product(tape, drive, hidden, recurrence[0])
        gates = gate(total[:, : 3 * size])
        admit, emit, keep = gates[:, :size], gates[:, size : 2 * size], gates[:, 2 * size :]
        admitted = each(np.multiply, admit, squash(total[:, 3 * size :]))
        cell = each(np.add, each(np.multiply, keep, cell), admitted)
        hidden = each(np.multiply, emit, squash_cell(cell))
        steps.append(hidden)
    return [_stacked(tape, steps)[:, None], hidden[None], cell[None]]


@operator("Scan", ())
def scan(
    tape: Tape, *inputs: Array, body: Callable[[list[Array]], list[Array]], num_scan_inputs: int
) -> list[Array]:
    states, rows = list(inputs[:-num_scan_inputs]), []
    for items in zip(*inputs[-num_scan_inputs:], strict=True):
        results = body([*states, *map(np.asarray, items)])
        states = results[: len(states)]
        rows.append(results[len(states) :])
    return [*states, *map(np.array, zip(*rows, strict=True))]


def _functions(
    tape: Tape, names: Sequence[str], alphas: Sequence[float], betas: Sequence[float]
) -> list[Callable[[Array], Array]]:
    def affine(alpha: float, beta: float, x: Array) -> Array:
        x = scaled(tape, x, alpha)
        return tape.each(np.add, x, beta) if beta else x

    alpha, beta = iter(alphas), iter(betas)
    return [
        partial(affine, next(alpha, 1), next(beta, 0))
        if name == "Affine"
        else partial(_ACTIVATIONS[name], tape)
        for name in names
    ]


def _affine(tape: Tape, x: Array, weights: Array, bias: Array | None) -> Array:
    product = tape.matmul(x, weights.T)
    return product if bias is None or not bias.any() else tape.each(np.add, product, bias)


def _plus_product(tape: Tape, drive: Array, hidden: Array, weights: Array) -> Array:
    return tape.each(np.add, drive, tape.matmul(hidden, weights.T))


def _state(first: Array | None, x: Array, size: int) -> Array:
    return np.zeros((x.shape[1], size), x.dtype) if first is None else first[0]


def _stacked(tape: Tape, steps: list[Array]) -> Array:
    if len(steps) == 1:
        return steps[0][None]
    result = np.array(steps)
    for row, step in zip(result, steps, strict=True):
        tape.again(row.__setitem__, ..., step)
    return result
