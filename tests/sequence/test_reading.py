import gzip
import os
import re
from dataclasses import replace

import conllu
import numpy as np
import pytest

from edgecombo.budget.limits import Budget
from edgecombo.data.conll import is_conll
from edgecombo.options import Options
from edgecombo.sequence.chunks import bracketed
from edgecombo.sequence.commands import evaluate
from edgecombo.sequence.reading import read_corpus
from edgecombo.sequence.training import train_tagger
from edgecombo_runtime.errors import InputError
from edgecombo_runtime.inputs import read_text
from edgecombo_runtime.sequence import conll, plaintext
from sequence import toy

ROWS = toy.sentences(4)
WORDS = ["#", "#tag", "1", "10 000", '"', "_", "NA", "猫", "a\u00a0b", "x\u2028y", "=", "-", "é"]
HABITS = {
    "clean": lambda text: text,
    "bom": lambda text: "\ufeff" + text,
    "utf-16": lambda text: text.encode("utf-16"),
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "no last newline": str.rstrip,
    "more blank lines": lambda text: "\n" + text.replace("\n\n", "\n\n\n"),
    "blanks in blank lines": lambda text: text.replace("\n\n", "\n \t\t\n"),
    "trailing spaces": lambda text: text.replace("\n", " \n"),
    "trailing tabs": lambda text: text.replace("\n", "\t\n"),
    "spaces for tabs": lambda text: text.replace("\t", "    "),
    "tabs for spaces": lambda text: text.replace(" ", "\t"),
    "aligned with tabs": lambda text: re.sub("[ \t]", "\t\t", text),
    "files joined": lambda text: text.replace("\n\n", "\n\n\ufeff", 1),
}


def read(tmp_path, text, name="data.txt", **options):
    (tmp_path / name).write_bytes(text.encode() if isinstance(text, str) else text)
    return read_corpus(tmp_path / name, Options(**options))


@pytest.mark.parametrize("habit", HABITS)
def test_files_as_people_save_them(tmp_path, habit):
    trees = read(tmp_path, HABITS[habit](toy.conllu(ROWS)), "data.conllu")
    assert (trees.inputs, trees.tags) == (toy.words(4).inputs, toy.words(4).tags)
    columns = read(tmp_path, HABITS[habit](toy.columns(ROWS)))
    assert (columns.inputs, columns.tags) == (toy.chunked(4).inputs, toy.chunked(4).tags)


@pytest.mark.parametrize("seed", range(15))
def test_random_conllu_reads_as_the_conllu_library_reads_it(tmp_path, seed):
    rng, lines = np.random.default_rng(seed), []
    for _ in range(rng.integers(1, 5)):
        lines += ["# text = a\tb"] * rng.integers(2)
        for number in range(1, rng.integers(2, 12)):
            ids = [f"{number}-{number + 1}"] * (rng.random() < 0.2) + [str(number)]
            ids += [f"{number}.1"] * (rng.random() < 0.2)
            lines += [
                f"{i}\t{rng.choice(WORDS)}\t_\t{rng.choice(['X', 'Y'])}" + "\t_" * 6 for i in ids
            ]
        lines.append("")
    text = "\n".join(lines) + "\n"
    corpus = read(tmp_path, text, "data.conllu")
    expected = [[token for token in s if isinstance(token["id"], int)] for s in conllu.parse(text)]
    assert corpus.inputs == [[token["form"] for token in words] for words in expected]
    assert corpus.tags == [[token["upos"] for token in words] for words in expected]


@pytest.mark.parametrize("seed", range(15))
def test_random_columns_come_back_as_written(tmp_path, seed):
    rng, gap = np.random.default_rng(seed), "\t "[seed % 2]
    words = [word for word in WORDS if gap not in word]
    width = rng.integers(2, 5)
    rows = [rng.choice(words, (rng.integers(1, 6), width)).tolist() for _ in range(5)]
    text = "\n\n".join("\n".join(map(gap.join, sentence)) for sentence in rows)
    (tmp_path / "data.txt").write_text(text, encoding="utf-8")
    file = conll.read_conll(tmp_path / "data.txt")
    assert [list(map(file.row, range(*words))) for words in file.sentences] == rows


@pytest.mark.parametrize("seed", range(40))
def test_damaged_files_are_read_or_refused_by_name(tmp_path, seed):
    rng = np.random.default_rng(seed)
    letters = list(toy.conllu(ROWS) if seed % 2 else toy.columns(ROWS))
    for place in rng.integers(len(letters), size=3):
        letters[place] = rng.choice(["", "\t", "\n", " ", "#", "7", "²", "\0"])
    try:
        corpus = read(tmp_path, "".join(letters), label="np" if seed % 4 == 1 else None)
    except InputError as error:
        assert re.search(r"data\.txt, line \d+: ", str(error))
    else:
        assert list(map(len, corpus.inputs)) == corpus.lengths.tolist()


def test_what_is_no_word_is_counted(tmp_path):
    text = (
        "-DOCSTART- -X- O\n\n# id = 1\n# # B-NP\n5 CD I-NP\n\n# a longer remark here\nGo VB B-VP\n"
    )
    corpus = read(tmp_path, text)
    assert corpus.inputs == [[("#", "#"), ("5", "CD")], [("Go", "VB")]]
    assert "-DOCSTART- lines, not tagged: 3" in corpus.notes[0]


def test_the_target_column_and_the_inputs_before_it(tmp_path):
    text = "1 EU NNP B-NP B-ORG\n2 rejects VBZ B-VP O\n\n1 Go VB B-VP O\n"
    assert read(tmp_path, text).inputs[1] == [("Go", "VB", "B-VP")]
    assert read(tmp_path, text, ignore=("3", "4")).inputs[1] == ["Go"]
    corpus = read(tmp_path, gzip.compress(text.encode()), "data.txt.gz", label="3")
    assert (corpus.inputs[0], corpus.tags[0]) == (["EU", "rejects"], ["NNP", "VBZ"])
    assert read(tmp_path, toy.conllu(ROWS), label="DEPREL").tags[0][0] == "det"


def test_noun_phrases_from_a_tree(tmp_path):
    tree = "a DET 2 det|cég NOUN 4 nmod:att|új ADJ 4 amod|főnöke NOUN 7 nsubj|Kiss PROPN 4 appos|"
    tree += "Éva PROPN 5 flat:name|jött VERB 0 root|ház NOUN 7 obl|elé ADP 8 case"
    rows = [[word, tag, "", *rest] for word, tag, *rest in map(str.split, tree.split("|"))]
    (tags,) = read(tmp_path, toy.conllu([rows]), label="np").tags
    assert tags == ["(NP(NP*", "*)", "*", "*)", "(NP*", "*)", "*", "(NP*)", "*"]
    assert [span[:2] for span in bracketed(tags)] == [(0, 2), (0, 4), (4, 6), (7, 8)]


WORD = "{}\tszó\t_\t{}\t_\t_\t{}\tdep\t_\t_\n"


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("\n\n", {}, "holds no sentences"),
        ("one\ntwo\n", {}, "has one column"),
        ("a X\nb Y\nNew York Z\n", {}, "line 3: 3 columns, but most lines have 2"),
        ("a\tX\tO\nb\t\tO\n", {}, "line 2: 2 columns, but most lines have 3"),
        ("a X\nb Y\n", {"label": "pos"}, "no column 'pos': its columns are 1, 2"),
        ("a X\nb Y\n", {"label": "1"}, "column 1 holds the words"),
        ("a X\nb Y\n", {"label": "np"}, "reads CoNLL-U trees"),
        ("a X\né X\n".encode("latin-1"), {}, "line 2: the text is neither UTF-8 nor UTF-16"),
        ("a X\nb Y\n", {"ignore": ("1",)}, "column 1 holds the words, which stay"),
        ("a X\nb Y\n", {"group": "1"}, "--group is for tables"),
        ("n,who,x,label\n1,a,0,A\n1,b,0,B\n", {"sequence": "n", "group": "who"}, "line 3: .*'who'"),
        (
            WORD.format(1, "X", 0) + WORD.format(3, "X", 1),
            {},
            "line 2: the word's ID is '3', not 2",
        ),
        (WORD.format(1, "X", 0) + WORD.format(2, "_", 1), {}, "line 2: 'szó' has no UPOS tag"),
        (WORD.format(1, "X", 0), {"label": "xpos"}, "has no XPOS tags"),
        (WORD.format(1, "X", "_"), {"label": "np"}, "line 1: noun phrases need a tree"),
        (WORD.format(1, "X", 2) + WORD.format(2, "X", 1), {"label": "np"}, "form a cycle"),
    ],
)
def test_faults_are_named(tmp_path, text, options, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, text, **options)


def test_limits(tmp_path, monkeypatch):
    monkeypatch.setattr(conll, "MAX_TOKENS", 3)
    with pytest.raises(InputError, match="line 1: a sentence of over 3 tokens"):
        read(tmp_path, "a X\n" * 4)
    (tmp_path / "packed.gz").write_bytes(gzip.compress(b"\n" * 3 * 10**6))
    with pytest.raises(InputError, match="over 1 MB of text"):
        read_text(tmp_path / "packed.gz", 10**6)
    os.truncate(tmp_path / "data.txt", 500_000_001)
    with pytest.raises(InputError, match="over 500 MB of text"):
        read_corpus(tmp_path / "data.txt", Options())


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("eng.train", "-DOCSTART- -X- O\n\nAda NNP I-PER\nran VBD O\n", True),
        ("esp.testa", toy.columns(ROWS), True),
        ("train.tsv", toy.columns(ROWS).replace(" ", "\t"), True),
        ("train", toy.conllu(ROWS[:1]), True),
        ("rows.tsv", "x\tLabel\n1\ta\n\n2\tb\n", False),
        ("rows.data", "x, label\n1, a\n\n2, b\n", False),
        ("rows.tsv", "x\tclass\n1\ta\n2\tb\n\n", False),
    ],
)
def test_tagged_text_is_told_from_a_table_by_its_content(tmp_path, name, text, expected):
    (tmp_path / name).write_text(text, encoding="utf-8")
    assert is_conll(tmp_path / name) == expected


def test_another_encoding_is_read_when_named(tmp_path):
    data = "Málaga B-LOC\nganó O\n".encode("latin-1")
    with pytest.raises(InputError, match="--encoding"):
        read(tmp_path, data)
    assert read(tmp_path, data, encoding="latin-1").inputs == [["Málaga", "ganó"]]
    data = "take,x,label\n1,0,é\n1,5,a\n".encode("cp1252")
    assert read(tmp_path, data, "a.csv", sequence="take", encoding="cp1252").tags == [["é", "a"]]


@pytest.mark.parametrize("seed", range(3))
def test_repeated_sequences_are_held_out_together(tmp_path, seed):
    text = toy.columns(toy.sentences(40))
    shouted = re.sub(r"(?m)^\S+", lambda word: word[0].upper(), text)
    corpus = read(tmp_path, text * 2 + shouted)
    trained, held = ([str(s).lower() for s in part.inputs] for part in corpus.split(seed))
    assert len(held) == 3 * len(set(held)) >= 15 and not set(held) & set(trained)
    frames = toy.recordings(20)
    twice = replace(frames, inputs=frames.inputs * 2, tags=frames.tags * 2)
    trained, held = ({s.tobytes() for s in part.inputs} for part in twice.split(seed))
    assert held and not held & trained


def test_copies_of_one_sentence_give_no_held_out_score(tmp_path):
    assert not read(tmp_path, "Ada B-PER\nran O\n\n" * 30).split(0)[1]


def activity_log(takes, first_second):
    """Takes of one activity each, recorded in runs, so that the clock alone tells the label."""
    rng, lines = (
        np.random.default_rng(first_second),
        ["take,subject_id,timestamp,when,frame,x,label"],
    )
    for row in range(takes * 10):
        take, second = row // 10, first_second + row
        label = take // 6 % 2
        when = np.datetime64(second, "s")
        x = label + rng.normal(0, 0.5)
        lines.append(f"{take},{take // 3},{second},{when},{row % 10},{x:.3f},{'ab'[label]}")
    return "\n".join(lines)


def test_times_and_ids_are_no_features_unless_asked_for(tmp_path):
    corpus = read(tmp_path, activity_log(36, 1_700_000_000), "log.csv", sequence="take")
    assert corpus.schema.columns == ["x"]
    assert "'subject_id', 'timestamp', 'when', 'frame'" in corpus.notes[0]
    trained, held = (set(part.groups) for part in corpus.split(0))
    assert held and not held & trained
    asked = read_corpus(tmp_path / "log.csv", Options(sequence="take", keep=("Frame",)))
    assert asked.schema.columns == ["frame", "x"]


@pytest.mark.usefixtures("short_training")
def test_a_frame_tagger_holds_up_on_a_later_day(tmp_path):
    (tmp_path / "log.csv").write_text(activity_log(36, 1_700_000_000))
    (tmp_path / "later.csv").write_text(activity_log(24, 1_800_000_000))
    trained = train_tagger(tmp_path / "log.csv", Options(sequence="take"), budget=Budget(5000))
    model = trained.draft().load()
    assert model.size_bytes <= 5000
    assert evaluate(model, tmp_path / "later.csv", Options()).figures["accuracy"] > 0.9


def test_a_table_groups_its_rows_by_sequence(tmp_path):
    text = "Take;t;x;Label\n01;0;1,5;NA\n1;0;2;b\n01;1;3;b\n"
    corpus = read(tmp_path, text, "data.csv", sequence="take", ignore=("t",))
    assert [frames.tolist() for frames in corpus.inputs] == [[[1.5], [3]], [[2]]]
    assert corpus.tags == [["NA", "b"], ["b"]]


@pytest.mark.parametrize("seed", range(3))
def test_a_group_is_held_out_whole_and_is_no_feature(tmp_path, seed):
    rows = [f"t{n // 4},p{n // 4 % 12},{n // 4 % 12},{'ab'[n % 2]}\n" for n in range(240)]
    text = "".join(["take,who,x,label\n", *rows])
    corpus = read(tmp_path, text, "data.csv", sequence="take", group="who")
    trained, held = ({frames[0, 0] for frames in part.inputs} for part in corpus.split(seed))
    assert corpus.schema.columns == ["x"]
    assert held and not held & trained and len(held | trained) == 12


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("A kutya, (persze) ugat.", "A kutya , ( persze ) ugat ."),
        ('Mr. Li said: "1,500.5 is 3:2."', 'Mr. Li said : " 1,500.5 is 3:2 . "'),
        ("already split , like this .", "already split , like this ."),
        ("wait...", "wait..."),
    ],
)
def test_plain_text_is_split_at_spaces_and_marks(line, words):
    assert plaintext.words_of(line) == words.split()
