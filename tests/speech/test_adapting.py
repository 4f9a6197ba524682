import json
from dataclasses import replace

import numpy as np
import pytest
import soundfile

from edgecombo import export, train_speech
from edgecombo.budget.limits import Budget
from edgecombo.cli.main import main
from edgecombo.data.synthetic import Voice
from edgecombo.speech.augmentation import Augmentation
from edgecombo.speech.generator import english
from edgecombo.speech.graphs import FineGraph
from edgecombo.speech.madeup import random_scripts, spoken
from edgecombo.speech.pruning import as_float, pruned
from edgecombo.speech.words import with_words
from edgecombo_export.layers import Layer
from edgecombo_export.speech.reader import read_speech
from edgecombo_export.speech.writer import draft_speech
from edgecombo_runtime import classify, load
from edgecombo_runtime.errors import BudgetError, InputError


@pytest.fixture(scope="module")
def ready():
    return read_speech("en-phones")


@pytest.fixture(scope="module")
def made_up():
    random = np.random.default_rng(0)
    return spoken(random_scripts(4000, 0.3, random), Augmentation(), 0, random).utterances


def answers(model, utterances):
    graph = FineGraph(model)
    return np.concatenate([graph(each.fine)[5:].argmax(axis=1) for each in utterances])


def whistle(random):
    time = np.arange(6000) / 16000
    return 0.1 * np.sin(2 * np.pi * random.uniform(1800, 2400) * time * (1 + time / 4))


def padded(sound, random):
    return np.pad(sound, 3200) + random.normal(0, 2e-4, len(sound) + 6400)


def test_the_ready_model_hears_the_phones_that_the_generator_says(ready, made_up):
    said = np.array(english().phones)[np.concatenate([each.truth for each in made_up])]
    right = np.array(ready.labels)[answers(ready, made_up)] == said
    assert right[said != "sil"].mean() > 0.4
    assert right[said == "sil"].mean() > 0.9


def test_pruning_removes_copied_units_at_no_cost(ready, made_up):
    plain = replace(as_float(ready), encoder=[], features=replace(ready.features, tracker=None))
    random, width = np.random.default_rng(0), plain.features.width
    first = Layer(np.tile(random.normal(0, 0.1, (width, 16)), 2), np.ones(32), "relu")
    member = replace(
        plain.members[0], layers=[first, Layer(random.normal(size=(32, 40)), np.zeros(40))]
    )
    whole = as_float(replace(plain, members=[member]))
    half = pruned(whole, 0.5, np.concatenate([each.fine for each in made_up]))
    assert len(half.members[0].layers[0].bias) == 16
    assert np.mean(answers(half, made_up) == answers(whole, made_up)) > 0.95


def test_phrases_are_added_by_the_command_and_by_python_alike(tmp_path, capsys):
    command = ["export", "--from", "en-phones", "--words", "lights on,no", "--json"]
    assert main([*command, "-o", str(tmp_path / "a.onnx")]) == 0
    assert any("too short" in note for note in json.loads(capsys.readouterr().out)["notes"])
    other = export(with_words("en-phones", ["lights on", "no"]), tmp_path / "b.onnx")
    assert load(other).metadata["words"] == load(tmp_path / "a.onnx").metadata["words"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "name the DATA"),
        (["--from", "en-phones", "--members", "lstm"], "--members does not apply"),
        (["--from", "en-phones", "--sensitivity", "0.3"], "--words"),
        (["--from", "en-phones", "--words", " , "], "no phrase"),
        (["--from", "en-phones", "--words", "go", "-o", "m.c"], "ONNX"),
        (["--from", "missing.onnx"], "missing.onnx"),
    ],
)
def test_mistakes_are_named(arguments, cause, tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert main(["export", "-o", "m.onnx", *arguments]) == 2
    assert cause in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


def test_the_base_is_not_overwritten(ready, tmp_path, capsys):
    (path := tmp_path / "m.onnx").write_bytes(load("en-phones").engine.data)
    assert main(["export", "--from", str(path), "--words", "go", "-o", str(path)]) == 2
    assert "is an input" in capsys.readouterr().err


@pytest.mark.slow
def test_clips_add_a_sound_and_the_others_are_kept(ready, made_up, tmp_path):
    random, base = np.random.default_rng(0), tmp_path / "base.onnx"
    credited = replace(ready, metadata={**ready.metadata, "credit": "Somebody"})
    base.write_bytes(draft_speech(credited).to_bytes())
    for index in range(8):
        for label, sound in (
            ("whistle", whistle(random)),
            ("IY1", Voice("child", random).vowel("iy")),
        ):
            (folder := tmp_path / "clips" / label).mkdir(parents=True, exist_ok=True)
            soundfile.write(folder / f"{index}.wav", padded(sound, random), 16000)
    trained = train_speech(tmp_path / "clips", base=base, effort=0.5, jobs=1)
    model = load(path := export(trained, tmp_path / "m.onnx"))
    assert model.labels == [*ready.labels, "whistle"]
    assert (model.metadata["credit"], model.metadata["precision"]) == ("Somebody", "int8")
    assert classify(model, padded(whistle(random), random)).label == "whistle"
    assert np.mean(answers(read_speech(path), made_up) == answers(ready, made_up)) > 0.7


@pytest.mark.slow
def test_a_smaller_budget_gives_a_smaller_model_that_answers_alike(ready, made_up, tmp_path):
    trained = train_speech(base="en-phones", budget=Budget(150_000), effort=0.02, jobs=1)
    path = export(trained, tmp_path / "m.onnx")
    assert 130_000 < path.stat().st_size <= 150_000
    assert np.mean(answers(read_speech(path), made_up) == answers(ready, made_up)) > 0.6
    with pytest.raises(BudgetError):
        train_speech(base="en-phones", budget=Budget(8000))
    with pytest.raises(InputError, match="base model"):
        train_speech()
