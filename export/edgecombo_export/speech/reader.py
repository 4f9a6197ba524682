"""From one of our own speech files back to the model that it was written from."""

import os
from itertools import count, takewhile
from typing import Any

import numpy as np
import onnx
from onnx import numpy_helper

from edgecombo_export.int8 import Int8Layer, Quantiser
from edgecombo_export.layers import Layer
from edgecombo_export.speech.features import Features
from edgecombo_export.speech.lstm import Lstm
from edgecombo_export.speech.memory import Memory
from edgecombo_export.speech.model import AcousticModel, Member, Stage
from edgecombo_export.speech.tracker import Tracker
from edgecombo_runtime import load
from edgecombo_runtime.arrays import Array
from edgecombo_runtime.errors import InputError


def read_speech(source: str | os.PathLike[str]) -> AcousticModel:
    """`source` is a file, or a ready model's name. The result's `metadata` is the file's."""
    loaded = load(source)
    metadata = loaded.metadata
    if loaded.kind != "speech":
        raise InputError(f"{source} is a {loaded.kind} model, and a speech model is needed")
    if "blocks" not in metadata:
        raise InputError(f"{source} was written before 0.3.0: it runs, but cannot be built on")
    graph = onnx.load_model_from_string(loaded.engine.data).graph
    blocks = metadata["blocks"]
    tensors = _Tensors({t.name: numpy_helper.to_array(t) for t in graph.initializer}, blocks)
    tracker = None
    if metadata["vtln"] != "off":
        tracker = Tracker(tensors.network("tracker", last="relu"), metadata["warp_shape"])
    features = Features(tuple(blocks["bands"]), tracker, metadata["vtln"] == "concat")
    encoder = []
    for number, delays in enumerate(blocks["encoder"], 1):
        layers = tensors.network(f"encoder{number}")
        encoder.append(Stage(layers, Memory(len(layers[-1].bias), tuple(delays))))
    members = []
    for number, member in enumerate(metadata["members"], 1):
        name, first = f"member{number}", tensors.network(f"recurrent{number}")
        recurrent = Stage(first, tensors.lstm(name)) if first else None
        members.append(Member(member["name"], tensors.network(name), recurrent, member["weight"]))
    labels = metadata["labels"], metadata["silence_labels"]
    return AcousticModel(*labels, features, encoder, members, blocks["rule"], metadata)


class _Tensors:
    def __init__(self, arrays: dict[str, Array], blocks: dict[str, Any]) -> None:
        self._arrays, self._scales = arrays, blocks.get("int8", {})

    def network(self, name: str, last: str = "identity") -> list[Layer]:
        names = (f"{name}.{number}" for number in count(1))
        stored = list(takewhile(lambda each: f"{each}.w" in self._arrays, names))
        layers = []
        for index, key in enumerate(stored):
            activation = last if key == stored[-1] else "relu"
            layer = Layer(self._arrays[f"{key}.w"], self._arrays[f"{key}.b"], activation)
            if name in self._scales:
                step, zero, scale = self._scales[name][index]
                layer = Int8Layer.of(layer, Quantiser(step, zero), np.array(scale, np.float32))
            layers.append(layer)
        return layers

    def lstm(self, name: str) -> Lstm:
        keys = (f"{name}.{part}" for part in ("input", "state", "b"))
        return Lstm(*((self._arrays[k] * self._arrays.get(f"{k}.scales", 1))[0] for k in keys))
