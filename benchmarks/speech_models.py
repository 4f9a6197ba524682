"""The models and the audio that the speech speed benchmarks share. Weights change no time."""

from dataclasses import replace
from functools import cache

import numpy as np

from edgecombo.options import Options
from edgecombo.speech.architecture import Architecture, training_metadata
from edgecombo.speech.graphs import FineGraph, fine_bank
from edgecombo.speech.utterances import LabelSet
from edgecombo_export.layers import Layer
from edgecombo_export.speech.quantisation import quantise
from edgecombo_export.speech.reader import read_speech
from edgecombo_export.speech.writer import draft_speech
from edgecombo_runtime.profiling.workload import speech_like
from speech_peers import HOP, LOOK_AHEAD

# What `export` gives a large corpus, unless a size is asked for.
DEFAULT = Architecture(("mlp",) * 3, 128, 1)
LABELS = LabelSet(["sil", *(f"p{index}" for index in range(39))])


def audio(seconds, rate=16000):
    return np.resize(speech_like(rate), seconds * rate)


def chunks(samples, size=HOP):
    return list(samples[: len(samples) // size * size].reshape(-1, size))


def pushing(push, pieces):
    return lambda: list(map(push, pieces))


@cache
def default():
    """The model, with random weights, and its file in each precision."""
    model = DEFAULT.initial_model(LABELS, Options(), np.random.default_rng(0))
    members = [replace(each, weight=1 + index) for index, each in enumerate(model.members)]
    metadata = training_metadata([1 / model.classes] * model.classes, 10, Options())
    model = replace(model, members=members, metadata=metadata)
    rows = FineGraph(model.features)(fine_bank(audio(2) / 32768))
    return model, _files(quantise(model, rows), model)


def ready():
    """The same for en-phones, whose float form has the int8 form's weights."""
    int8 = read_speech("en-phones")
    model = int8.with_networks(
        lambda _, layers: [Layer(each.weights, each.bias, each.activation) for each in layers]
    )
    return model, _files(int8, model)


def _files(int8, float32):
    return {"int8": draft_speech(int8).to_bytes(), "float32": draft_speech(float32).to_bytes()}


MODELS = {"default": default, "en-phones": ready}


def check_agreement(our_rows, peer_rows):
    """The rows of pushes from a new stream. The peer's still have the look-ahead's."""
    np.testing.assert_allclose(np.vstack(our_rows), np.vstack(peer_rows)[LOOK_AHEAD:], atol=2e-4)
