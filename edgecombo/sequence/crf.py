"""A linear-chain CRF over sparse or dense features, and its training."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from edgecombo.sequence.chain import LinearChain
from edgecombo_export.sequence.crf import CrfWeights
from edgecombo_runtime.arrays import Array

# Longer sequences are cut for training, so that a few recordings still give many updates.
PIECE = 96


@dataclass(frozen=True)
class CrfHyperparameters:
    """How one CRF is trained. With `hidden` units, a ReLU layer comes before the chain."""

    epochs: int = 20
    batch_items: int = 256
    rate: float = 0.1
    dropout: float = 0.3
    margin: float = 0.0
    decay: float = 0.0
    hidden: int = 0
    hidden_dropout: float = 0.0


@dataclass(frozen=True)
class SequenceBatch:
    """Sequences of like length. `present` (steps, sequences) marks where `items` stand.

    `features` has a row for each item, and a column for each of the weight rows in `rows`.
    """

    items: Array
    present: Array
    features: Any
    rows: Array | slice

    def spread(self, values: Array, filler: float) -> Array:
        grid = np.full(self.present.shape, filler, values.dtype)
        grid[self.present] = values[self.items]
        return grid

    def chain(self, scores: Array, transitions: Array) -> LinearChain:
        grid = np.full((*self.present.shape, len(transitions)), -np.inf, scores.dtype)
        grid[self.present, :-1] = scores
        grid[~self.present, -1] = 0
        return LinearChain(grid, transitions)


def batches(
    features: Any, lengths: Array, size: int, piece: int | None = None
) -> Iterator[SequenceBatch]:
    """About `size` items at a time, from a CSR matrix or an array with a row for each item."""
    ends = np.cumsum(lengths)
    step = piece or max(int(lengths.max()), 1)
    pieces = [np.arange(end - length, end, step) for end, length in zip(ends, lengths, strict=True)]
    starts = np.concatenate(pieces)
    lengths = np.diff(starts, append=ends[-1])
    order = np.argsort(lengths, kind="stable")
    for chosen in np.split(order, np.flatnonzero(np.diff(np.cumsum(lengths[order]) // size)) + 1):
        steps = np.arange(lengths[chosen].max() + 1)[:, None]
        present = steps < lengths[chosen]
        items = (starts[chosen] + steps)[present]
        part = features[items]
        if sparse.issparse(part):
            rows, columns = np.unique(part.indices, return_inverse=True)
            part = sparse.csr_array((part.data, columns, part.indptr), (len(items), len(rows)))
            yield SequenceBatch(items, present, part, rows)
        else:
            yield SequenceBatch(items, present, part, slice(None))


def marginals(crf: CrfWeights, features: Any, lengths: Array) -> Array:
    """P(state | sequence), a row for each item."""
    result = np.empty((features.shape[0], len(crf.bias)))
    for batch in batches(features, lengths, 2000):
        scores = batch.features @ crf.first[batch.rows]
        if crf.second is not None:
            scores = np.maximum(scores + crf.hidden_bias, 0) @ crf.second
        chain = batch.chain(scores + crf.bias, crf.transitions)
        result[batch.items] = chain.marginals[batch.present, :-1]
    return result


class _Adagrad:
    def __init__(self, values: Array, decay: float = 0.0, allowed: Array | None = None) -> None:
        self.values = values
        self.decay = decay
        # Adagrad divides by the history, so an infinite one keeps a pruned weight at zero.
        self.history = np.full(values.shape, 1e-3, np.float32)
        if allowed is not None:
            self.history[~allowed] = np.inf

    def step(self, gradient: Array, rate: float, rows: Array | slice = slice(None)) -> None:
        values, history = self.values[rows], self.history[rows]
        if self.decay:
            gradient += self.decay * values
        history += gradient * gradient
        self.history[rows] = history
        gradient *= rate
        gradient /= np.sqrt(history)
        values -= gradient
        self.values[rows] = values


def _drop(values: Array, share: float, rng: np.random.Generator) -> Array:
    if not share:
        return values
    kept: Array = values * (rng.random(values.shape, np.float32) >= share) / np.float32(1 - share)
    return kept


def train_crf(
    features: Any,
    lengths: Array,
    truth: Array,
    states: int,
    hyperparameters: CrfHyperparameters,
    seed: int = 0,
    item_weights: Array | None = None,
    allowed: Array | None = None,
) -> CrfWeights:
    """Maximise the likelihood of the true paths or, given `item_weights`, the frame-wise one.

    Only the first-layer weights marked in `allowed` leave zero.
    """
    rng = np.random.default_rng(seed)
    crf = initial_crf(features.shape[1], hyperparameters.hidden, states, rng)
    first = _Adagrad(crf.first, hyperparameters.decay, allowed)
    bias, transitions = _Adagrad(crf.bias), _Adagrad(crf.transitions)
    if crf.second is not None:
        second, hidden_bias = _Adagrad(crf.second, hyperparameters.decay), _Adagrad(crf.hidden_bias)
    size = min(hyperparameters.batch_items, max(len(truth) // 20, 1))
    work = list(batches(features, lengths, size, PIECE))
    order = np.concatenate([rng.permutation(len(work)) for _ in range(hyperparameters.epochs)])
    for done, batch in enumerate(work[index] for index in order):
        rate = hyperparameters.rate * min(1.0, 2 * (1 - done / len(order)))
        inputs = batch.features
        if sparse.issparse(inputs):
            inputs = inputs.copy()
            inputs.data = _drop(inputs.data, hyperparameters.dropout, rng)
        else:
            inputs = _drop(inputs, hyperparameters.dropout, rng)
        scores = inputs @ crf.first[batch.rows]
        if crf.second is not None:
            hidden = _drop(
                np.maximum(scores + crf.hidden_bias, 0), hyperparameters.hidden_dropout, rng
            )
            scores = hidden @ crf.second
        scores += crf.bias
        scores[np.arange(len(scores)), truth[batch.items]] -= hyperparameters.margin
        chain, path = batch.chain(scores, crf.transitions), batch.spread(truth, states)
        if item_weights is None:
            by_scores, by_transitions = chain.joint_gradient(path)
        else:
            by_scores, by_transitions = chain.framewise_gradient(
                path, batch.spread(item_weights, 0)
            )
        gradient = by_scores[batch.present, :-1].astype(np.float32)
        transitions.step(by_transitions, rate)
        bias.step(gradient.sum(axis=0), rate)
        if crf.second is not None:
            by_second = hidden.T @ gradient
            gradient = gradient @ crf.second.T * (hidden > 0) / (1 - hyperparameters.hidden_dropout)
            second.step(by_second, rate)
            hidden_bias.step(gradient.sum(axis=0), rate)
        first.step(inputs.T @ gradient, rate, batch.rows)
    return crf


def initial_crf(inputs: int, hidden: int, states: int, rng: np.random.Generator) -> CrfWeights:
    def zeros(*shape: int) -> Array:
        return np.zeros(shape, np.float32)

    def random(rows: int, columns: int) -> Array:
        return np.asarray(rng.standard_normal((rows, columns), np.float32) / rows**0.5)

    return CrfWeights(
        first=random(inputs, hidden) if hidden else zeros(inputs, states),
        hidden_bias=zeros(hidden),
        second=random(hidden, states) if hidden else None,
        bias=zeros(states),
        transitions=zeros(states + 1, states + 1),
    )
