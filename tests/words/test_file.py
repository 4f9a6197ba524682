import json
from pathlib import Path

import numpy as np
import onnx
import pytest

from edgecombo.cli.main import main
from edgecombo_export.words import add_words
from edgecombo_runtime import load
from edgecombo_runtime.loader import load_bytes
from edgecombo_runtime.speech.alignment import ScoredUtterance, Topology, align_words
from edgecombo_runtime.speech.choosing import choose
from edgecombo_runtime.speech.scorer import Curve
from edgecombo_runtime.speech.spotting import Spotter
from words.scripted import PHONES, babble, say, scripted_draft

FIXTURES = Path(__file__).parents[1] / "fixtures"
PHRASES = "go,no,on and on,ship"


@pytest.fixture(scope="module")
def data():
    return add_words(scripted_draft().to_bytes(), PHRASES).to_bytes()


def state_loop(model, samples, hops=1):
    """What a port does, with nothing but the graph."""
    engine, rows = model.engine, []
    state = {name: port.zeros() for name, port in engine.inputs.items() if name != "audio"}
    for start in range(0, len(samples), 160 * hops):
        audio = samples[start : start + 160 * hops].reshape(-1, 160)
        rows.append(dict(zip(engine.outputs, engine.run({"audio": audio, **state}), strict=True)))
        state = {name: rows[-1][f"next_{name}"] for name in state}
    names = model.metadata["words"]["outputs"]
    return {name: np.concatenate([row[name] for row in rows]) for name in names}


@pytest.mark.parametrize(
    ("engine", "hops"), [("onnxruntime", 1), ("onnxruntime", 37), ("numpy", 9)]
)
def test_the_file_spots_as_the_runtime_does(model, data, engine, hops):
    samples = babble(1, ["g", "ow", "n", "aa", "ah", "d", "sil"], 60)
    samples = np.concatenate([samples, say("aa n ah n d ao n g ow g ow sil:30")])
    opened = load_bytes(data, engine=engine)
    rows, words = state_loop(opened, samples, hops), opened.metadata["words"]
    found = []
    for hop, index in np.argwhere(rows["spotted"] >= words["thresholds"]):
        end = hop + 1 - words["settle_hops"]
        start, score = end - rows["spotted_hops"][hop, index], rows["spotted"][hop, index]
        found.append((words["phrases"][index], start / 100, end / 100, score))
    expected = Spotter(model, PHRASES, warn=False).push(samples)
    assert {each.text for each in expected} == {"go", "no", "on and on"}
    assert found == [pytest.approx(tuple(each), abs=1e-3) for each in expected]
    assert Spotter(opened, warn=False).push(samples) == expected


@pytest.mark.parametrize("script", ["g ow", "sh ih p", "k ae t", "m:30 sil:30 n ow"])
def test_the_file_chooses_as_the_runtime_does(model, data, script):
    opened, samples = load_bytes(data), say(f"sil:20 {script} sil:20")
    scores, words = state_loop(opened, samples)["choice_scores"][-1], opened.metadata["words"]
    expected, best = choose(model, samples, PHRASES), scores.argmax()
    assert dict(zip(words["phrases"], scores, strict=True)) == pytest.approx(expected.scores, 1e-3)
    passes = scores[best] >= words["choice_thresholds"][best]
    assert (words["phrases"][best] if passes else None) == expected.text


def test_a_wrong_sound_fails_and_the_others_pass(data):
    opened = load_bytes(data)
    scores = state_loop(opened, say("sil:20 s ih p sil:200"))["sound_scores"][-1]
    words = opened.metadata["words"]
    assert words["sounds"][-1] == ["sh", "ih", "p"]
    assert (scores[-3:] >= words["pass_mark"]).tolist() == [False, True, True]


def test_sounds_are_scored_as_on_the_aligners_path(model, data):
    opened, curve = load_bytes(data), Curve(model)
    samples = say("sil ao n ah n d sil:12 aa n sil")
    samples.reshape(-1, 160)[:, PHONES.index("m")] = np.random.default_rng(0).uniform(0, 0.9, 84)
    samples.reshape(-1, 160)[[*range(8), *range(48, 60), *range(76, 84)], PHONES.index("m")] = 0
    words = opened.metadata["words"]
    scores = state_loop(opened, samples)["sound_scores"][-1, 4:-3]
    said = np.array(words["sounds"][2])[scores >= 0]
    assert said.tolist() == ["ao", "n", "ah", "n", "d", "aa", "n"]
    shortfalls, columns = curve.shortfalls(model.analyse(samples)), [*map(PHONES.index, said)]
    text = [[columns[:2]], [columns[2:5]], [columns[5:]]]
    (path,) = align_words([ScoredUtterance(shortfalls, text)], Topology(len(PHONES), 3, 0.0))
    np.testing.assert_allclose(
        scores[scores >= 0], curve.scores(path.columns, path.fits), atol=1e-3
    )


def test_the_model_inside_is_unchanged_and_new_phrases_replace_the_old(tmp_path):
    plain = load("en-phones")
    first = add_words(plain.engine.data, "open the window").to_bytes()
    add_words(first, "lights on,lights off", sensitivity=0.7).write(tmp_path / "lights.onnx")
    onnx.checker.check_model(tmp_path / "lights.onnx", full_check=True)
    opened = load(tmp_path / "lights.onnx")
    samples = np.random.default_rng(0).normal(0, 0.1, 8000)
    np.testing.assert_array_equal(opened.analyse(samples)[0], plain.analyse(samples)[0])
    assert all(
        opened.metadata[key] == plain.metadata[key] for key in plain.metadata.keys() - {"state"}
    )
    assert b"window" not in opened.engine.data
    expected = Spotter(plain, "lights on,lights off", sensitivity=0.7, warn=False).thresholds
    assert Spotter(opened, warn=False).thresholds == expected
    assert opened.metadata["words"]["thresholds"] == [*expected.values()]


def test_a_stored_file_keeps_its_answers():
    opened, samples = load(FIXTURES / "words-v2.onnx"), say("sil g ow sil:20 sh ih p sil:20")
    expected = json.loads((FIXTURES / "words-v2.json").read_text())
    rows = state_loop(opened, samples, hops=20)
    for name, highest in expected["highest"].items():
        np.testing.assert_allclose(rows[name].max(axis=0), highest, atol=1e-4)
    found = Spotter(opened, warn=False).push(samples)
    assert [list(each[:3]) for each in found] == expected["detections"]


@pytest.mark.slow
def test_compiled_c_gives_the_same_outputs(data, tmp_path):
    pytest.importorskip("emx_onnx_cgen")
    samples = babble(1, ["g", "ow", "n", "aa", "ah", "d", "sil"], 60)
    # C takes 16-bit samples.
    samples = np.rint(samples * 32768).astype(np.float32) / 32768
    path = tmp_path / "words.onnx"
    path.write_bytes(data)
    assert main(["compile", str(path), "-o", str(tmp_path / "words")]) == 0
    expected, given = (state_loop(load(path, engine=e), samples) for e in (None, "c"))
    assert expected["spotted"].any()
    for name, rows in expected.items():
        np.testing.assert_allclose(given[name][40:], rows[40:], atol=1e-3, err_msg=name)
