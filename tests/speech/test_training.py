import shutil
from dataclasses import replace

import numpy as np
import pytest
import soundfile

from edgecombo import export, train_speech
from edgecombo.budget.limits import Budget
from edgecombo.data.corpus import read_corpus
from edgecombo.data.synthetic import write_demo_corpus
from edgecombo.options import Options
from edgecombo.speech import training
from edgecombo.speech.architecture import choose_architecture
from edgecombo.speech.evaluation import evaluate_corpus
from edgecombo.speech.holdout import split_utterances
from edgecombo.speech.utterances import LabelSet, read_utterances
from edgecombo_runtime import load
from edgecombo_runtime.errors import BudgetError, ExportError, InputError

QUICK = {"effort": 0.02}


@pytest.fixture(scope="module")
def new_voices(tmp_path_factory):
    folder = write_demo_corpus(tmp_path_factory.mktemp("new"), seed=7, speakers_per_group=2)
    return read_corpus(folder, speakers=folder / "speakers.csv")


@pytest.fixture(scope="module")
def clip_folders(demo_corpus, tmp_path_factory):
    """Three vowels as isolated clips in folders named for them, with no silence label."""
    root = tmp_path_factory.mktemp("clips")
    for index, recording in enumerate(read_corpus(demo_corpus).recordings):
        samples = recording.read(16000)
        for number, (start, end, label) in enumerate(recording.segments):
            if label in ("iy", "aa", "uw"):
                (root / label).mkdir(exist_ok=True)
                clip = np.pad(samples[int(start * 16000) : int(end * 16000)], 3200)
                soundfile.write(root / label / f"{index}-{number}.wav", clip, 16000)
    return root


def test_new_voices_are_recognised_and_their_warps_ordered(speech_model, new_voices):
    figures = evaluate_corpus(load(speech_model), new_voices).figures
    assert figures["segment_accuracy"] > 0.75
    assert figures["median_warps"]["man"] > figures["median_warps"]["woman"]
    assert figures["median_warps"]["woman"] > figures["median_warps"]["child"]


def test_rows_line_up_with_the_audio(speech_model, new_voices):
    model, errors = load(speech_model), []
    for recording in new_voices.recordings[:6]:
        active = model.analyse(recording.read(16000)).activity > 0.5
        onsets = np.flatnonzero(np.diff(active.astype(int)) == 1) + 1
        starts = [s.start_s * 100 for s in recording.segments if s.label != "sil"]
        errors += [min(onsets - start, key=abs) for start in starts]
    assert abs(np.median(errors)) < 1


def test_off_line_warps_have_no_mean_and_follow_the_voice(demo_corpus):
    warps = training.prepare(read_corpus(demo_corpus), Options())[2].warps
    assert abs(np.mean(np.log(list(warps.values())))) < 0.03
    assert min(w for s, w in warps.items() if s.startswith("man")) > max(
        w for s, w in warps.items() if s.startswith("child")
    )


def test_a_float_file_answers_as_the_estimators_do(trained_speech, new_voices, tmp_path):
    model = load(export(trained_speech, tmp_path / "m.onnx", precision="float32"))
    samples = new_voices.recordings[0].read(16000)
    expected = trained_speech.predict_proba(samples)
    np.testing.assert_allclose(model.analyse(samples).probabilities, expected, atol=1e-4)


@pytest.mark.parametrize("precision", ["float32", "int8"])
def test_a_file_that_would_answer_differently_is_not_written(trained_speech, tmp_path, precision):
    broken = replace(trained_speech)
    for member in broken.exported(precision).members:
        member.layers[-1] = replace(member.layers[-1], weights=member.layers[-1].weights[:, ::-1])
    with pytest.raises(ExportError, match="trained members"):
        export(broken, tmp_path / "m.onnx", precision=precision)
    assert not list(tmp_path.iterdir())


def test_the_file_names_no_speaker_or_path(speech_model, demo_corpus):
    data = speech_model.read_bytes()
    assert not any(text.encode() in data for text in ("child01", "man02", demo_corpus.name))


def test_the_seed_alone_decides_the_file(demo_corpus):
    def file(**options):
        return train_speech(demo_corpus, **QUICK, **options).draft().to_bytes()

    assert file(jobs=1) == file(jobs=2) != file(seed=1)


@pytest.mark.parametrize(
    "options",
    [
        {"vtln": "off", "combiner": "product"},
        {"vtln": "concat", "combiner": "boosting", "warp_shape": "bilinear"},
        {"combiner": "bagging", "warp_shape": "linear", "members": ["mlp", "mlp"]},
        {"combiner": "vote"},
    ],
    ids=str,
)
def test_other_layouts_export(demo_corpus, new_voices, options):
    trained = train_speech(demo_corpus, **QUICK, **options)
    samples = new_voices.recordings[0].read(16000)
    frames = trained.draft("float32").load().analyse(samples)
    np.testing.assert_allclose(frames.probabilities, trained.predict_proba(samples), atol=1e-4)
    assert (frames.warp == 1).all() == (options.get("vtln") == "off")


def test_label_folders_are_not_speakers_and_silence_is_no_class(clip_folders, tmp_path):
    trained = train_speech(clip_folders, effort=0.15)
    assert trained.labels == ["aa", "iy", "uw"]
    assert not trained.summary.speaker_warps
    assert "speakers" not in trained.summary.figures["held_out"].split(",")[0]
    model = load(export(trained, tmp_path / "m.onnx"))
    assert evaluate_corpus(model, read_corpus(clip_folders)).figures["segment_accuracy"] > 0.95
    noise = np.random.default_rng(0).normal(0, 0.02, 16000)
    for quiet in (noise, 0 * noise):
        frames = model.analyse(quiet)
        assert np.median(frames.activity) < 0.1
        np.testing.assert_allclose(frames.probabilities.sum(axis=1), 1, atol=1e-5)


def test_one_speaker_and_a_class_of_two_examples(demo_corpus, tmp_path):
    shutil.copytree(demo_corpus / "man01", tmp_path / "me")
    trained = train_speech(tmp_path, **QUICK)
    assert len(trained.labels) == 9
    assert "may be of the training speakers" in trained.summary.figures["held_out"]


def test_held_out_speakers_are_not_trained_on(demo_corpus):
    recordings = read_corpus(demo_corpus).recordings
    split = split_utterances(read_utterances(recordings, LabelSet.of(recordings)), seed=0)
    assert split.held
    assert not {u.speaker for u in split.held} & {u.speaker for u in split.training}


@pytest.mark.parametrize("seed", range(5))
def test_held_out_clips_cover_every_label(clip_folders, seed):
    recordings = read_corpus(clip_folders).recordings
    few = [r for n in ("aa", "iy", "uw") for r in [r for r in recordings if n in r.name][:7]]
    split = split_utterances(read_utterances(few, LabelSet.of(few)), seed)
    assert {u.recording.segments[0].label for u in split.held} == {"aa", "iy", "uw"}


def test_a_committee_of_one_named_member_repeats_it(clip_folders):
    trained = train_speech(clip_folders, members=["mlp"], combiner="bagging", **QUICK)
    assert len(trained.model.members) == 3


def test_a_model_grows_past_the_lean_size_only_if_a_budget_is_named(demo_corpus):
    labels, sizes = LabelSet.of(read_corpus(demo_corpus).recordings), []
    for options in (Options(), Options(fill_budget=True)):
        draft = choose_architecture(labels, 6000, options).draft(labels, options)
        sizes.append(len(draft.to_bytes()))
    assert sizes[0] < 170_000 < 360_000 < sizes[1] <= 400_000


@pytest.mark.parametrize("limit", [20_000, 60_000])
def test_a_size_limit_is_kept_and_used(demo_corpus, tmp_path, limit):
    trained = train_speech(demo_corpus, budget=Budget(max_size_bytes=limit), **QUICK)
    assert 0.6 * limit < export(trained, tmp_path / "m.onnx").stat().st_size <= limit


def test_a_hopeless_budget_is_refused_before_the_audio_is_read(demo_corpus, monkeypatch):
    monkeypatch.delattr(training, "read_utterances")
    with pytest.raises(BudgetError, match="over the limit of 5 kB"):
        train_speech(demo_corpus, budget=Budget(max_size_bytes=5000))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"vtln": "on"}, "realtime, concat, off"),
        ({"members": ["svm"]}, "mlp and lstm"),
        ({"combiner": "mean"}, "no combiner"),
        ({"group_weights": {"child": 2}}, "no groups"),
        ({"effort": 0}, "effort"),
    ],
)
def test_mistaken_options_are_named(demo_corpus, options, cause):
    with pytest.raises(InputError, match=cause):
        train_speech(demo_corpus, **options)


@pytest.mark.parametrize("precision", ["float32", "int8"])
def test_recurrent_members_stream_on_both_engines(demo_corpus, new_voices, tmp_path, precision):
    trained = train_speech(demo_corpus, members=["lstm"], **QUICK)
    path = export(trained, tmp_path / "m.onnx", precision=precision)
    samples = new_voices.recordings[0].read(16000)[:16000]
    for engine in ("onnxruntime", "numpy"):
        stream = load(path, engine=engine).stream()
        rows = np.concatenate([*map(stream.push, samples.reshape(-1, 160)), stream.flush()])
        tolerance = 1e-4 if precision == "float32" else 0.1
        np.testing.assert_allclose(rows, trained.predict_proba(samples), atol=tolerance)


def test_evaluate_counts_unknown_labels_as_errors(speech_model, demo_corpus):
    renamed = read_corpus(demo_corpus / "man01", label_map={"iy": "new"})
    outcome = evaluate_corpus(load(speech_model), renamed)
    assert outcome.figures["unknown_labels"] == ["new"]
    assert outcome.figures["segment_accuracy"] <= 14 / 16
    assert "never saw" in " ".join(outcome.notes)


@pytest.mark.slow
def test_real_vowels_are_recognised(data_dir):
    folder = data_dir / "hillenbrand"
    model = train_speech(folder / "train", effort=0.3).draft().load()
    test = read_corpus(folder / "test", speakers=folder / "speakers.csv")
    figures = evaluate_corpus(model, test).figures
    assert figures["segment_accuracy"] >= 0.92
    warps = figures["median_warps"]
    assert warps["man"] > warps["woman"] > warps["child"]
