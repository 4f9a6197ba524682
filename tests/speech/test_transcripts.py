"""Training from text, against the true times of synthetic speech."""

import shutil

import numpy as np
import pytest

from edgecombo import train_speech
from edgecombo.data.corpus import read_corpus
from edgecombo.options import Options
from edgecombo.speech.evaluation import evaluate_corpus
from edgecombo.speech.transcripts import time_transcripts
from edgecombo_runtime.errors import InputError

IPA = dict(zip(["iy", "ih", "eh", "aa", "ao", "uh", "uw", "er"], "iɪɛɑɔʊuɝ", strict=True))  # noqa: RUF001
ENGLISH = {"iy": "E.", "aa": "ah,", "uw": "ooh!", "er": "er"}


@pytest.fixture
def transcribed(demo_corpus, tmp_path):
    """The demo corpus as a made-up language: each vowel is a word, and no times are given."""
    folder = shutil.copytree(demo_corpus, tmp_path / "corpus")
    for file in folder.glob("*/*.phn"):
        vowels = [line.split()[2] for line in file.read_text().splitlines()]
        file.with_suffix(".txt").write_text(" ".join(f"w{v}" for v in vowels if v != "sil"))
        file.unlink()
    lines = [f"w{vowel}\t{phone}\n" for vowel, phone in IPA.items()]
    # A variant that nobody says.
    lines.append(f"wiy\t{IPA['er']} {IPA['aa']} {IPA['uw']}\n")
    (tmp_path / "lexicon.dict").write_text("".join(lines), "utf-8")
    return folder, tmp_path / "lexicon.dict"


def boundary_errors(timed, truth):
    true = {recording.name: recording.segments for recording in truth.recordings}
    errors = []
    for recording in timed.recordings:
        found, known = (
            [s for s in each if s.label != "sil"]
            for each in (recording.segments, true[recording.name])
        )
        if [s.label for s in found] == [s.label for s in known]:
            errors += [np.subtract(a[:2], b[:2]) for a, b in zip(found, known, strict=True)]
        else:
            errors += [[np.inf, np.inf]] * len(known)
    return np.abs(errors)


def test_a_new_language_is_aligned_from_nothing(transcribed, demo_corpus):
    folder, lexicon = transcribed
    timed = time_transcripts(read_corpus(folder), Options(lexicon=lexicon, effort=0.2))
    errors = boundary_errors(timed, read_corpus(demo_corpus, label_map=IPA))
    assert len(timed.recordings) >= 34
    # Slopes and curvatures span 40 ms each way, and so blur a sudden start by as much.
    assert np.mean(errors <= 0.06) > 0.85


def test_sentences_that_cannot_be_used_are_counted(transcribed):
    folder, lexicon = transcribed
    (folder / "man01/1.txt").write_text("wiy " * 200)
    (folder / "man01/2.txt").write_text("wiy zebra")
    (folder / "man01/3.txt").write_text("waa waa")
    timed = time_transcripts(read_corpus(folder), Options(lexicon=lexicon, effort=0.05))
    assert {r.name for r in timed.recordings if r.speaker == "man01"} == {"man01/4.wav"}
    notes = " ".join(timed.notes)
    assert "a word that the lexicon lacks: 1 (zebra)" in notes
    assert "not fitting their text" in notes


def test_timed_and_untimed_recordings_train_one_model(transcribed, demo_corpus):
    folder, lexicon = transcribed
    for file in demo_corpus.glob("*01/*.phn"):
        shutil.copy(file, folder / file.parent.name)
    model = train_speech(folder, lexicon=lexicon, label_map=IPA, effort=0.15).draft().load()
    assert set(model.labels) == {*IPA.values(), "sil"}
    figures = evaluate_corpus(model, read_corpus(demo_corpus, label_map=IPA)).figures
    assert figures["segment_accuracy"] > 0.7


def test_a_little_english_is_aligned_by_the_ready_model(demo_corpus, tmp_path):
    truth, kept = read_corpus(demo_corpus), []
    for recording in truth.recordings:
        sounds = [s for s in recording.segments if s.label in ENGLISH]
        kept += [(recording.audio.path, s) for s in sounds]
    rows = [f'{path},{s.start_s - 0.1},{s.end_s + 0.1},"{ENGLISH[s.label]}"' for path, s in kept]
    (tmp_path / "list.csv").write_text("\n".join(["path,start,end,text", *rows]))
    timed = time_transcripts(read_corpus(tmp_path / "list.csv"), Options())
    found = [(r.audio.path, s) for r in timed.recordings for s in r.segments if s.label != "sil"]
    assert len(found) > len(kept) / 2
    for path, (start_s, end_s, label) in found:
        (true,) = (s for p, s in kept if p == path and s.start_s - 0.11 < start_s < s.end_s + 0.09)
        assert label == true.label and end_s <= true.end_s + 0.101


def test_a_text_with_no_known_word_names_one(transcribed):
    folder, lexicon = transcribed
    lexicon.write_text("other\tx y\n")
    with pytest.raises(InputError, match=r"no transcript could be pronounced.*first: w"):
        train_speech(folder, lexicon=lexicon)
