"""Learning the RT-VTLN tracker: a regressor for the warp, and a gate for the frames to trust."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy.linalg import block_diag

from edgecombo.ensemble.backprop import MLP, Schedule, fit, shuffled_batches, softmax_error
from edgecombo.speech.dataset import Dataset
from edgecombo.speech.trainer import Trainer
from edgecombo.speech.utterances import NATS_A_DB, UNLABELLED
from edgecombo_export.layers import Layer, Network
from edgecombo_export.speech.features import BAND_MEAN, BAND_SPREAD
from edgecombo_export.speech.frontend import CHANNELS
from edgecombo_export.speech.tracker import Tracker
from edgecombo_runtime.arrays import Array

# Random scaling tops the corpus's own spread of log warps up to that of men, women and children.
# More than that makes the regressor worse: it loses what it knows of real voices.
TOTAL_SPREAD, LEAST_SPREAD = 0.11, 0.04
# The gate learns to open for the frames within this much of an utterance's mean level: the vowels.
LOUD_DB = 8
# The regressor learns (warp - 1) / WARP_SPREAD.
WARP_SPREAD = 0.125
LEARNING_RATE, WEIGHT_DECAY = 0.008, 0.02
# The tracker's training is this share of the members', up to so many frames.
FRAMES_SHARE, MOST_FRAMES = 0.35, 2_000_000
# Frames are shuffled in pools, each of this share of the training.
POOL_SHARE = 1 / 40
# Each unit of the gate's logit below zero divides the running mean's rate by exp(GATE_SLOPE).
GATE_SLOPE = 8.0


def initial_tracker(width: int, shape: str, random: np.random.Generator) -> Tracker:
    regressor, gate = _networks(width, random)
    return _tracker(regressor.layers(), gate.layers(), shape)


def fit_tracker(width: int, shape: str, dataset: Dataset, trainer: Trainer) -> Tracker:
    regressor, gate = _networks(width, trainer.random)
    frames, size = (
        min(int(trainer.frames * FRAMES_SHARE), MOST_FRAMES),
        min(trainer.batch_size, 512),
    )
    pools = _pools(
        _with_varied_voices(dataset), int(frames * POOL_SHARE), trainer.random.spawn(1)[0]
    )
    rows, targets = next(pools)
    batches = shuffled_batches(pools, size, trainer.random.spawn(1)[0])

    def backward(batch: tuple[Array, Array]) -> None:
        rows, targets = batch
        voiced = ~np.isnan(targets)
        values = gate.forward(rows)
        gate.backward(values, softmax_error(values[-1], voiced.astype(int)))
        values = regressor.forward(rows[voiced])
        regressor.backward(values, values[-1] - targets[voiced, None])

    schedule = Schedule(-(-frames // size), LEARNING_RATE, WEIGHT_DECAY)
    fit(
        [regressor, gate],
        backward,
        trainer.fed("Learning the warp", batches, schedule.steps),
        schedule,
    )
    (first, last), voiced = regressor.layers(), ~np.isnan(targets)
    last = _without_shrinkage(last, last(first(rows[voiced]))[:, 0], targets[voiced])
    return _tracker([first, last], gate.layers(), shape)


def _networks(width: int, random: np.random.Generator) -> tuple[MLP, MLP]:
    """The regressor, and a smaller gate."""
    gate_width = max(width // 3, 4)
    return MLP([CHANNELS, width, 1], random), MLP([CHANNELS, gate_width, 2], random)


def _tracker(regressor: Network, gate: Network, shape: str) -> Tracker:
    """Both networks as one, which reads the raw fine bank."""
    (first, guess), (gate_first, logits) = regressor, gate
    weights = (np.hstack([first.weights, gate_first.weights]) / BAND_SPREAD).astype(np.float16)
    # The bias is found after the weights were rounded, and so makes up for that.
    bias = np.hstack([first.bias, gate_first.bias]) - BAND_MEAN * weights.sum(axis=0, dtype=float)
    # A warp is positive, so the last ReLU only cuts the gate's output off at zero.
    last = Layer(
        block_diag(guess.weights * WARP_SPREAD, -GATE_SLOPE * np.diff(logits.weights)),
        np.hstack([guess.bias * WARP_SPREAD + 1, -GATE_SLOPE * np.diff(logits.bias)]),
        "relu",
    )
    return Tracker([Layer(weights, bias, "relu"), last], shape)


def _with_varied_voices(dataset: Dataset) -> Dataset:
    own_variance = np.var(np.log([dataset.warp_of(u) for u in dataset.utterances]))
    augmentation = replace(
        dataset.augmentation,
        scale_spread=max(TOTAL_SPREAD**2 - own_variance, LEAST_SPREAD**2) ** 0.5,
        formant_spread_channels=0.2,
        holds_a_minute=0,
        backgrounds_a_minute=24,
        child_share=0,
        # In heavy noise, a loud frame may be no voice at all.
        steady_snr_db=(16.0, 34.0),
        other_snr_db=(14.0, 26.0),
        words_a_minute=0,
    )
    return replace(dataset, augmentation=augmentation)


def _without_shrinkage(last: Layer, guesses: Array, targets: Array) -> Layer:
    """A guess from one frame hedges towards the mean. A mean of many guesses need not."""
    targets, utterance = np.unique(targets, return_inverse=True)
    if len(targets) < 20:
        return last
    means = np.bincount(utterance, guesses) / np.bincount(utterance)
    slope = np.clip(np.polyfit(means, targets, 1)[0], 1, 1.5)
    return Layer(last.weights * slope, (last.bias - means.mean()) * slope + targets.mean())


def _pools(
    dataset: Dataset, frames: int, random: np.random.Generator
) -> Iterator[tuple[Array, Array]]:
    """Standardised frames. A loud frame of a sound has its warp as the target; others have NaN."""
    examples = dataset.examples(random)
    while True:
        # Digital silence is common on devices and rare in corpora.
        rows = [np.zeros((frames // 30, CHANNELS), np.float32)]
        targets = [np.full(len(rows[0]), np.nan, np.float32)]
        taken = louds = 0
        while taken < frames or not louds:
            example, warp = next(examples)
            fine = example.fine[1 : len(example.truth) + 1]
            level = np.exp(fine).sum(axis=1)
            mean_level = level[example.sounding].mean() if example.sounding.any() else 0
            is_loud = level >= mean_level * np.exp(-LOUD_DB * NATS_A_DB)
            # Loud audio with no label may or may not be speech.
            known = (example.truth != UNLABELLED) | ~is_loud
            loud = (is_loud & example.sounding)[known]
            rows.append(fine[known])
            targets.append(np.where(loud, np.float32(warp), np.float32(np.nan)))
            taken, louds = taken + len(fine), louds + int(loud.sum())
        standard = (np.concatenate(rows) - BAND_MEAN) / BAND_SPREAD
        yield standard, (np.concatenate(targets) - 1) / WARP_SPREAD
