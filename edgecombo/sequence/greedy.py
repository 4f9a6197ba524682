"""Kim's greedy CRF ensembles: the mixture, and the exponential-loss booster.

The first member is an ordinary CRF. Each later one maximises the frame-wise likelihood, under
weights that stress the items which the ensemble so far gets wrong.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import logsumexp

from edgecombo.ensemble.fusion import Fusion
from edgecombo.report.terminal import progress
from edgecombo.sequence.corpus import TaggedCorpus
from edgecombo.sequence.sizing import CrfSpec
from edgecombo_export.fusion import FLOOR
from edgecombo_export.sequence.tagger import Member, TaggerEnsemble
from edgecombo_runtime.arrays import Array

# No item counts for more than this many typical ones: steeper weights overfit.
WEIGHT_CAP = 2.0
# A member whose step would be smaller does nothing for the held-out sequences, and is left out.
SMALLEST_STEP = 0.005


class GreedyMethod(Protocol):
    """`total` is the ensemble so far, (items, labels), or None before the first member."""

    shrinkage: float

    def add(self, total: Array | None, probabilities: Array, step: float) -> Array: ...
    def item_weights(self, at_truth: Array) -> Array: ...
    def loss(self, at_truth: Array) -> float: ...
    def fusion(self, steps: Array) -> Fusion: ...


class Mixture:
    """F = (1 - a) F + a P, by the log likelihood."""

    shrinkage = 0.8

    def add(self, total: Array | None, probabilities: Array, step: float) -> Array:
        return probabilities if total is None else (1 - step) * total + step * probabilities

    def item_weights(self, at_truth: Array) -> Array:
        return 1 / (at_truth + FLOOR)

    def loss(self, at_truth: Array) -> float:
        return float(-np.log(at_truth + FLOOR).mean())

    def fusion(self, steps: Array) -> Fusion:
        shares = np.ones(1)
        for step in steps[1:]:
            shares = np.append((1 - step) * shares, step)
        return Fusion.fixed("sum", shares)


class Booster:
    """S = S + b h, h being the centred log marginals, by the exponential loss."""

    shrinkage = 0.2

    def add(self, total: Array | None, probabilities: Array, step: float) -> Array:
        logs = np.log(np.maximum(probabilities, FLOOR))
        centred = logs - logs.mean(axis=1, keepdims=True)
        return np.asarray(step * centred + (0 if total is None else total))

    def item_weights(self, at_truth: Array) -> Array:
        return np.asarray(np.exp(-at_truth))

    def loss(self, at_truth: Array) -> float:
        return float(logsumexp(-at_truth))

    def fusion(self, steps: Array) -> Fusion:
        """The softmax of S, scaled to be as sure as one member: a product of tempered members."""
        shares = steps / steps.sum()
        return Fusion("product", shares, 1 / shares)


@dataclass(frozen=True)
class GreedyEnsemble(TaggerEnsemble):
    steps: Sequence[float]


def train_greedy(
    method: GreedyMethod,
    spec: CrfSpec,
    corpus: TaggedCorpus,
    stages: int,
    seed: int,
    held_out: TaggedCorpus | None = None,
    steps: Sequence[float] | None = None,
) -> GreedyEnsemble:
    """Find each step by a line search on `held_out`, or repeat the `steps` of an earlier run."""
    members: list[Member] = []
    taken: list[float] = []
    on_train = on_held = item_weights = None
    with progress("Training CRFs", len(steps) if steps else stages) as advance:
        for stage in range(len(steps) if steps else stages):
            crf = spec.train(corpus, seed * stages + stage, item_weights)
            advance()
            step = steps[stage] if steps else 1 / (stage + 1)
            if held_out:
                new = spec.probabilities(crf, held_out)
                step = max(_line_search(method, on_held, new, held_out.truth), SMALLEST_STEP)
                if members and step == SMALLEST_STEP:
                    continue
                on_held = method.add(on_held, new, step)
            members.append(crf)
            taken.append(step)
            on_train = method.add(on_train, spec.probabilities(crf, corpus), step)
            item_weights = method.item_weights(_at(on_train, corpus.truth))
            item_weights = np.minimum(item_weights, WEIGHT_CAP * np.median(item_weights))
            item_weights /= item_weights.mean()
    return GreedyEnsemble(members, method.fusion(np.array(taken)), taken)


def _at(values: Array, truth: Array) -> Array:
    return np.asarray(values[np.arange(len(truth)), truth])


def _line_search(method: GreedyMethod, total: Array | None, new: Array, truth: Array) -> float:
    def loss(step: float) -> float:
        return method.loss(_at(method.add(total, new, step), truth))

    best = minimize_scalar(loss, bounds=(0, 1), options={"xatol": 1e-3})
    return method.shrinkage * float(best.x)
