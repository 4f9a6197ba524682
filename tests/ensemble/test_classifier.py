import doctest
import os

import joblib
import numpy as np
import pandas as pd
import pytest
from scipy.sparse import coo_matrix
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_iris, load_wine, make_moons
from sklearn.dummy import DummyClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import parametrize_with_checks

from edgecombo import EnsembleClassifier
from edgecombo.ensemble import classifier
from edgecombo.ensemble.network import AnnealedMLP
from edgecombo_runtime.errors import InputError

X, y = load_wine(return_X_y=True)
TREE = DecisionTreeClassifier(max_depth=3, min_weight_fraction_leaf=0.01, random_state=0)
PAIR = [("bayes", GaussianNB()), ("tree", TREE)]


@parametrize_with_checks(
    [
        EnsembleClassifier(PAIR),
        EnsembleClassifier([("logistic", LogisticRegression()), ("svm", SVC())], "product"),
        EnsembleClassifier(PAIR, "bagging", rounds=3),
        AnnealedMLP((16,), steps=60, random_state=0),
    ],
    expected_failed_checks=lambda _: {
        f"check_sample_weight_equivalence_on_{form}_data": "rows are drawn at random"
        for form in ("dense", "sparse")
    },
)
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_scikit_learns_estimator_checks(estimator, check):
    check(estimator)


def test_the_docstring_example():
    results = doctest.testmod(classifier)
    assert results.attempted and not results.failed


def test_a_search_reaches_members_inside_a_pipeline():
    ensemble = EnsembleClassifier([("svm", SVC()), ("dummy", DummyClassifier())])
    grid = {"ensembleclassifier__svm__gamma": [1e3, 0.05], "ensembleclassifier__combiner": ["ahp"]}
    search = GridSearchCV(make_pipeline(StandardScaler(), ensemble), grid, cv=3).fit(X, y)
    assert search.best_params_["ensembleclassifier__svm__gamma"] == 0.05
    assert search.best_score_ > 0.95
    assert search.best_estimator_[-1].weights_[0] > 0.8


def test_groups_keep_a_member_that_memorises_from_looking_good():
    random = np.random.default_rng(0)
    groups = np.repeat(np.arange(60), 5)
    rows, labels = random.normal(size=(60, 3))[groups], groups % 2
    rows += 0.01 * random.normal(size=rows.shape)
    ensemble = EnsembleClassifier([("knn", KNeighborsClassifier(1))])
    assert ensemble.fit(rows, labels).held_out_accuracy_["knn"] == 1
    assert ensemble.fit(rows, labels, groups=groups).held_out_accuracy_["knn"] < 0.8


def test_members_that_are_already_fitted_are_only_weighed():
    bayes = GaussianNB().fit(X[::2], y[::2])
    means = bayes.theta_.copy()
    for ensemble in (
        EnsembleClassifier([("bayes", bayes)], prefit=True),
        EnsembleClassifier([("bayes", FrozenEstimator(bayes))]),
    ):
        ensemble.fit(X[1::2], y[1::2])
        assert ensemble.held_out_accuracy_["bayes"] == bayes.score(X[1::2], y[1::2])
        np.testing.assert_array_equal(ensemble.members_["bayes"].theta_, means)


def test_boosting_stumps_beats_one_stump():
    rows, labels = make_moons(600, noise=0.15, random_state=0)
    stump = DecisionTreeClassifier(max_depth=1)
    boosted = EnsembleClassifier([("stump", stump)], "boosting", rounds=30).fit(
        rows[:300], labels[:300]
    )
    alone = stump.fit(rows[:300], labels[:300]).score(rows[300:], labels[300:])
    assert boosted.score(rows[300:], labels[300:]) > alone + 0.08


def test_a_data_frame_with_text_reaches_members_as_it_is():
    frame = pd.DataFrame({"colour": np.array(["red", "rose", "white"])[y], "alcohol": X[:, 0]})
    member = make_pipeline(make_column_transformer((OneHotEncoder(), ["colour"])), SVC())
    assert EnsembleClassifier([("svm", member)]).fit(frame, y).score(frame, y) == 1


def test_a_network_learns_a_curved_boundary():
    rows, labels = make_moons(600, noise=0.1, random_state=0)
    network = AnnealedMLP((16, 16), steps=400, random_state=0).fit(rows[:300], labels[:300])
    assert network.score(rows[300:], labels[300:]) > 0.98


@pytest.mark.parametrize(
    ("ensemble", "message"),
    [
        (EnsembleClassifier([GaussianNB()]), "name, classifier"),
        (EnsembleClassifier(PAIR * 2), "must differ"),
        (EnsembleClassifier(PAIR, "best"), "no combiner"),
        (EnsembleClassifier(PAIR, held_out=20), "between 0 and 1"),
        (EnsembleClassifier(PAIR, group_weights={"child": 2}), "no groups are given"),
        (EnsembleClassifier([("half", GaussianNB().fit(X[:99], y[:99]))], prefit=True), "'half'"),
    ],
)
def test_mistakes_are_named(ensemble, message):
    with pytest.raises(InputError, match=message):
        ensemble.fit(X, y)


@pytest.mark.slow
def test_members_train_on_a_dask_cluster():
    from distributed import Client

    class Located(GaussianNB):
        def fit(self, X, y):
            self.process_ = os.getpid()
            return super().fit(X, y)

    members = [("bayes", Located()), PAIR[1]]
    cluster = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1"}
    with Client(dashboard_address=None, **cluster) as client, joblib.parallel_config("dask"):
        remote = EnsembleClassifier(members, n_jobs=-1).fit(X, y)
        assert remote.members_["bayes"].process_ in client.run(os.getpid).values()
    local = EnsembleClassifier(members).fit(X, y)
    np.testing.assert_array_equal(remote.predict_proba(X), local.predict_proba(X))


@pytest.mark.parametrize("form", [np.asarray, pd.DataFrame, coo_matrix])
def test_long_input_is_answered_in_blocks_as_it_is_whole(monkeypatch, form):
    rows, labels = load_iris(return_X_y=True)
    members = [("logistic", LogisticRegression(max_iter=300)), ("svm", SVC())]
    ensemble = EnsembleClassifier(members).fit(form(rows), labels)
    whole = ensemble.predict_proba(form(rows))
    monkeypatch.setattr(classifier, "BLOCK_VALUES", 400)
    np.testing.assert_allclose(ensemble.predict_proba(form(rows)), whole)
