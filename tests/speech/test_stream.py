import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import onnxruntime
import pytest
import soundfile
import soxr

from edgecombo_runtime import EdgecomboError, load


@pytest.fixture(scope="module", params=["demo", "en-phones"])
def model(request):
    return load(request.getfixturevalue("speech_model") if request.param == "demo" else "en-phones")


@pytest.fixture(scope="module")
def pcm(demo_corpus):
    return soundfile.read(demo_corpus / "child01" / "1.wav", dtype="int16")[0][:20_017]


def streamed(stream, samples, sizes=(160,)):
    cuts = np.cumsum(np.resize(sizes, len(samples)))
    chunks = np.split(samples, cuts[cuts < len(samples)])
    return np.concatenate([*map(stream.push, chunks), stream.flush()])


@pytest.mark.parametrize("sizes", [(0, 160), (1,), (159,), (160,), (161,), (720,), (100_000,)])
def test_chunking_changes_nothing(model, pcm, sizes):
    pcm = np.tile(pcm, 6) if sizes == (100_000,) else pcm
    expected = streamed(model.stream(), pcm, (320,))
    assert expected.shape == (-(-len(pcm) // 160), len(model.labels))
    np.testing.assert_allclose(streamed(model.stream(), pcm, sizes), expected, atol=1e-6)


@pytest.mark.parametrize("seed", range(5))
def test_random_chunks_and_types_change_nothing(model, pcm, seed):
    random = np.random.default_rng(seed)
    cuts = np.cumsum(random.choice([0, 1, 80, 159, 160, 160, 160, 160, 320, 1000], 150))
    forms = [
        lambda x: x,
        lambda x: x / 32768,
        lambda x: np.float32(x / 32768),
        lambda x: x[:, None],
    ]
    forms.append(lambda x: (x / 32768).astype(">f4"))
    stream = model.stream()
    rows = [stream.push(forms[random.integers(5)](chunk)) for chunk in np.split(pcm, cuts)]
    expected = model.analyse(pcm).probabilities
    np.testing.assert_allclose(np.concatenate([*rows, stream.flush()]), expected, atol=1e-6)


def test_int16_and_float_agree(model, pcm):
    floats = streamed(model.stream(), np.float32(pcm / 32768))
    np.testing.assert_array_equal(floats, streamed(model.stream(), pcm))


@pytest.mark.parametrize("samples", [0, 1, 159, 160, 161, 800, 801])
def test_there_is_a_row_for_every_10_ms_begun(model, pcm, samples):
    assert len(streamed(model.stream(), pcm[:samples])) == -(-samples // 160)


def test_a_row_needs_no_more_than_50_ms_of_what_follows(model, pcm):
    assert len(model.stream().push(pcm[:1600])) == 5


def test_a_reset_stream_equals_a_new_one(model, pcm):
    used = model.stream()
    used.push(pcm[::-1])
    used.reset()
    assert used.warp == 1
    np.testing.assert_array_equal(streamed(used, pcm), streamed(model.stream(), pcm))


def test_flush_keeps_the_warp_and_nothing_else(model, pcm):
    stream = model.stream()
    stream.push(np.tile(pcm, 8))
    warp = stream.warp
    stream.flush()
    assert stream.warp == warp != 1
    np.testing.assert_allclose(
        streamed(stream, pcm), streamed(model.stream(warp=warp), pcm), atol=0.05
    )


def test_silence_is_finite_and_leaves_the_warp_alone(model, pcm):
    stream = model.stream()
    stream.push(np.pad(pcm, (0, 800)))
    warp = stream.warp
    frames = stream.push_frames(np.zeros(30 * 16000, np.int16))
    np.testing.assert_allclose(frames.probabilities.sum(axis=1), 1, atol=1e-5)
    assert frames.activity[50:].max() < 0.1
    assert stream.warp == pytest.approx(warp, abs=1e-5)


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        (np.full(160, np.nan, np.float32), "NaN"),
        (np.full(999, np.inf), "infinity"),
        (np.zeros((160, 2), np.int16), "stereo"),
        (np.full(160, 3000, np.float32), "divide by 32768"),
        (np.zeros(160, np.int32), "not int32"),
        (b"\0" * 320, "frombuffer"),
    ],
)
def test_bad_samples_are_named_and_leave_the_stream_usable(model, pcm, bad, cause):
    stream = model.stream()
    first = stream.push(pcm[:1600])
    with pytest.raises(ValueError, match=cause) as caught:
        stream.push(bad)
    assert isinstance(caught.value, EdgecomboError)
    rows = np.concatenate([first, streamed(stream, pcm[1600:])])
    np.testing.assert_allclose(rows, model.analyse(pcm).probabilities, atol=1e-6)


def test_rows_are_the_callers_own(model, pcm):
    stream = model.stream()
    stream.push(pcm[:1600])
    row = stream.push(pcm[1600:1760])
    kept = row.copy()
    stream.push(pcm[5000:5160])
    np.testing.assert_array_equal(row, kept)


@pytest.mark.parametrize("rate", [22_050, 44_100, 48_000])
def test_other_rates_are_resampled(model, pcm, rate):
    rows = streamed(model.stream(rate), soxr.resample(pcm / 32768, 16000, rate), (rate // 100,))
    expected = model.analyse(pcm).probabilities
    assert rows.shape == expected.shape
    assert np.mean(rows.argmax(axis=1) == expected.argmax(axis=1)) > 0.9


def test_other_rates_name_soxr_where_it_is_missing(model, monkeypatch):
    monkeypatch.setitem(sys.modules, "soxr", None)
    with pytest.raises(ImportError, match="pip install soxr"):
        model.stream(44_100)


def test_threads_share_a_model(model, pcm):
    clips = [np.roll(pcm, 999 * index) for index in range(8)]
    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(lambda clip: streamed(model.stream(), clip), clips))
    for clip, rows in zip(clips, results, strict=True):
        np.testing.assert_array_equal(rows, streamed(model.stream(), clip))


def test_the_file_alone_is_enough_to_port(model, pcm):
    stored = onnx.load_from_string(model.engine.data)
    onnx.checker.check_model(stored, full_check=True)
    assert (stored.ir_version, [(o.domain, o.version) for o in stored.opset_import]) == (
        8,
        [("", 17)],
    )
    session = onnxruntime.InferenceSession(model.engine.data)
    feeds = {port.name: np.zeros(port.shape, np.float32) for port in session.get_inputs()[1:]}
    feeds["audio"] = np.float32(np.pad(pcm[:16000], (0, 800)) / 32768).reshape(-1, 160)
    rows = session.run(["probabilities"], feeds)[0][5:]
    np.testing.assert_allclose(rows, model.analyse(pcm[:16000]).probabilities, atol=1e-6)
