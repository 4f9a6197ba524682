"""Whole models on the numpy engine, against onnxruntime."""

import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from edgecombo_export.graph import Graph
from edgecombo_runtime import load
from edgecombo_runtime.engines import open_engine
from edgecombo_runtime.errors import InputError, MissingExtraError
from edgecombo_runtime.loader import load_bytes
from edgecombo_runtime.profiling.workload import speech_like

AUDIO = speech_like(16000)


def streamed(model, chunk, audio=AUDIO):
    stream = model.stream()
    rows = [stream.push(audio[start : start + chunk]) for start in range(0, len(audio), chunk)]
    return np.concatenate([*rows, stream.flush()])


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("chunk", [160, 721, 100_000])
def test_float_speech_agrees(trained_speech, chunk):
    data = trained_speech.draft("float32").to_bytes()
    audio = np.concatenate([np.zeros(800, np.int16), AUDIO])
    ours, oracle = (
        streamed(load_bytes(data, engine=e), chunk, audio) for e in ("numpy", "onnxruntime")
    )
    np.testing.assert_allclose(ours, oracle, atol=1e-4)


def test_int8_speech_differs_only_by_rare_roundings(speech_model):
    ours, oracle = (streamed(load(speech_model, engine=e), 160) for e in ("numpy", "onnxruntime"))
    assert np.median(np.abs(ours - oracle).max(axis=1)) < 1e-5
    np.testing.assert_allclose(ours, oracle, atol=0.1)


def test_streams_of_one_model_share_nothing(speech_model):
    model, clips = load(speech_model, engine="numpy"), [np.roll(AUDIO, 999 * n) for n in range(4)]
    with ThreadPoolExecutor(4) as threads:
        together = list(threads.map(lambda clip: streamed(model, 160, clip), clips))
    np.testing.assert_array_equal(together, [streamed(model, 160, clip) for clip in clips])


@pytest.mark.parametrize("second_scale", [0.01, 0.02])
@pytest.mark.parametrize("bytes_shown", [False, True])
def test_a_round_trip_through_bytes_rounds_and_clips(second_scale, bytes_shown):
    graph = Graph()
    stored = graph.input("x", [2, 500]).op("QuantizeLinear", 0.01, np.uint8(90))
    halves = graph.multi_op("Split", 2, stored, [1, 1])
    for name, half, scale in zip("ab", halves, (0.01, second_scale), strict=True):
        graph.output(name, half.op("DequantizeLinear", scale, np.uint8(90)), [1, 500])
    if bytes_shown:
        graph.output("bytes", halves[0], [1, 500], np.uint8)
    feeds = {"x": np.random.default_rng(0).normal(size=(2, 500)).astype(np.float32)}
    results = (open_engine(graph.to_bytes(), e).run(feeds) for e in ("numpy", "onnxruntime"))
    for ours, oracle in zip(*results, strict=True):
        np.testing.assert_array_equal(ours, oracle, strict=True)


def test_without_onnxruntime_the_numpy_engine_runs(speech_model, monkeypatch):
    monkeypatch.delenv("EDGECOMBO_ENGINE", raising=False)
    assert load(speech_model).engine.name == "onnxruntime"
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    assert load(speech_model).engine.name == "numpy"
    with pytest.raises(MissingExtraError, match="pip install onnxruntime"):
        load(speech_model, engine="onnxruntime")
    with pytest.raises(InputError, match="there is no engine 'torch'"):
        load(speech_model, engine="torch")
