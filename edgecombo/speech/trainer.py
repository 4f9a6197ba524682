"""The steps of training, in the order that audio flows: the tracker, the encoder, the members."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from edgecombo.ensemble.boosting import Committee, bag, boost, drawn
from edgecombo.options import Options
from edgecombo.speech.architecture import Architecture
from edgecombo.speech.dataset import Dataset, Feeder
from edgecombo.speech.members import Member, MlpMember
from edgecombo.speech.network import Encoder
from edgecombo.speech.online_vtln import learn_tracker
from edgecombo.speech.shards import Schedule
from edgecombo.speech.utterances import UNLABELLED, Utterance
from edgecombo.speech.workers import Watch, run_tasks
from edgecombo_export.speech.features import LOOK_AHEAD_HOPS, Features
from edgecombo_export.speech.tracker import Tracker
from edgecombo_runtime.arrays import Array

# A member sees each frame this often, freshly augmented...
PASSES = 24
# ...but a small corpus more often, and a large one less, down to the fewest passes.
USUAL_FRAMES, PASS_LIMITS = (2_500_000, 12_000_000), (3, 100)
# Relative to that: the tracker's training, and the last round on all the data.
TRACKER_SHARE, REFIT_SHARE = 0.35, 0.25
REFIT_BOLDNESS = 0.3
LEARNING_RATE = 0.008
# The weight decay for corpora of these many frames: a small one is sooner learned by heart.
DECAY_FRAMES, WEIGHT_DECAYS = (100_000, 500_000), (0.15, 0.08)


@dataclass(frozen=True)
class Panel:
    """Members and all that lies before them. It answers with a new stream for each utterance."""

    features: Features
    encoder: Encoder
    members: Sequence[Member]

    @cached_property
    def feeder(self) -> Feeder:
        return Feeder(self.features)

    def of(self, members: Sequence[Member]) -> "Panel":
        return replace(self, members=members)

    def probabilities(self, fine: Array, warp: float = 1.0, dtype: type = np.float32) -> Array:
        """(members, frames, classes)."""
        rows: Array = self.feeder.run(fine, warp)["rows"].astype(dtype)
        encoded = self.encoder(rows)
        return np.stack([m.probabilities(rows, encoded)[LOOK_AHEAD_HOPS:] for m in self.members])

    def labelled(self, utterances: Sequence[Utterance], dataset: Dataset) -> tuple[Array, Array]:
        """The probabilities and the true class of the frames that have one."""
        parts, truths = [], []
        for utterance in utterances:
            known = utterance.truth != UNLABELLED
            parts.append(self.probabilities(utterance.fine, dataset.warp_of(utterance))[:, known])
            truths.append(utterance.truth[known])
        return np.concatenate(parts, axis=1), np.concatenate(truths)


@dataclass(frozen=True)
class Learner:
    """Trains the parts of one plan on one corpus."""

    plan: Architecture
    dataset: Dataset
    options: Options

    @property
    def frames(self) -> int:
        """How many frames each member learns from."""
        own = self.dataset.frames
        usual = np.clip(PASSES * own, *USUAL_FRAMES)
        return int(np.clip(usual / own, *PASS_LIMITS) * own * self.options.effort)

    @property
    def batch_size(self) -> int:
        """Short trainings take small batches, to have enough steps."""
        return int(np.clip(2 ** int(np.log2(max(self.frames, 1) / 1500)), 128, 2048))

    def tracker(self) -> Tracker:
        frames = min(int(self.frames * TRACKER_SHARE), 2_000_000)
        settings = self.plan.tracker_width, self.options.warp_shape, frames
        batch_size = min(self.batch_size // 2, 256)
        task = partial(learn_tracker, self.dataset, *settings, batch_size, self._random(0))
        return run_tasks("Learning the warp", [task], self.options.jobs)[0]

    def panel(self, features: Features) -> Panel:
        encoder = Encoder(features.width, self.plan.encoder, self._random(1))
        panel = Panel(features, encoder, [])
        panel = panel.of([self._new_member(panel, i) for i in range(len(self.plan.kinds))])
        self._teach("Training members", panel, self.dataset, 2)
        return panel

    def refit(self, panel: Panel, dataset: Dataset) -> None:
        self._teach("Adding held-out data", panel, dataset, 3, REFIT_SHARE, REFIT_BOLDNESS)

    def committee(self, panel: Panel, method: str) -> Committee[Member]:
        """Bagging or boosting, drawing whole utterances. New members read the panel's encoder."""
        utterances, rounds = self.dataset.utterances, len(self.plan.kinds)

        def fit(counts: Array, index: int) -> Member:
            alone = panel.of([self._new_member(panel, index)])
            sample = replace(self.dataset, utterances=[utterances[i] for i in drawn(counts)])
            title = f"Training member {index + 1} of {rounds}"
            self._teach(title, alone, sample, 4 + index, with_encoder=False)
            return alone.members[0]

        def errors(member: Member) -> Array:
            alone = panel.of([member])
            pairs = (alone.labelled([u], self.dataset) for u in utterances)
            return np.array([np.mean(p[0].argmax(axis=1) != truth) for p, truth in pairs])

        units, seed = len(utterances), self.options.seed
        if method == "bagging":
            return bag(fit, units, rounds, seed=seed)
        classes = self.dataset.label_set.classes
        return boost(fit, errors, units, rounds, classes=classes, resample=True, seed=seed)

    def _new_member(self, panel: Panel, index: int) -> Member:
        name, random = self.plan.name(index), self._random(1, 1 + index)
        widths = [*self.plan.hidden(index), self.dataset.label_set.classes]
        if self.plan.kinds[index] == "lstm":
            from edgecombo.speech.lstm import LstmMember

            return LstmMember(name, [panel.features.width, *widths], random)
        return MlpMember(name, panel.encoder, widths, random)

    def _teach(
        self,
        title: str,
        panel: Panel,
        dataset: Dataset,
        step: int,
        share: float = 1,
        boldness: float = 1,
        with_encoder: bool = True,
    ) -> None:
        """Members that share an encoder learn together. Each other has copies of its own."""
        decay = float(np.interp(self.dataset.frames, DECAY_FRAMES, WEIGHT_DECAYS))
        schedule = Schedule(LEARNING_RATE * boldness, decay, self.batch_size)
        shares = with_encoder and panel.encoder.stages
        team = [member for member in panel.members if shares and isinstance(member, MlpMember)]

        def teach(index: int, member: Member, watch: Watch) -> None:
            random, frames = self._random(step, index), int(self.frames * share)
            shards = watch(panel.feeder.shards(dataset, frames, random.spawn(1)[0]))
            if member in team:
                panel.encoder.learn(shards, [each.network for each in team], schedule)
            else:
                member.learn(shards, schedule, random)

        leaders = [member for member in panel.members if member not in team[1:]]
        run_tasks(title, [partial(teach, *pair) for pair in enumerate(leaders)], self.options.jobs)

    def _random(self, *purpose: int) -> np.random.Generator:
        return np.random.default_rng([self.options.seed, *purpose])
