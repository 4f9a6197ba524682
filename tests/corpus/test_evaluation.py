import json
from functools import cache
from itertools import product
from pathlib import Path

import numpy as np
import pytest
import soxr

from edgecombo.cli.main import main
from edgecombo.data.corpus import read_corpus
from edgecombo.data.synthetic import Voice
from edgecombo.speech.evaluation import evaluate_corpus
from edgecombo.speech.phone_errors import fewest_edits
from edgecombo_runtime import classify, find_segments, load
from edgecombo_runtime.errors import InputError
from edgecombo_runtime.lexicon import Lexicon

VOWEL_MODEL = Path(__file__).parents[1] / "fixtures" / "speech-v1.onnx"


@pytest.fixture(scope="module")
def phones():
    return load("en-phones")


def vowel(name):
    return np.pad(Voice("man", np.random.default_rng(0)).vowel(name), 3200).astype(np.float32)


@cache
def distance(a, b):
    """The textbook recursion."""
    if not a or not b:
        return len(a + b)
    replaced = distance(a[1:], b[1:]) + (a[0] != b[0])
    return min(distance(a[1:], b) + 1, distance(a, b[1:]) + 1, replaced)


@pytest.mark.parametrize("seed", range(40))
def test_edits_are_those_of_the_best_choice_of_pronunciations(seed):
    random = np.random.default_rng(seed)

    def letters(least, most):
        return "".join(random.choice(list("abc"), random.integers(least, most)))

    heard, words = letters(0, 9), [[letters(1, 4) for _ in range(i)] for i in (2, 1, 3)]
    texts = map("".join, product(*words))
    assert fewest_edits(list(heard), words) == min((distance(heard, t), len(t)) for t in texts)


def test_transcripts_give_the_error_rate_of_the_phones_that_run_prints(put):
    model, samples = load(VOWEL_MODEL), np.concatenate([vowel("iy"), vowel("aa")])
    assert [segment.label for segment in find_segments(model, samples)] == ["iy", "aa"]
    lexicon = Lexicon.read(put("words.dict", "he IY1\nah UW1\nah AA1\noo UW1\n"))
    put("a.wav", samples), put("b.wav", samples), put("c.wav", samples)
    rows = "a.wav,He ah!,child\nb.wav,he oo ah oo,man\nc.wav,he zork,man\n"
    corpus = read_corpus(put("m.csv", "path,text,group\n" + rows))
    outcome = evaluate_corpus(model, corpus, lexicon=lexicon)
    assert (outcome.figures["phone_error_rate"], outcome.figures["phones"]) == (2 / 6, 6)
    assert [each["phone_error_rate"] for each in outcome.figures["groups"].values()] == [0, 0.5]
    assert "a word not in the lexicon: 1 ('zork' in c.wav)" in " ".join(outcome.notes)
    with pytest.raises(InputError, match="only transcripts, and the model's labels are not Eng"):
        evaluate_corpus(model, corpus)


def test_an_aligner_s_upper_case_and_stress_change_no_score(put, tmp_path, capsys):
    figures = []
    for folder, labels in (
        ("plain", "0 3200 sil\n3200 6400 iy\n"),
        ("mfa", "0 3200 sp\n3200 6400 IY1\n6400 7000 spn\n"),
    ):
        put(f"{folder}/a.wav", vowel("iy")), put(f"{folder}/a.phn", labels)
        assert main(["evaluate", str(VOWEL_MODEL), str(tmp_path / folder), "--json"]) == 0
        figures.append(json.loads(capsys.readouterr().out))
    plain, mfa = figures
    assert (mfa["model"], mfa["data"], mfa["segment_accuracy"]) == ("speech-v1.onnx", "mfa", 1)
    assert (mfa["frame_accuracy"], mfa["frames"]) == (plain["frame_accuracy"], 40)


def test_a_corpus_of_a_few_sounds_is_also_scored_among_them(put, tmp_path, phones):
    names, hits = ["aa", "iy", "uw"], []
    for name in names:
        put(f"{name}.wav", vowel(name)), put(f"{name}.phn", f"3200 6400 {name}\n")
        hits.append(classify(phones, vowel(name), span_s=(0.2, 0.4), only=names).label == name)
    figures = evaluate_corpus(phones, read_corpus(tmp_path)).figures
    assert (figures["own_labels"], figures["own_label_accuracy"]) == (names, np.mean(hits))
    assert figures["own_label_accuracy"] > 1 / 3


@pytest.mark.parametrize(("through", "stored"), [(16000, 16000), (8000, 8000), (8000, 16000)])
def test_narrow_audio_is_noted(put, through, stored):
    noise = np.random.default_rng(0).normal(0, 0.1, through)
    put("a.phn", "0 4000 iy\n")
    corpus = read_corpus(put("a.wav", soxr.resample(noise, through, stored), stored))
    notes = [n for n in evaluate_corpus(load(VOWEL_MODEL), corpus).notes if "bandwidth" in n]
    assert len(notes) == (through == 8000)


def test_a_clip_that_does_not_decode_is_skipped_and_counted(put, tmp_path):
    for name in ("aa/1", "iy/1", "iy/2"):
        path = put(f"{name}.flac", vowel(name[:2]))
    data = path.read_bytes()
    path.write_bytes(data[:1000] + bytes(300) + data[1300:])
    note = f"Audio files skipped as damaged or of an unreadable kind: 1 ({path})."
    corpus = read_corpus(tmp_path)
    assert len(corpus.recordings) == 2 and note in corpus.notes
    for name in ("aa/1", "iy/1", "iy/2"):
        put(f"{name}.phn", f"3200 6400 {name[:2]}\n")
    outcome = evaluate_corpus(load(VOWEL_MODEL), read_corpus(tmp_path))
    assert outcome.figures["segments"] == 2 and note in outcome.notes
