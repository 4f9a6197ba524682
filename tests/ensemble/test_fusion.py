import ahpy
import numpy as np
import pytest
from scipy.optimize import minimize_scalar
from scipy.special import softmax

from edgecombo.ensemble.ahp import compare_blends, consistency_ratio, priorities
from edgecombo.ensemble.calibration import fit_temperature, temper
from edgecombo.ensemble.fusion import COMBINERS, Fusion, fit_fusion
from edgecombo.ensemble.predictions import HeldOutPredictions
from edgecombo_runtime.errors import InputError

THREE = np.array([[[0.6, 0.3, 0.1]], [[0.1, 0.5, 0.4]], [[0.2, 0.7, 0.1]]])


def members(skills, rows=3000, classes=5, seed=0):
    """Calibrated members with independent mistakes, and the truth."""
    random = np.random.default_rng(seed)
    truth = random.integers(classes, size=rows)
    skills = np.reshape(skills, (len(skills), -1, 1))
    noise = random.normal(size=(len(skills), rows, classes))
    return softmax(skills * (skills * np.eye(classes)[truth] + noise), axis=-1), truth


@pytest.mark.parametrize(
    ("rule", "scores"),
    [
        ("product", [0.012, 0.105, 0.004]),
        ("sum", [0.9, 1.5, 0.6]),
        ("max", [0.6, 0.7, 0.4]),
        ("min", [0.1, 0.3, 0.1]),
        ("median", [0.2, 0.5, 0.1]),
        ("vote", [1, 2, 0]),
        ("borda", [3, 5, 1]),
    ],
)
def test_each_rule_on_a_case_worked_by_hand(rule, scores):
    np.testing.assert_allclose(
        Fusion.fixed(rule, [1, 1, 1])(THREE)[0], np.divide(scores, sum(scores))
    )


@pytest.mark.parametrize("combiner", COMBINERS)
def test_members_that_contradict_each_other_still_give_probabilities(combiner):
    opposed = np.array([[[1.0, 0.0]] * 2, [[0.0, 1.0]] * 2])
    fused = fit_fusion(opposed, [0, 1], combiner)(opposed)
    np.testing.assert_allclose(fused, 0.5, atol=1e-6)


@pytest.mark.parametrize("size", [3, 4, 7])
def test_eigenvector_and_consistency_ratio_agree_with_ahpy(size):
    random = np.random.default_rng(size)
    matrix, judgements = np.ones((size, size)), {}
    for i, j in zip(*np.triu_indices(size, 1), strict=True):
        matrix[i, j] = judgements[f"m{i}", f"m{j}"] = float(random.choice([1 / 3, 1 / 2, 2, 3, 5]))
        matrix[j, i] = 1 / matrix[i, j]
    oracle = ahpy.Compare("members", judgements, precision=6, random_index="saaty")
    expected = [oracle.target_weights[f"m{i}"] for i in range(size)]
    np.testing.assert_allclose(priorities(matrix), expected, atol=1e-5)
    assert consistency_ratio(matrix) == pytest.approx(oracle.consistency_ratio, abs=1e-5)


def test_ahp_on_errors_alone_is_the_weighted_average_and_has_no_ratio():
    p, truth = members([1, 2, 3])
    ahp = fit_fusion(p, truth, criteria={"error": 1})
    np.testing.assert_allclose(ahp.weights, fit_fusion(p, truth, "weighted").weights)
    assert ahp.consistency_ratio is None
    assert fit_fusion(p[:2], truth).consistency_ratio is None


def test_larger_samples_make_the_thesis_matrix_more_consistent():
    p, truth = members([1, 1.5, 2, 2.5, 3])
    small, large = (fit_fusion(p, truth, criteria={"error": 1}, sample_size=n) for n in (30, 1500))
    matrix = small.matrices["error"]
    np.testing.assert_allclose(matrix * matrix.T, 1)
    assert small.consistency_ratio > 5 * large.consistency_ratio > 0


def test_a_blend_is_the_best_mixture_of_the_pair():
    p, truth = members([1.5, 2])
    best = minimize_scalar(
        lambda w: np.square(w * p[0] + (1 - w) * p[1] - np.eye(5)[truth]).sum()
    ).x
    assert compare_blends(HeldOutPredictions(p, truth))[0, 1] == pytest.approx(
        best / (1 - best), rel=0.01
    )


def test_ahp_beats_the_averages_when_weak_members_know_nothing_that_the_best_does_not():
    (best,), truth = members([2], 23_000)
    blurred = softmax(np.log(best) + np.random.default_rng(1).normal(0, 3, best.shape), axis=-1)
    p, fresh = np.split(np.stack([best, blurred, blurred, blurred]), [3000], axis=1)
    truth, fresh_truth = np.split(truth, [3000])
    error = {
        name: (fit_fusion(p, truth, name)(fresh).argmax(axis=1) != fresh_truth).mean()
        for name in ("ahp", "weighted", "average")
    }
    assert error["ahp"] < error["weighted"] < error["average"]


def test_children_can_count_double():
    child = np.arange(3000) % 2 == 0
    p, truth = members([np.where(child, 3, 1), np.where(child, 1, 3)])
    groups = np.where(child, "child", "adult")
    even = fit_fusion(p, truth, groups=groups)
    tilted = fit_fusion(p, truth, groups=groups, group_weights={"child": 2})
    assert even.weights[0] == pytest.approx(0.5, abs=0.03)
    assert tilted.weights[0] > 0.6
    assert tilted.matrices["error/child"][0, 1] > 1 > tilted.matrices["error/adult"][0, 1]


def test_learned_weights_find_a_known_mixture():
    random = np.random.default_rng(0)
    p = random.dirichlet([0.3] * 4, (3, 20_000))
    mixture = np.tensordot([0.7, 0.3, 0], p, 1)
    truth = (random.random((20_000, 1)) > mixture.cumsum(axis=1)).sum(axis=1)
    weights = fit_fusion(p, truth, "learned", temperatures=np.ones(3)).weights
    np.testing.assert_allclose(weights, [0.7, 0.3, 0], atol=0.02)


def test_calibration_undoes_overconfidence():
    (p,), truth = members([2])
    assert fit_temperature(temper(p, 0.5), truth) == pytest.approx(2, abs=0.1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"combiner": "mean"}, "no combiner is called 'mean'"),
        ({"criteria": {"speed": 1}}, "no criterion is called 'speed'"),
        ({"criteria": {"error": -1}}, "not negative"),
        ({"group_weights": {"child": 2}}, "each row's group"),
        ({"sample_size": 0}, "at least 1"),
    ],
)
def test_mistakes_are_named(options, message):
    with pytest.raises(InputError, match=message):
        fit_fusion(*members([1, 2], 20), **options)
