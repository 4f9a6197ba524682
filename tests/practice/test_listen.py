import io
import json
import os
import re
import signal
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest
import soundfile
import soxr

from edgecombo_runtime.commands.main import main
from edgecombo_runtime.speech.listener import Listener

PROGRAM = "import sys; from edgecombo_runtime.commands.main import main; sys.exit(main())"


@pytest.fixture
def samples(speak):
    return speak([0.3, "iy", 0.4, "aa", 0.4])[0]


@pytest.fixture
def listen(speech_model, capsys, monkeypatch):
    def call_with(*options, data=b"", status=0):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BufferedReader(io.BytesIO(data))))
        assert main(["listen", str(speech_model), *options]) == status
        captured = capsys.readouterr()
        return captured.err if status == 2 else list(map(json.loads, captured.out.splitlines()))

    return call_with


def pcm(samples):
    return np.rint(samples * 32767).astype("<i2").tobytes()


def of_kind(events, kind, field):
    return [event[field] for event in events if event["event"] == kind]


def test_a_pipe_gets_json_lines(listen, samples, model):
    events = listen("--target", "iy", "-", data=pcm(samples) + b"\0")
    delay = events[0]["delay_ms"]
    assert (delay["look_ahead"], delay["resampler"]) == (model.look_ahead_ms, 0)
    assert delay["total"] == delay["buffer"] + model.look_ahead_ms
    assert (
        of_kind(events, "segment", "label") == of_kind(events, "attempt", "heard") == ["iy", "aa"]
    )
    updates = {event["time_s"]: event for event in events if event["event"] == "update"}
    assert len(updates) == len(samples) // 800
    assert updates[0.5]["score"] > 0.7 > 0.1 > max(updates[0.2]["score"], updates[1.2]["score"])
    level_db = 10 * np.log10(np.mean(samples[7200:8000] ** 2))
    assert updates[0.5]["level_db"] == pytest.approx(level_db, abs=0.1)


def test_a_wav_header_is_heeded_but_not_its_length(listen, samples):
    wav = io.BytesIO()
    stereo = np.repeat(soxr.resample(samples, 16000, 22050)[:, None], 2, axis=1)
    soundfile.write(wav, stereo, 22050, "PCM_24", format="WAV")
    events = listen("-", data=wav.getvalue()[:40] + bytes(4) + wav.getvalue()[44:])
    assert (events[0]["sample_rate"], events[0]["delay_ms"]["resampler"]) == (
        22050,
        pytest.approx(41, abs=2),
    )
    assert of_kind(events, "segment", "label") == ["iy", "aa"]


@pytest.mark.parametrize("rate", [16000, 11025])
def test_chunking_changes_no_event(model, samples, rate):
    samples = soxr.resample(samples, 16000, rate)[:-3]
    runs = []
    for chunks in (1, 211):
        listener = Listener(model, rate, "iy,aa", "iy")
        events = [e for chunk in np.array_split(samples, chunks) for e in listener.push(chunk)]
        events += listener.flush()
        runs.append([(e["event"], e.get("time_s"), e.get("level_db")) for e in events])
    assert runs[0] == runs[1]


class PortAudioError(Exception):
    pass


def plug_in(monkeypatch, samples, ending):
    """A microphone that runs only at 48 kHz, loses samples once, and then raises `ending`."""
    blocks = iter(enumerate(np.array_split(soxr.resample(samples, 16000, 48000), 170)))
    stream = SimpleNamespace(latency=0.03, read_available=0, start=lambda: None, closed=False)

    def read(count):
        for index, block in blocks:
            return pcm(block), index == 10
        raise ending

    def open_stream(rate, **_):
        if rate != 48000:
            raise PortAudioError("Invalid sample rate")
        return stream

    stream.read, stream.close = read, lambda: setattr(stream, "closed", True)
    module = SimpleNamespace(PortAudioError=PortAudioError, RawInputStream=open_stream)
    module.query_devices = lambda *_: {"default_samplerate": 48000.0}
    monkeypatch.setitem(sys.modules, "sounddevice", module)
    return stream


def test_a_microphone_recovers_from_an_overrun(listen, samples, monkeypatch):
    stream = plug_in(monkeypatch, samples, KeyboardInterrupt)
    events = listen(status=130)
    assert (events[0]["sample_rate"], events[0]["delay_ms"]["buffer"]) == (48000, 90)
    assert len(of_kind(events, "overrun", "time_s")) == 1
    assert of_kind(events, "segment", "label") == ["iy", "aa"]
    assert stream.closed


def test_missing_input_gets_a_reason(listen, samples, monkeypatch):
    assert "no audio arrived" in listen("-", status=2)
    assert "must be raw PCM or WAV" in listen("-", data=b"fLaC....", status=2)
    plug_in(monkeypatch, samples, PortAudioError("Device unavailable"))
    assert "the microphone stopped: Device unavailable" in listen(status=2)

    def no_devices(*arguments):
        if arguments:
            raise PortAudioError("Error querying device -1")
        return []

    sys.modules["sounddevice"].query_devices = no_devices
    assert "found no microphone; plug one in" in listen(status=2)
    monkeypatch.setitem(sys.modules, "sounddevice", None)
    assert "pip install sounddevice" in listen(status=2)


def start(speech_model, stdout, *options):
    command = [sys.executable, "-c", PROGRAM, "listen", speech_model, "-", *options]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=stdout, stderr=subprocess.PIPE)


def test_a_closed_pipe_ends_it_quietly(speech_model, samples):
    with start(speech_model, subprocess.PIPE) as process:
        process.stdout.close()
        process.stdout = None
        assert process.communicate(pcm(samples), timeout=60)[1] == b""
        assert process.returncode == 0


@pytest.mark.skipif(os.name != "posix", reason="needs a pseudo-terminal")
def test_a_terminal_gets_bars_and_ctrl_c_ends_it_quietly(speech_model, samples):
    ours, theirs = os.openpty()
    with start(speech_model, theirs, "--target", "iy") as process, open(ours, "rb", 0) as terminal:  # noqa: PTH123
        os.close(theirs)
        process.stdin.write(pcm(samples))
        process.stdin.flush()
        drawn = b""
        while not re.search(rb"heard +iy aa", drawn):
            drawn += terminal.read(4096)
        process.send_signal(signal.SIGINT)
        # Python notices a signal that just precedes a read only once the sender sends more.
        errors = process.communicate(bytes(320), timeout=60)[1]
        assert (process.returncode, errors) == (130, b"")
    assert re.search(rb"Delay \d+ ms: buffer 50 \+ resampler 0 \+ look-ahead \d+", drawn)
    assert re.search(rb"last try \d+%, more like aa", drawn)
