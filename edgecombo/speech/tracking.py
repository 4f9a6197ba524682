"""Learning the RT-VTLN tracker: a regressor for the warp, and a gate for the frames to trust."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from sklearn.neural_network import MLPClassifier, MLPRegressor

from edgecombo.speech.augmentation import NATS_A_DB
from edgecombo.speech.feeding import Material
from edgecombo.speech.perceptron import (
    SPREAD,
    Schedule,
    Shard,
    folded_layers,
    mlp_settings,
    train_mlp,
)
from edgecombo.speech.utterances import UNLABELLED
from edgecombo.speech.workers import Watch
from edgecombo_export.dense import Layer
from edgecombo_export.speech.features import BAND_MEAN
from edgecombo_export.speech.frontend import CHANNELS
from edgecombo_export.speech.tracker import Tracker

# Random scaling tops the corpus's own spread of log warps up to that of men, women and children.
# More than that makes the regressor worse: it loses what it knows of real voices.
TOTAL_SPREAD, LEAST_SPREAD = 0.11, 0.04
# The gate learns to open for the frames within this much of an utterance's mean level: the vowels.
LOUD_DB = 8
# The regressor learns (warp - 1) / WARP_SPREAD.
WARP_SPREAD = 0.125
SCHEDULE = Schedule(learning_rate=0.006, weight_decay=0.02)
SHARDS = 40


class TrackerLearner:
    """Holds the two estimators. `width` is the regressor's; the gate has a third of it."""

    def __init__(self, width: int, shape: str, batch_size: int, seed: int) -> None:
        self.regressor = MLPRegressor(**mlp_settings((width,), batch_size // 2, seed))
        self.gate = MLPClassifier(**mlp_settings((gate_width(width),), batch_size, seed))
        self._shape = shape

    def fit(
        self, material: Material, frames: int, random: np.random.Generator, watch: Watch
    ) -> None:
        own_variance = np.var(np.log([material.warp_of(u) for u in material.utterances]))
        augmentation = replace(
            material.augmentation,
            scale_spread=max(TOTAL_SPREAD**2 - own_variance, LEAST_SPREAD**2) ** 0.5,
            formant_spread_channels=0.2,
            holds_a_minute=0,
            noises_a_minute=12,
        )
        shards = _shards(replace(material, augmentation=augmentation), frames, random)
        for shard in watch(shards):
            loud = ~np.isnan(shard.targets)
            train_mlp(self.gate, [shard._replace(targets=loud.astype(int))], SCHEDULE, random, 2)
            targets = (shard.targets[loud] - 1) / np.float32(WARP_SPREAD)
            voiced = shard._replace(rows=shard.rows[loud], targets=targets)
            train_mlp(self.regressor, [voiced], SCHEDULE, random)
        self._undo_shrinkage(voiced)
        for mlp in (self.regressor, self.gate):
            # Rounded as the file stores them, so that the estimators and the file are the same.
            mlp.coefs_[0][...] = (mlp.coefs_[0] / SPREAD).astype(np.float16) * np.float32(SPREAD)

    def _undo_shrinkage(self, voiced: Shard) -> None:
        """A guess from one frame hedges towards the mean. A mean of many guesses need not."""
        targets, utterance = np.unique(voiced.targets, return_inverse=True)
        if len(targets) >= 20:
            guesses = self.regressor.predict(voiced.rows)
            means = np.bincount(utterance, guesses) / np.bincount(utterance)
            slope = np.clip(np.polyfit(means, targets, 1)[0], 1, 1.5)
            self.regressor.coefs_[1] *= slope
            self.regressor.intercepts_[1] *= slope
            self.regressor.intercepts_[1] += targets.mean() - slope * means.mean()

    def tracker(self) -> Tracker:
        first, guess = folded_layers(self.regressor, BAND_MEAN)
        guess = Layer(guess.weights * WARP_SPREAD, guess.bias * WARP_SPREAD + 1)
        logit = Layer(self.gate.coefs_[1], self.gate.intercepts_[1])
        return Tracker([first, guess], [folded_layers(self.gate, BAND_MEAN)[0], logit], self._shape)


def gate_width(regressor_width: int) -> int:
    return max(regressor_width // 3, 4)


def _shards(material: Material, frames: int, random: np.random.Generator) -> Iterator[Shard]:
    """Standardised frames. A loud frame of a sound has its warp as the target; others have NaN."""
    examples = material.examples(random)
    for index in range(SHARDS):
        # Digital silence is common on devices and rare in corpora.
        rows = [np.full((frames // SHARDS // 30, CHANNELS), -BAND_MEAN / SPREAD, np.float32)]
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
            rows.append((fine[known] - BAND_MEAN) / SPREAD)
            targets.append(np.where(loud, np.float32(warp), np.float32(np.nan)))
            taken, louds = taken + len(fine), louds + loud.sum()
        span = index / SHARDS, (index + 1) / SHARDS
        yield Shard(np.concatenate(rows), np.concatenate(targets), *span)
