"""Learning the RT-VTLN tracker: a regressor for the warp, and a gate for the frames to trust."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from edgecombo.ensemble.backprop import Perceptron, softmax_error
from edgecombo.speech.augmentation import NATS_A_DB
from edgecombo.speech.dataset import Dataset
from edgecombo.speech.shards import Schedule, Shard, layers_of, teach
from edgecombo.speech.utterances import UNLABELLED
from edgecombo.speech.workers import Watch
from edgecombo_export.layers import Layer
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
LEARNING_RATE, WEIGHT_DECAY = 0.012, 0.02
SHARDS = 40


def learn_tracker(
    dataset: Dataset,
    width: int,
    shape: str,
    frames: int,
    batch_size: int,
    random: np.random.Generator,
    watch: Watch,
) -> Tracker:
    """`width` is the regressor's; the gate has a third of it."""
    regressor = Perceptron([CHANNELS, width, 1], random)
    gate = Perceptron([CHANNELS, gate_width(width), 2], random)
    schedule = Schedule(LEARNING_RATE, WEIGHT_DECAY, batch_size)
    for shard in watch(_shards(_with_varied_voices(dataset), frames, random.spawn(1)[0])):
        loud = ~np.isnan(shard.targets)
        teach(gate, [shard._replace(targets=loud.astype(int))], softmax_error, schedule, random)
        voiced = shard.only(loud)
        teach(regressor, [voiced], _squared_error, schedule, random)
    (first, guess), (gate_first, logits) = layers_of(regressor), layers_of(gate)
    guess = _without_shrinkage(guess, guess(first(voiced.rows))[:, 0], voiced.targets)
    warp = Layer(guess.weights * WARP_SPREAD, guess.bias * WARP_SPREAD + 1)
    logit = Layer(np.diff(logits.weights), np.diff(logits.bias))
    return Tracker([_for_raw_rows(first), warp], [_for_raw_rows(gate_first), logit], shape)


def gate_width(regressor_width: int) -> int:
    return max(regressor_width // 3, 4)


def _with_varied_voices(dataset: Dataset) -> Dataset:
    own_variance = np.var(np.log([dataset.warp_of(u) for u in dataset.utterances]))
    augmentation = replace(
        dataset.augmentation,
        scale_spread=max(TOTAL_SPREAD**2 - own_variance, LEAST_SPREAD**2) ** 0.5,
        formant_spread_channels=0.2,
        holds_a_minute=0,
        noises_a_minute=12,
    )
    return replace(dataset, augmentation=augmentation)


def _squared_error(outputs: Array, targets: Array) -> Array:
    return np.asarray(outputs - targets[:, None])


def _without_shrinkage(last: Layer, guesses: Array, targets: Array) -> Layer:
    """A guess from one frame hedges towards the mean. A mean of many guesses need not."""
    targets, utterance = np.unique(targets, return_inverse=True)
    if len(targets) < 20:
        return last
    means = np.bincount(utterance, guesses) / np.bincount(utterance)
    slope = np.clip(np.polyfit(means, targets, 1)[0], 1, 1.5)
    return Layer(last.weights * slope, (last.bias - means.mean()) * slope + targets.mean())


def _for_raw_rows(first: Layer) -> Layer:
    """Rounded as the file stores it. The bias is found afterwards, and so makes up for that."""
    rounded = (first.weights / BAND_SPREAD).astype(np.float16) * np.float32(BAND_SPREAD)
    return replace(first, weights=rounded).after_scaling(BAND_MEAN, BAND_SPREAD)


def _shards(dataset: Dataset, frames: int, random: np.random.Generator) -> Iterator[Shard]:
    """Standardised frames. A loud frame of a sound has its warp as the target; others have NaN."""
    examples = dataset.examples(random)
    for index in range(SHARDS):
        # Digital silence is common on devices and rare in corpora.
        rows = [np.zeros((frames // SHARDS // 30, CHANNELS), np.float32)]
        targets = [np.full(len(rows[0]), np.nan, np.float32)]
        taken = louds = 0
        while taken < frames / SHARDS or not louds:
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
            taken, louds = taken + len(fine), louds + loud.sum()
        standard = (np.concatenate(rows) - BAND_MEAN) / BAND_SPREAD
        wanted = (np.concatenate(targets) - 1) / WARP_SPREAD
        yield Shard(
            standard, wanted, np.zeros(len(wanted), bool), index / SHARDS, (index + 1) / SHARDS
        )
