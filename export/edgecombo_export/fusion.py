"""Combination rules as graph nodes. Each takes probabilities shaped (rows, members, classes)."""

from collections.abc import Callable
from dataclasses import replace
from typing import Protocol

import numpy as np

from edgecombo_export.graph import Value
from edgecombo_export.layers import Network
from edgecombo_runtime.arrays import Array

# Rules treat all smaller scores alike, so that no member has a veto and no row sums to zero.
FLOOR = 1e-5
# Stands in for zero under a logarithm, and is still a normal float32.
TINY = 1e-37
# Starting a small product for each row takes as long as this many multiply-adds in a large one.
MULTIPLY_ADDS_A_ROW = 8000


class FittedFusion(Protocol):
    """What the exporter needs of `edgecombo.ensemble.fusion.Fusion`."""

    @property
    def rule(self) -> str: ...
    @property
    def weights(self) -> Array: ...
    @property
    def temperatures(self) -> Array: ...


def tempered(network: Network, temperature: float) -> Network:
    """The network whose logits are divided by `temperature`."""
    *hidden, last = network
    cooled = replace(last, weights=last.weights / temperature, bias=last.bias / temperature)
    return [*hidden, cooled]


def fuse_logits(logits: Value, rule: str, weights: Array, classes: int) -> Value:
    """From members' tempered logits side by side, (rows, members * classes), to (rows, classes)."""
    if len(weights) == 1 and rule == "sum":
        return logits.op("Softmax", axis=-1)
    probabilities = logits.reshape(-1, len(weights), classes).op("Softmax", axis=-1)
    return add_rule(probabilities, rule, weights, classes)


def fuse_many_logits(logits: Value, rule: str, weights: Array, classes: int) -> Value:
    """`fuse_logits` for batches: with few classes, one product weighs all the rows."""
    members = len(weights)
    if rule != "sum" or members == 1 or members * classes**2 > MULTIPLY_ADDS_A_ROW:
        return fuse_logits(logits, rule, weights, classes)
    graph, places = logits.graph, np.arange(classes, dtype=np.int32)
    # Each member's weight on a diagonal. The matrix is made at load.
    shares = np.reshape(weights / np.sum(weights), (-1, 1, 1))
    diagonals = graph.op("Equal", places[:, None], places).cast(np.float32) * shares
    probabilities = logits.reshape(-1, classes).op("Softmax", axis=-1)
    return probabilities.reshape(-1, members * classes) @ diagonals.reshape(-1, classes)


def add_rule(probabilities: Value, rule: str, weights: Array, classes: int) -> Value:
    """From calibrated probabilities (rows, members, classes) to fused ones (rows, classes)."""
    return RULES[rule](probabilities, np.asarray(weights / np.sum(weights), np.float32), classes)


def _sum(p: Value, weights: Array, classes: int) -> Value:
    return p.graph.op("MatMul", weights, p)


def _product(p: Value, weights: Array, classes: int) -> Value:
    return p.op("Max", FLOOR).op("Log").op("ReduceSum", [1], keepdims=0).op("Softmax", axis=-1)


def _max(p: Value, weights: Array, classes: int) -> Value:
    return _normalised(p.op("ReduceMax", axes=[1], keepdims=0))


def _min(p: Value, weights: Array, classes: int) -> Value:
    return _normalised(p.op("ReduceMin", axes=[1], keepdims=0))


def _median(p: Value, weights: Array, classes: int) -> Value:
    members = len(weights)
    upper_half, _ = p.graph.multi_op("TopK", 2, p, [members // 2 + 1], axis=1)
    middle = np.zeros(members // 2 + 1, np.float32)
    middle[(members - 1) // 2 :] = 1
    return _normalised(_sum(upper_half, middle / middle.sum(), classes))


def _vote(p: Value, weights: Array, classes: int) -> Value:
    return _sum(p.op("Hardmax", axis=-1), weights, classes)


def _borda(p: Value, weights: Array, classes: int) -> Value:
    p = p.op("Max", FLOOR)
    beats = p.op("Unsqueeze", [3]).op("Greater", p.op("Unsqueeze", [2]))
    ranks = beats.cast(np.float32).op("ReduceSum", [3], keepdims=0)
    return _normalised(_sum(ranks, weights, classes))


def _normalised(scores: Value) -> Value:
    scores = scores.op("Max", FLOOR)
    return scores / scores.op("ReduceSum", [1])


RULES: dict[str, Callable[[Value, Array, int], Value]] = {
    "sum": _sum,
    "product": _product,
    "max": _max,
    "min": _min,
    "median": _median,
    "vote": _vote,
    "borda": _borda,
}
