import subprocess
import sys
import warnings
from importlib import import_module
from pathlib import Path

import numpy as np
import onnx
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.datasets import make_classification
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis
from sklearn.ensemble import (
    AdaBoostClassifier,
    BaggingClassifier,
    ExtraTreesClassifier,
    GradientBoostingClassifier,
    HistGradientBoostingClassifier,
    RandomForestClassifier,
    VotingClassifier,
)
from sklearn.feature_selection import SelectKBest
from sklearn.impute import SimpleImputer
from sklearn.linear_model import (
    LinearRegression,
    LogisticRegression,
    RidgeClassifier,
    SGDClassifier,
)
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import BernoulliNB, GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    FunctionTransformer,
    MaxAbsScaler,
    MinMaxScaler,
    Normalizer,
    RobustScaler,
    StandardScaler,
)
from sklearn.svm import SVC, LinearSVC, NuSVC
from sklearn.tree import DecisionTreeClassifier

from edgecombo import EnsembleClassifier, export
from edgecombo.budget.counting import count_work
from edgecombo.ensemble.fusion import COMBINERS, COMMITTEES
from edgecombo.ensemble.network import AnnealedMLP
from edgecombo_export.table.verify import TieWarning
from edgecombo_runtime import load
from edgecombo_runtime.errors import ExportError, InputError

pytestmark = [
    pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning"),
    pytest.mark.filterwarnings("ignore:.*probability.*:FutureWarning"),
]


def problem(classes=4, seed=0, rows=400):
    """Training rows, their labels, and rows that neither training nor the export sees."""
    X, y = make_classification(
        rows, 8, n_informative=6, n_redundant=0, n_classes=classes, random_state=seed
    )
    return X[: rows // 2], y[: rows // 2], X[rows // 2 :]


def mlp(*hidden, **options):
    return MLPClassifier(hidden, max_iter=30, learning_rate_init=0.02, random_state=0, **options)


def scaled(estimator):
    return make_pipeline(StandardScaler(), estimator)


@pytest.fixture
def exported(tmp_path):
    def run(estimator, sample, engine=None, **options):
        export(estimator, tmp_path / "model.onnx", sample=sample, **options)
        return load(tmp_path / "model.onnx", engine=engine)

    return run


def assert_same(model, estimator, rows):
    if hasattr(estimator, "predict_proba"):
        expected = estimator.predict_proba(rows)
        np.testing.assert_allclose(model.predict_proba(rows), expected, atol=1e-4, rtol=0)
    np.testing.assert_array_equal(model.predict(rows), estimator.predict(rows))


OWN = {
    "mlp": mlp(12, 7),
    "tanh mlp": mlp(9, activation="tanh"),
    "annealed mlp": AnnealedMLP((10,), steps=50, random_state=0),
    "logistic": LogisticRegression(),
    "lda": LinearDiscriminantAnalysis(),
    "ridge": RidgeClassifier(),
    "linear svc": LinearSVC(),
    "svc": SVC(C=10),
    "nu svc": NuSVC(),
    "svc breaking ties": SVC(break_ties=True),
    "polynomial svc": SVC(kernel="poly", coef0=1),
    "sigmoid svc": SVC(kernel="sigmoid"),
    "svc with a linear kernel": SVC(kernel="linear"),
    "knn": KNeighborsClassifier(),
    "knn by distance": KNeighborsClassifier(weights="distance"),
    "manhattan knn": KNeighborsClassifier(3, weights="distance", p=1),
    "minkowski knn": KNeighborsClassifier(3, weights="distance", p=3),
    "bayes": GaussianNB(),
    "tree": DecisionTreeClassifier(random_state=0),
    "forest": RandomForestClassifier(7, random_state=0),
    "extra trees": ExtraTreesClassifier(7, min_samples_leaf=3, random_state=0),
    "gradient boosting": GradientBoostingClassifier(n_estimators=5),
    "histogram boosting": HistGradientBoostingClassifier(max_iter=5),
}
OTHERS = {
    "svc with probabilities": SVC(probability=True, random_state=0),
    "calibrated svc": CalibratedClassifierCV(SVC(), cv=2, ensemble=False),
    "sigmoid of probabilities": CalibratedClassifierCV(GaussianNB(), cv=2),
    "temperature": CalibratedClassifierCV(mlp(8), method="temperature", cv=2),
    "temperature of scores": CalibratedClassifierCV(SVC(), method="temperature", cv=2),
    "adaboost": AdaBoostClassifier(n_estimators=5, random_state=0),
    "bagging": BaggingClassifier(n_estimators=3, random_state=0),
    "bernoulli": BernoulliNB(),
    "qda": QuadraticDiscriminantAnalysis(),
    "sgd": SGDClassifier("log_loss", alpha=0.1, random_state=0),
    "search": GridSearchCV(LogisticRegression(), {"alpha": [10, 1]}, cv=2),
    "hard voting": VotingClassifier([("a", SVC()), ("b", mlp(5)), ("c", GaussianNB())]),
}
TRANSFORMERS = [
    StandardScaler(),
    StandardScaler(with_mean=False),
    RobustScaler(),
    MinMaxScaler(),
    MinMaxScaler(clip=True),
    MaxAbsScaler(),
    PCA(5, whiten=True),
    LinearDiscriminantAnalysis(n_components=2),
    FunctionTransformer(np.arcsinh),
    Normalizer(),
    SelectKBest(k=4),
    SimpleImputer(),
    make_column_transformer((StandardScaler(), [0, 3]), ("drop", [1]), remainder="passthrough"),
]


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("name", OWN | OTHERS)
def test_a_classifier_answers_as_it_did_on_unseen_rows(exported, name, classes):
    X, y, unseen = problem(classes)
    estimator = scaled(clone((OWN | OTHERS)[name])).fit(X, y)
    assert_same(exported(estimator, X), estimator, unseen)


def test_each_class_of_an_svm_node_has_a_vector_or_older_onnxruntime_would_abort(exported):
    X, y, _ = problem()
    file = onnx.load_from_string(exported(SVC(probability=True).fit(X, y), X).engine.data)
    (node,) = (node for node in file.graph.node if node.op_type == "SVMClassifier")
    assert min(onnx.helper.get_node_attr_value(node, "vectors_per_class")) > 0


@pytest.mark.slow
def test_every_kind_of_member_runs_on_the_oldest_onnxruntime(tmp_path, monkeypatch):
    scripts = Path(__file__).parents[2] / "portability"
    monkeypatch.syspath_prepend(scripts)
    if not import_module("targets").TARGETS["oldest"].is_prepared():
        pytest.skip("run portability/prepare.py first")
    X, y, _ = problem()
    isotonic = CalibratedClassifierCV(mlp(8), method="isotonic", cv=2)
    paths = [Path(__file__).parents[1] / "fixtures" / "table-v2.onnx"] + [
        export(scaled(clone(each)).fit(X, y), tmp_path / f"{index}.onnx", sample=X)
        for index, each in enumerate([*OWN.values(), *OTHERS.values(), isotonic])
    ]
    command = [sys.executable, scripts / "compare.py", *paths, "--target", "oldest"]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert printed.count("agrees") == len(paths)


@pytest.mark.parametrize("transformer", TRANSFORMERS, ids=str)
def test_transformers(exported, transformer):
    X, y, unseen = problem()
    estimator = make_pipeline(clone(transformer), mlp(8)).fit(X, y)
    assert_same(exported(estimator, X), estimator, unseen)


def test_columns_chosen_by_name(exported):
    X, y, unseen = problem()
    X, unseen = (pd.DataFrame(rows, columns=list("abcdefgh")) for rows in (X, unseen))
    columns = make_column_transformer((StandardScaler(), ["h", "a"]), (PCA(2), slice("c", "f")))
    estimator = make_pipeline(columns, LogisticRegression()).fit(X, y)
    assert_same(exported(estimator, X[X.columns[::-1]]), estimator, unseen)


@pytest.mark.parametrize("seed", range(26))
def test_random_ensembles_answer_alike_on_both_engines(exported, seed):
    random = np.random.default_rng(seed)
    X, y, unseen = problem(int(random.integers(2, 7)), seed, rows=240)
    scale, shift = (
        10 ** random.uniform(-2, 3, 8),
        random.normal(size=8) * 10 ** random.uniform(0, 4),
    )
    X, unseen = X * scale + shift, unseen * scale + shift
    scalers = [StandardScaler(), RobustScaler(), MinMaxScaler((-2, 2))]
    names = random.choice([name for name in OWN if name != "nu svc"], random.integers(1, 5), False)
    members = [(str(n), make_pipeline(scalers[random.integers(3)], OWN[n])) for n in names]
    combiner = [*COMBINERS, *COMMITTEES][seed % 13]
    ensemble = EnsembleClassifier(members, combiner, rounds=3, refit=False).fit(X, y)
    expected = ensemble.predict_proba(unseen)
    for engine in ("onnxruntime", "numpy"):
        got = exported(ensemble, X, engine).predict_proba(unseen)
        np.testing.assert_allclose(got, expected, atol=1e-4, rtol=0)


def test_voting_with_a_list_of_weights_and_a_dropped_member(exported):
    X, y, unseen = problem()
    members = [("a", mlp(8)), ("b", "drop"), ("c", GaussianNB()), ("d", LogisticRegression())]
    voting = VotingClassifier(members, voting="soft", weights=[3, 9, 1, 2]).fit(X, y)
    model = exported(voting, X)
    assert_same(model, voting, unseen)
    assert model.metadata["members"][0] == {"name": "a", "weight": 0.5}


@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.int64])
@pytest.mark.parametrize("name", ["forest", "gradient boosting", "histogram boosting"])
def test_a_scaler_before_trees_flips_no_branch_on_whole_numbers(exported, name, dtype):
    X, y, unseen = problem()
    # Thresholds fall on the odd numbers, which only the unseen rows hold.
    X, unseen = (2 * np.rint(X)).astype(dtype), np.rint(2 * unseen).astype(dtype)
    estimator = scaled(clone(OWN[name])).fit(X, y)
    assert_same(exported(estimator, X), estimator, unseen)


@pytest.mark.parametrize("name", ["mlp", "svc", "knn by distance", "bayes", "forest"])
def test_features_near_a_million_keep_their_precision(exported, name):
    X, y, unseen = problem()
    estimator = scaled(clone(OWN[name])).fit(X + 1e6, y)
    assert_same(exported(estimator, X + 1e6), estimator, unseen + 1e6)


def test_naive_bayes_sums_to_one_where_a_constant_feature_moves(exported):
    X, y, unseen = problem()
    X[:, 0] = 0
    estimator = GaussianNB().fit(X, y)
    assert_same(exported(estimator, X), estimator, unseen)


@pytest.mark.parametrize(
    "labels", [[2**40, 2**40 + 1], [True, False], ["01", "é"], [1.0, 2.0]], ids=str
)
def test_labels_keep_their_type(exported, labels):
    X, y, unseen = problem(2)
    estimator = LogisticRegression().fit(X, np.array(labels)[y])
    model = exported(estimator, X)
    assert_same(model, estimator, unseen)
    assert model.predict(unseen).dtype.kind == estimator.classes_.dtype.kind


def test_an_svc_keeps_its_label_where_another_class_is_more_probable(exported):
    X, y, unseen = problem()
    svc = SVC(probability=True, random_state=0).fit(X, y)
    assert (svc.predict(unseen) != svc.predict_proba(unseen).argmax(axis=1)).any()
    model = exported(svc, X)
    assert_same(model, svc, unseen)
    np.testing.assert_array_equal(model.predict_with_proba(unseen)[0], svc.predict(unseen))


def test_an_svc_with_probabilities_for_many_classes(exported):
    random = np.random.default_rng(0)
    y = np.arange(300) % 50
    X = 3 * random.normal(size=(50, 4))[y] + random.normal(size=(300, 4))
    svc = SVC(probability=True, random_state=0).fit(X, y)
    assert_same(exported(svc, X[:50]), svc, X[50:100] + 0.1)


def test_equally_distant_neighbours_are_reported(exported):
    X, y, _ = problem()
    X = np.rint(X / 2)
    with pytest.warns(TieWarning, match="equally distant"):
        exported(scaled(KNeighborsClassifier(4)).fit(X, y), X)


def test_whole_numbers_are_stored_as_bytes_without_loss(exported):
    X, y, unseen = problem(rows=2000)
    X = np.rint(X * 10)
    knn = scaled(KNeighborsClassifier(weights="distance")).fit(X, y)
    with warnings.catch_warnings(action="ignore", category=TieWarning):
        model = exported(knn, X)
    assert model.size_bytes < 1.5 * X.size
    assert_same(model, knn, unseen * 10)


class Contrary(LogisticRegression):
    def predict_proba(self, X):
        return super().predict_proba(X)[:, ::-1]


class Unknown(ClassifierMixin, BaseEstimator):
    def fit(self, X, y):
        self.classes_ = np.unique(y)
        return self

    def predict(self, X):
        return self.classes_[np.zeros(len(X), int)]


@pytest.mark.parametrize(
    "odd", [Contrary(), Unknown(), KNeighborsClassifier(metric="cosine", weights="distance")]
)
def test_a_member_that_would_answer_differently_is_refused_by_name(tmp_path, odd):
    X, y, _ = problem()
    ensemble = EnsembleClassifier([("fine", GaussianNB()), ("odd", odd)], "average").fit(X, y)
    with pytest.raises(ExportError, match="member 'odd'"):
        export(ensemble, tmp_path / "model.onnx", sample=X)
    assert not list(tmp_path.iterdir())


def test_what_cannot_be_exported_gets_a_message(exported):
    X, y, _ = problem()
    fitted = GaussianNB().fit(X, y)
    for estimator, sample, message in [
        (GaussianNB(), X, "not a fitted"),
        (LinearRegression().fit(X, y), X, "not a classifier"),
        (mlp(3).fit(X, np.c_[y == 0, y == 1]), X, "one label a row"),
        (fitted, X[:, :3], "rows of 8 features"),
        (fitted, X[:0], "rows of 8 features"),
        (fitted, X * np.nan, "NaN"),
    ]:
        with pytest.raises((ExportError, InputError), match=message):
            exported(estimator, sample)


SHAPES = {
    "stacked": [(12, 9), (12, 9), (11, 9)],
    "stacked in integers": [(112, 112, 112), (112, 110, 112)],
    "unlike": [(4,), (30,), (6, 6)],
    "all integer": [(210, 200)],
    "too large to stack in float": [(230, 220), (226, 220)],
}


def networks_of(shapes, X, y, **options):
    members = [
        (f"mlp{seed}", AnnealedMLP(hidden, steps=60, random_state=seed))
        for seed, hidden in enumerate(shapes)
    ]
    return scaled(EnsembleClassifier(members, refit=False, **options)).fit(X, y)


@pytest.mark.parametrize(("classes", "combiner"), [(2, "ahp"), (4, "ahp"), (4, "max")])
@pytest.mark.parametrize("shapes", SHAPES)
def test_ensembles_of_networks_in_float_and_int8(exported, shapes, classes, combiner):
    X, y, unseen = problem(classes)
    X, unseen = (rows * np.logspace(-3, 3, 8) + 0.02 for rows in (X, unseen))
    ensemble = networks_of(SHAPES[shapes], X, y, combiner=combiner)
    assert_same(exported(ensemble, X), ensemble, unseen)
    for engine in ("onnxruntime", "numpy"):
        in_int8 = exported(ensemble, X, engine, precision="int8").predict_proba(unseen)
        assert np.abs(in_int8 - ensemble.predict_proba(unseen)).mean() < 0.006


@pytest.mark.parametrize(("features", "classes"), [(8, 120), (400, 3)])
def test_an_integer_stack_takes_one_node_a_layer_and_its_work_is_counted(
    exported, features, classes
):
    random = np.random.default_rng(0)
    y = np.arange(1200) % classes
    X = 2 * random.normal(size=(classes, features))[y] + random.normal(size=(1200, features))
    ensemble = networks_of([(64, 48)] * 3, X[:600], y[:600])
    model = exported(ensemble, X[:600], precision="int8")
    errors = np.abs(model.predict_proba(X[600:]) - ensemble.predict_proba(X[600:])).max(axis=1)
    assert errors.mean() < 0.01
    work = count_work(model.engine.data)
    weights = 3 * (features * 64 + 64 * 48 + 48 * classes)
    assert work.nodes <= 12
    assert weights <= work.multiply_adds <= 1.03 * weights


def test_an_integer_stack_keeps_the_probabilities_of_rows_beyond_its_sample(exported):
    X, y, unseen = problem()
    members = [(f"mlp{seed}", mlp(120, 120).set_params(random_state=seed)) for seed in range(2)]
    voting = VotingClassifier(members, voting="soft").fit(X, y)
    model = exported(voting, X, precision="int8")
    assert np.abs(model.predict_proba(2 * unseen) - voting.predict_proba(2 * unseen)).mean() < 0.01


@pytest.mark.parametrize("activation", ["tanh", "logistic", "identity"])
def test_stacked_networks_of_other_activations(exported, activation):
    X, y, unseen = problem()
    members = [(f"mlp{width}", mlp(width, 6, activation=activation)) for width in (10, 11)]
    voting = VotingClassifier(members, voting="soft").fit(X, y)
    assert_same(exported(voting, X), voting, unseen)


def test_int8_is_small_and_a_row_does_not_depend_on_its_batch(exported):
    X, y, unseen = problem()
    ensemble = networks_of([(120, 120)] * 2, X, y)
    full, small = exported(ensemble, X), exported(ensemble, X, precision="int8")
    assert small.size_bytes < 0.35 * full.size_bytes
    # Beyond the calibrated range, labels still mostly agree.
    assert (small.predict(2 * unseen) == ensemble.predict(2 * unseen)).mean() > 0.95
    with_outlier = small.predict_proba(np.vstack([unseen, 1000 * unseen[:1]]))
    np.testing.assert_allclose(with_outlier[:-1], small.predict_proba(unseen), atol=1e-6)


def test_the_three_members_of_the_thesis_use_standard_operators_only(exported):
    X, y, _ = problem()
    members = [("mlp", mlp(8)), ("svm", SVC()), ("knn", KNeighborsClassifier())]
    file = onnx.load_from_string(exported(EnsembleClassifier(members).fit(X, y), X).engine.data)
    onnx.checker.check_model(file, full_check=True)
    assert [opset.domain for opset in file.opset_import] == [""]
