"""The memory against scipy's filters, and hand-written gradients against finite differences."""

import numpy as np
import pytest
from edgecombo.speech.shards import Schedule, Shard
from scipy.signal import lfilter
from scipy.special import log_softmax

from edgecombo.ensemble.backprop import Perceptron, orthogonal_step
from edgecombo.speech.network import Encoder
from edgecombo.speech.utterances import UNLABELLED
from edgecombo_export.graph import Graph
from edgecombo_export.speech.memory import Memory
from edgecombo_export.speech.state import zero_state
from edgecombo_runtime.engines import open_engine


@pytest.mark.parametrize("engine", ["onnxruntime", "numpy"])
@pytest.mark.parametrize("standard", [None, (9.0, 4.0)])
def test_each_tap_is_a_running_mean_of_the_one_before(engine, standard):
    memory, graph = Memory(5, (1.5, 4, 100), standard), Graph()
    graph.output("rows", memory.add(graph.input("x", ["hops", 5]), "x"), ["hops", memory.width])
    engine = open_engine(graph.to_bytes(), engine)
    x = np.random.default_rng(0).normal(0, 3, (300, 5)).astype(np.float32)
    taps = [(x - 9) / 4 if standard else np.maximum(x, 0)]
    for delay in memory.delays:
        taps.append(lfilter([0, 1 / delay], [1, 1 / delay - 1], taps[-1], axis=0))
    rows = engine.run({"x": x, **zero_state(engine)})[-1]
    np.testing.assert_allclose(rows, np.stack(taps, axis=2).reshape(300, -1), atol=1e-5)


def test_the_gradient_through_two_stages_and_a_restart_is_that_of_the_loss(monkeypatch):
    random = np.random.default_rng(0)
    encoder = Encoder(6, [((7,), Memory(4, (2, 3))), ((5,), Memory(3, (2, 5)))], random)
    heads = [Perceptron([encoder.width, width, 3], random) for width in (4, 6)]
    networks = [*heads, *(network for network, _ in encoder.stages)]
    for network in networks:
        for bias in network.intercepts:
            bias += 0.3
    # Four streams of eight hops make one batch. The last stream holds two utterances.
    rows, truth = random.normal(size=(32, 6)), random.integers(UNLABELLED, 3, 32)
    starts = [0, 8, 16, 24, 27]

    def loss():
        encoded = np.concatenate([encoder(part) for part in np.split(rows, starts[1:])])
        scores = [log_softmax(head.forward(encoded)[-1], axis=1) for head in heads]
        return -sum(each[np.arange(32), truth][truth != UNLABELLED].sum() for each in scores)

    monkeypatch.setattr(Perceptron, "step", lambda *arguments, **options: None)
    shard = Shard(rows, truth, np.isin(np.arange(32), starts), 0, 1)
    encoder.learn([shard], heads, Schedule(0.01, 0, 32))
    for network in networks:
        for weights, gradient in zip(network.coefs, network.coef_gradients, strict=True):
            direction = random.normal(size=weights.shape)
            before, start = weights.copy(), loss()
            weights += 1e-5 * direction
            change, step = loss() - start, weights - before
            weights[...] = before
            assert change == pytest.approx(np.sum(gradient * step), rel=0.02, abs=1e-7)


@pytest.mark.parametrize("shape", [(12, 40), (40, 12)])
def test_an_orthogonal_step_points_along_the_polar_factor(shape):
    direction = np.random.default_rng(0).normal(size=shape) * np.geomspace(0.2, 1, shape[1])
    left, _, right = np.linalg.svd(direction, full_matrices=False)
    step, polar = orthogonal_step(direction), left @ right
    assert np.sum(step * polar) / np.linalg.norm(step) / np.linalg.norm(polar) > 0.97
