"""A narrower model from a trained one: the units that others can best stand in for are removed.

This is the optimal brain surgeon (Hassibi and Stork, 1993), one layer at a time.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from edgecombo.speech.graphs import FineGraph
from edgecombo.speech.lstm import LstmModule
from edgecombo.speech.modules import MemoryModule
from edgecombo_export.layers import Layer, Network
from edgecombo_export.speech.memory import Memory
from edgecombo_export.speech.model import AcousticModel, Stage
from edgecombo_runtime.arrays import Array

# Below this share of its width, a model does better with all its bytes in one member.
ONE_MEMBER_UNDER = 0.85
LEAST_UNITS = 8
DAMPING = 0.003
BLOCK_HOPS = 100


def as_float(model: AcousticModel) -> AcousticModel:
    def plain(_: str, network: Network) -> Network:
        return [
            Layer(each.weights.astype("f4"), each.bias.astype("f4"), each.activation)
            for each in network
        ]

    return model.with_networks(plain)


def pruned(model: AcousticModel, share: float, fine: Array) -> AcousticModel:
    """With this share of each layer's units. `fine` is speech, BLOCK_HOPS rows or more."""
    model, fine = as_float(model), fine[: len(fine) // BLOCK_HOPS * BLOCK_HOPS]
    members, features = list(model.members), model.features
    rows = encoded = FineGraph(features)(fine)
    if share < ONE_MEMBER_UNDER:
        members = [max(members, key=lambda member: (not member.recurrent, member.weight))]
    if tracker := features.tracker:
        # It is small already, and its two outputs are on different scales.
        layers, _ = _narrowed(tracker.layers, share**0.5, fine, standardise=True)
        features = replace(features, tracker=replace(tracker, layers=layers))

    # Each stage's codes are chosen once the layers that read them are known.
    stages, remembered = [], []
    for layers, memory in model.encoder:
        layers, codes = _narrowed(layers, share, encoded)
        stages.append(Stage(layers, memory))
        remembered.append(encoded := _remembered(stages[-1], codes))
    for index, member in enumerate(members):
        inputs, stage = encoded, member.recurrent
        if stage:
            layers, codes = _narrowed(stage.layers, share, rows)
            stage = Stage(layers, stage.memory)
            inputs = _remembered(stage, codes)
        layers = _narrowed(member.layers, share, inputs)[0]
        members[index] = replace(member, layers=layers, recurrent=stage)

    plain = [index for index, member in enumerate(members) if not member.recurrent]
    if not plain:
        stages = []
    for number, taps in enumerate(remembered[: len(stages)], 1):
        if number < len(stages):
            readers = [stages[number].layers]
        else:
            readers = [members[index].layers for index in plain]
        stages[number - 1], readers = _with_fewer_codes(stages[number - 1], readers, share, taps)
        if number < len(stages):
            stages[number] = stages[number]._replace(layers=readers[0])
        else:
            for index, layers in zip(plain, readers, strict=True):
                members[index] = replace(members[index], layers=layers)
    return replace(model, features=features, encoder=stages, members=members)


def _narrowed(
    network: Network, share: float, inputs: Array, standardise: bool = False
) -> tuple[Network, Array]:
    """With fewer hidden units; and the whole network's outputs."""
    layers, values = list(network), network[0](inputs)
    for index, whole in enumerate(network[1:], 1):
        outputs = whole(values)
        scales = outputs.std(axis=0) + 1e-6 if standardise else 1.0
        kept, (layers[index],) = _surgery(values, [layers[index]], share, 1, scales)
        layers[index - 1] = _with_units(layers[index - 1], kept)
        values = outputs
    return layers, values


def _with_fewer_codes(
    stage: Stage, readers: Sequence[Network], share: float, taps: Array
) -> tuple[Stage, list[Network]]:
    assert isinstance(stage.memory, Memory)
    # Codes are few to begin with, and cost less than hidden units.
    kept, firsts = _surgery(taps, [each[0] for each in readers], share**0.75, stage.memory.taps)
    layers = [*stage.layers[:-1], _with_units(stage.layers[-1], kept)]
    readers = [[first, *each[1:]] for first, each in zip(firsts, readers, strict=True)]
    return Stage(layers, replace(stage.memory, channels=len(kept))), [*readers]


def _with_units(layer: Layer, kept: Array) -> Layer:
    return replace(layer, weights=layer.weights[:, kept], bias=layer.bias[kept])


def _surgery(
    values: Array, readers: Sequence[Layer], share: float, run: int, scales: Array | float = 1.0
) -> tuple[Array, list[Layer]]:
    """Which units to keep, each a `run` of the columns, and the layers that read only those."""
    units = values.shape[1] // run
    # Integer kernels work four inputs at a time.
    wanted = min(max(round(units * share / 4) * 4, LEAST_UNITS), units)
    covariance = np.cov(values, rowvar=False)
    damping = DAMPING * covariance.diagonal().mean() + 1e-9
    inverse = np.linalg.inv(covariance + damping * np.eye(len(covariance)))
    whole = np.hstack([layer.weights for layer in readers]).astype(np.float64)
    weights, kept = whole / scales, np.arange(units)
    columns = np.arange(units * run).reshape(units, run)
    while len(kept) > wanted:
        own = columns[kept]
        blocks = np.linalg.inv(inverse[own[:, :, None], own[:, None]])
        least = int((weights[own] * (blocks @ weights[own])).sum(axis=(1, 2)).argmin())
        spread = inverse[:, own[least]] @ blocks[least]
        weights -= spread @ weights[own[least]]
        inverse -= spread @ inverse[own[least]]
        kept = np.delete(kept, least)
    weights *= scales
    shifts = values.mean(axis=0) @ (whole - weights)
    edges = np.cumsum([len(layer.bias) for layer in readers])[:-1]
    parts = np.hsplit(weights[columns[kept].ravel()], edges), np.split(shifts, edges)
    return kept, [
        Layer(matrix.astype("f4"), (layer.bias + shift).astype("f4"), layer.activation)
        for layer, matrix, shift in zip(readers, *parts, strict=True)
    ]


def _remembered(stage: Stage, codes: Array) -> Array:
    """The memory's rows as the next layer reads them."""
    memory, starts = stage.memory, np.zeros((1, BLOCK_HOPS), bool)
    module = MemoryModule(memory) if isinstance(memory, Memory) else LstmModule(memory)
    blocks = codes.astype(np.float32).reshape(-1, 1, BLOCK_HOPS, codes.shape[1])
    rows = np.concatenate([module.forward(block, starts)[0] for block in blocks])
    if isinstance(memory, Memory):
        return rows.reshape(len(rows), memory.taps, -1).mT.reshape(len(rows), -1)
    return rows
