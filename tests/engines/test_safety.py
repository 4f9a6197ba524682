"""What a model file cannot do, and what a process that runs one leaves alone."""

import os
import subprocess
import sys

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

from edgecombo_export.graph import Graph
from edgecombo_runtime import load
from edgecombo_runtime.commands.main import main
from edgecombo_runtime.engines import ENGINES
from edgecombo_runtime.errors import ModelFileError
from edgecombo_runtime.loader import load_bytes
from edgecombo_runtime.modelfile import seal

on_both_engines = pytest.mark.parametrize("engine", ENGINES)


def foreign_graph():
    graph = Graph()
    graph.output("y", graph.input("x", [1]).op("Neg"), [1])
    return graph.to_bytes()


def python(code, *arguments, **options):
    command = [sys.executable, "-c", code, *map(str, arguments)]
    finished = subprocess.run(command, capture_output=True, text=True, timeout=120, **options)
    assert finished.returncode == 0, finished.stderr
    return finished.stdout


@on_both_engines
@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda data: b"", "is not an edgecombo model"),
        (lambda data: data[:-1], "cut short"),
        (lambda data: data[:999] + data[1000:], "checksum does not match"),
        (lambda data: data.replace(b"\n", b"\r\n"), "damaged"),
        (lambda data: foreign_graph(), "is not an edgecombo model"),
        (lambda data: seal(foreign_graph()), "no kind that this runtime knows"),
        (lambda data: seal(b"RIFF\xff\xff"), "not a valid ONNX file|cannot open the model"),
        (lambda data: seal(data, version=3), "format version 3.*upgrade"),
    ],
)
def test_a_bad_file_is_refused_in_one_line(speech_model, tmp_path, capsys, engine, spoil, message):
    path = tmp_path / "bad.onnx"
    path.write_bytes(spoil(speech_model.read_bytes()))
    with pytest.raises(ModelFileError, match=message):
        load(path, engine=engine)
    assert main(["inspect", str(path), "--engine", engine]) == 2
    assert capsys.readouterr().err.count("\n") == 1


def test_any_flipped_bit_is_refused(speech_model):
    data = speech_model.read_bytes()
    anywhere = np.random.default_rng(0).integers(8 * len(data), size=200).tolist()
    for bit in [*anywhere, *range(8 * (len(data) - 60), 8 * len(data))]:
        flipped = bytearray(data)
        flipped[bit // 8] ^= 1 << bit % 8
        with pytest.raises(ModelFileError):
            load_bytes(bytes(flipped))


@on_both_engines
@pytest.mark.parametrize("place", ["initializer", "attribute", "sparse", "subgraph", "function"])
def test_a_tensor_in_another_file_is_refused(speech_model, tmp_path, monkeypatch, engine, place):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "other.bin").write_bytes(bytes(4))
    tensor = numpy_helper.from_array(np.zeros(1, np.float32), "outside")
    onnx.external_data_helper.set_external_data(tensor, "other.bin")
    tensor.ClearField("raw_data")
    constant = helper.make_node("Constant", [], ["outside"], value=tensor)
    model = onnx.load(speech_model)
    if place == "initializer":
        model.graph.initializer.append(tensor)
    elif place == "attribute":
        model.graph.node.append(constant)
    elif place == "sparse":
        model.graph.sparse_initializer.add(values=tensor)
    elif place == "subgraph":
        body = helper.make_graph([constant], "body", [], [])
        model.graph.node.append(helper.make_node("Scan", [], [], body=body))
    else:
        model.functions.add(node=[constant])
    del model.metadata_props[1:]
    with pytest.raises(ModelFileError, match="keeps tensors in another file"):
        load_bytes(seal(model.SerializeToString()), engine=engine)


def test_a_label_may_be_called_location(speech_model):
    model = onnx.load(speech_model)
    del model.metadata_props[1:]
    model.metadata_props[0].value = model.metadata_props[0].value.replace('"iy"', '"location"')
    assert "location" in load_bytes(seal(model.SerializeToString())).labels


FORKING = """
import gc, os, sys
import numpy as np
from edgecombo_runtime import load
from edgecombo_runtime.profiling.workload import speech_like

model, hops = load(sys.argv[1], engine=sys.argv[2]), speech_like(16000).reshape(-1, 160)
stream = model.stream()
stream.push(hops[:9].ravel())

def work():
    return np.vstack([*map(stream.push, hops[9:]), model.stream().push(hops.ravel())]).tobytes()

reader, writer = os.pipe()
if os.fork() == 0:
    with open(writer, "wb") as pipe:
        pipe.write(work())
    del stream, model
    gc.collect()
    sys.exit()
os.close(writer)
with open(reader, "rb") as pipe:
    print(pipe.read() == work(), os.wait()[1])
"""


@on_both_engines
@pytest.mark.skipif(not hasattr(os, "fork"), reason="this system has no fork")
def test_a_forked_child_carries_on_a_stream_and_ends_cleanly(speech_model, engine):
    assert python(FORKING, speech_model, engine) == "True 0\n"


@on_both_engines
def test_a_run_writes_nothing_and_imports_no_training_library(speech_model, tmp_path, engine):
    code = """
import sys
from edgecombo_runtime.commands.main import main
main(["profile", sys.argv[1], "--engine", sys.argv[2], "--seconds", "0.05"])
print(*{"sklearn", "scipy", "onnx", "pandas", "rich", "onnxruntime"} & set(sys.modules))
"""
    # Bare, so that neither CI nor ORT_DISABLE_TELEMETRY is set.
    environment = {"HOME": str(tmp_path), "TMPDIR": str(tmp_path)}
    text = python(code, speech_model, engine, env=environment, cwd=tmp_path)
    assert text.splitlines()[-1] == ("" if engine == "numpy" else "onnxruntime")
    assert list(tmp_path.iterdir()) == []
