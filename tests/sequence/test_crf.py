from itertools import product

import numpy as np
import pycrfsuite
import pytest
from scipy import sparse
from scipy.optimize import root
from scipy.special import logsumexp

from edgecombo.sequence.crf import CrfHyperparameters, batches, marginals, train_crf
from edgecombo_export.sequence.chain import LSTM_NATS
from edgecombo_export.sequence.crf import CrfWeights
from edgecombo_export.sequence.tagger import FrameInput, tagger_graph
from edgecombo_runtime.engines import ENGINES, open_engine

STATES = 3
LENGTHS = np.array([3, 1, 4, 2])


def paths_of(scores, transitions):
    """Every path of one sequence, and its log probability."""
    paths = np.array(list(product(range(STATES), repeat=len(scores))))
    bounded = np.pad(paths, [(0, 0), (1, 1)], constant_values=STATES)
    worth = scores[np.arange(len(scores)), paths].sum(axis=1)
    worth += transitions[bounded[:, :-1], bounded[:, 1:]].sum(axis=1)
    return paths, worth - logsumexp(worth)


def by_sequence(values):
    return np.split(values, np.cumsum(LENGTHS)[:-1])


def brute_marginals(scores, transitions):
    parts = [paths_of(part, transitions) for part in by_sequence(scores)]
    return np.concatenate([np.tensordot(np.exp(logs), np.eye(STATES)[p], 1) for p, logs in parts])


def joint_loss(scores, transitions, truth):
    parts = [paths_of(part, transitions) for part in by_sequence(scores)]
    pairs = zip(parts, by_sequence(truth), strict=True)
    return -sum(logs[(paths == path).all(axis=1)][0] for (paths, logs), path in pairs)


def finite_differences(loss, values):
    steps = 1e-6 * np.eye(values.size).reshape(-1, *values.shape)
    return np.reshape([loss(values + s) - loss(values - s) for s in steps], values.shape) / 2e-6


def random_problem(seed):
    rng = np.random.default_rng(seed)
    items = LENGTHS.sum()
    scores, transitions = rng.normal(0, 2, (items, STATES)), rng.normal(0, 1, (STATES + 1,) * 2)
    return scores, transitions, rng.integers(STATES, size=items), rng.random(items) * 3


def linear(first, transitions):
    return CrfWeights(first, np.zeros(0), None, np.zeros(first.shape[1]), transitions)


@pytest.mark.parametrize("seed", range(3))
def test_marginals_equal_a_sum_over_all_paths(seed):
    scores, transitions, _, _ = random_problem(seed)
    found = marginals(linear(np.eye(STATES), transitions), scores, LENGTHS)
    np.testing.assert_allclose(found, brute_marginals(scores, transitions), atol=1e-12)


@pytest.mark.parametrize("framewise", [False, True])
@pytest.mark.parametrize("seed", range(2))
def test_gradients_equal_finite_differences(seed, framewise):
    scores, transitions, truth, weights = random_problem(seed)
    (batch,) = batches(scores, LENGTHS, 100)
    chain, path = batch.chain(scores[batch.items], transitions), batch.spread(truth, STATES)
    if framewise:
        by_scores, by_moves = chain.framewise_gradient(path, batch.spread(weights, 0))
    else:
        by_scores, by_moves = chain.joint_gradient(path)

    def loss(scores, transitions):
        if not framewise:
            return joint_loss(scores, transitions, truth)
        return -weights @ np.log(brute_marginals(scores, transitions)[np.arange(len(truth)), truth])

    expected = finite_differences(lambda s: loss(s, transitions), scores)
    np.testing.assert_allclose(by_scores[batch.present, :-1], expected[batch.items], atol=1e-6)
    expected = finite_differences(lambda t: loss(scores, t), transitions)
    np.testing.assert_allclose(by_moves, expected, atol=1e-6)


def test_extreme_scores_on_a_long_sequence_stay_finite():
    rng = np.random.default_rng(0)
    scores, transitions = rng.normal(0, 300, (3000, STATES)), rng.normal(0, 10, (STATES + 1,) * 2)
    found = marginals(linear(np.eye(STATES), transitions), scores, np.array([3000]))
    np.testing.assert_allclose(found.sum(axis=1), 1)
    assert (found.argmax(axis=1) == scores.argmax(axis=1)).mean() > 0.9


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize(("nats", "node"), [(1, b"LSTM"), (LSTM_NATS, b"LSTM"), (30, b"Scan")])
@pytest.mark.parametrize("stay", [0, 1])
def test_a_graph_keeps_its_precision_through_the_best_and_worst_moves(stay, nats, node, engine):
    rng = np.random.default_rng(0)
    transitions = nats * (np.eye(STATES + 1) == stay) - nats / 2
    runs = np.repeat(rng.integers(STATES, size=200), rng.choice([1, 1, 2, 3, 20], 200))
    scores = rng.normal(0, 2, (len(runs), STATES)) + 25 * np.eye(STATES)[runs]
    scores[rng.random(len(runs)) < 0.1] = 0
    crf, source = linear(np.eye(STATES), transitions), FrameInput(np.zeros(STATES), np.ones(STATES))
    data = tagger_graph(crf, source, np.arange(STATES), None, int8=False).to_bytes()
    feeds = {"frames": scores[None].astype("f4"), "present": np.ones((1, len(runs)), bool)}
    (found,) = open_engine(data, engine).run(feeds)
    assert node in data
    np.testing.assert_allclose(found[0], marginals(crf, scores, np.array([len(runs)])), atol=2e-5)


@pytest.fixture(scope="module")
def sticky(tmp_path_factory):
    """Noisy features of labels that tend to last, and what CRFsuite makes of them with c2 = 1."""
    rng = np.random.default_rng(0)
    lengths = rng.integers(1, 12, 120)
    truth = np.cumsum(rng.random(lengths.sum()) < 0.2) % STATES
    features = (rng.random((len(truth), 12)) < 0.2 + 0.4 * np.eye(STATES)[truth].repeat(4, 1)) * 1.0
    cuts = np.cumsum(lengths)[:-1]
    items = [
        [{str(column): value for column, value in enumerate(row)} for row in part]
        for part in np.split(features, cuts)
    ]
    everything = {"feature.possible_states": True, "feature.possible_transitions": True}
    exact = {"c2": 1.0, "epsilon": 1e-9, "delta": 1e-12}
    trainer = pycrfsuite.Trainer(params=everything | exact, verbose=False)
    for sequence, labels in zip(items, np.split(truth, cuts), strict=True):
        trainer.append(sequence, list(map(str, labels)))
    path = str(tmp_path_factory.mktemp("peer") / "model")
    trainer.train(path)
    peer, rows = pycrfsuite.Tagger(), []
    peer.open(path)
    for sequence in items:
        peer.set(sequence)
        rows += [[peer.marginal(str(k), t) for k in range(STATES)] for t in range(len(sequence))]
    return features, lengths, truth, np.array(rows)


def test_the_optimum_of_the_plain_objective_is_crfsuites(sticky):
    features, lengths, truth, peer = sticky
    (batch,) = batches(features, lengths, 10_000)

    def unpacked(values):
        """CRFsuite has no weights for a sequence's start and end."""
        first, moves = np.split(values.reshape(-1, STATES), [features.shape[1]])
        return linear(first, np.pad(moves, (0, 1)))

    def gradient(values):
        crf = unpacked(values)
        chain = batch.chain(batch.features @ crf.first, crf.transitions)
        by_scores, by_moves = chain.joint_gradient(batch.spread(truth, STATES))
        by_first = batch.features.T @ by_scores[batch.present, :-1]
        return np.vstack([by_first, by_moves[:-1, :-1]]).ravel() + 2 * values

    optimum = root(gradient, np.zeros((features.shape[1] + STATES) * STATES)).x
    np.testing.assert_allclose(marginals(unpacked(optimum), features, lengths), peer, atol=1e-4)


@pytest.mark.parametrize("framewise", [False, True])
@pytest.mark.parametrize("hidden", [0, 16])
def test_training_labels_as_well_as_crfsuite(sticky, hidden, framewise):
    features, lengths, truth, peer = sticky
    weights = np.ones(len(truth)) if framewise else None
    features = features.astype(np.float32) if hidden else sparse.csr_array(features, dtype="f4")
    hyperparameters = CrfHyperparameters(epochs=10, rate=0.3, dropout=0, hidden=hidden)
    found = marginals(
        train_crf(features, lengths, truth, STATES, hyperparameters, 0, weights), features, lengths
    )
    assert (found.argmax(axis=1) == truth).mean() > (peer.argmax(axis=1) == truth).mean() - 0.02


def test_item_weights_decide_between_contradicting_items():
    features, lengths, truth = np.ones((40, 1), "f4"), np.ones(40, int), np.arange(40) % 2
    hyperparameters = CrfHyperparameters(epochs=30, rate=0.5, dropout=0)
    crf = train_crf(features, lengths, truth, 2, hyperparameters, item_weights=1.0 + 2 * truth)
    assert marginals(crf, features, lengths)[0] == pytest.approx([0.25, 0.75], abs=0.03)
