"""Training a speech model's networks on a dataset: for how long, and on how many threads."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np
from joblib import effective_n_jobs

from edgecombo.ensemble.backprop import Schedule, fit
from edgecombo.ensemble.boosting import Committee, bag, boost, drawn
from edgecombo.report.terminal import progress
from edgecombo.speech.dataset import Batch, Dataset
from edgecombo.speech.graphs import FineGraph
from edgecombo.speech.network import SpeechNetwork
from edgecombo.speech.utterances import UNLABELLED
from edgecombo_export.speech.model import AcousticModel, Member
from edgecombo_runtime.arrays import Array

# Training sees each frame this often, freshly augmented...
PASSES = 18
# ...but a small corpus more often, and a large one less, down to the fewest passes.
USUAL_FRAMES, PASS_LIMITS = (2_500_000, 9_000_000), (3, 100)
LEARNING_RATE = 0.008
# The weight decay for corpora of these many frames: a small one is sooner learned by heart.
DECAY_FRAMES, WEIGHT_DECAYS = (100_000, 500_000, 5_000_000), (0.15, 0.08, 0.05)
# Short trainings take small batches, to have at least this many steps.
LEAST_STEPS, BATCH_SIZES = 1500, (128, 2048)
# From this many frames, batches are twice as large again, which saves optimiser steps.
LONG_FRAMES = 25_000_000
# From this size a batch is computed in halves, whatever the number of cores: the same seed must
# give the same file.
HALVED_FROM = 1024
BATCHES_AHEAD = 12


def training_frames(dataset: Dataset, effort: float) -> int:
    usual = np.clip(PASSES * dataset.frames, *USUAL_FRAMES)
    return int(np.clip(usual / dataset.frames, *PASS_LIMITS) * dataset.frames * effort)


@dataclass(frozen=True)
class Trainer:
    """`frames` is the length of one training."""

    frames: int
    random: np.random.Generator
    jobs: int = -1
    learning_rate: float = LEARNING_RATE

    @property
    def batch_size(self) -> int:
        size = int(np.clip(2 ** int(np.log2(max(self.frames / LEAST_STEPS, 1))), *BATCH_SIZES))
        return 2 * size if self.frames >= LONG_FRAMES else size

    def fit(
        self, title: str, model: AcousticModel, dataset: Dataset, train_encoder: bool = True
    ) -> AcousticModel:
        """Goes on from the model's weights. `title` is shown beside the progress bar."""
        network = SpeechNetwork(model, train_encoder)
        replicas = [network, network.replica()] if self.batch_size >= HALVED_FROM else [network]
        hops = min(round((2 * self.batch_size) ** 0.5), 64)
        streams = self.batch_size // hops
        batches = dataset.batches(model.features, streams, hops, self.random.spawn(1)[0])
        decay = float(np.interp(dataset.frames, DECAY_FRAMES, WEIGHT_DECAYS))
        schedule = Schedule(-(-self.frames // self.batch_size), self.learning_rate, decay)
        with ThreadPoolExecutor(2) as pool:
            each = pool.map if len(replicas) > 1 and effective_n_jobs(self.jobs) > 1 else map

            def backward(batch: Batch) -> None:
                parts = zip(*(np.array_split(array, len(replicas)) for array in batch), strict=True)
                list(each(SpeechNetwork.learn, replicas, (Batch(*part) for part in parts)))

            fit(
                network.networks, backward, self.fed(title, batches, schedule.steps), schedule, each
            )
        return network.model()

    def fit_committee(
        self, model: AcousticModel, dataset: Dataset, method: str
    ) -> Committee[Member]:
        """Bagging or boosting, which draw whole utterances: a round for each untrained member."""
        utterances, rounds = dataset.utterances, len(model.members)
        features = FineGraph(model.features)

        def fit_member(counts: Array, index: int) -> Member:
            sample = replace(dataset, utterances=[utterances[i] for i in drawn(counts)])
            alone = replace(model, members=[model.members[index]])
            title = f"Training member {index + 1} of {rounds}"
            return self.fit(title, alone, sample, train_encoder=False).members[0]

        def errors(member: Member) -> Array:
            network, shares = SpeechNetwork(replace(model, members=[member])), []
            for utterance in utterances:
                answers = network.probabilities(features(utterance.fine))[0].argmax(axis=1)
                shares.append(np.mean((answers != utterance.truth)[utterance.truth != UNLABELLED]))
            return np.array(shares)

        units, seed = len(utterances), int(self.random.integers(2**31))
        if method == "bagging":
            return bag(fit_member, units, rounds, seed=seed)
        return boost(
            fit_member, errors, units, rounds, classes=model.classes, resample=True, seed=seed
        )

    def fed[Item](self, title: str, batches: Iterator[Item], count: int) -> Iterator[Item]:
        """The first `count` batches, with a progress bar. A spare core makes them in advance."""
        batches = islice(batches, count)
        with progress(title, count) as advance:
            for batch in _prefetched(batches) if effective_n_jobs(self.jobs) > 1 else batches:
                yield batch
                advance()


def _prefetched[Item](items: Iterator[Item]) -> Iterator[Item]:
    def take() -> list[Item]:
        return list(islice(items, BATCHES_AHEAD))

    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(take)
        while ready := coming.result():
            coming = pool.submit(take)
            yield from ready
