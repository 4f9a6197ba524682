"""`profile` and `inspect`."""

import json
import time

import numpy as np
import pytest
import soundfile

from edgecombo.budget.arguments import measured_hardware
from edgecombo.budget.cost import cost_of_file
from edgecombo_export.graph import Graph
from edgecombo_runtime import load
from edgecombo_runtime.engines import ENGINES, open_engine
from edgecombo_runtime.profiling.latency import time_calls
from edgecombo_runtime.profiling.stages import stage_shares
from edgecombo_runtime.profiling.workload import Workload, workload_for

QUICK = "--seconds", 0.05
# So that no verdict here depends on how fast the machine is.
PATIENT = *QUICK, "--max-latency", "100s"


@pytest.mark.parametrize("engine", ENGINES)
def test_a_profile_of_speech(command, speech_model, engine, tmp_path):
    status, text, _ = command("profile", speech_model, "--engine", engine, "--json", *PATIENT)
    profile = json.loads(text)
    assert (status, profile["engine"], profile["within_budget"]) == (0, engine, True)
    assert profile["budget"]["max_size_bytes"] == 400_000
    assert list(profile["latency_us"].values()) == sorted(profile["latency_us"].values())
    assert list(profile["stage_shares"]) == ["front", "vtln", "members", "fusion"]
    assert sum(profile["stage_shares"].values()) == pytest.approx(1)
    # This process is several times as large, and must not be counted.
    assert 0 < profile["net_memory_bytes"] < profile["peak_memory_bytes"] < 80e6
    assert engine != "numpy" or profile["peak_memory_bytes"] < 40 * 2**20

    (tmp_path / "device.json").write_text(text)
    hardware = measured_hardware(tmp_path / "device.json")
    cost = cost_of_file(speech_model.read_bytes(), "speech")
    measured = [profile["latency_us"][key] for key in ("p50", "p99")]
    assert cost.latency_us(hardware) == pytest.approx(measured, rel=0.01)
    assert cost.memory_bytes(hardware) == pytest.approx(
        1.05 * profile["peak_memory_bytes"], rel=0.01
    )


def test_each_missed_limit_is_named_and_the_status_is_one(command, table_model):
    limits = "--max-size", "1kB", "--max-latency", "0.001us", "--max-memory", "1MB"
    status, text, _ = command("profile", table_model, *QUICK, *limits)
    assert status == 1
    assert "time a row" in text
    assert all(f"over the limit of {limit}" in text for limit in ("1 kB", "0.001 us", "1 MB"))


def test_a_paced_profile_of_a_recording(command, speech_model, tmp_path):
    soundfile.write(tmp_path / "a.wav", np.random.default_rng(0).uniform(-1, 1, (999, 2)), 44100)
    status, text, _ = command(
        "profile", speech_model, "--paced", "--audio", tmp_path / "a.wav", *PATIENT
    )
    assert status == 0
    assert "recorded input" in text
    assert "deadlines missed" in text


def test_a_slow_call_misses_its_deadline_and_those_that_queue_behind_it(monkeypatch):
    now = [0.0]

    def wait(seconds):
        now[0] += seconds

    monkeypatch.setattr(time, "perf_counter", lambda: now[0])
    monkeypatch.setattr(time, "sleep", wait)
    durations = [0.001] * 30 + [0.025] + [0.001] * 99
    result = time_calls(Workload(wait, durations, "frame"), 0.5, paced=True)
    assert result["paced"]["missed_deadlines"] == 2
    assert result["latency_us"]["p50"] == pytest.approx(1000)
    assert result["latency_us"]["max"] == pytest.approx(25_000)


def test_the_synthetic_input_has_speech_and_pauses(speech_model):
    model = load(speech_model)
    activity = model.analyse(np.concatenate(workload_for(model).inputs)).activity
    assert 0.2 < np.mean(activity > 0.5) < 0.9


def test_a_graph_without_stages_has_no_split():
    graph = Graph()
    graph.output("y", graph.input("x", [1]).op("Neg"), [1])
    assert stage_shares(open_engine(graph.to_bytes())) == {}


def test_a_device_gets_an_estimate_as_a_range(command, speech_model):
    status, text, _ = command("profile", speech_model, "--device", "rpi-4")
    assert status == 0
    assert "nothing was measured" in text
    status, text, _ = command(
        "profile", speech_model, "--device", "rpi-4", "--max-latency", "9us", "--json"
    )
    low, high = json.loads(text)["estimate"]["latency_us"]
    assert status == 1
    assert high / low == pytest.approx(33 / 7, rel=0.1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--seconds", "nan"], "--seconds must be above 0"),
        (["--audio", "a.wav"], "--audio needs a speech model"),
        (["--device", "rpi-4", "--paced"], "on the device itself"),
    ],
)
def test_misuse_is_one_line(command, table_model, options, message):
    status, _, error = command("profile", table_model, *options)
    assert (status, error.count("\n")) == (2, 1)
    assert message in error


def test_inspect_says_the_same_on_both_engines(command, speech_model):
    facts = [
        json.loads(command("inspect", speech_model, "--json", "--engine", e)[1]) for e in ENGINES
    ]
    assert [each.pop("engine") for each in facts] == list(ENGINES)
    assert facts[0] == facts[1]
    assert facts[0]["inputs"]["audio"] == {"dtype": "float32", "shape": ["hops", 160]}
    assert facts[0]["size_bytes"] == speech_model.stat().st_size


def test_inspect_names_the_members_and_the_engine_in_use(command, table_model, monkeypatch):
    monkeypatch.setenv("EDGECOMBO_ENGINE", "numpy")
    lines = dict(line.split(None, 1) for line in command("inspect", table_model)[1].splitlines())
    assert lines["engine"] == "numpy"
    assert lines["members"].startswith("mlp (weight 0.250), svm")
