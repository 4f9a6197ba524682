import pytest

from edgecombo.data.corpus import read_corpus
from edgecombo.data.labelmaps import match_labels
from edgecombo_runtime.errors import InputError


@pytest.fixture
def tree(put):
    def write(folders, labels="s"):
        for folder in folders.split():
            put(f"{folder}/x.wav")
            rows = (f"{800 * i} {800 * i + 800} {x}\n" for i, x in enumerate(labels.split()))
            put(f"{folder}/x.phn", "".join(rows))

    return write


def people(corpus):
    """A guess ends in a question mark."""
    return " ".join(r.speaker + "?" * r.speaker_is_guess for r in corpus.recordings)


@pytest.mark.parametrize(
    ("folders", "expected"),
    [
        ("anna/day0 anna/day1 ben/day0", "anna anna ben"),
        ("anna/2024-03-01 anna/2024-03-08 ben/2024-03-02", "anna anna ben"),
        ("anna/anna_a anna/anna_b ben/ben_a", "anna anna ben"),
        ("session1/anna session1/ben session2/anna", "anna ben anna"),
        ("sub-01/home sub-01/lab2 sub-02/home", "sub-01 sub-01 sub-02"),
        ("test/anna/wav train/ben/wav", "anna ben"),
        ("adults/cy children/anna children/ben", "cy anna ben"),
        ("boys/01 girls/01 girls/02", "boys/01 girls/01 02"),
        ("anna/kitchen anna/office ben/kitchen", "anna? anna? ben?"),
        ("day1 day2", "day1? day2?"),
        ("men women", "men? women?"),
    ],
)
def test_the_speaker_is_the_person_or_is_marked_a_guess(put, tree, tmp_path, folders, expected):
    tree(folders)
    corpus = read_corpus(tmp_path)
    assert people(corpus) == expected
    assert ("may not be people" in " ".join(corpus.notes)) == ("?" in expected)
    rows = [f"{folder}/x.wav,Hello" for folder in folders.split()]
    assert people(read_corpus(put("m.csv", "\n".join(["path,text", *rows])))) == expected


def test_listed_speakers_settle_which_folders_are_people(put, tree, tmp_path):
    tree("c/north/anna c/north/ben c/south/anna")
    speakers = put("s.csv", "Speaker ID,Age,Sex\nAnna,6;4,F\nben,31,M\n")
    corpus = read_corpus(tmp_path / "c", speakers=speakers)
    assert people(corpus) == "anna ben anna"
    assert [recording.group for recording in corpus.recordings] == ["child", "man", "child"]


def test_speech_commands_names_its_speakers_in_its_files(put, tmp_path):
    put("yes/0a7c2a8d_nohash_0.wav"), put("no/0a7c2a8d_nohash_1.wav")
    assert people(read_corpus(tmp_path)) == "0a7c2a8d 0a7c2a8d"
    words = read_corpus(tmp_path, prefer_text=True).recordings
    assert [recording.transcripts for recording in words] == [[(0, 1, "no")], [(0, 1, "yes")]]


def test_joined_corpora_keep_speakers_apart_and_share_labels(put, tree, tmp_path):
    tree("mfa/12 mfa/13", "sp AA1 AA0 S OY1 OY2")
    tree("own/0012 own/13", "sil aa s")
    speakers = put("s.csv", "speaker,group\n0012,child\nown/13,man\n")
    corpus = read_corpus([tmp_path / "mfa", tmp_path / "own"], speakers=speakers)
    assert people(corpus) == "mfa/12 mfa/13 own/0012 own/13"
    assert [recording.group for recording in corpus.recordings] == [None, None, "child", "man"]
    assert " ".join(s.label for s in corpus.recordings[0].segments) == "sil aa aa s OY OY"
    assert len({recording.name for recording in corpus.recordings}) == 4


def test_joining_keeps_sounds_that_case_or_tone_tells_apart(tree, tmp_path):
    tree("a/ann", "s"), tree("b/bob", "s S ma1 ma2")
    corpus = read_corpus([tmp_path / "a", tmp_path / "b"])
    assert [s.label for s in corpus.recordings[1].segments] == ["s", "S", "ma1", "ma2"]


def test_case_and_stress_matter_only_if_they_do_to_the_model():
    given = ["AA1", "S", "sp", "zz"]
    assert list(match_labels(given, ["aa", "s", "sil"]).values()) == ["aa", "s", "sil", "zz"]
    assert list(match_labels(given, ["aa1", "aa", "s", "S"]).values()) == ["aa1", "S", "sp", "zz"]


@pytest.mark.parametrize(
    ("header", "times"),
    [
        ("path,label,speaker_id,start_time,end_time", "0.25,0.75"),
        ("path,label,spk,start_s,end_s", "0.25,0.75"),
        ("File name,Phone,Participant,Start (ms),End (ms)", "250,750"),
        ("audio_filepath,label,speakerId,offset,duration", "0.25,0.5"),
        ("wav,label,talker,onset,offset", "0.25,0.75"),
    ],
)
def test_other_tools_column_names(put, header, times):
    put("a.wav")
    (recording,) = read_corpus(put("m.csv", f"{header}\na.wav,s,ann,{times}\n")).recordings
    assert (recording.speaker, recording.segments) == ("ann", [(0.25, 0.75, "s")])


@pytest.mark.parametrize(
    ("column", "role"),
    [
        ("speaker_code", "speaker"),
        ("start_sample", "start"),
        ("Vowel end", "end"),
        ("from_s", "start"),
    ],
)
def test_a_column_that_may_be_a_speaker_or_a_time_is_not_passed_over(put, column, role):
    put("a.wav")
    with pytest.raises(InputError, match=f"the column '{column}' .* call it '{role}'"):
        read_corpus(put("m.csv", f"path,label,{column}\na.wav,s,1\n"))
