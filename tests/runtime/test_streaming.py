"""A stream on any graph that follows the file format, and what it says of its delay."""

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper

from edgecombo_runtime import SpeechModel, load
from edgecombo_runtime.engines import open_engine

HOP, LAG = 160, 2


def counting_model(engine):
    """Its further output is each hop's first three samples; its states count samples and hops."""

    def port(name, shape, dtype=TensorProto.FLOAT):
        return helper.make_tensor_value_info(name, dtype, shape)

    constants = {"zero": [0], "one": [1], "two": [2], "three": [3]}
    nodes = [
        helper.make_node("Slice", ["audio", "zero", "three", "one"], ["words"]),
        helper.make_node("Slice", ["audio", "zero", "two", "one"], ["probabilities"]),
        helper.make_node("Slice", ["audio", "one", "two", "one"], ["warp"]),
        helper.make_node("Slice", ["audio", "two", "three", "one"], ["activity"]),
        helper.make_node("ReduceSum", ["words", "zero"], ["total"]),
        helper.make_node("Add", ["state_sum", "total"], ["next_state_sum"]),
        helper.make_node("Shape", ["audio"], ["shape"]),
        helper.make_node("Add", ["state_count", "shape"], ["next_state_count"]),
    ]
    states = {"state_sum": ([1, 3], TensorProto.FLOAT), "state_count": ([2], TensorProto.INT64)}
    widths = {"words": 3, "activity": 1, "warp": 1, "probabilities": 2}
    graph = helper.make_graph(
        nodes,
        "counting",
        [port("audio", ["hops", HOP]), *(port(name, *state) for name, state in states.items())],
        [port(f"next_{name}", *state) for name, state in states.items()]
        + [port(name, ["hops", width]) for name, width in widths.items()],
        [numpy_helper.from_array(np.int64(value), name) for name, value in constants.items()],
    )
    file = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])
    metadata = {"kind": "speech", "labels": ["a", "b"], "silence_labels": []}
    metadata |= {"sample_rate": 16000, "hop_samples": HOP, "look_ahead_hops": LAG}
    metadata["state"] = {
        "state_sum": {"shape": [1, 3], "dtype": "float32"},
        "state_count": {"shape": [2], "dtype": "int64"},
    }
    return SpeechModel(open_engine(file.SerializeToString(), engine), metadata)


@pytest.mark.parametrize("live", [True, False])
@pytest.mark.parametrize("engine", ["onnxruntime", "numpy"])
def test_any_chunks_reach_further_outputs_and_states_in_order(engine, live):
    random = np.random.default_rng(0)
    pcm = random.integers(-999, 999, 1500 * HOP, dtype=np.int16)
    sizes = [0, 1, 159, *[160] * 9, 320, 512, 1024, 16 * HOP, 17 * HOP - 1, 17 * HOP]
    cuts = np.cumsum([*[160] * 5, *random.choice(sizes, 150)])
    forms = [np.copy, lambda x: x.astype(">i2"), lambda x: np.float32(x / 32768)]
    stream = counting_model(engine).stream(live=live)
    parts = [stream.push_outputs(forms[random.integers(3)](x)) for x in np.split(pcm, cuts)]
    hops = pcm.reshape(-1, HOP) / 32768
    state = stream._graph.state
    assert state["state_count"][0] == len(hops)
    np.testing.assert_allclose(state["state_sum"][0], hops[:, :3].sum(axis=0))
    parts.append(stream.flush_outputs())
    assert list(parts[0]) == ["probabilities", "warp", "activity", "words"]
    expected = np.pad(hops[LAG:, :3], [(0, LAG), (0, 0)])
    np.testing.assert_array_equal(np.concatenate([part["words"] for part in parts]), expected)


@pytest.mark.parametrize("rate", [8000, 11025, 16000, 32000, 44100, 48000, 96000])
def test_the_stated_delay_is_the_longest_that_a_row_waits(rate):
    stream = counting_model("onnxruntime").stream(rate)
    chunk, rows, waits_ms = np.zeros(rate // 700, np.int16), 0, []
    for pushes in range(1, 1500):
        rows += len(stream.push(chunk))
        # Since the end of the first frame that has no row yet.
        waits_ms.append(1000 * pushes * len(chunk) / rate - 10 * (rows + 1))
    assert stream.delay_ms - 6 <= max(waits_ms) <= stream.delay_ms


def test_a_recurring_chunk_size_opens_no_further_session(monkeypatch):
    model = load("en-phones")
    stream = model.stream()
    monkeypatch.setattr(type(model.engine), "__init__", None)
    assert sum(len(stream.push(np.zeros(512, np.int16))) for _ in range(5)) == 11
