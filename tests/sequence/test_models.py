"""Every family, from a corpus through a file to the runtime's answers."""

import json
import subprocess
import sys
import unicodedata
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest

from edgecombo.budget.limits import Budget
from edgecombo.options import Options
from edgecombo.sequence import training
from edgecombo.sequence.chunks import chunks
from edgecombo.sequence.scoring import score_model
from edgecombo_runtime import load
from edgecombo_runtime.errors import BudgetError, ExportError, InputError
from edgecombo_runtime.sequence.crf import LinearCrf
from sequence import toy

pytestmark = pytest.mark.usefixtures("short_training")
FIXTURES = Path(__file__).parents[1] / "fixtures"
RECIPES = [
    ("words", "crf", None),
    ("words", "tbl", None),
    ("words", "crf-mixture", None),
    ("words", "crf tbl", "ahp"),
    ("words", "crf-booster tbl tbl", "vote"),
    ("words", "tbl", "bagging"),
    ("words", "tbl", "boosting"),
    ("words", "tbl", "item-boosting"),
    ("words", "crf", "boosting"),
    ("chunked", "crf", None),
    ("chunked", "tbl", None),
    ("chunked", "patterns", None),
    *[("chunked", "patterns", rule) for rule in ("product", "sum", "max", "min", "borda")],
    *[("chunked", "patterns", way) for way in ("bagging", "boosting", "item-boosting")],
    ("recordings", "crf", None),
    ("recordings", "crf-mixture", None),
    ("recordings", "crf-booster", None),
]


@cache
def trained(data, members, combiner=None, size=60_000, precision="auto"):
    options = Options(Budget(size), tuple(members.split()), combiner, precision, jobs=1)
    return training.fit(getattr(toy, data)(60), options)


@pytest.mark.parametrize(("data", "members", "combiner"), RECIPES)
def test_a_model_learns_and_runs_alike_on_both_engines(tmp_path, data, members, combiner):
    trained(data, members, combiner).draft().write(tmp_path / "model.onnx")
    onnx.checker.check_model(tmp_path / "model.onnx", full_check=True)
    model, test = load(tmp_path / "model.onnx"), getattr(toy, data)(40, seed=1)
    assert model.size_bytes <= 60_000
    # The best guess from single frames is right on 82% of them.
    assert score_model(model, test).headline > (0.86 if data == "recordings" else 0.95)
    together = model.tag_many(test.inputs)
    assert together == [model.tag(sequence) for sequence in test.inputs]
    assert together == load(tmp_path / "model.onnx", engine="numpy").tag_many(test.inputs)
    assert all(len(model.tag(example)) == len(example) for example in model.examples())


@pytest.mark.parametrize("data", ["words", "chunked", "recordings"])
def test_a_float_file_gives_the_trained_probabilities(data):
    tagger, test = trained(data, "crf"), getattr(toy, data)(20, seed=2)
    found = tagger.draft("float32").load().predict_proba_many(test.inputs)
    np.testing.assert_allclose(np.concatenate(found), tagger.probabilities(test), atol=1e-4)


@pytest.mark.parametrize("data", ["words", "chunked"])
@pytest.mark.parametrize("sharpness", [1, 8])
def test_tagging_from_the_weights_agrees_with_the_graph(data, sharpness, monkeypatch):
    tagger, rng = trained(data, "crf"), np.random.default_rng(0)
    crf = replace(tagger.root, transitions=tagger.root.transitions * sharpness)
    draft = replace(tagger, root=crf).draft()
    tokens = [token for sentence in getattr(toy, data)(30, seed=3).inputs for token in sentence]
    lengths = [1, 1, 2, 3, 9, 9, 20, 20, 64, 65, 150, 700]
    nonsense = [[tokens[i] for i in rng.integers(len(tokens), size=n)] for n in lengths]
    quick = draft.load()
    monkeypatch.setattr(LinearCrf, "suits", lambda tensors: False)
    expected = draft.load().tag_many(nonsense)
    assert list(map(quick.tag, nonsense)) == quick.tag_many(nonsense) == expected
    monkeypatch.setattr(quick.engine, "run", None)
    assert quick.tag_many(nonsense[:6]) == expected[:6]


def test_a_file_that_answers_differently_is_not_written(tmp_path):
    tagger = trained("words", "crf")
    other = replace(
        tagger, root=replace(tagger.root, bias=tagger.root.bias + np.arange(6, dtype="f4"))
    )
    with pytest.raises(ExportError, match="differs from the trained tagger"):
        replace(tagger.draft(), graph=other.draft().graph).write(tmp_path / "model.onnx")
    assert not list(tmp_path.iterdir())


def test_a_frame_tagger_needs_nothing_but_onnxruntime():
    draft, (frames,) = trained("recordings", "crf-booster").draft(), toy.recordings(1, 3).inputs
    feeds = {"frames": frames[None], "present": np.ones((1, len(frames)), bool)}
    (found,) = onnxruntime.InferenceSession(draft.to_bytes()).run(None, feeds)
    np.testing.assert_allclose(found[0], draft.load().predict_proba(frames), atol=1e-5)


@pytest.mark.parametrize(
    ("data", "size", "precision"),
    [("words", 7_200, "auto"), ("chunked", 12_000, "float32"), ("recordings", 5_000, "auto")],
)
def test_a_crf_fills_a_small_budget(data, size, precision):
    assert (
        0.85 * size < trained(data, "crf", None, size, precision).draft().load().size_bytes <= size
    )


@pytest.mark.parametrize("members", ["crf", "tbl", "patterns"])
def test_a_budget_below_any_model_is_refused(members):
    with pytest.raises(BudgetError, match="500 bytes"):
        trained("chunked", members, None, 500)


def test_the_same_seed_gives_the_same_file():
    again = trained.__wrapped__("words", "crf tbl", "ahp")
    assert again.draft().to_bytes() == trained("words", "crf tbl", "ahp").draft().to_bytes()


@pytest.mark.parametrize("members", ["crf", "tbl", "patterns"])
def test_odd_sentences(members):
    model = trained("chunked", members).draft().load()
    assert model.tag([]) == [] and model.tag_many([]) == []
    assert model.tag_many([[], [["az", "DET"], ["fog", "NOUN"]], []]) == [[], ["B-NP", "I-NP"], []]
    assert len(model.tag([("fog", "NOUN")])) == 1
    strange = [(word, "??") for word in ("猫", "قط", "🐈", "", " ", "\0", "\ud800", "x" * 100_000)]
    assert len(model.tag(strange)) == len(strange)
    test = toy.chunked(1300, seed=1)
    tokens, truth = (
        [item for part in side for item in part][:10_000] for side in (test.inputs, test.tags)
    )
    long = replace(test, inputs=[tokens], tags=[truth])
    assert len(tokens) == 10_000 and score_model(model, long).f1("NP") > 0.95


@pytest.mark.parametrize("members", ["crf", "tbl"])
def test_chunk_tags_are_well_formed_even_for_nonsense(members):
    model, rng = trained("chunked", members).draft().load(), np.random.default_rng(0)
    tokens = [token for sentence in toy.chunked(20).inputs for token in sentence]
    for tags in model.tag_many(
        [[tokens[i] for i in row] for row in rng.integers(99, size=(200, 6))]
    ):
        pairs = zip(["O", *tags], tags, strict=False)
        assert all(before[2:] == tag[2:] for before, tag in pairs if tag[0] == "I")


@pytest.mark.parametrize("length", [5121, 8192, 9000])
def test_windows_over_a_long_sequence_change_nothing(length):
    tagger, test = trained("recordings", "crf"), toy.recordings(1, 4, length)
    found = tagger.draft("float32").load().predict_proba(test.inputs[0])
    np.testing.assert_allclose(found, tagger.probabilities(test), atol=1e-4)


def test_decomposed_accents_change_nothing():
    model, (words,) = trained("words", "crf tbl", "ahp").draft().load(), toy.words(1, 5).inputs
    decomposed = [unicodedata.normalize("NFD", word) for word in words]
    assert decomposed != words
    np.testing.assert_array_equal(model.predict_proba(decomposed), model.predict_proba(words))
    assert model.predict_proba([]).shape == (0, len(model.labels))


def test_a_parser_gives_phrases_and_their_cover():
    model, test = trained("chunked", "patterns").draft().load(), toy.chunked(5, 3)
    covers, parses = model.predict_proba_many(test.inputs), model.parse_many(test.inputs)
    for tags, cover, phrases in zip(test.tags, covers, parses, strict=True):
        assert cover.argmax(axis=1).tolist() == [tag.endswith("NP") for tag in tags]
        assert [p[:2] for p in phrases] == [c[:2] for c in chunks(tags) if c[2] == "NP"]


def test_threads_share_a_model():
    model, sentences = trained("words", "crf").draft().load(), toy.words(200, 7).inputs
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(model.tag, sentences)) == model.tag_many(sentences)


@pytest.mark.parametrize(
    ("data", "sequence", "message"),
    [
        ("words", "a whole sentence", "a list of tokens"),
        ("words", ["az", None], "each token must be a string"),
        ("words", [["az", "fog"], ["az"]], "each token must be a string"),
        ("words", ["az"] * 100_001, "may have 100,000 tokens"),
        ("chunked", ["az", "ez"], "a tuple of 2 strings"),
        ("recordings", np.ones((4, 2)), r"shape \(frames, 3\), not \(4, 2\)"),
        ("recordings", [[1, 2, 3], [1, np.nan, 3]], "frame 1 holds NaN"),
        ("recordings", ["az"], "array of numbers"),
    ],
)
def test_wrong_input_is_named(data, sequence, message):
    with pytest.raises(InputError, match=message):
        trained(data, "crf").draft().load().tag(sequence)


@pytest.mark.parametrize(
    ("data", "members", "combiner", "message"),
    [
        ("words", "hmm", None, "no tagger is called 'hmm'"),
        ("words", "crf", "best", "no combiner is called 'best'"),
        ("words", "crf", "ahp", "needs several members"),
        ("words", "crf tbl", "boosting", "one family"),
        ("words", "patterns", None, "part-of-speech column"),
        ("chunked", "crf patterns", None, "patterns alone"),
        ("recordings", "tbl", None, "tags words, not frames"),
    ],
)
def test_options_that_cannot_work_are_named(data, members, combiner, message):
    with pytest.raises(InputError, match=message):
        trained(data, members, combiner)


def test_two_long_recordings_are_enough():
    model = training.fit(toy.recordings(2, length=400), Options(Budget(9000))).draft().load()
    assert score_model(model, toy.recordings(1, 1, 2000)).accuracy > 0.88


@pytest.mark.parametrize("name", ["tagger", "frame-tagger", "parser"])
@pytest.mark.parametrize("engine", ["onnxruntime", "numpy"])
def test_files_of_format_version_1_answer_as_they_did(name, engine):
    model = load(FIXTURES / f"{name}-v1.onnx", engine=engine)
    case = json.loads((FIXTURES / "taggers-v1.json").read_text(encoding="utf-8"))[name]
    assert model.tag(case["input"]) == case["tags"]
    found = model.parse(case["input"]) if model.is_parser else model.predict_proba(case["input"])
    np.testing.assert_allclose(found, case["probabilities"], atol=1e-3)


def test_loading_the_runtime_imports_no_tagger_code():
    code = "import sys, edgecombo_runtime.speech.model\n"
    code += "print('runtime.sequence' in str([*sys.modules]))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"
