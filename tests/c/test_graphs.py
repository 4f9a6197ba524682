"""Every kind of graph that `export` writes, as C, against its estimator or onnxruntime."""

import numpy as np
import pytest
from sklearn.datasets import load_digits, load_wine
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from sklearn.svm import SVC

from edgecombo import EnsembleClassifier, export, train_speech, train_table
from edgecombo.ensemble.network import AnnealedMLP
from edgecombo_export.c.folder import compile_model
from edgecombo_export.c.lowering import lower
from edgecombo_export.c.memory import operands, plan_memory
from edgecombo_export.draft import Draft
from edgecombo_export.graph import Graph
from edgecombo_runtime import load, locate


def as_c(path):
    compile_model(path, path.with_suffix(""))
    return load(path, engine="c")


def scaled(estimator):
    return make_pipeline(StandardScaler(), estimator)


def networks(width):
    members = [AnnealedMLP((width, width), steps=30, random_state=seed) for seed in range(3)]
    return EnsembleClassifier([(f"mlp{i}", scaled(m)) for i, m in enumerate(members)], "average")


def mixed(rule):
    members = {
        "bayes": GaussianNB(),
        "svm": scaled(SVC()),
        "forest": make_pipeline(MinMaxScaler(), RandomForestClassifier(3, random_state=0)),
    }
    return EnsembleClassifier(list(members.items()), rule, random_state=0)


@pytest.mark.slow
@pytest.mark.parametrize("rule", ["median", "borda", "vote"])
def test_a_float_ensemble_answers_as_its_estimator(rule, tmp_path):
    rows, labels = load_wine(return_X_y=True)
    estimator = mixed(rule).fit(rows[::2], labels[::2])
    model = as_c(export(estimator, tmp_path / "model.onnx", sample=rows[::2]))
    np.testing.assert_allclose(model.predict_proba(rows), estimator.predict_proba(rows), atol=2e-4)


@pytest.mark.slow
@pytest.mark.parametrize(
    "estimator",
    [networks(48), networks(100), scaled(SVC()), scaled(KNeighborsClassifier(weights="distance"))],
    ids=["stacked", "integer", "svm", "knn"],
)
def test_bytes_stay_bytes_and_answer_as_the_file(estimator, tmp_path):
    rows, labels = load_digits(return_X_y=True)
    estimator.fit(rows[:400], labels[:400])
    path = export(estimator, tmp_path / "model.onnx", sample=rows[:400], precision="int8")
    differences = np.abs(as_c(path).predict_proba(rows) - load(path).predict_proba(rows))
    assert np.quantile(differences.max(axis=1), 0.99) < 0.01
    steps = plan_memory(lower(path.read_bytes())).steps
    stored = {t.value.tobytes() for step in steps for t in operands(step) if t.is_constant}
    assert sum(map(len, stored)) < 1.2 * path.stat().st_size


@pytest.mark.slow
def test_trees_send_missing_cells_where_scikit_learn_does(tmp_path):
    rows, labels = load_wine(return_X_y=True)
    rows[np.random.default_rng(0).random(rows.shape) < 0.15] = np.nan
    rows[labels == 0, 0] = np.nan
    estimator = HistGradientBoostingClassifier(max_iter=4, min_samples_leaf=5).fit(rows, labels)
    model = as_c(export(estimator, tmp_path / "model.onnx", sample=rows))
    np.testing.assert_allclose(model.predict_proba(rows), estimator.predict_proba(rows), atol=1e-5)


@pytest.mark.slow
@pytest.mark.parametrize("gappy", [[0], [1, 2], [0, 2]], ids=["one", "adjacent", "apart"])
def test_gaps_in_only_some_columns_answer_as_the_file(gappy, tmp_path):
    random = np.random.default_rng(0)
    rows, labels = random.normal(size=(120, 4)), np.arange(120) % 2
    rows[np.ix_(random.random(120) < 0.2 + 0.5 * labels, gappy)] = np.nan
    table = np.column_stack([rows, labels])
    np.savetxt(tmp_path / "gaps.csv", table, "%g", ",", header="a,b,c,d,label", comments="")
    trained = train_table(tmp_path / "gaps.csv", members=["logistic"], precision="float32", jobs=1)
    path = export(trained, tmp_path / "model.onnx")
    given, expected = (model.predict_proba(rows) for model in (as_c(path), load(path)))
    np.testing.assert_allclose(given, expected, atol=1e-5)


def test_products_with_patterned_matrices_equal_numpys(tmp_path):
    random, size = np.random.default_rng(0), 96
    dense = random.normal(size=(size, size)) / 10
    matrices = [
        dense * (random.random(dense.shape) < 0.05),
        dense * np.kron(np.eye(3), np.ones((32, 32))),
        dense[random.integers(20, size=size)],
        np.hstack([np.kron(np.eye(2), np.tile(np.eye(16), (3, 1))), dense[:, 32:]]),
        np.kron(np.eye(2), np.tile(np.eye(16), (3, 1))),
    ]
    rows = expected = random.normal(size=(50, size)).astype(np.float32)
    graph = Graph()
    x = graph.input("features", ["rows", size])
    for matrix in matrices:
        x, expected = (x @ matrix).op("Tanh"), np.tanh(expected @ matrix)
    graph.output("probabilities", x, ["rows", 32])
    metadata = {"kind": "table", "labels": list(range(32)), "features": size, "columns": None}
    metadata |= {"block_rows": 16, "precision": "float32"}
    Draft(graph, metadata, lambda _: None).write(tmp_path / "model.onnx")
    np.testing.assert_allclose(
        as_c(tmp_path / "model.onnx").predict_proba(rows), expected, atol=1e-5
    )


def test_a_step_that_overwrites_its_second_input_reads_it_first(tmp_path):
    rows, graph = np.random.default_rng(0).normal(size=(50, 8)).astype(np.float32), Graph()
    x = graph.input("features", ["rows", 8])
    # The first inputs are read again afterwards, so only the second ones may be overwritten.
    number, flag = x.op("Abs") + 1.0, x.op("Less", 0.0)
    y = number
    for place, operator in enumerate(("Add", "Sub", "Mul", "Div", "Max", "Min", "Pow")):
        y = y + number.op(operator, (x * (place + 1.0)).op("Sigmoid") + 1.0)
    for place, operator in enumerate(("And", "Or")):
        y = flag.op(operator, x.op("Less", place - 0.5)).op("Where", y + 1.0, y * 2.0)
    graph.output("probabilities", flag.op("Where", y, y + number) * 0.01, ["rows", 8])
    metadata = {"kind": "table", "labels": list(range(8)), "features": 8, "columns": None}
    metadata |= {"block_rows": 16, "precision": "float32"}
    Draft(graph, metadata, lambda _: None).write(path := tmp_path / "model.onnx")
    given, expected = (model.predict_proba(rows) for model in (as_c(path), load(path)))
    np.testing.assert_allclose(given, expected, atol=1e-5)


@pytest.mark.slow
@pytest.mark.parametrize("precision", ["float32", "int8"])
def test_recurrent_members_and_both_kinds_of_band(demo_corpus, precision, tmp_path):
    options = {"members": ["lstm", "mlp"], "vtln": "concat", "effort": 0.02, "jobs": 1}
    path = export(train_speech(demo_corpus, precision=precision, **options), tmp_path / "m.onnx")
    audio = np.sin(np.arange(16000, dtype=np.float32) ** 1.3 / 20) / 4
    given, expected = (model.analyse(audio).probabilities for model in (as_c(path), load(path)))
    assert np.abs(given - expected).mean() < (1e-5 if precision == "float32" else 2e-3)


def test_the_ready_model_fits_a_cortex_m4s_memory():
    plan = plan_memory(lower(locate("en-phones").read_bytes()))
    stored = {t.value.tobytes() for step in plan.steps for t in operands(step) if t.is_constant}
    assert sum(map(len, stored)) < 435_000
    assert sum(dtype.itemsize * length for dtype, length in plan.scratch.items()) < 16_000
