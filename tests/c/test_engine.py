"""The C engine against onnxruntime, and the C interface against the Python stream."""

import ctypes
import pickle
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from edgecombo_runtime import InputError, load
from edgecombo_runtime.profiling.workload import speech_like

FIXTURES = Path(__file__).parents[1] / "fixtures"
AUDIO = speech_like(16000)[:12800]


@pytest.fixture(scope="module")
def both(compiled_fixtures):
    """A fixture's model on the C engine, and on onnxruntime."""
    engines = f"c:{compiled_fixtures}", "onnxruntime"
    return lambda kind: [load(FIXTURES / f"{kind}-v1.onnx", engine=name) for name in engines]


def streamed(stream, audio, size):
    chunks = [stream.push(audio[start : start + size]) for start in range(0, len(audio), size)]
    return np.concatenate([*chunks, stream.flush()])


@pytest.mark.parametrize("size", [160, 97, 480, 100_000])
def test_a_stream_answers_alike_however_the_audio_is_cut(both, size):
    given, expected = (streamed(model.stream(), AUDIO, size) for model in both("speech"))
    np.testing.assert_allclose(given, expected, atol=2e-4)


def test_rows_are_answered_alike_alone_together_and_in_threads(both):
    model, oracle = both("table")
    rows = np.random.default_rng(0).normal(size=(300, model.width))
    with ThreadPoolExecutor(3) as pool:
        alone = np.vstack(list(pool.map(model.predict_proba, rows[:, None])))
    for given in (alone, pickle.loads(pickle.dumps(model)).predict_proba(rows)):
        np.testing.assert_allclose(given, oracle.predict_proba(rows), atol=1e-5)


def test_push_and_flush_follow_the_python_stream_over_utterances(both):
    model, oracle = both("speech")
    library, stream = model.engine.library, oracle.stream()
    library.speech_push.restype = library.speech_flush.restype = ctypes.c_bool
    state = np.full(model.engine.memory_bytes, 255, np.uint8).ctypes
    row = np.zeros(len(model.labels), np.float32)
    library.speech_reset(state)
    for audio in (AUDIO, AUDIO[3200:3520], AUDIO[:0], AUDIO[1600:4800]):
        hops = audio.reshape(-1, 160)
        given = [row.copy() for hop in hops if library.speech_push(state, hop.ctypes, row.ctypes)]
        while library.speech_flush(state, row.ctypes):
            given.append(row.copy())
        expected = streamed(stream, audio, 160)
        np.testing.assert_allclose(np.reshape(given, expected.shape), expected, atol=2e-4)


def test_the_c_of_another_model_is_refused(compiled_fixtures):
    with pytest.raises(InputError, match="holds no C for this model"):
        load("en-phones", engine=f"c:{compiled_fixtures}")


def test_an_array_of_the_wrong_size_never_reaches_the_library(both):
    engine = both("table")[0].engine
    with pytest.raises(InputError, match="features must be"):
        engine.run({"features": np.zeros((3, 1), engine.inputs["features"].dtype)})
