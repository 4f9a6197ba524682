import numpy as np
import pytest

from edgecombo.cli.kinds import kind_of
from edgecombo.data.corpus import read_corpus
from edgecombo.options import Options
from edgecombo_runtime.errors import InputError

SIDES = np.tile([0.25, -0.5], (16000, 1))


def said(corpus):
    return [(r.speaker, *(s.label for s in r.transcripts)) for r in corpus.recordings]


@pytest.mark.parametrize("suffix", ["txt", "lab"])
@pytest.mark.parametrize("text", ["The ship, it sails!", "20 20 vision is good", "yes", "3"])
def test_a_file_beside_the_audio_may_be_its_transcript(put, tmp_path, suffix, text):
    put("ann/1.wav"), put(f"ann/1.{suffix}", f"\ufeff{text}\r\n")
    put("bob/1.wav"), put("bob/1.phn", "0 8000 s\n")
    ann, bob = read_corpus(tmp_path).recordings
    assert (ann.segments, ann.transcripts) == ([], [(0, 1, text)])
    assert (bob.segments, bob.transcripts) == ([(0, 0.5, "s")], [])


def test_phones_win_unless_text_is_preferred(put, tmp_path):
    put("SA1.wav"), put("SA1.phn", "0 8000 sh\n"), put("SA1.txt", "0 16000 She had\nyour suit.\n")
    (timed,) = read_corpus(tmp_path).recordings
    assert (timed.segments, timed.transcripts) == ([(0, 0.5, "sh")], [])
    (text,) = read_corpus(tmp_path, prefer_text=True).recordings
    assert (text.segments, text.transcripts) == ([], [(0, 1, "She had your suit.")])


def test_librispeech_s_speaker_is_the_reader(put, tmp_path):
    for reader, chapter in (("19", "198"), ("19", "227"), ("26", "495")):
        folder, stem = f"dev-clean/{reader}/{chapter}", f"{reader}-{chapter}"
        put(f"{folder}/{stem}-0000.flac")
        put(f"{folder}/{stem}.trans.txt", f"{stem}-0000 CHAPTER {chapter}\n")
    put("SPEAKERS.TXT", "; readers")
    expected = [("19", "CHAPTER 198"), ("19", "CHAPTER 227"), ("26", "CHAPTER 495")]
    assert said(read_corpus(tmp_path)) == expected
    assert said(read_corpus(tmp_path / "dev-clean/19")) == expected[:2]
    assert said(read_corpus(tmp_path / "dev-clean/26/495/26-495-0000.flac")) == expected[2:]


def test_sphinx_transcriptions(put, tmp_path):
    put("wav/ann/a1.wav"), put("wav/bob/b1.wav")
    put("etc/all.transcription", "<s> YES </s> (a1)\nNO GO (b1)\nLOST (c1)\n")
    corpus = read_corpus(tmp_path)
    assert said(corpus) == [("ann", "YES"), ("bob", "NO GO")]
    assert corpus.notes[0].startswith("Transcripts skipped for having no audio: 1")


def test_a_manifest_mixes_text_and_labels(put):
    put("a.wav"), put("b.wav")
    rows = 'a.wav,,"Oh, no",ann,child,0.5,0.9\na.wav,,Yes,ann,child,0,0.4\nb.wav,s,sea,bob,,0,1\n'
    manifest = put("m.csv", "path,label,text,speaker,group,start,end\n" + rows)
    ann, bob = read_corpus(manifest).recordings
    assert (ann.group, ann.transcripts) == ("child", [(0, 0.4, "Yes"), (0.5, 0.9, "Oh, no")])
    assert (bob.group, bob.segments, bob.transcripts) == (None, [(0, 1, "s")], [])
    assert said(read_corpus(manifest, prefer_text=True))[1] == ("bob", "sea")


def test_common_voice_as_it_comes(put, tmp_path):
    header = "client_id\tpath\tsentence_id\tsentence\tup_votes\tage\tgender\tlocale\tsegment\n"
    rows = [
        'aa1\t0.mp3\tf0\t"Go," she said.\t2\ttwenties\tfemale_feminine\ten\t',
        'bb2\t1.mp3\tf1\t"An open quote\t2\t\t\ten\t',
        'cc3\t2.mp3\tf2\tIt ends."\t2\tfifties\tmale\ten\t',
        "cc3\t3.mp3\tf3\tBroken.\t2\tfifties\tmale\ten\t",
    ]
    put("clips/0.mp3"), put("clips/1.mp3"), put("clips/2.mp3"), put("clips/3.mp3", b"")
    table = put("validated.tsv", header + "\n".join(rows))
    assert kind_of(table, Options()) == "speech"
    for path in (table, tmp_path):
        corpus = read_corpus(path)
        texts = [("aa1", '"Go," she said.'), ("bb2", '"An open quote'), ("cc3", 'It ends."')]
        assert said(corpus) == texts
        assert [recording.group for recording in corpus.recordings] == ["woman", None, "man"]
        assert "skipped as damaged or of an unreadable kind: 1" in corpus.notes[-1]


@pytest.mark.parametrize(
    "labels",
    [
        ["the ship sails", "a cat sat down", "we call it bear"],
        ["she had your dark suit in water", "do not ask me to carry it"] * 10,
        ["今天天气很好", "我们去公园玩吧"],
    ],
)
def test_sentences_are_not_classes(put, labels):
    put("a.wav")
    rows = [f"a.wav,{label},{i / 50},{(i + 1) / 50}" for i, label in enumerate(labels)]
    with pytest.raises(InputError, match=r"look like transcripts.*'Label' 'text'"):
        read_corpus(put("m.csv", "\n".join(["path,Label,start,end", *rows])))
    put("a.txt", "".join(f"{i / 50}\t{(i + 1) / 50}\t{x}\n" for i, x in enumerate(labels)))
    assert said(read_corpus(put("a.wav")))[0][1:] == tuple(labels)


def test_short_phrases_may_be_classes(put):
    labels = ["turn it on", "turn it off"] * 2
    rows = [f"{put(f'{i}.wav')},{label}" for i, label in enumerate(labels)]
    corpus = read_corpus(put("m.csv", "\n".join(["path,label", *rows])))
    assert [recording.segments[0].label for recording in corpus.recordings] == labels


def test_an_encoding_is_asked_for_and_used(put, tmp_path):
    put("a.wav"), put("a.txt", "Un café", encoding="cp1252")
    manifest = put("m.csv", "path;text\na.wav;Un café\n", encoding="cp1252")
    for path in (tmp_path, manifest):
        with pytest.raises(InputError, match="--encoding"):
            read_corpus(path)
        assert said(read_corpus(path, encoding="cp1252"))[0][1] == "Un café"


def test_transcripts_that_disagree_are_an_error(put, tmp_path):
    put("a.wav"), put("a.txt", "The ship."), put("a.lab", "THE SHIP")
    assert len(read_corpus(tmp_path).recordings) == 1
    put("a.lab", "THE SHEEP")
    with pytest.raises(InputError, match=r"a\.lab and .*a\.txt label the same audio and disagree"):
        read_corpus(tmp_path)


@pytest.fixture
def kaldi(put, tmp_path):
    put("audio/talk one.flac"), put("audio/2.flac")
    put("data/train/wav.scp", "r1 audio/talk one.flac\nr2\taudio/2.flac\n")
    put("data/train/segments", "a1 r1 0.1 0.4\nb1 r1 0.5 0.9\na2 r2 0.25 -1\n")
    put("data/train/utt2spk", "a1 ann\na2 ann\nb1 bob\n")
    put("data/train/text", "a1 SEE\na2 SEE SAW\nb1 AH\n")
    put("data/train/spk2age", "ann 7\nbob 40\n"), put("data/train/spk2gender", "ann f\nbob m\n")
    return tmp_path / "data/train"


def test_a_kaldi_folder_of_transcripts(kaldi, tmp_path):
    for path in (kaldi, tmp_path, kaldi / "wav.scp"):
        corpus = read_corpus(path)
        assert [(r.speaker, r.group, r.transcripts) for r in corpus.recordings] == [
            ("ann", "child", [(0.1, 0.4, "SEE")]),
            ("bob", "man", [(0.5, 0.9, "AH")]),
            ("ann", "child", [(0.25, 1, "SEE SAW")]),
        ]
        assert {kaldi / "text", tmp_path / "audio/2.flac"} <= set(corpus.files)


@pytest.mark.parametrize(
    "ctm",
    [
        "a1 1 0 0.1 S_B\na1 1 0.1 0.2 IY_E\nb1 1 0 0.4 AA_S\n",
        "r1 1 0.1 0.1 S\nr1 1 0.2 0.2 IY\nr1 1 0.5 0.4 AA\n",
        "a1 1 0 0.1 1\na1 1 0.1 0.2 2\nb1 1 0 0.4 3\n",
    ],
)
def test_kaldi_s_phones_by_utterance_recording_or_number(put, kaldi, ctm):
    put("data/train/phones.ctm", ctm), put("data/lang/phones.txt", "S_B 1\nIY_E 2\nAA_S 3\n")
    ann, bob, untimed = read_corpus(kaldi).recordings
    rounded = [[(round(a, 6), round(b, 6), x) for a, b, x in r.segments] for r in (ann, bob)]
    assert rounded == [[(0.1, 0.2, "S"), (0.2, 0.4, "IY")], [(0.5, 0.9, "AA")]]
    assert (ann.speaker, bob.speaker, untimed.transcripts[0].label) == ("ann", "bob", "SEE SAW")
    assert said(read_corpus(kaldi, prefer_text=True))[1] == ("bob", "AH")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("train/wav.scp", "r1 audio/lost.wav\n", r"wav\.scp, line 1: cannot find"),
        ("train/segments", "a1 r9 0 1\n", "line 1: wav.scp has no recording 'r9'"),
        ("train/segments", "a1 r1 0\n", "segments, line 1: expected"),
        ("train/text", "a1 SEE\na1 SAW\n", "line 2: 'a1' is listed a second time"),
        ("train/x.ctm", "a1 1 0 0.1 17\n", r"as numbers: put Kaldi's phones\.txt"),
        ("test/wav.scp", "r1 audio/2.flac\n", "several Kaldi folders: give one"),
    ],
)
def test_a_kaldi_folder_s_faults_are_named(put, kaldi, name, content, message):
    put("data/test/text", "r1 SEE\n"), put(f"data/{name}", content)
    with pytest.raises(InputError, match=message):
        read_corpus(kaldi.parent)


def test_a_command_in_wav_scp_is_never_run(put, kaldi, tmp_path):
    put("data/train/wav.scp", f"r1 touch {tmp_path}/ran |\n")
    with pytest.raises(InputError, match=r"wav\.scp, line 1 is a command"):
        read_corpus(kaldi)
    assert not (tmp_path / "ran").exists()


def test_a_manifest_may_give_each_speaker_a_channel(put):
    put("a.wav", SIDES)
    for left, right in ("01", "12", "AB"):
        rows = f"a.wav,Hello,ann,{left}\na.wav,Hi,bob,{right}\n"
        corpus = read_corpus(put("m.csv", "path,text,speaker,channel\n" + rows))
        assert [recording.read(16000)[0] for recording in corpus.recordings] == [0.25, -0.5]
