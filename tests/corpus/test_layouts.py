import os
import unicodedata

import numpy as np
import pytest

from edgecombo.data import checking, folders
from edgecombo.data.corpus import read_corpus
from edgecombo_runtime.errors import InputError

PHN = "0 8000 s\n8000 16000 iy\n"


def described(corpus):
    return [(r.speaker, " ".join(s.label for s in r.segments)) for r in corpus.recordings]


def test_timit_as_it_comes(put, tmp_path):
    for folder in ("TRAIN/DR1/FCJF0", "TRAIN/DR2/MARC0"):
        put(f"{folder}/SA1.WAV", format="NIST")
        put(f"{folder}/SA1.PHN", "0 2000 h#\n2000 6000 sh\n6000 7000 q\n7000 16000 ix\n")
        put(f"{folder}/SA1.TXT", "0 16000 She had your dark suit.\n")
        put(f"{folder}/SA1.WRD", "2000 16000 she\n")
    put("DOC/PROMPTS.TXT", "; prompts")
    assert described(read_corpus(tmp_path)) == [("FCJF0", "h# sh q ix"), ("MARC0", "h# sh q ix")]
    assert read_corpus(tmp_path).notes == []
    folded = read_corpus(tmp_path, label_map="timit-39")
    assert described(folded)[0] == ("FCJF0", "sil sh ih")
    assert folded.notes == ["Labels dropped by the label map: 2 (first: TRAIN/DR1/FCJF0/SA1.WAV)."]


def test_an_aligner_s_output_folder_is_matched_by_speaker(put, tmp_path):
    for speaker in ("ann", "bob", "cy"):
        put(f"corpus/{speaker}/1.wav")
        put(f"corpus/{speaker}/1.lab", "20 20 vision is good\n")
    put("aligned/ann/1.phn", "0 8000 AA1\n")
    put("aligned/bob/1.phn", "0 8000 IY0\n")
    corpus = read_corpus(tmp_path, label_map="no-stress")
    assert described(corpus) == [("ann", "AA"), ("bob", "IY"), ("cy", "")]
    texts = [recording.transcripts for recording in corpus.recordings]
    assert texts == [[], [], [(0, 1, "20 20 vision is good")]]


def test_folders_of_audio_and_labels_side_by_side(put, tmp_path):
    for speaker, label in (("ann", "s"), ("bob", "sh")):
        put(f"{speaker}/wav/1.wav")
        put(f"{speaker}/lab/1.lab", f"0 5000000 {label}\n")
    assert described(read_corpus(tmp_path)) == [("ann", "s"), ("bob", "sh")]


def test_a_label_file_never_goes_to_another_speaker_s_audio(put, tmp_path):
    put("ann/1.wav"), put("ann/1.phn", PHN), put("ann/2.phn", PHN), put("bob/2.wav")
    put("cy/2.phn", PHN)
    corpus = read_corpus(tmp_path)
    assert described(corpus) == [("ann", "s iy")]
    assert "Label files skipped for having no one audio file of their name: 2" in corpus.notes[0]


def test_litter_spaces_accents_and_damage(put, tmp_path):
    folder = unicodedata.normalize("NFD", "Zoë K")
    put(f"{folder}/tést 1.wav"), put(f"{folder}/tést 1.mp3")
    put(f"{folder}/{unicodedata.normalize('NFD', 'tést 1')}.phn", PHN)
    for litter in (f"{folder}/._tést 1.wav", ".DS_Store", "__MACOSX/x/1.wav"):
        put(litter, b"\0\5\x16\7")
    put(f"{folder}/empty.wav", b"")
    (tmp_path / folder / "loop").symlink_to(tmp_path)
    corpus = read_corpus(tmp_path)
    assert described(corpus) == [("Zoë K", "s iy")]
    assert [note.split(":")[0] for note in corpus.notes] == [
        "Audio files skipped as a second copy in another format",
        "Audio files skipped as damaged or of an unreadable kind",
    ]


def test_label_folders_are_not_speakers(put, tmp_path):
    put("clips/s/1.wav"), put("clips/s/2.wav"), put("clips/sh/1.wav")
    expected = [(None, "s"), (None, "s"), (None, "sh")]
    assert described(read_corpus(tmp_path / "clips")) == expected
    manifest = put("m.csv", "path,label\nclips/s/1.wav,s\nclips/s/2.wav,s\nclips/sh/1.wav,sh\n")
    assert described(read_corpus(manifest)) == expected


def test_speaker_folders_are_not_labels(put, tmp_path):
    speakers = put("speakers.csv", "speaker,group\nann,woman\nbob,man\n")
    put("flat/ann/1.wav"), put("flat/bob/1.wav")
    with pytest.raises(InputError, match="audio but no labels"):
        read_corpus(tmp_path / "flat", speakers=speakers)
    for name in ("ann/s", "ann/sh", "bob/s"):
        put(f"by_speaker/{name}/1.wav")
    for name in ("s/ann", "s/bob", "sh/ann"):
        put(f"by_label/{name}/1.wav")
    for layout in ("by_speaker", "by_label"):
        assert sorted(described(read_corpus(tmp_path / layout))) == [(None, "s")] * 2 + [
            (None, "sh")
        ]
        corpus = read_corpus(tmp_path / layout, speakers=speakers)
        assert sorted(described(corpus)) == [("ann", "s"), ("ann", "sh"), ("bob", "s")]
    put("words/ann/yes/1.wav"), put("words/bob/stop/1.wav")
    with pytest.raises(InputError, match="which folders are labels"):
        read_corpus(tmp_path / "words")


@pytest.mark.parametrize(
    "text",
    [
        "path,label,speaker,start,end\nann/a.wav,NA,007,0.25,0.5\nann/a.wav,01,007,0.5,\n",
        "\ufeffMy clips\r\n\r\n;End; Start ;SPEAKER;Label;Path\r\n"
        "0;0,5;0,25;007;NA;ann\\a.wav\r\n;;;;;\r\n1;1;0,5;007;01;ann\\a.wav\r\n",
    ],
)
def test_manifests_as_spreadsheets_save_them(put, text):
    audio, manifest = put("ann/a.wav"), put("m.csv", text)
    corpus = read_corpus(manifest)
    assert described(corpus) == [("007", "NA 01")]
    assert corpus.recordings[0].segments == [(0.25, 0.5, "NA"), (0.5, 1, "01")]
    assert corpus.files == [manifest, audio]


def test_a_manifest_s_speaker_is_else_the_folder(put):
    rows = [f"{put(f'{s}/{label}.wav')},{label}" for s in ("ann", "bob") for label in ("s", "z")]
    corpus = read_corpus(put("m.csv", "\n".join(["path,label", *rows])))
    assert described(corpus) == [("ann", "s"), ("ann", "z"), ("bob", "s"), ("bob", "z")]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("a.wav,s,,\nb.wav,s,,", r"line 3: cannot read the audio .*b\.wav"),
        ("a.wav,s,,\na.wav,sh,,", "line 2: a.wav is on lines 2 and 3"),
        ("a.wav,s,0.5,0.2", "line 2: the end, 0.2, lies before the start"),
        ("a.wav,s,n/a,0.2", "line 2: the row has an end but no start"),
        ("a.wav,s,0,800", "line 2: times are in seconds"),
        ("a.wav,s,0:01,0:02", "line 2: the column 'start' holds '0:01'"),
    ],
)
def test_a_bad_manifest_row_is_named(put, rows, message):
    put("a.wav")
    with pytest.raises(InputError, match=r"m\.csv, " + message):
        read_corpus(put("m.csv", f"path,label,start,end\n{rows}\n"))


def test_groups_survive_a_spreadsheet_s_loss_of_zeros(put, tmp_path):
    for speaker in ("0012", "0013"):
        put(f"c/{speaker}/1.wav"), put(f"c/{speaker}/1.phn", PHN)
    speakers = put("speakers.csv", "Speaker;Age;Group\n12;7;child\n")
    corpus = read_corpus(tmp_path / "c", speakers=speakers)
    assert [recording.group for recording in corpus.recordings] == ["child", None]
    assert corpus.notes == [f"Speakers with no group in {speakers}: 1 (0013)."]
    assert {speakers, tmp_path / "c/0012/1.phn", tmp_path / "c/0013/1.wav"} <= set(corpus.files)
    with pytest.raises(InputError, match="none of the corpus's speakers, such as '0012'"):
        read_corpus(tmp_path / "c", speakers=put("other.csv", "speaker,group\nann,woman\n"))


@pytest.mark.parametrize("text", ["s z\niy\n", "from,to\r\ns,z\r\niy,\r\n", "s\tx\tz\niy\n"])
def test_a_label_map_folds_and_drops(put, text):
    put("a.phn", PHN)
    corpus = read_corpus(put("a.wav"), label_map=put("map.txt", text))
    assert corpus.recordings[0].segments == [(0, 0.5, "z")]


def test_labels_outside_the_audio_are_counted(put):
    put("a.phn", "0 8000 s\n8000 8000 t\n8000 20000 iy\n20000 24000 t\n")
    corpus = read_corpus(put("a.wav"))
    assert corpus.recordings[0].segments == [(0, 0.5, "s"), (0.5, 1, "iy")]
    assert corpus.notes == [
        "Labels skipped for having no duration: 1 (a.wav).",
        "Labels clipped to the length of their audio: 1 (a.wav).",
        "Labels skipped for lying outside their audio: 1 (a.wav).",
    ]


@pytest.mark.parametrize("seed", range(30))
def test_of_overlapping_labels_the_later_one_holds(put, seed):
    random = np.random.default_rng(seed)
    starts = np.sort(random.choice(90, 8, replace=False))
    rows = [(a, min(a + random.integers(1, 40), 100), random.choice(list("abc"))) for a in starts]
    expected, found = np.full(100, "-"), np.full(100, "-")
    for start, end, label in rows:
        expected[start:end] = label
    put("a.phn", "".join(f"{160 * a} {160 * b} {label}\n" for a, b, label in rows[::-1]))
    corpus = read_corpus(put("a.wav"))
    segments = corpus.recordings[0].segments
    for start_s, end_s, label in segments:
        found[round(100 * start_s) : round(100 * end_s)] = label
    assert "".join(found) == "".join(expected)
    assert (np.diff([time for segment in segments for time in segment[:2]]) >= 0).all()
    assert corpus.notes[0].startswith("Overlapping labels")


def test_a_label_given_twice_is_one_segment(put):
    put("a.phn", "0 8000 s\n0 8000 s\n4000 12000 s\n")
    assert read_corpus(put("a.wav")).recordings[0].segments == [(0, 0.75, "s")]


def test_what_is_past_a_limit_is_refused(put, tmp_path, monkeypatch):
    put("a.wav"), put("a.phn", f"0 8000 {'s' * 201}\n")
    with pytest.raises(InputError, match=r"a\.wav has a label of over 200 characters"):
        read_corpus(tmp_path)
    monkeypatch.setattr(checking, "MAX_RECORDING_HOURS", 0.0001)
    with pytest.raises(InputError, match=r"a\.wav is longer than 0\.0001 hours"):
        read_corpus(tmp_path)
    os.truncate(tmp_path / "a.phn", 200_000_001)
    with pytest.raises(InputError, match=r"a\.phn holds over 200 MB"):
        read_corpus(tmp_path)
    monkeypatch.setattr(folders, "MAX_FILES", 1)
    with pytest.raises(InputError, match=r"more files than a corpus may \(1\)"):
        read_corpus(tmp_path)


def test_case_joins_speakers_but_not_labels(put):
    put("a.wav"), put("b.wav")
    corpus = read_corpus(put("m.csv", "path,label,speaker\na.wav,s,Ann\nb.wav,S,ann\n"))
    assert described(corpus) == [("Ann", "s"), ("Ann", "S")]
    assert corpus.notes == ["Labels kept apart that differ only in case: 1 ('S' and 's')."]
