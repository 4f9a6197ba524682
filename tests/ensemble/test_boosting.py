import numpy as np
import pytest
from sklearn.datasets import load_wine
from sklearn.ensemble import AdaBoostClassifier
from sklearn.tree import DecisionTreeClassifier

from edgecombo.ensemble.boosting import bag, boost, drawn
from edgecombo_runtime.errors import InputError


def test_boosting_rows_is_scikit_learns_samme():
    X, y = load_wine(return_X_y=True)
    stump = DecisionTreeClassifier(max_depth=1, random_state=0)
    oracle = AdaBoostClassifier(stump, n_estimators=8, random_state=0).fit(X, y)
    committee = boost(
        lambda weights, _: stump.fit(X, y, sample_weight=weights).predict(X),
        lambda said: said != y,
        len(y),
        8,
        classes=3,
    )
    np.testing.assert_allclose(committee.weights, oracle.estimator_weights_)
    votes = committee.fusion()(np.eye(3)[committee.members])
    np.testing.assert_array_equal(votes.argmax(axis=1), oracle.predict(X))


def test_a_sequence_gains_weight_by_its_share_of_errors():
    committee = boost(lambda weights, _: weights, lambda _: np.array([0, 0.25, 0.5]), 3, 2)
    expected = 3 ** np.array([0, 0.25, 0.5])
    np.testing.assert_allclose(committee.members[1], expected / expected.mean())


def test_boosting_stops_at_a_perfect_member_and_before_a_useless_one():
    def rounds(*errors):
        return boost(lambda _, index: index, lambda index: np.full(9, errors[index]), 9, 4).members

    assert rounds(0.2, 0, 0.2) == [0, 1]
    assert rounds(0.2, 0.6, 0.2) == [0]
    with pytest.raises(InputError, match="no better than chance"):
        rounds(0.6)


def test_bagging_draws_bootstrap_samples():
    first, second = bag(lambda counts, _: drawn(counts), 5000, 2).members
    assert len(first) == 5000
    assert len(set(first)) / 5000 == pytest.approx(1 - 1 / np.e, abs=0.02)
    assert not np.array_equal(first, second)
