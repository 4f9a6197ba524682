"""Builds the written C, runs it, and compares its answers with those of the model's file."""

import ctypes
from pathlib import Path
from typing import NamedTuple

import numpy as np

from edgecombo_export.draft import FLOAT_TOLERANCE
from edgecombo_runtime.arrays import Array
from edgecombo_runtime.engines import Engine
from edgecombo_runtime.engines.compiled import CompiledEngine
from edgecombo_runtime.engines.library import build_library
from edgecombo_runtime.errors import ExportError
from edgecombo_runtime.model import Model
from edgecombo_runtime.profiling.workload import speech_like

# How far a probability may move, and the least share of rows that must move no further. In int8, a
# last-bit difference can round a value to the next step, and the memories carry that on.
LIMITS = {"float32": (10 * FLOAT_TOLERANCE, 0.99), "int8": (0.05, 0.95)}
ROWS = 1000


class Agreement(NamedTuple):
    """How many frames or rows were compared, and the share with the same label."""

    rows: int
    same_labels: float


def example_inputs(model: Model) -> Array:
    """A file holds no data, so these are made up: int16 hops, or float32 rows of every size."""
    if model.kind == "speech":
        hop, sounds = model.metadata["hop_samples"], speech_like(model.metadata["sample_rate"])
        samples = np.concatenate([sounds, np.zeros(20 * hop, np.int16), sounds[::-1] // 4])
        return samples[: len(samples) // hop * hop].reshape(-1, hop)
    random, shape = np.random.default_rng(0), (ROWS, model.metadata["features"])
    rows = random.normal(random.choice([0, 2], (ROWS, 1)), size=shape)
    rows *= 10 ** random.uniform(-1, 2, (ROWS, 1))
    for column, categories in enumerate(model.metadata.get("categories") or []):
        if categories:
            rows[:, column] = random.integers(len(categories), size=ROWS)
    gaps = np.isin(np.arange(shape[1]), model.metadata.get("gaps") or [])
    return np.where(gaps & (random.random(shape) < 0.1), np.nan, rows).astype(np.float32)


def graph_answers(engine: Engine, inputs: Array) -> dict[str, Array]:
    """Every output but the state, with the rows that the look-ahead would drop."""
    feeds = {name: port.zeros() for name, port in engine.inputs.items()}
    if "audio" in feeds:
        feeds["audio"] = inputs / np.float32(32768)
    else:
        feeds["features"] = inputs.astype(feeds["features"].dtype)
    answers = zip(engine.outputs, engine.run(feeds), strict=True)
    return {name: rows for name, rows in answers if not name.startswith("next_")}


def interface_answers(engine: CompiledEngine, name: str, inputs: Array, labels: int) -> Array:
    """The probabilities that a C program gets from `push` or `predict`."""
    answers = np.zeros((len(inputs), labels), np.float32)
    pairs = [(row.ctypes, answer.ctypes) for row, answer in zip(inputs, answers, strict=True)]
    if inputs.dtype != np.int16:
        for row, answer in pairs:
            engine.library[f"{name}_predict"](row, answer)
        return answers
    state, push = np.ones(engine.memory_bytes, np.uint8).ctypes, engine.library[f"{name}_push"]
    engine.library[f"{name}_reset"](state)
    push.restype = ctypes.c_bool
    return answers[[push(state, hop, answer) for hop, answer in pairs]]


def compare(
    model: Model, given: Array, expected: Array, output: str = "probabilities"
) -> Agreement:
    """Raises `ExportError` if the two differ by more than rounding."""
    if given.shape != expected.shape:
        raise ExportError(f"the C gives {len(given)} rows of {output}, not {len(expected)}")
    differences = np.abs(given - expected) / np.maximum(np.abs(expected), 1)
    differences = np.where(given == expected, 0, differences)
    # A phrase's outputs jump where two paths tie, so their values count singly and not by the row.
    if output == "probabilities":
        differences = differences.max(axis=1)
    tolerance, least_share = LIMITS[model.metadata.get("precision", "float32")]
    if (close := np.mean(differences <= tolerance)) < least_share:
        raise ExportError(
            f"the C gives the file's {output} for only {close:.1%} of the trial input: "
            "nothing was written"
        )
    same = np.mean(given.argmax(axis=-1) == expected.argmax(axis=-1))
    return Agreement(len(given), float(same))


def expected_probabilities(model: Model, inputs: Array) -> Array:
    return graph_answers(model.engine, inputs)["probabilities"][_look_ahead(model) :]


def verify(model: Model, source: Path) -> Agreement:
    library = source.with_suffix(".so")
    build_library(source, library)
    engine, inputs = CompiledEngine(model.engine.data, library, "c"), example_inputs(model)
    expected = graph_answers(model.engine, inputs)
    with np.errstate(invalid="ignore"):
        for output, given in graph_answers(engine, inputs).items():
            compare(model, given, expected[output], output)
    given = interface_answers(engine, source.stem, inputs, len(model.labels))
    return compare(model, given, expected["probabilities"][_look_ahead(model) :])


def _look_ahead(model: Model) -> int:
    return int(model.metadata.get("look_ahead_hops", 0))
