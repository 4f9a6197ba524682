"""One step of an RNN, GRU or LSTM as products and activations, which later passes can improve."""

import numpy as np

from edgecombo_export.c.tensors import ABSENT, Node, Tensor, UnsupportedError

KNOWN = {"RNN": {"activations", "activation_alpha", "activation_beta"}, "GRU": set(), "LSTM": set()}


def step_once(node: Node) -> list[Tensor] | None:
    if node.operator not in KNOWN:
        return None
    x, w, r, biases, lengths, h, c, peepholes = node.inputs + [ABSENT] * (8 - len(node.inputs))
    unusual = node.attributes.keys() - KNOWN[node.operator] - {"hidden_size"}
    if unusual or x.shape[0] != 1 or h is ABSENT or {lengths, peepholes} != {ABSENT}:
        raise UnsupportedError(f"a {node.operator} that is not one plain step a hop")
    size = node.attributes["hidden_size"]
    x, h = x.reshape(*x.shape[1:]), h.reshape(*h.shape[1:])
    w, r = (weights.reshape(*weights.shape[1:]) for weights in (w, r))
    given = x @ w.swapped()
    if biases is not ABSENT:
        given += np.add(*biases.value.reshape(2, -1))
    if node.operator == "RNN":
        return [_activated(given + h @ r.swapped(), node)] * 2
    if node.operator == "GRU":
        gates = given.slice(0, 2 * size) + h @ r.slice(0, 2 * size, 0).swapped()
        keep, reset = _split(gates.op("Sigmoid"), size)
        target = (reset * h) @ r.slice(2 * size, 3 * size, 0).swapped()
        target = (target + given.slice(2 * size, 3 * size)).op("Tanh")
        return [(h - target) * keep + target] * 2
    gates = given + h @ r.swapped()
    take, show, keep = _split(gates.slice(0, 3 * size).op("Sigmoid"), size)
    c = keep * c.reshape(*h.shape) + take * gates.slice(3 * size, 4 * size).op("Tanh")
    h = show * c.op("Tanh")
    return [h, h, c]


def _split(gates: Tensor, size: int) -> list[Tensor]:
    return [gates.slice(start, start + size) for start in range(0, gates.shape[1], size)]


def _activated(x: Tensor, node: Node) -> Tensor:
    name = node.attributes.get("activations", [b"Tanh"])[0].decode()
    if name == "Affine":
        slope, shift = (
            float(node.attributes[f"activation_{part}"][0]) for part in ("alpha", "beta")
        )
        return x * slope + shift
    if name not in ("Relu", "Tanh", "Sigmoid"):
        raise UnsupportedError(f"an RNN with the activation {name}")
    return x.op(name)
