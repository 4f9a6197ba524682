import csv
import io
import json
from base64 import b64encode
from types import SimpleNamespace

import numpy as np
import parselmouth
import pytest
import soundfile
from parselmouth.praat import call

from edgecombo_runtime import Frames, InputError, Lexicon, align, assess, load
from edgecombo_runtime.commands.main import main
from edgecombo_runtime.speech import goodness
from edgecombo_runtime.speech.alignment import ScoredUtterance, Topology, align_words
from edgecombo_runtime.speech.assessment import Assessor
from edgecombo_runtime.speech.scorer import PASS_MARK, Scorer, graded

WORDS = {"one": "iy aa", "two": "er uw", "three": "eh iy", "four": ["uw aa", "aa er"]}


def read_aloud(speak, *words):
    return speak([0.3, *(sound for word in words for sound in [*word.split(), 0.25])])


def verdicts(report):
    return ["ok" if word.ok else "wrong" if word.said else "-" for word in report.words]


def test_a_right_reading_is_timed_and_passes(model, speak):
    samples, spoken = read_aloud(speak, "iy aa", "er uw", "aa er")
    report = assess(model, samples, "One, TWO four!", pronunciations=WORDS)
    assert [word.text for word in report.words] == ["One", "TWO", "four"]
    phones = [phone for word in report.words for phone in word.phones]
    assert [(p.label, p.heard, p.ok) for p in phones] == [(s, s, True) for *_, s in spoken]
    np.testing.assert_allclose([p[:2] for p in phones], [s[:2] for s in spoken], atol=0.051)
    assert report.score > 0.85
    assert report.words_correct_per_minute == pytest.approx(3 / 2.3 * 60, rel=0.05)


@pytest.mark.parametrize(
    ("said", "expected"),
    [
        (["iy aa", "eh iy"], ["ok", "-", "ok"]),
        (["iy aa"], ["ok", "-", "-"]),
        (["iy aa", "er uw", "iy aa", "er uw", "eh iy"], ["ok", "ok", "ok"]),
        (["iy aa", "er aa", "eh iy"], ["ok", "wrong", "ok"]),
        (["iy aa", "er aa", "er uw", "eh iy"], ["ok", "ok", "ok"]),
    ],
    ids=["skip", "stop", "repeat", "misread", "self-correction"],
)
def test_a_slip_leaves_the_other_words_right(model, speak, said, expected):
    report = assess(model, read_aloud(speak, *said)[0], "one two three", pronunciations=WORDS)
    assert verdicts(report) == expected
    times = [time for word in report.words for time in (word.start_s, word.end_s)]
    assert times == sorted(times)
    assert report.score <= 1 - expected.count("-") / 3
    if "wrong" in expected:
        assert [(p.ok, p.heard) for p in report.words[1].phones] == [(True, "er"), (False, "aa")]


@pytest.mark.parametrize("seconds", [0, 0.02, 2])
def test_silence_earns_nothing(model, seconds):
    report = assess(model, np.zeros(round(16000 * seconds)), "one two", pronunciations=WORDS)
    assert (report.score, report.words_correct_per_minute, verdicts(report)) == (0, 0, ["-", "-"])
    assert [(p.label, p.heard) for p in report.words[0].phones] == [("iy", None), ("aa", None)]


def test_other_speech_passes_no_word(model, speak):
    report = assess(model, read_aloud(speak, "er uw", "uw er")[0], "one", pronunciations=WORDS)
    assert not report.words[0].ok and report.score < 0.1


def test_align_gives_the_same_scores(model, speak):
    samples, _ = read_aloud(speak, "iy aa", "er aa")
    report = assess(model, samples, "one two", pronunciations=WORDS)
    phones = [phone for word in report.words for phone in word.phones]
    aligned = align(model, samples, "iy aa er uw")
    assert [p.heard for p in aligned] == [p.heard for p in phones]
    assert [p.score for p in aligned] == pytest.approx([p.score for p in phones], abs=0.05)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (" ?! ", "no words"),
        ("ship", "'ship' has the sound 'sh', which is not one of this model's"),
        ("a " * 200_000, "200,000 characters"),
        (["one"], "must be a string"),
    ],
    ids=["empty", "unknown sound", "long", "list"],
)
def test_a_text_that_cannot_be_judged_gets_a_reason(model, text, message):
    with pytest.raises(InputError, match=message):
        assess(model, np.zeros(1600), text)


def test_run_writes_a_report_in_each_format(speech_model, speak, tmp_path, capsys):
    wav, lexicon = tmp_path / "a.wav", tmp_path / "words.dict"
    soundfile.write(wav, read_aloud(speak, "iy aa", "er aa")[0], 16000)
    lexicon.write_text("one IY1 AA0\ntwo ER UW\nthree EH IY\n")

    def run(*options, status=0):
        command = ["run", speech_model, wav, "--text", "one two three", "--lexicon", lexicon]
        assert main([*map(str, command), *map(str, options)]) == status
        return capsys.readouterr()[bool(status)]

    lines = run().splitlines()
    assert [line[36:] for line in lines[1:4]] == ["right", "wrong: uw heard as aa", "not said"]
    assert "Words right: 1 of 3" in lines[-1]
    words = json.loads(run("--json"))["words"]
    assert [(w["ok"], w["said"]) for w in words] == [(True, True), (False, True), (False, False)]
    rows = list(csv.DictReader(io.StringIO(run("--format", "csv"))))
    assert [float(row["score"]) for row in rows] == [p["score"] for w in words for p in w["phones"]]
    run("-o", tmp_path / "a.TextGrid")
    grid = parselmouth.read(str(tmp_path / "a.TextGrid"))
    at_word = [call(grid, "Get label of interval", tier, n) for tier, n in ((1, 4), (3, 2))]
    assert at_word == ["two", "uw heard as aa"]
    assert "it is an input" in run("-o", lexicon, status=2)
    assert "leave out --only" in run("--only", "iy", status=2)


@pytest.mark.parametrize("seed", range(3))
def test_a_rival_gets_its_best_split_of_the_frames(seed, monkeypatch):
    monkeypatch.setattr(goodness, "BLOCK_PHONES", 2)
    scores = np.random.default_rng(seed).normal(size=(40, 5))
    words = [[[0, 1, 2, 1, 3]]]
    (found,) = align_words([ScoredUtterance(scores, words)], Topology(4, shortest=6))
    starts, ends = found.starts, found.ends
    first = starts[2] - min(6, ends[1] - starts[1] - 2)
    last = ends[2] + min(6, ends[3] - starts[3] - 2)

    def best(column, least):
        return max(
            scores[first:a, 1].sum() + scores[a:b, column].sum() + scores[b:last, 1].sum()
            for a in range(first, last + 1)
            for b in range(a + least, last + 1)
        )

    totals = [best(column, 3) for column in range(5)]
    totals[4] = max(totals[4], scores[first:last, 1].sum())
    odds = np.exp(goodness.ACOUSTIC_SCALE * np.array(totals))
    np.testing.assert_allclose(goodness.measure(scores, found).rivals[2], odds / odds.sum(), 1e-4)


def test_a_scorer_follows_its_sounds_into_a_model_with_other_labels():
    # One member that rates a as right and b as wrong, whatever it hears.
    layer = {"outputs": 1, "scale": 1, "weights": b64encode(np.int8([5, -5, 0])).decode()}
    network = {"inputs": ["sound"], "layers": [layer]}
    scorer = {"sounds": "a b", "members": [network | {"weight": 1}], "rater": network}
    scorer |= {"pass_rating": 0.85, "slope": 1, "passes": [-3, -3]}
    labels = ["b", "new", "sil", "a"]
    metadata = {"priors": [0.25] * 4, "scorer": scorer}
    model = SimpleNamespace(kind="speech", labels=labels, silence_labels=["sil"], metadata=metadata)
    own = Scorer(model)
    frames = Frames(np.repeat(np.eye(4, dtype="f4")[[1]], 9, 0), np.ones(9), np.ones(9, "f4"))
    measured = (goodness.measure_alone(own.curve.shortfalls(frames), at) for at in (3, 0, 1))
    assert [own.phones(each)[0] for each in measured] == pytest.approx([1, 0, 1], abs=0.02)


def test_the_rater_moves_a_score_but_never_the_verdict():
    verdicts, ratings = np.random.default_rng(0).random((2, 1000))
    scores = graded(verdicts, ratings)
    np.testing.assert_array_equal(scores.round(2) >= PASS_MARK, verdicts >= PASS_MARK)
    lower = graded(verdicts, ratings / 2)
    assert (lower <= scores).all() and (lower < scores).mean() > 0.5


def made_up_frames(model, sounds, random):
    rows = np.eye(len(model.labels), dtype="f4")[np.repeat([*map(model.labels.index, sounds)], 9)]
    rows = 0.9 * rows + np.float32(0.1 * random.dirichlet([0.05] * len(model.labels), len(rows)))
    return Frames(rows, np.ones(len(rows)), 1 - rows[:, model.labels.index("sil")])


@pytest.mark.parametrize(
    ("middle", "expected"),
    [("s ih p", "ok"), ("s l ih p", "wrong"), ("s k ih p", "wrong"), ("", "-")],
)
def test_a_sound_too_many_or_a_skip_fails_only_its_word(middle, expected):
    model, random = load("en-phones"), np.random.default_rng(0)
    frames = made_up_frames(model, f"sil t ey k w ah n {middle} m ao r sil".split(), random)
    report = Assessor(model, "take one sip more").report(frames)
    assert verdicts(report) == ["ok", "ok", expected, "ok"]
    assert report.words[2].said or report.words[2].score <= 0.6


def test_a_reading_longer_than_a_window_keeps_its_place():
    """Made-up probabilities for two minutes of a text, less two lines, and stopping early."""
    model, random = load("en-phones"), np.random.default_rng(0)
    vocabulary = ["ship", "table", "green", "window", "mouse", "yellow", "jump", "father", "cloud"]
    text = " ".join(random.choice(vocabulary, 400))
    said = [*range(100), *range(120, 300)]
    words = Lexicon.english().transcribe(text)
    sounds = [sound for at in said for sound in [*words[at].pronunciations[0], "sil"]]
    report = Assessor(model, text).report(made_up_frames(model, sounds, random))
    assert [w.text for w in report.words if w.ok] == [words[at].text for at in said]
    assert not any(word.said for word in report.words[300:])
