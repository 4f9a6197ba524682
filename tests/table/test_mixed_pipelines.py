"""Pipelines on text, booleans and gaps, held to scikit-learn's own answers."""

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import (
    BaggingClassifier,
    ExtraTreesClassifier,
    HistGradientBoostingClassifier,
    RandomForestClassifier,
    VotingClassifier,
)
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, StandardScaler, TargetEncoder
from sklearn.svm import SVC

from edgecombo import EnsembleClassifier, export
from edgecombo.ensemble.network import AnnealedMLP
from edgecombo_runtime import load
from edgecombo_runtime.errors import ExportError, InputError

pytestmark = pytest.mark.filterwarnings("ignore:Found unknown categories")
ENGINES = ("onnxruntime", "numpy")
NUMBERS = ["heat", "damp"]


def rooms(seed, names=("lab", "hall", "shed", "attic"), count=300, classes=3):
    random = np.random.default_rng(seed)
    room = random.choice(
        len(names), count, p=np.arange(len(names), 0, -1) / sum(range(len(names) + 1))
    )
    table = pd.DataFrame(random.normal(size=(count, 2)), columns=NUMBERS).assign(
        room=np.array(names)[room],
        floor=random.integers(1, 4, count),
        door=random.random(count) < 0.5,
        remark=[f"secret {seed} {row}" for row in range(count)],
        day=pd.date_range("2026-01-01", periods=count),
    )
    score = table.heat + room % 2 + table.door + 0.5 * random.normal(size=count)
    for column in ("damp", "room"):
        table.loc[random.random(count) < 0.1, column] = np.nan
    return table, np.digitize(score, [0.5, 1.5][: classes - 1])


def columns(encoder, names=("room", "floor"), imputer=None):
    numbers = make_pipeline(imputer or SimpleImputer(), StandardScaler())
    return make_column_transformer(
        (numbers, NUMBERS), (encoder, list(names)), ("passthrough", ["door"])
    )


def assert_same(path, estimator, rows):
    for engine in ENGINES:
        got = load(path, engine=engine).predict_proba(rows)
        np.testing.assert_allclose(got, estimator.predict_proba(rows), atol=1e-4, rtol=0)


IGNORING = OneHotEncoder(handle_unknown="ignore")
PREPARATIONS = {
    "one-hot": columns(IGNORING, ["room", "floor", "door"]),
    "first dropped": columns(OneHotEncoder(handle_unknown="ignore", drop="first")),
    "infrequent": columns(OneHotEncoder(handle_unknown="infrequent_if_exist", max_categories=3)),
    "commonest": columns(make_pipeline(SimpleImputer(strategy="most_frequent"), IGNORING)),
    "constant": columns(make_pipeline(SimpleImputer(strategy="constant"), IGNORING), ["room"]),
    "indicator": columns(IGNORING, imputer=SimpleImputer(strategy="median", add_indicator=True)),
    "target": columns(TargetEncoder()),
    "ordinal": columns(
        OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=9, encoded_missing_value=7)
    ),
}


@pytest.mark.parametrize("model", [LogisticRegression(), RandomForestClassifier(5, random_state=0)])
@pytest.mark.parametrize("name", PREPARATIONS)
def test_encoders_and_imputers_on_unseen_rows_and_categories(tmp_path, name, model):
    (X, y), (unseen, _) = rooms(0), rooms(1, ("cellar", "lab", "hall", "shed", "attic"))
    pipeline = clone(make_pipeline(PREPARATIONS[name], model)).fit(X, y)
    # Five rows do not show every category.
    path = export(pipeline, tmp_path / "m.onnx", sample=X[:5])
    assert_same(path, pipeline, unseen)
    assert b"secret" not in path.read_bytes()


def test_rows_of_text_in_any_form_and_as_codes(tmp_path):
    X, y = rooms(0)
    members = [("a", LogisticRegression()), ("b", GaussianNB())]
    members = [(name, make_pipeline(columns(OneHotEncoder()), each)) for name, each in members]
    ensemble = EnsembleClassifier(members).fit(X, y)
    model = load(export(ensemble, tmp_path / "m.onnx", sample=X))
    expected, needed = ensemble.predict_proba(X), X.drop(columns=["remark", "day"])
    codes = X.room.map(model.categories[2].index, na_action="ignore")
    for form in (
        X.to_numpy().tolist(),
        needed.to_dict("records"),
        needed.to_dict("list"),
        needed.convert_dtypes(),
        X.assign(room=codes, remark=0, day=0).to_numpy(float),
    ):
        np.testing.assert_allclose(model.predict_proba(form), expected, atol=1e-4)
    assert model.predict(needed.iloc[0].to_dict() | {"room": "roof"}).shape == (1,)
    with pytest.raises(InputError, match=r"'door' is nan: .* not trained with missing"):
        model.predict(needed.assign(door=None))


@pytest.mark.parametrize("classes", [2, 3])
def test_histogram_boosting_with_categories(tmp_path, classes):
    names = [f"room {number}" for number in range(40)]
    (X, y), (unseen, _) = rooms(0, names, 900, classes), rooms(1, [*names, "a", "b"][::-1])
    kinds = {"room": "category", "floor": "category"}
    X, unseen = (rows.drop(columns=["remark", "day"]).astype(kinds) for rows in (X, unseen))
    boosted = HistGradientBoostingClassifier(max_iter=8).fit(X, y)
    assert_same(export(boosted, tmp_path / "m.onnx", sample=X), boosted, unseen)


@pytest.mark.parametrize("taught", [True, False])
@pytest.mark.parametrize(
    "trees",
    [
        RandomForestClassifier(5),
        ExtraTreesClassifier(5),
        HistGradientBoostingClassifier(max_iter=5),
    ],
)
def test_trees_send_gaps_as_scikit_learn_does(tmp_path, trees, taught):
    random = np.random.default_rng(0)
    X, y = random.normal(size=(300, 3)), random.integers(3, size=300)
    gappy = np.where(random.random(X.shape) < 0.2, np.nan, X)
    trees = clone(trees).set_params(random_state=0).fit(gappy if taught else X, y)
    path = export(trees, tmp_path / "m.onnx", sample=X)
    session = onnxruntime.InferenceSession(path)
    rows = gappy.astype(load(path).engine.inputs["features"].dtype)
    np.testing.assert_allclose(
        session.run(None, {"features": rows})[0], trees.predict_proba(gappy), atol=1e-4
    )
    if taught:
        assert_same(path, trees, gappy)
    else:
        with pytest.raises(InputError, match="not trained with missing values"):
            load(path).predict(gappy)


@pytest.mark.filterwarnings("error::edgecombo_export.table.verify.TieWarning")
@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(
    "model",
    [
        LogisticRegression(),
        SVC(),
        GaussianNB(),
        AnnealedMLP((8,), steps=40, random_state=0),
        RandomForestClassifier(8, random_state=0),
    ],
)
def test_isotonic_calibration(tmp_path, model, classes):
    (X, y), (unseen, _) = rooms(0, classes=classes), rooms(1)
    X, unseen = (rows[["heat", "damp", "door"]].fillna(0).astype(float) for rows in (X, unseen))
    calibrated = CalibratedClassifierCV(model, method="isotonic", cv=2).fit(X, y)
    assert_same(export(calibrated, tmp_path / "m.onnx", sample=X), calibrated, unseen)


def test_free_text_that_a_model_reads_is_refused(tmp_path):
    X, y = rooms(0)
    words = make_column_transformer(
        (CountVectorizer(), "remark"), ("passthrough", make_column_selector("heat"))
    )
    pipeline = make_pipeline(words, LogisticRegression()).fit(X, y)
    with pytest.raises(ExportError, match="CountVectorizer"):
        export(pipeline, tmp_path / "m.onnx", sample=X)


@pytest.mark.parametrize(
    ("model", "holds"),
    [
        (SVC(), True),
        (KNeighborsClassifier(1), True),
        (BaggingClassifier(KNeighborsClassifier(1), 2, bootstrap=False), True),
        (GaussianNB(), False),
    ],
)
def test_a_file_says_if_it_holds_training_rows(tmp_path, model, holds):
    X = np.random.default_rng(0).normal(size=(40, 2))
    path = export(model.fit(X, X[:, 0] > 0), tmp_path / "m.onnx", sample=X)
    assert load(path).metadata.get("holds_training_rows", False) is holds


def test_int8_is_calibrated_on_a_rare_class_far_from_the_rest(tmp_path):
    X = np.random.default_rng(0).normal(size=(16_000, 4))
    y, rare = (X[:, 0] > 0).astype(int), np.arange(1, 41, 4)
    X[rare, 1], y[rare] = X[rare, 1] + 12, 2
    networks = [(str(n), AnnealedMLP((112, 112), steps=80, random_state=n)) for n in range(2)]
    voting = VotingClassifier(networks, voting="soft").fit(X[:300], y[:300])
    model = load(export(voting, tmp_path / "m.onnx", sample=X, precision="int8"))
    np.testing.assert_allclose(
        model.predict_proba(X[rare]), voting.predict_proba(X[rare]), atol=0.03
    )
