import csv
import json
import tracemalloc

import conllu
import pytest

from edgecombo.cli.main import main
from edgecombo.options import Options
from edgecombo.sequence import commands
from edgecombo_runtime import inputs, load
from edgecombo_runtime.commands.main import main as device_main
from edgecombo_runtime.errors import InputError
from edgecombo_runtime.sequence import conll, textfiles
from sequence import toy

pytestmark = pytest.mark.usefixtures("short_training")
TEST = toy.sentences(20, seed=1)


@pytest.fixture(scope="module")
def folder(tmp_path_factory, short_training):
    """Three kinds of data, and a model of each."""
    folder, train = tmp_path_factory.mktemp("taggers"), toy.sentences(80)
    files = {
        "train.conllu": toy.conllu(train),
        "test.conllu": toy.conllu(TEST),
        "train.txt": toy.columns(train),
        "test.txt": toy.columns(TEST),
        "train.csv": toy.table(toy.recordings(40)),
        "test.csv": toy.table(toy.recordings(5, seed=1)),
    }
    for name, text in files.items():
        (folder / name).write_text(text, encoding="utf-8")
    for model, data, *options in [
        ("words", "train.conllu"),
        ("chunks", "train.txt"),
        ("nested", "train.conllu", "--label", "np", "--max-size", "6kB"),
        ("frames", "train.csv", "--sequence", "take", "--max-size", "6kB"),
    ]:
        assert main(["export", str(folder / data), "-o", f"{folder / model}.onnx", *options]) == 0
    return folder


def output(capsys, *arguments):
    capsys.readouterr()
    assert main(list(map(str, arguments))) == 0
    return capsys.readouterr().out


@pytest.mark.parametrize(
    ("model", "data", "metric", "floor"),
    [
        ("words", "test.conllu", "accuracy", 0.98),
        ("chunks", "test.txt", "f1", 0.98),
        ("nested", "test.conllu", "f1", 0.95),
        ("frames", "test.csv", "accuracy", 0.8),
    ],
)
def test_evaluate_needs_no_options(folder, capsys, model, data, metric, floor):
    figures = json.loads(
        output(capsys, "evaluate", folder / f"{model}.onnx", folder / data, "--json")
    )
    assert figures[metric] > floor


def test_a_model_is_tested_on_the_other_format(folder):
    model = load(folder / "words.onnx")
    assert (
        commands.evaluate(model, folder / "test.txt", Options(label="2")).figures["accuracy"] > 0.98
    )
    with pytest.raises(InputError, match=r"no label in column 3 .* choose the column with --label"):
        commands.evaluate(model, folder / "test.txt", Options())


def test_test_data_for_another_task_is_refused(folder):
    with pytest.raises(InputError, match=r"reads the UPOS field of .*test\.conllu"):
        commands.evaluate(load(folder / "chunks.onnx"), folder / "test.conllu", Options())
    with pytest.raises(InputError, match=r"no label in column 3 of .*test\.txt"):
        commands.compare(folder / "train.conllu", folder / "test.txt", Options())


def test_unseen_labels_count_as_errors(folder, tmp_path):
    (tmp_path / "new.conllu").write_text(toy.conllu(TEST).replace("PUNCT", "STOP"), "utf-8")
    outcome = commands.evaluate(load(folder / "words.onnx"), tmp_path / "new.conllu", Options())
    assert outcome.figures["accuracy"] <= 1 - 20 / outcome.figures["items"]
    assert "never saw (STOP) count as errors: 20 items" in outcome.notes[0]


def test_run_fills_conllu_in_and_keeps_the_rest(folder, tmp_path, capsys):
    text = toy.conllu(TEST[:2]).replace("1\t", "1-2\tazt" + "\t_" * 8 + "\n1\t", 1)
    blank = toy.conllu([[[row[0], "_", *row[2:]] for row in rows] for rows in TEST[:2]])
    (tmp_path / "in.conllu").write_text(
        blank.replace("1\t", "1-2\tazt" + "\t_" * 8 + "\n1\t", 1), "utf-8"
    )
    arguments = "run", folder / "words.onnx", tmp_path / "in.conllu"
    assert output(capsys, *arguments) == text
    token = conllu.parse(output(capsys, *arguments, "--probabilities"))[1][0]
    assert float(token["misc"]["DET"]) > 0.9


def test_run_adds_a_column(folder, tmp_path, capsys):
    (tmp_path / "in.txt").write_text(
        toy.columns([[row[:2] for row in rows] for rows in TEST]), "utf-8"
    )
    assert output(capsys, "run", folder / "chunks.onnx", tmp_path / "in.txt") == toy.columns(TEST)


def test_run_tags_plain_text(folder, tmp_path, capsys):
    (tmp_path / "in.txt").write_text("az fog fog egy fog.\n\negy fog barít az fog.\n", "utf-8")
    lines = output(capsys, "run", folder / "words.onnx", tmp_path / "in.txt").splitlines()
    assert lines[:7] == [
        "az\tDET",
        "fog\tNOUN",
        "fog\tVERB",
        "egy\tDET",
        "fog\tNOUN",
        ".\tPUNCT",
        "",
    ]
    with pytest.raises(InputError, match="line 1: this model reads 2 columns"):
        commands.run(load(folder / "chunks.onnx"), tmp_path / "in.txt", None, False)
    (tmp_path / "in.txt").write_text("az/DET fog/NOUN nak/ADP fog/NOUN ./PUNCT\n", "utf-8")
    lines = output(capsys, "run", folder / "nested.onnx", tmp_path / "in.txt").splitlines()
    assert [line.split("\t")[2] for line in lines[:4]] == ["(NP(NP*", "*)", "*", "*)"]


@pytest.mark.parametrize(
    "text",
    [
        "Turn lights on\nOpen the door\n\nPlay some music\nStop the timer\n",
        "LIGHTS ON\nLIGHTS ON\n\nLIGHTS OFF\nLIGHTS OFF\n",
        "1\tTurn lights on\n2\tOpen the door\n",
        "Room 12\nGate 12\n\nRoom 12\nGate 14\n",
    ],
)
def test_lines_of_equal_length_are_sentences_to_both_commands(folder, tmp_path, capsys, text):
    (tmp_path / "in.txt").write_text(text)
    arguments = ["run", str(folder / "words.onnx"), str(tmp_path / "in.txt")]
    found = output(capsys, *arguments)
    assert [line.split("\t")[0] for line in found.split("\n") if line] == text.split()
    assert device_main(arguments) == 0 and capsys.readouterr().out == found


@pytest.mark.parametrize("columns", [[0], [0, 1], [0, 2], [0, 1, 2]])
def test_columns_in_a_txt_file_get_one_more_from_both_commands(folder, tmp_path, capsys, columns):
    given = [[[row[column] for column in columns] for row in rows] for rows in TEST]
    (tmp_path / "in.txt").write_text(toy.columns(given), "utf-8")
    arguments = ["run", str(folder / "words.onnx"), str(tmp_path / "in.txt")]
    found = output(capsys, *arguments)
    expected = [[*(row[column] for column in columns), row[1]] for rows in TEST for row in rows]
    assert [line.split() for line in found.split("\n") if line] == expected
    assert device_main(arguments) == 0 and capsys.readouterr().out == found


def test_run_takes_an_encoding(folder, tmp_path, capsys):
    (tmp_path / "in.conll").write_text("az\nbarék\n", "latin-1")
    arguments = "run", folder / "words.onnx", tmp_path / "in.conll", "--encoding", "latin-1"
    assert output(capsys, *arguments) == "az DET\nbarék NOUN\n\n"


@pytest.mark.parametrize(
    "write", [toy.conllu, toy.columns, lambda rows: "az fog fog egy fog.\n" * len(rows)]
)
def test_a_long_file_is_tagged_in_flat_memory(folder, tmp_path, monkeypatch, write):
    monkeypatch.setattr(textfiles, "BLOCK_TOKENS", 300)
    monkeypatch.setattr(conll, "HEAD_LINES", 50)
    monkeypatch.setattr(inputs, "_BLOCK_CHARACTERS", 4000)
    model, peaks, outputs = load(folder / "words.onnx"), [], []
    for copies in 1, 10, 50:
        (tmp_path / "in.txt").write_text(write(TEST) * copies, "utf-8")
        tracemalloc.start()
        commands.run(model, tmp_path / "in.txt", tmp_path / "out.txt", False)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
        outputs.append((tmp_path / "out.txt").read_text("utf-8"))
    assert outputs[2] == outputs[0] * 50
    assert peaks[2] < 1.5 * peaks[1]


def test_run_shows_control_characters_on_a_terminal(folder, tmp_path, capsys, monkeypatch):
    (tmp_path / "in.txt").write_text("az \x1bcfog\n")
    monkeypatch.setattr("sys.stdout.isatty", lambda: True)
    assert "\\x1bcfog\t" in output(capsys, "run", folder / "words.onnx", tmp_path / "in.txt")


def test_run_keeps_the_order_of_a_tables_rows(folder, tmp_path):
    rows = [
        f"{take},{z},1000,{x}"
        for _ in range(5)
        for take, x, z in [("=a", 1060, 990), ("b", 990, 1060)]
    ]
    (tmp_path / "in.csv").write_text("\n".join(["take,z,y,x", *rows]))
    commands.run(load(folder / "frames.onnx"), tmp_path / "in.csv", tmp_path / "out.csv", True)
    header, *found = csv.reader((tmp_path / "out.csv").read_text().splitlines())
    assert header == ["take", "label", "rest", "run", "walk"]
    assert [row[:2] for row in found] == [["'=a", "rest"], ["b", "walk"]] * 5


def test_a_corpus_with_no_known_suffix_trains_a_tagger(tmp_path):
    (tmp_path / "eng.train").write_text("-DOCSTART- -X- O\n\n" + toy.columns(TEST), "utf-8")
    assert main(["export", str(tmp_path / "eng.train"), "-o", str(tmp_path / "model.onnx")]) == 0
    assert load(tmp_path / "model.onnx").tag([("az", "DET"), ("fog", "NOUN")]) == ["B-NP", "I-NP"]


def test_one_of_a_thing_is_singular(tmp_path):
    (tmp_path / "one.csv").write_text("take,x,label\n" + "t,0,a\nt,1,b\n" * 20)
    _, outcome = commands.train(tmp_path / "one.csv", Options(sequence="take"))
    assert outcome.title.endswith("on 1 sequence (40 frames)")
    assert "A frame has 1 feature." in outcome.notes


def test_compare_lists_a_family_and_its_committees(folder):
    options = Options(members=("tbl",), jobs=1)
    models = commands.compare(folder / "train.conllu", folder / "test.conllu", options).figures[
        "models"
    ]
    assert list(models) == ["tbl", "tbl (bagging)", "tbl (boosting)", "tbl (item-boosting)"]
    assert all(figures["accuracy"] > 0.9 for figures in models.values())


@pytest.mark.parametrize("text", ["a X\nb Y\n", "a B-NP\n\nb O\n"])
def test_the_smallest_corpus_exports(tmp_path, text):
    (tmp_path / "tiny.txt").write_text(text)
    for members in ("crf",), ("crf-booster", "tbl"):
        draft, _ = commands.train(tmp_path / "tiny.txt", Options(members=members))
        draft.write(tmp_path / "tiny.onnx")
        assert load(tmp_path / "tiny.onnx").tag(["a"]) == [text.split()[1]]
