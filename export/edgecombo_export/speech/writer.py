"""From a speech model to its ONNX graph and metadata. `reader.py` is the way back."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from edgecombo_export.dense import add_network, add_networks
from edgecombo_export.draft import Draft
from edgecombo_export.fusion import fuse_logits
from edgecombo_export.graph import Graph, Value
from edgecombo_export.int8 import Int8Layer
from edgecombo_export.layers import Network, joined, named
from edgecombo_export.speech.features import LOOK_AHEAD_HOPS, add_features
from edgecombo_export.speech.frontend import HOP, SAMPLE_RATE, add_front_end
from edgecombo_export.speech.memory import Memory
from edgecombo_export.speech.model import AcousticModel, Stage
from edgecombo_export.speech.state import state_ports
from edgecombo_export.speech.verification import LEAST_PROBABILITY, Reference, verify


def draft_speech(model: AcousticModel, references: Sequence[Reference] = ()) -> Draft:
    """The file must answer as the `references` do."""
    graph = Graph()
    with graph.stage("front"):
        fine = add_front_end(graph.input("audio", ["hops", HOP]))
    add_model(fine, model)
    features, total = model.features, sum(member.weight for member in model.members)
    metadata = {
        **model.metadata,
        "kind": "speech",
        "labels": list(model.labels),
        "silence_labels": list(model.silence_labels),
        "sample_rate": SAMPLE_RATE,
        "hop_samples": HOP,
        "look_ahead_hops": LOOK_AHEAD_HOPS,
        "state": state_ports(graph),
        "precision": "int8" if model.is_int8 else "float32",
        "members": [{"name": m.name, "weight": round(m.weight / total, 6)} for m in model.members],
        "vtln": "concat" if features.concat else "realtime" if features.tracker else "off",
        "warp_shape": features.tracker.shape if features.tracker else None,
        "blocks": _blocks(model),
    }
    return Draft(graph, metadata, lambda loaded: verify(loaded, references, model.rule))


def add_model(fine: Value, model: AcousticModel) -> None:
    """Everything after the front end, outputs included."""
    graph, labels = fine.graph, len(model.labels)
    rows, warp = add_features(fine, model.features)
    with graph.stage("members"):
        logits, weights = _add_members(rows, model.with_networks(named))
    with graph.stage("fusion"):
        fused = fuse_logits(logits, model.rule, np.array(weights), model.classes)
        if model.silence_labels:
            is_sound = ~np.isin(model.labels, model.silence_labels)
            activity = fused.op("Gemm", is_sound[:, None].astype(np.float32))
        else:
            sounds = fused.slice(0, labels, axis=1).op("Max", LEAST_PROBABILITY)
            activity = sounds.op("ReduceSum", [1])
            fused = sounds / activity
    graph.output("probabilities", fused, ["hops", labels])
    graph.output("warp", warp, ["hops", 1])
    graph.output("activity", activity, ["hops", 1])


def _add_members(rows: Value, model: AcousticModel) -> tuple[Value, list[float]]:
    """The members' logits side by side, and their weights in the same order."""

    def add_stage(x: Value, stage: Stage, name: str) -> Value:
        return stage.memory.add(add_network(x, stage.layers), name, model.is_int8)

    parts, weights = [], []
    for number, member in enumerate(model.members, 1):
        if member.recurrent:
            remembered = add_stage(rows, member.recurrent, f"member{number}")
            parts.append(add_network(remembered, member.layers))
            weights.append(member.weight)
    if plain := [member for member in model.members if not member.recurrent]:
        for number, stage in enumerate(model.encoder, 1):
            rows = add_stage(rows, stage, f"encoder{number}")
        parts.append(add_networks(rows, [member.layers for member in plain]))
    return joined(parts, axis=1), weights + [member.weight for member in plain]


def _blocks(model: AcousticModel) -> dict[str, Any]:
    """What the reader needs besides the named tensors."""
    scales = {}

    def note_scales(name: str, network: Network) -> Network:
        scales[name] = [
            [layer.input.scale, layer.input.zero, float(f"{float(layer.scales):.4g}")]
            for layer in network
            if isinstance(layer, Int8Layer)
        ]
        return network

    model.with_networks(note_scales)
    delays = [stage.memory.delays for stage in model.encoder if isinstance(stage.memory, Memory)]
    blocks = {"bands": model.features.delays, "encoder": delays, "rule": model.rule}
    return blocks | ({"int8": scales} if model.is_int8 else {})
