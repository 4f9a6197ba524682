"""The models and the audio that the speech speed benchmarks share. Weights change no time."""

from dataclasses import replace
from functools import cache

import numpy as np

from edgecombo.options import Options
from edgecombo.speech.architecture import Architecture
from edgecombo.speech.graphs import FineGraph, fine_bank
from edgecombo.speech.utterances import LabelSet
from edgecombo_export.speech.quantisation import quantise
from edgecombo_export.speech.writer import draft_speech
from edgecombo_runtime.profiling.workload import speech_like
from speech_peers import HOP, LOOK_AHEAD

SHAPES = {
    # What `export` gives a large corpus unless a size is asked for, and with 400 kB.
    "default": Architecture(("mlp",) * 3, 128, 1),
    "deep": Architecture(("mlp",) * 3, 204, 3),
}
LABELS = LabelSet(["sil", *(f"p{index}" for index in range(39))])


def audio(seconds, rate=16000):
    return np.resize(speech_like(rate), seconds * rate)


def chunks(samples, size=HOP):
    return list(samples[: len(samples) // size * size].reshape(-1, size))


@cache
def untrained(architecture):
    """The model with random weights, and its file in each precision."""
    model = architecture.initial_model(LABELS, Options(), np.random.default_rng(0))
    members = [replace(each, weight=1 + index) for index, each in enumerate(model.members)]
    model = replace(model, members=members)
    rows = FineGraph(model.features)(fine_bank(audio(2) / 32768))
    forms = {"int8": quantise(model, rows), "float32": model}
    return model, {precision: draft_speech(form).to_bytes() for precision, form in forms.items()}


def check_agreement(our_rows, peer_rows):
    """The rows of pushes from a new stream. The peer's still have the look-ahead's."""
    np.testing.assert_allclose(np.vstack(our_rows), np.vstack(peer_rows)[LOOK_AHEAD:], rtol=2e-3)
