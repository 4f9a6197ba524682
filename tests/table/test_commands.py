import csv
import io
import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_classification
from sklearn.naive_bayes import GaussianNB

from edgecombo import export
from edgecombo.cli.main import main
from edgecombo.ensemble.fusion import COMBINERS, COMMITTEES
from edgecombo_runtime import load

LABELS = np.array(["NA", "01", "=1+1"])
SMALL = ["--max-size", "12kB"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tables")
    X, y = make_classification(500, 6, n_informative=4, n_classes=3, class_sep=2, random_state=0)
    table = pd.DataFrame(X.round(3), columns=list("abcdef")).assign(label=LABELS[y])
    table[:300].to_csv(folder / "train.csv", index=False)
    table[300:].to_csv(folder / "test.csv", index=False)
    assert (
        main(["export", str(folder / "train.csv"), "-o", str(folder / "model.onnx"), *SMALL]) == 0
    )
    return folder


@pytest.fixture
def command(capsys, folder, monkeypatch):
    monkeypatch.chdir(folder)

    def run(*words, status=0):
        capsys.readouterr()
        assert main(list(map(str, words))) == status
        out, err = capsys.readouterr()
        return err if status else json.loads(out) if "--json" in words else out

    return run


def frame(path):
    return pd.read_csv(path, dtype={"label": str}, keep_default_na=False)


def test_a_model_is_accurate_and_within_its_budget(command, folder):
    assert (folder / "model.onnx").stat().st_size <= 12_000
    figures = command("evaluate", "model.onnx", "test.csv", "--json")
    test = frame("test.csv")
    for engine in ("onnxruntime", "numpy"):
        right = load("model.onnx", engine=engine).predict(test) == test.label
        assert figures["accuracy"] == pytest.approx(right.mean(), abs=0.006)
    assert figures["interval"][0] < figures["error"] < 0.1


def test_a_spreadsheets_copy_with_an_id_column_gives_the_same_file(command, folder):
    table = frame("train.csv").assign(number=range(300))
    table.to_csv("excel.csv.gz", sep=";", decimal=",", encoding="utf-8-sig", lineterminator="\r\n")
    assert "order or identity: 'number'" in command(
        "export", "excel.csv.gz", "-o", "2.onnx", *SMALL
    )
    assert (folder / "2.onnx").read_bytes() == (folder / "model.onnx").read_bytes()


def test_run_matches_columns_by_name_and_writes_no_formula(command):
    test = frame("test.csv")
    test[list("fedcba")].rename(columns=str.upper).to_csv("shuffled.tsv", sep="\t", index=False)
    command("run", "model.onnx", "shuffled.tsv", "--probabilities", "-o", "out.csv")
    written, model = frame("out.csv"), load("model.onnx")
    assert list(written) == ["label", "01", "'=1+1", "NA"]
    assert written.label.str.lstrip("'").tolist() == model.predict(test).tolist()
    np.testing.assert_allclose(written.iloc[:, 1:], model.predict_proba(test), atol=6e-5)
    printed = csv.reader(command("run", "model.onnx", "test.csv").splitlines())
    assert [row[0] for row in printed][1:] == written.label.tolist()


def test_run_writes_utf_8_whatever_the_locale(command, monkeypatch):
    export(GaussianNB().fit([[0], [1], [8], [9]], list("ééőő")), "accents.onnx", sample=[[0], [9]])
    Path("x.csv").write_text("x,label\n9,\n0,\n")
    monkeypatch.setattr("sys.stdout", out := io.TextIOWrapper(io.BytesIO(), "ascii"))
    command("run", "accents.onnx", "x.csv", "--probabilities")
    assert out.buffer.getvalue().decode() == "label,é,ő\nő,0.0000,1.0000\né,1.0000,0.0000\n"


def test_members_are_trained_for_float_where_int8_gives_other_labels(command, monkeypatch):
    monkeypatch.setattr("edgecombo.table.selection.MIN_AGREEMENT", 1)
    # Twenty noisy classes leave many rows close to a tie.
    random = np.random.default_rng(0)
    noise = pd.DataFrame(random.normal(size=(1500, 30))).add_prefix("x")
    labels = (noise.to_numpy()[:, :20] + random.normal(size=(1500, 20))).argmax(axis=1)
    noise.assign(label=labels).to_csv("noise.csv", index=False)
    figures = command("export", "noise.csv", "-o", "n.onnx", "--members", "mlp", *SMALL, "--json")
    assert figures["precision"] == "float32"
    assert figures["size_bytes"] <= 12_000


def test_labels_that_the_model_never_saw_count_as_errors(command):
    frame("test.csv").assign(label="1").to_csv("unseen.csv", index=False)
    figures = command("evaluate", "model.onnx", "unseen.csv", "--json")
    assert (figures["accuracy"], figures["unseen_label_rows"]) == (0, 200)
    assert "never saw (1)" in figures["notes"][0]


def test_a_model_from_the_library_is_evaluated_by_position_and_by_value(command):
    train, test = frame("train.csv"), frame("test.csv")
    X, y = train.to_numpy()[:, :6].astype(float), (train.label == "NA").astype(float)
    bayes = GaussianNB().fit(X, y)
    export(bayes, "bayes.onnx", sample=X)
    test = test.assign(label=(test.label == "NA").astype(int))
    test.to_csv("numbers.csv", index=False)
    expected = bayes.score(test.to_numpy()[:, :6], test.label)
    assert command("evaluate", "bayes.onnx", "numbers.csv", "--json")["accuracy"] == expected
    test.iloc[:, :6].to_csv("bare.csv", index=False, header=False)
    assert "add a header" in command("run", "bayes.onnx", "bare.csv", status=2)


def test_compare_lists_members_baselines_and_every_combiner(command):
    arguments = "train.csv", "--test", "test.csv", "--members", "lda", "bayes", "knn", "--json"
    figures = command("compare", *arguments)
    models = figures["models"]
    assert list(models) == ["lda", "bayes", "knn", "best member", "oracle", *COMBINERS, *COMMITTEES]
    assert models["best member"] == models[figures["best_member"]]
    assert models["oracle"]["error"] <= min(
        models[name]["error"] for name in ("lda", "bayes", "knn")
    )
    assert models["ahp"]["size_bytes"] > models["knn"]["size_bytes"]


@pytest.mark.parametrize(
    ("options", "names"),
    [
        (
            "--members mlp:8x4 svm forest trees logistic",
            ["mlp", "svm", "forest", "trees", "logistic"],
        ),
        ("--members lda --combiner bagging", None),
        ("--members mlp:6 mlp:6 --combiner boosting --precision float32", None),
    ],
)
def test_named_members(command, options, names):
    words = "export", "train.csv", "-o", "named.onnx", "--max-size", "60kB", "--json"
    members = [member["name"] for member in command(*words, *options.split())["members"]]
    assert members == names if names else len(members) > 1
    assert command("evaluate", "named.onnx", "test.csv", "--json")["accuracy"] > 0.8


def test_groups_are_no_features_and_get_their_own_scores(command):
    frame("train.csv").assign(who=["child", "adult"] * 150).to_csv("who.csv", index=False)
    words = "export", "who.csv", "-o", "who.onnx", "--members", "lda", "bayes", "--group", "who"
    assert "the groups are adult, child" in command(*words, "--group-weights", "kid=2", status=2)
    command(*words, "--group-weights", "child=2")
    figures = command("evaluate", "who.onnx", "who.csv", "--group", "who", "--json")
    assert np.mean(list(figures["group_accuracy"].values())) == pytest.approx(figures["accuracy"])


@pytest.mark.parametrize("members", [[], ["--members", "knn"]])
def test_a_budget_that_cannot_be_met_names_the_limit_and_writes_nothing(command, folder, members):
    message = command(
        "export", "train.csv", "-o", "no.onnx", "--max-size", "900B", *members, status=1
    )
    assert re.search(r"file size is [\d.]+ kB, over the limit of 900", message)
    assert not (folder / "no.onnx").exists()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,kind\n1,x\n2,y\n", "--label"),
        ("a,label\n1,x\n2,x\n", "two are needed"),
        ("a,label\n1,0.1\n2,0.2\n3,0.3\n", "3 different values in 3 rows"),
        (
            "a,label\n1.2.x,y\n" + "".join(f"{n % 17}.5,x\n" for n in range(30)),
            "line 2: the column 'a' holds '1.2.x', not a number; fix",
        ),
        ("label\nx\nx\ny\n", "no feature columns"),
    ],
)
def test_a_table_that_cannot_train_a_model_gets_a_message(command, folder, text, message):
    (folder / "odd.csv").write_text(text)
    assert message in command("export", "odd.csv", "-o", "no.onnx", status=2)


def test_an_accent_is_the_same_however_it_is_stored(command):
    joined, apart = "\u00e9", "e\u0301"
    Path("1.csv").write_text(f"{joined},label\n1,{apart}\n2,{joined}\n8,y\n9,y\n", "utf-8")
    Path("2.csv").write_text(f"{apart},label\n1,{joined}\n9,y\n", "utf-8")
    command("export", "1.csv", "-o", "accent.onnx", "--members", "bayes")
    assert load("accent.onnx").labels == [apart, "y"]
    assert command("evaluate", "accent.onnx", "2.csv", "--json")["accuracy"] == 1


def test_classes_of_two_examples_and_a_constant_column(command, folder):
    (folder / "tiny.csv").write_text("a,b,label\n1,5,x\n2,5,x\n8,5,y\n9,5,y\n")
    command("export", "tiny.csv", "-o", "tiny.onnx", *SMALL)
    assert load("tiny.onnx").predict([[1.5, 5], [8.5, 5]]).tolist() == ["x", "y"]


@pytest.mark.slow
def test_letter_within_50_kb(command, data_dir, folder):
    command(
        "export", data_dir / "letter/train.csv", "-o", "l.onnx", "--max-size", "50kB", "--jobs", 1
    )
    assert 45_000 < (folder / "l.onnx").stat().st_size <= 50_000
    assert command("evaluate", "l.onnx", data_dir / "letter/test.csv", "--json")["error"] < 0.023


def test_a_table_whose_features_never_vary_is_refused(tmp_path, capsys):
    (tmp_path / "t.csv").write_text("x,label\n" + "1,a\n1,b\n" * 20)
    assert main(["export", str(tmp_path / "t.csv"), "-o", str(tmp_path / "m.onnx")]) == 2
    assert "same features" in capsys.readouterr().err
