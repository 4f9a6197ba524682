import csv
import json

import conllu
import pytest

from edgecombo.cli.main import main
from edgecombo.options import Options
from edgecombo.sequence import commands
from edgecombo_runtime import load
from edgecombo_runtime.errors import InputError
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
