"""A graph rewritten for a count of hops gives the bits that the graph as stored gives."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper

from edgecombo.options import Options
from edgecombo.speech.architecture import Architecture
from edgecombo.speech.utterances import LabelSet
from edgecombo_export.graph import Graph
from edgecombo_export.words import add_words
from edgecombo_runtime import load
from edgecombo_runtime.engines import wire
from edgecombo_runtime.engines.ort import OrtEngine
from edgecombo_runtime.engines.rewriting import rewritten
from edgecombo_runtime.engines.widening import widened
from edgecombo_runtime.errors import ModelFileError
from edgecombo_runtime.profiling.workload import speech_like

FIXTURES = Path(__file__).parent.parent / "fixtures"


def drafted(kinds, stages, labels=("sil", "a", "b"), **options):
    return Architecture(kinds, 24, stages).draft(LabelSet(list(labels)), Options(**options))


MODELS = {
    "ready": lambda: load("en-phones"),
    "version 1": lambda: load(FIXTURES / "speech-v1.onnx"),
    "words": lambda: add_words(load("en-phones").engine.data, ["lights on"]).load(),
    "lstm": lambda: drafted(("mlp", "lstm"), 1, vtln="concat", precision="float32").load(),
    "no warp, no silence": lambda: drafted(("mlp",), 0, ("a", "b"), vtln="off").load(),
    **{
        rule: lambda rule=rule: drafted(("mlp",) * 3, 2, combiner=rule).load()
        for rule in ("product", "median", "borda")
    },
}


@pytest.mark.parametrize("hops", [1, 4, 25])
@pytest.mark.parametrize("name", MODELS)
def test_every_output_of_every_hop_has_the_same_bits(name, hops):
    data = MODELS[name]().engine.data
    # With sizes given, an engine runs the graph as it is stored.
    plain, general = OrtEngine(data, {"hops": hops}), OrtEngine(data)
    quick = general.specialised(hops=hops)
    assert quick.inputs == plain.inputs
    feeds = {name: port.zeros() for name, port in plain.inputs.items()}
    for hop in speech_like(16000)[:16000].reshape(-1, hops, 160) / np.float32(32768):
        feeds["audio"] = hop
        results = (engine.run(feeds) for engine in (plain, general, quick))
        for port, expected, *others in zip(plain.outputs, *results, strict=True):
            for given in others:
                np.testing.assert_array_equal(given, expected, port, strict=True)
            if port.startswith("next_"):
                feeds[port.removeprefix("next_")] = expected


def test_the_ready_model_loses_its_slow_nodes(tmp_path):
    def run_once(data):
        engine = OrtEngine(data, {"hops": 1}, optimise=False)
        feeds = {name: port.zeros() for name, port in engine.inputs.items()}
        return feeds | dict(zip(engine.outputs, engine.run(feeds), strict=True))

    def operators(data):
        engine = OrtEngine(data, {"hops": 1}, tmp_path / "trace")
        engine.run({name: port.zeros() for name, port in engine.inputs.items()})
        return [event["args"]["op_name"] for event in engine.end_trace()]

    data = load("en-phones").engine.data
    before, after = operators(data), operators(rewritten(data, run_once).data)
    assert "RNN" in before
    assert not {"RNN", "Concat", "Gather", "MatMul", "DequantizeLinear"} & {*after}
    assert after.count("QGemm") == before.count("QGemm")
    assert len(after) < len(before)


def test_memories_get_wider_rows():
    def widths(data):
        nodes = (n for n in onnx.load_from_string(data).graph.node if n.op_type == "RNN")
        return np.array([helper.get_node_attr_value(node, "hidden_size") for node in nodes])

    data = load("en-phones").engine.data
    assert len(widths(data))
    np.testing.assert_array_equal(widths(widened(data)), 4 * widths(data))


def test_a_cut_file_is_left_for_onnxruntime_to_refuse():
    data = load("en-phones-tiny").engine.data
    for end in np.random.default_rng(0).integers(len(data) // 2, size=20):
        with pytest.raises(ModelFileError):
            OrtEngine(data[:end])


def read_by_a_body(x):
    port = lambda name: helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None)  # noqa: E731
    column = x.reshape(-1, 1)
    add = helper.make_node("Add", ["row", column.name], ["sum"])
    body = helper.make_graph([add], "body", [port("row")], [port("sum")])
    return x.op("Scan", body=body, num_scan_inputs=1)


def memory(x, activation):
    random = np.random.default_rng(0)
    *weights, first = (random.normal(size=s) for s in ((1, 2, 1), (1, 2, 2), (1, 4), (1, 6, 2)))
    operands = x.reshape(1, 6, 1), *weights, None, first
    return x.graph.multi_op("RNN", 2, *operands, hidden_size=2, activations=[activation])[0]


def doubled(x):
    return x.reshape(3, 2).op("Concat", x.reshape(3, 2), axis=0)


ODD_GRAPHS = {
    "a view of the input": lambda x: x.reshape(2, 3),
    "an input in two shapes": lambda x: x.reshape(6, 1) * x,
    "a softmax down columns": lambda x: x.reshape(1, 2, 3).op("Softmax", axis=1),
    "rows out of order": lambda x: x.reshape(3, 2).op("Gather", [0, 2, 1]).op("Log"),
    "rows across a seam": lambda x: doubled(x).op("Gather", [-4, -3, -2]).op("Log"),
    "rows that wrap around": lambda x: doubled(x).op("Gather", [-1, 0]).op("Log"),
    "only a copy of some rows": lambda x: doubled(x).op("Gather", [1, 2]),
    "inputs side by side": lambda x: x.reshape(3, 2).op("Concat", x.reshape(3, 2), axis=1) * 2.0,
    "a batch of products": lambda x: np.ones((4, 3)) @ x.reshape(2, 3, 1),
    "a product with a vector": lambda x: x @ np.arange(6.0),
    "a body that reads outside": read_by_a_body,
    "a rectified memory, as in 0.2.0": lambda x: memory(x, "Relu"),
    "another activation": lambda x: memory(x, "Tanh"),
}


@pytest.mark.parametrize("name", ODD_GRAPHS)
def test_other_graphs_answer_the_same(name):
    graph = Graph()
    graph.output("y", ODD_GRAPHS[name](graph.input("x", ["hops", 6])), None)
    engine = OrtEngine(graph.to_bytes())
    feeds = {"x": np.random.default_rng(0).random((1, 6), np.float32)}
    fixed, [expected] = engine.specialised(hops=1), engine.run(feeds)
    np.testing.assert_array_equal(fixed.run(feeds)[0], expected, strict=True)
    bound = np.zeros_like(expected)
    fixed.bind(feeds, {"y": bound})()
    np.testing.assert_array_equal(bound, expected)


def test_nodes_are_read_and_written_as_the_onnx_package_does():
    attributes = {"axis": -300, "alphas": [0.5, -2.0], "names": ["Relu", "é"]}
    node = helper.make_node("Op", ["a", "", "b" * 200], ["c"], domain="ai.onnx.ml", **attributes)
    read = wire.EncodedNode.read(node.SerializeToString())
    assert [read.values(name) for name in attributes] == [[-300], [0.5, -2.0], ["Relu", "é"]]
    assert onnx.NodeProto.FromString(read.encoded()) == node


def test_a_live_stream_starts_without_protobuf():
    code = (
        "import sys, edgecombo_runtime as r; r.load('en-phones', engine='onnxruntime').stream();"
        "sys.exit('google.protobuf' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
