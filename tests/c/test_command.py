"""`edgecombo compile`: what it writes, what it refuses, and what it leaves alone."""

import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

from edgecombo import export
from edgecombo.cli.main import main
from edgecombo_export.c import lowering
from edgecombo_export.c.source import name_for
from edgecombo_export.draft import Draft
from edgecombo_export.graph import Graph
from edgecombo_runtime import load

FIXTURES = Path(__file__).parents[1] / "fixtures"
TEXTS = ['"};int x;/*', "??/", "a\\\nb", "ʃ 😀", "%s */ {{ 7 * 7 }}"]


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    rows = pd.DataFrame(np.tile(np.eye(5), (4, 1)), columns=TEXTS)
    estimator = LogisticRegression().fit(rows, TEXTS * 4)
    return export(estimator, tmp_path_factory.mktemp("texts") / "2 odd-texts.onnx", sample=rows)


@pytest.fixture
def compile_to(tmp_path, capsys):
    def call(model, *options):
        status = main(["compile", str(model), "-o", str(tmp_path / "c"), *options])
        return status, *capsys.readouterr()

    return call


def test_labels_stay_text_and_bad_rows_get_no_label(model, compile_to, run, tmp_path):
    status, text, _ = compile_to(model, "--name", "odd")
    assert status == 0
    assert all(word in text for word in ("estimate", "flash", "RAM", "instructions a row"))
    (tmp_path / "main.c").write_text(r"""
        #include <math.h>
        #include <stdio.h>
        #include "odd.h"
        int main(void) {
            float bad[] = {NAN, INFINITY, 3e38f}, p[ODD_LABEL_COUNT];
            for (int i = 0; i < ODD_FEATURE_COUNT; ++i) {
                float row[ODD_FEATURE_COUNT] = {0};
                row[i] = 1;
                printf("%s|%s|", odd_columns[i], odd_labels[odd_predict(row, NULL)]);
                row[i] = bad[i % 3];
                if (odd_predict(row, p) != -1 || p[i] != 0) return 1;
            }
        }""")
    run("cc", "-std=c99", "-Wall", "-Werror", "-Ic", "main.c", "c/odd.c", "-lm")
    assert run(tmp_path / "a.out") == "".join(f"{text}|{text}|" for text in TEXTS)


def test_a_missed_budget_has_status_1(model, compile_to, tmp_path):
    board = tmp_path / "board.toml"
    board.write_text("clock_ghz=0.048\ncycles_per_instruction=2\nmax_size=900\nmax_memory='2kB'")
    status, text, _ = compile_to(model, "--device", str(board), "--json")
    figures = json.loads(text)
    assert (status, figures["name"]) == (1, "model_2_odd_texts")
    assert [miss.split(" is ")[0] for miss in figures["missed"]] == ["estimated flash"]


@pytest.mark.parametrize(
    ("stem", "name"), [("en-phones", "en_phones"), ("math", "model_math"), ("ш", "model")]
)
def test_a_file_name_becomes_a_c_name(stem, name):
    assert name_for(stem) == name


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--name", "../up"], "no C name"),
        (["--name", ""], "no C name"),
        (["--name", "string"], "system's header"),
        (["--device", "rpi-4"], "no microcontroller"),
    ],
)
def test_bad_options_are_refused(model, compile_to, tmp_path, options, cause):
    status, _, message = compile_to(model, *options)
    assert (status, cause in message, list(tmp_path.iterdir())) == (2, True, [])


def test_a_tagger_is_refused(compile_to):
    status, _, message = compile_to(FIXTURES / "tagger-v1.onnx")
    assert (status, "cannot write a tagger" in message) == (2, True)


def test_an_unknown_part_is_named(model, compile_to, tmp_path):
    graph = Graph()
    scaled = graph.input("features", ["rows", 5]).op("Normalizer", domain="ai.onnx.ml", norm="L1")
    graph.output("probabilities", scaled, ["rows", 5])
    Draft(graph, load(model).metadata, lambda _: None).write(tmp_path / "foreign.onnx")
    status, _, message = compile_to(tmp_path / "foreign.onnx")
    assert (status, "the operator Normalizer" in message) == (2, True)


@pytest.mark.parametrize("file", ["odd.c", "CMakeLists.txt"])
def test_the_users_own_files_are_not_overwritten(model, compile_to, tmp_path, file):
    own = tmp_path / "c" / file
    own.parent.mkdir()
    own.write_text("mine")
    status, _, message = compile_to(model, "--name", "odd")
    assert (status, "will not overwrite" in message) == (2, True)
    assert (list(own.parent.iterdir()), own.read_text()) == ([own], "mine")


def test_wrong_c_is_not_put_in_place(model, compile_to, tmp_path, monkeypatch):
    def spoil(node):
        return (node.inputs[0] * 2.0).op("Softmax") if node.operator == "Softmax" else None

    monkeypatch.setattr(lowering, "PASSES", [spoil, *lowering.PASSES])
    status, _, message = compile_to(model)
    assert (status, "nothing was written" in message, list(tmp_path.iterdir())) == (2, True, [])


def test_without_a_compiler_it_says_how_to_get_one(model, compile_to, monkeypatch):
    monkeypatch.setenv("PATH", "")
    monkeypatch.delenv("CC", raising=False)
    monkeypatch.setitem(sys.modules, "ziglang", None)
    status, _, message = compile_to(model)
    assert (status, "apt install gcc" in message) == (2, True)
