import re
from types import SimpleNamespace

import numpy as np
import parselmouth
import pytest
from parselmouth.praat import call

from edgecombo.data import labelfiles
from edgecombo.data.corpus import read_corpus
from edgecombo.data.recording import ReadOptions
from edgecombo_runtime.errors import InputError

EXPECTED = [(0.1, 0.25, "s"), (0.25, 0.75, "iy")]


def praat_grid(path, tiers, command="Save as text file"):
    """A TextGrid as Praat itself writes it."""
    grid = parselmouth.TextGrid(0, 1, [f"t{i}" for i in range(len(tiers))], [])
    for number, (name, segments) in enumerate(tiers.items(), 1):
        call(grid, "Set tier name", number, name)
        for time in sorted({time for *times, _ in segments for time in times} - {0, 1}):
            call(grid, "Insert boundary", number, time)
        for start, end, label in segments:
            interval = call(grid, "Get interval at time", number, (start + end) / 2)
            call(grid, "Set interval text", number, interval, label)
    call(grid, command, str(path))
    return path


def segments_in(folder, **options):
    (recording,) = read_corpus(folder, **options).recordings
    return [(round(a, 6), round(b, 6), label) for a, b, label in recording.segments]


@pytest.mark.parametrize(
    ("suffix", "text"),
    [
        ("phn", "1600 4000 s\n4000 12000 iy\n"),
        ("phn", "1600.0\t4000.0\ts\n\n4000.0\t12000.0\tiy"),
        ("phn", ".1  .25 s\n.25 .75 iy\n"),
        ("phn", "0,25 0,75 iy \n0,1 0,25 s\n"),
        ("lab", "  1000000   2500000 s -61.2\n  2500000   7500000 iy -300.5 SEE\n"),
        ("lab", "1000000 2500000 x^x-s+iy=t@1/A:0\n2500000 7500000 x^s-iy+t=er@2/A:0\n"),
        ("lab", "0.1 0.25 s\n0.25 0.75 iy\n"),
        ("txt", "0,100000\t0,250000\ts\n\\\t100,5\t4000\n0,250000\t0,750000\tiy\n0,8\t0,9\n"),
        ("txt", "0.1 0.25 s\n0.25 0.75 iy\n"),
        ("ctm", ";; made by a recogniser\na 1 0.10 0.15 s 0.9\na 1 0.25 0.50 iy 0.8\n"),
    ],
)
@pytest.mark.parametrize(("encoding", "newline"), [("utf-8-sig", "\r\n"), ("utf-16", "\r")])
def test_each_format_gives_the_same_segments(put, tmp_path, suffix, text, encoding, newline):
    put("a.wav")
    put(f"a.{suffix}", text.replace("\n", newline), encoding=encoding)
    assert segments_in(tmp_path) == EXPECTED


def test_festival_labels_give_only_their_ends(put, tmp_path):
    put("a.wav")
    put("a.lab", "separator ;\nnfields 1\n#\n0.1 125 pau\n0.25 125 s\n0.75 125 iy\n")
    assert segments_in(tmp_path) == [(0, 0.1, "pau"), *EXPECTED]


@pytest.mark.parametrize("command", ["Save as text file", "Save as short text file"])
@pytest.mark.parametrize("labels", [["s", "iy", "NA"], ["ʃ", '"a""', "é b"]])
@pytest.mark.parametrize("seed", range(3))
def test_whatever_praat_writes_is_read_back(put, tmp_path, command, labels, seed):
    random = np.random.default_rng(seed)
    edges = [0, *np.sort(random.uniform(0.01, 0.99, 8)).round(6).tolist(), 1]
    segments = [(edges[i], edges[i + 1], str(random.choice(labels))) for i in (0, 1, 3, 4, 8)]
    put("a.wav")
    praat_grid(tmp_path / "a.TextGrid", {"words": [(0, 1, "see")], "Phones": segments}, command)
    assert segments_in(tmp_path) == segments


@pytest.mark.parametrize("command", ["Save as text file", "Save as short text file"])
def test_textgrids_after_other_tools(put, tmp_path, command):
    put("a.wav")
    segments = [(0.00005, 0.1, "h"), *EXPECTED, (0.75, 1, "t")]
    path = praat_grid(tmp_path / "a.TextGrid", {"phone": segments}, command)
    text = path.read_text()
    assert "5e-05" in text
    put(path.name, text.replace("xmin = 0 ", "xmin = -0 ").strip().replace("\n", "\r\n"))
    assert segments_in(tmp_path) == segments
    for cut in (len(text) * 2 // 3, len(text) - 12):
        put(path.name, text[:cut])
        with pytest.raises(InputError, match=r"a\.TextGrid is not a whole TextGrid"):
            read_corpus(tmp_path)


def test_an_unusual_tier_must_be_named(put, tmp_path):
    put("a.wav")
    praat_grid(tmp_path / "a.TextGrid", {"szavak": [(0, 1, "see")], "hangok": EXPECTED})
    with pytest.raises(InputError, match=r"a\.TextGrid .*--tier.*'szavak', 'hangok'"):
        read_corpus(tmp_path)
    assert segments_in(tmp_path, tier="Hangok") == EXPECTED


def test_each_speaker_of_an_aligned_conversation_is_a_recording(put, tmp_path):
    put("a.wav")
    tiers = {"Ann - words": [], "Ann - phones": EXPECTED[:1], "Bob - phones": EXPECTED[1:]}
    praat_grid(tmp_path / "a.TextGrid", tiers)
    found = [(each.speaker, each.segments) for each in read_corpus(tmp_path).recordings]
    assert found == [("Ann", EXPECTED[:1]), ("Bob", EXPECTED[1:])]


def test_the_montreal_forced_aligner_s_folders_as_they_come(put, tmp_path):
    put("corpus/ann/1.wav"), put("corpus/ann/1.lab", "see\n"), put("aligned/ann/.keep", "")
    put("aligned/alignment_analysis.csv", "file,begin,end,speaker\n1,0,1,ann\n")
    tiers = {"words": [(0.1, 0.75, "see")], "phones": EXPECTED}
    praat_grid(tmp_path / "aligned/ann/1.TextGrid", tiers)
    corpus = read_corpus(tmp_path)
    assert [(each.speaker, each.segments) for each in corpus.recordings] == [("ann", EXPECTED)]
    assert corpus.notes == []


@pytest.mark.parametrize("suffix", ["TextGrid", "phn", "lab", "txt", "ctm"])
def test_damaged_files_give_sound_segments_or_a_message(put, tmp_path, suffix):
    put("a.wav")
    original = {
        "phn": "1600 4000 s\n4000 12000 iy\n",
        "lab": "1000000 2500000 s\n2500000 7500000 iy\n",
        "txt": "0.1\t0.25\ts\n0.25\t0.75\tiy\n",
        "ctm": "a 1 0.1 0.15 s\na 1 0.25 0.5 iy\n",
    }.get(suffix) or praat_grid(tmp_path / "a.TextGrid", {"phones": EXPECTED}).read_text()
    random, refused = np.random.default_rng(0), 0
    for _ in range(150):
        letters = list(original)
        for place in random.integers(len(letters), size=2):
            letters[place] = random.choice(["", "\n", " ", '"', "-", "e9", "99", "#", "²", ","])
        put(f"a.{suffix}", "".join(letters))
        try:
            segments = read_corpus(tmp_path).recordings[0].segments
        except InputError as error:
            refused += str(tmp_path) in str(error)
        else:
            times = [0, *(time for *both, _ in segments for time in both), 1]
            assert times == sorted(times)
    assert 20 < refused < 150


def test_ctm_channels_are_read_from_their_own_side(put, tmp_path):
    put("call.wav", np.tile([0.25, -0.5], (16000, 1)))
    put("all.ctm", "call B 0.5 0.25 iy\ncall A 0 0.5 s\nlost A 0 1 s\n")
    corpus = read_corpus(tmp_path)
    found = [(each.segments[0].label, each.read(16000)[0]) for each in corpus.recordings]
    assert found == [("s", 0.25), ("iy", -0.5)]
    assert "CTM recordings skipped" in corpus.notes[0]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.phn", "0 800 s\n\n800 16oo iy\n", r"a\.phn, line 3: '16oo' is not a time"),
        ("a.phn", "0 800 s\n800 1600\n", r"a\.phn, line 2: expected a start, an end and a label"),
        ("a.phn", "0 nan s\n", r"a\.phn, line 1: 'nan' is not a time"),
        ("a.phn", b"0 800 s\n800 1600 \xe9\n", r"a\.phn, line 2: .* save it as UTF-8"),
        ("a.lab", "0 8000 s\n8000 16000 iy\n", r"a\.lab: its times fit a\.wav neither"),
        ("a.txt", "0\t0.5\ts\nsee\n", r"a\.txt, line 2: expected"),
        ("a.ctm", "a 1 0.1 s\n", r"a\.ctm, line 1: expected recording"),
    ],
)
def test_a_bad_line_is_named(put, tmp_path, name, content, message):
    put("a.wav")
    put(name, content)
    with pytest.raises(InputError, match=message):
        read_corpus(tmp_path)


def test_real_files_read_as_their_sources_say(data_dir):
    lines = (data_dir / "formats" / "sources.tsv").read_text().splitlines()
    rows = [row for line in lines[1:] if (row := line.split("\t"))[6] != "soundfile"]
    assert rows
    for name, *_, reading in rows:
        path = data_dir / "formats" / name
        audio = SimpleNamespace(
            sample_rate=20000, channels=1, duration_s=50000 if "_de" in name else 20
        )
        if path.suffix == ".TextGrid":
            tiers = re.findall(r"'([^']*)': \d+ intervals \((\d+) .*? '(.*?)' at ([\d.]+)", reading)
            assert tiers
            for tier, count, label, start in tiers:
                ((segments, *_),) = labelfiles.read_textgrid(path, audio, ReadOptions(tier))
                assert (len(segments), segments[0].label) == (
                    int(count),
                    label.replace("\\n", "\n"),
                )
                assert segments[0].start_s == pytest.approx(float(start), abs=1e-4)
            continue
        if path.suffix == ".ctm":
            (channels,) = labelfiles.read_ctm(path).values()
            segments = [segment for channel in channels.values() for segment in channel]
        else:
            segments = labelfiles.READERS[path.suffix](path, audio, ReadOptions())[0].segments
        pattern = r"(\d+) segments; first '(.*?)' ([\d.]+)-([\d.]+) s; last '(.*?)' ends ([\d.]+)"
        count, first, start, end, last, last_end = re.match(pattern, reading).groups()
        assert (len(segments), segments[0].label, segments[-1].label) == (int(count), first, last)
        times = [*segments[0][:2], segments[-1].end_s]
        assert times == pytest.approx([float(start), float(end), float(last_end)], abs=1e-4)


@pytest.mark.parametrize("command", ["Save as text file", "Save as short text file"])
def test_a_textgrid_with_decimal_commas(put, tmp_path, command):
    put("a.wav")
    segments = [*EXPECTED, (0.75, 1, "x = 1,5")]
    path = praat_grid(tmp_path / "a.TextGrid", {"phones": segments}, command)
    put(path.name, re.sub(r"(?<=\d)\.(?=\d)", ",", path.read_text()))
    assert segments_in(tmp_path) == segments


@pytest.mark.parametrize("kind", [" - phones", ""])
def test_the_first_half_of_the_speakers_have_the_left_channel(put, tmp_path, kind):
    put("a.wav", np.tile([0.25, -0.5], (16000, 1)))
    said = [(0.1, 0.5, "s" if kind else "How are you?")]
    praat_grid(tmp_path / "a.TextGrid", {name + kind: said for name in ("Zoe", "Al", "Bo")})
    recordings = read_corpus(tmp_path).recordings
    found = [(each.speaker, each.read(16000)[0]) for each in recordings]
    assert found == [("Zoe", 0.25), ("Al", 0.25), ("Bo", -0.5)]
    assert (recordings[0].segments if kind else recordings[0].transcripts) == said


def test_an_aligner_s_input_and_output_together(put, tmp_path):
    put("corpus/a.wav"), put("aligned/.keep", "")
    praat_grid(tmp_path / "corpus/a.TextGrid", {"Ann": [(0, 0.9, "See, Zork!")]})
    words = [(0.1, 0.75, "see"), (0.75, 0.9, "<unk>")]
    tiers = {"Ann - words": words, "Ann - phones": [*EXPECTED, (0.75, 0.9, "spn")]}
    praat_grid(tmp_path / "aligned/a.TextGrid", tiers)
    assert segments_in(tmp_path) == EXPECTED
    (recording,) = read_corpus(tmp_path, prefer_text=True).recordings
    assert (recording.speaker, recording.transcripts) == ("Ann", [(0, 0.9, "See, Zork!")])


def test_htk_biphones_are_cut_as_triphones_are(put, tmp_path):
    put("a.wav")
    labels = ["sil", "s+iy", "s-iy+t", "iy-t", "ax-h", "sil-m"]
    put("a.lab", "".join(f"{i}000000 {i + 1}000000 {x}\n" for i, x in enumerate(labels)))
    assert [label for *_, label in segments_in(tmp_path)] == ["sil", "s", "iy", "t", "ax-h", "m"]


@pytest.mark.parametrize(
    ("name", "agreeing"),
    [
        ("a.phn", "0 1600 sil\n1600 4000 s\n4000 12000 iy\n"),
        ("a.ctm", "a 1 .1 .15 s\na 1 .25 .5 iy"),
    ],
)
def test_label_files_must_agree(put, tmp_path, name, agreeing):
    put("a.wav"), put(name, agreeing)
    praat_grid(tmp_path / "a.TextGrid", {"phones": EXPECTED})
    assert segments_in(tmp_path) == EXPECTED
    for guesses in ([(0.1, 0.25, "sh"), EXPECTED[1]], [(0.15, 0.25, "s"), EXPECTED[1]]):
        praat_grid(tmp_path / "a.TextGrid", {"phones": guesses})
        with pytest.raises(InputError, match=rf"a\.TextGrid and .*{name} .* disagree: keep the"):
            read_corpus(tmp_path)
