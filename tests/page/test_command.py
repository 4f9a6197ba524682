from http.client import HTTPConnection

import numpy as np
import pytest

from edgecombo.cli.main import main
from edgecombo.page.building import credit_for, render_page, write_page
from edgecombo.page.english import FIRST_WORDS, PICTURES, SPELLINGS
from edgecombo.page.exercises import describe_exercises
from edgecombo.page.listening import practice_model
from edgecombo.page.wordlist import read_words
from edgecombo_export.words import add_words
from edgecombo_runtime import Lexicon
from edgecombo_runtime.errors import InputError
from edgecombo_runtime.speech.scorer import Curve
from page.sounds import AWKWARD
from words.scripted import babble, scripted_draft


def test_each_example_word_has_its_sound_and_each_first_word_a_picture():
    english = Lexicon.english()
    assert set(SPELLINGS) == set(english.phones)
    for phone, spelling in SPELLINGS.items():
        assert phone in english.transcribe(spelling.example)[0].pronunciations[0]
    assert set(FIRST_WORDS.split(", ")) <= set(PICTURES)


@pytest.mark.parametrize(
    "text",
    [
        "ship\nred hat\n",
        "\ufeff# Week 1\r\n1. ship\r\n\r\n2) red hat \r\n- ship",
        '"ship";"red hat"',
        "ship,,\nred hat\t\n",
    ],
)
def test_a_list_is_read_as_people_save_it(text, tmp_path):
    (tmp_path / "list.txt").write_bytes(text.encode())
    assert (
        read_words(str(tmp_path / "list.txt")) == read_words("ship, red hat") == ["ship", "red hat"]
    )


def test_a_words_file_keeps_its_phrases_and_how_they_are_said():
    plain = scripted_draft().to_bytes()
    own = add_words(plain, "🚀 zog,ship", pronunciations={"zog": "z iy"}).load()
    model = practice_model(own)
    assert model.metadata["words"] == own.metadata["words"]
    words = describe_exercises(model)["words"]
    assert [(word["picture"], word["letters"]) for word in words] == [("🚀", "zog"), ("🚢", "ship")]
    assert practice_model(own, ["sun"]).metadata["words"]["phrases"] == ["sun"]


def test_a_model_of_a_few_sounds_offers_them_in_familiar_spellings():
    exercises = describe_exercises(practice_model(scripted_draft(["iy", "ow", "sil"]).load()))
    assert [(w["letters"], w["example"]) for w in exercises["words"]] == [
        ("ee", "bee"),
        ("oa", "boat"),
    ]
    assert exercises["sounds"] == []


def test_the_graph_scores_sounds_as_the_runtime_does():
    plain, audio = scripted_draft().load(), babble(0, ["s", "sh", "iy", "sil"], 8)
    engine, curve = practice_model(plain, ["she"]).engine, Curve(plain)
    feeds = {name: port.zeros() for name, port in engine.inputs.items()}
    outputs = engine.run(feeds | {"audio": audio.reshape(-1, 160)})
    scores = dict(zip(engine.outputs, outputs, strict=True))["label_scores"]
    shortfalls = curve.shortfalls(plain.analyse(audio))[:, :-1]
    np.testing.assert_allclose(scores, curve.scores(np.arange(40), shortfalls), atol=1e-3)


def test_a_files_credit_stays_text(tmp_path):
    draft = scripted_draft()
    draft.metadata["credit"] = f"Recorded by {AWKWARD}"
    page = render_page(b"", {}, credit_for(draft.load(), tmp_path / "own.onnx")).decode()
    assert "Recorded by &lt;/script&gt;&lt;img" in page


def test_it_updates_its_own_page_and_no_other(tmp_path):
    folder = tmp_path / "new" / "site"
    path = write_page(render_page(b"old", {}, ""), folder)
    (folder / "notes.txt").write_text("mine")
    write_page(newer := render_page(b"new", {}, ""), folder)
    assert (path.read_bytes(), (folder / "notes.txt").read_text()) == (newer, "mine")
    path.write_text("my home page")
    with pytest.raises(InputError, match="will not overwrite"):
        write_page(newer, folder)
    assert path.read_text() == "my home page"


@pytest.mark.parametrize(
    ("path", "host", "status"),
    [("/", "localhost", 200), ("/../words.txt", "127.0.0.1", 404), ("/", "other.invalid", 403)],
)
def test_only_the_page_is_served(server, path, host, status):
    server.page = b"the page"
    connection = HTTPConnection(*server.server_address)
    connection.request("GET", path, headers={"Host": f"{host}:{server.server_port}"})
    response = connection.getresponse()
    assert (response.status, response.read() == server.page) == (status, status == 200)


def test_a_busy_port_names_the_option(server, capsys):
    assert main(["page", "--port", str(server.server_port)]) == 2
    assert "in use. Name another with --port" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--words", "missing.txt"], "cannot read missing.txt"),
        (["--words", " , "], "no phrase"),
        (["week1.txt"], "--words week1.txt"),
    ],
)
def test_bad_input_is_one_line_and_writes_nothing(arguments, cause, tmp_path, capsys):
    assert main(["page", *arguments, "--write", str(tmp_path / "site")]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line
    assert not (tmp_path / "site").exists()
