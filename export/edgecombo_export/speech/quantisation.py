"""From a float speech model to its int8 form."""

from dataclasses import replace
from functools import reduce

import numpy as np

from edgecombo_export.graph import Graph
from edgecombo_export.int8 import Int8Layer, Quantiser, quantise_networks
from edgecombo_export.layers import Network
from edgecombo_export.speech.features import QUANTISER
from edgecombo_export.speech.model import AcousticModel, Stage
from edgecombo_export.speech.state import zero_state
from edgecombo_runtime.arrays import Array
from edgecombo_runtime.engines import open_engine


def quantise(model: AcousticModel, rows: Array) -> AcousticModel:
    """`rows` are features in the order spoken, to calibrate on. Int8 layers stay as they are."""
    members = list(model.members)
    for index, member in enumerate(members):
        if member.recurrent:
            stage, outputs = _quantise_stage(member.recurrent, rows, QUANTISER)
            (layers,) = _quantise([member.layers], outputs, None)
            members[index] = replace(member, layers=layers, recurrent=stage)
    encoder: list[Stage] = []
    for stage in model.encoder:
        stage, rows = _quantise_stage(stage, rows, None if encoder else QUANTISER)
        encoder.append(stage)
    if plain := [index for index, member in enumerate(members) if not member.recurrent]:
        networks = [members[index].layers for index in plain]
        networks = _quantise(networks, rows, None if encoder else QUANTISER)
        for index, layers in zip(plain, networks, strict=True):
            members[index] = replace(members[index], layers=layers)
    return replace(model, encoder=encoder, members=members)


def _quantise(networks: list[Network], rows: Array, quantiser: Quantiser | None) -> list[Network]:
    if all(isinstance(layer, Int8Layer) for network in networks for layer in network):
        return networks
    return [*quantise_networks(networks, rows, quantiser, one_scale=True)]


def _quantise_stage(stage: Stage, rows: Array, quantiser: Quantiser | None) -> tuple[Stage, Array]:
    """The int8 stage, and the float stage's outputs."""
    inputs = reduce(lambda x, layer: layer(x), stage.layers, rows).astype(np.float32)
    graph = Graph()
    outputs = stage.memory.add(graph.input("inputs", inputs.shape), "memory")
    graph.output("outputs", outputs, ["hops", stage.memory.width])
    engine = open_engine(graph.to_bytes())
    (layers,) = _quantise([stage.layers], rows, quantiser)
    return Stage(layers, stage.memory), engine.run({"inputs": inputs, **zero_state(engine)})[-1]
