"""The memory against scipy's filters, and hand-written gradients against finite differences."""

import numpy as np
import pytest
from scipy.signal import lfilter
from scipy.special import log_softmax

from edgecombo.ensemble.backprop import ADAM_STEP, orthogonal_step
from edgecombo.options import Options
from edgecombo.speech.architecture import Architecture
from edgecombo.speech.dataset import Batch
from edgecombo.speech.network import SpeechNetwork
from edgecombo.speech.utterances import UNLABELLED, LabelSet
from edgecombo_export.graph import Graph
from edgecombo_export.speech.memory import Memory
from edgecombo_export.speech.state import zero_state
from edgecombo_runtime.engines import open_engine


@pytest.mark.parametrize("engine", ["onnxruntime", "numpy"])
@pytest.mark.parametrize("standard", [(0, 1), (9.0, 4.0)])
def test_each_tap_is_a_running_mean_of_the_one_before(engine, standard):
    memory, graph = Memory(5, (1.5, 4, 100), standard), Graph()
    graph.output("rows", memory.add(graph.input("x", ["hops", 5]), "x"), ["hops", memory.width])
    engine = open_engine(graph.to_bytes(), engine)
    x = np.random.default_rng(0).normal(0, 3, (300, 5)).astype(np.float32)
    taps = [(x - standard[0]) / standard[1]]
    for delay in memory.delays:
        taps.append(lfilter([0, 1 / delay], [1, 1 / delay - 1], taps[-1], axis=0))
    rows = engine.run({"x": x, **zero_state(engine)})[-1]
    np.testing.assert_allclose(rows, np.stack(taps, axis=2).reshape(300, -1), atol=1e-5)


def small_network(kinds, random):
    model = Architecture(kinds, 12, 2).initial_model(LabelSet(["a", "b", "sil"]), Options(), random)
    network = SpeechNetwork(model)
    for part in network.networks:
        for bias in part.intercepts:
            bias += 0.3
    return network, model.features.width


@pytest.mark.parametrize("kinds", [("mlp", "mlp"), ("lstm",), ("mlp", "lstm")], ids=str)
def test_the_gradient_through_memories_and_a_restart_is_that_of_the_loss(kinds):
    random = np.random.default_rng(0)
    network, width = small_network(kinds, random)
    # Four streams of eight hops make one batch. The last stream holds two utterances.
    rows, truth = random.normal(size=(32, width)), random.integers(UNLABELLED, 3, 32)
    starts = np.isin(np.arange(32), [0, 8, 16, 24, 27])
    # MLP members take turns with the hops.
    counts = np.arange(32) % 2 == [[0], [1]] if kinds == ("mlp", "mlp") else np.True_

    def loss():
        parts = np.split(rows, np.flatnonzero(starts)[1:])
        logits = [network.forward(part[None], np.arange(len(part))[None] == 0) for part in parts]
        scores = log_softmax(np.concatenate(logits, axis=2)[:, 0], axis=2)
        return -scores[:, np.arange(32), truth].sum(where=counts & (truth != UNLABELLED))

    replica = network.replica()
    replica.learn(Batch(rows.reshape(4, 8, -1), truth.reshape(4, 8), starts.reshape(4, 8)))
    for part in replica.networks:
        gradients = part.coef_gradients + part.bias_gradients
        for weights, gradient in zip(part.coefs + part.intercepts, gradients, strict=True):
            before, start = weights.copy(), loss()
            weights += 1e-5 * random.normal(size=weights.shape)
            change, step = loss() - start, weights - before
            weights[...] = before
            assert change == pytest.approx(np.sum(gradient * step), rel=0.02, abs=1e-8)


def test_a_network_gives_back_the_model_that_it_computes():
    random = np.random.default_rng(0)
    network, width = small_network(("mlp", "lstm"), random)
    rows = random.normal(size=(300, width))
    again = SpeechNetwork(network.model())
    np.testing.assert_allclose(again.probabilities(rows), network.probabilities(rows), atol=1e-6)


@pytest.mark.parametrize("least", [1, 0.1, 0.004])
@pytest.mark.parametrize("shape", [(1, 9), (3, 3), (50, 120), (40, 12)])
def test_an_orthogonal_step_goes_about_as_far_along_every_singular_vector(shape, least):
    left, _, right = np.linalg.svd(np.random.default_rng(0).normal(size=shape), False)
    direction = np.float32(left * np.geomspace(1, least, min(shape)) @ right)
    step = left.T @ orthogonal_step(direction) @ right.T / (ADAM_STEP * max(shape) ** 0.5)
    np.testing.assert_allclose(step, np.diag(step.diagonal()), atol=0.01)
    assert 0.4 < step.diagonal().min() <= step.diagonal().max() < 1.6
