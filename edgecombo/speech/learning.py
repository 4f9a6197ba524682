"""The steps of training, in the order that audio flows: the tracker, the scout, the members."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from edgecombo.ensemble.boosting import Committee, bag, boost, drawn
from edgecombo.options import Options
from edgecombo.speech.feeding import Feeder, Material
from edgecombo.speech.members import Member, MlpMember, new_member
from edgecombo.speech.plan import Plan
from edgecombo.speech.tracking import TrackerLearner
from edgecombo.speech.utterances import UNLABELLED, Utterance
from edgecombo.speech.workers import Watch, run_tasks
from edgecombo_export.speech.features import LOOK_AHEAD_HOPS, SCOUT_LOOK_AHEAD_HOPS, Features
from edgecombo_runtime.arrays import Array

# A member sees each frame this often, freshly augmented...
PASSES = 12
# ...but a small corpus more often, and a large one less, down to the fewest passes.
USUAL_FRAMES, PASS_LIMITS = (1_000_000, 7_000_000), (3, 100)
# Relative to that: the tracker's and the scout's training, and the last round on all the data.
TRACKER_SHARE, SCOUT_SHARE, REFIT_SHARE = 0.6, 0.8, 0.25
REFIT_BOLDNESS = 0.3


@dataclass(frozen=True)
class Learner:
    """Trains the parts of one plan on one corpus."""

    plan: Plan
    material: Material
    options: Options

    @property
    def frames(self) -> int:
        """How many frames each member learns from."""
        own = self.material.frames
        usual = np.clip(PASSES * own, *USUAL_FRAMES)
        return int(np.clip(usual / own, *PASS_LIMITS) * own * self.options.effort)

    @property
    def batch_size(self) -> int:
        """Short trainings take small batches, to have enough steps."""
        return int(np.clip(2 ** int(np.log2(max(self.frames, 1) / 3000)), 32, 512))

    def tracker_learner(self) -> TrackerLearner:
        width, shape = self.plan.tracker_width, self.options.warp_shape
        learner = TrackerLearner(width, shape, min(self.batch_size, 256), self.options.seed)
        frames = min(int(self.frames * TRACKER_SHARE), 2_000_000)
        task = partial(learner.fit, self.material, frames, self._random(0))
        run_tasks("Learning the warp", [task], self.options.jobs)
        return learner

    def scout(self, features: Features) -> MlpMember:
        classes, seed = self.material.inventory.classes, self.options.seed
        scout = MlpMember("scout", self.plan.scout_hidden, classes, self.batch_size, seed)
        feeder, random = Feeder(features), self._random(1)
        frames = int(self.frames * SCOUT_SHARE)
        shards = feeder.shards(self.material, frames, SCOUT_LOOK_AHEAD_HOPS, random)
        run_tasks("Training the scout", [lambda watch: scout.learn(watch(shards), 1, random)], 1)
        return scout

    def with_scout(self, features: Features) -> tuple[Features, MlpMember | None]:
        if not self.plan.scout:
            return features, None
        scout = self.scout(features)
        return replace(features, scout=scout.exported(Feeder(features).mean)), scout

    def members(self, features: Features) -> list[Member]:
        members = [self._new_member(index) for index in range(len(self.plan.kinds))]
        self._teach("Training members", members, features, self.material, self.frames, 1, 2)
        return members

    def refit(self, members: Sequence[Member], features: Features, material: Material) -> None:
        frames = int(self.frames * REFIT_SHARE)
        self._teach("Adding held-out data", members, features, material, frames, REFIT_BOLDNESS, 3)

    def committee(self, features: Features, method: str) -> Committee[Member]:
        """Bagging or boosting, drawing whole utterances."""
        utterances, rounds = self.material.utterances, len(self.plan.kinds)

        def fit(counts: Array, index: int) -> Member:
            member = self._new_member(index)
            sample = replace(self.material, utterances=[utterances[i] for i in drawn(counts)])
            title = f"Training member {index + 1} of {rounds}"
            self._teach(title, [member], features, sample, self.frames, 1, 4 + index)
            return member

        def errors(member: Member) -> Array:
            panel = Panel([member], features)
            pairs = (panel.labelled([u], self.material) for u in utterances)
            return np.array([np.mean(p[0].argmax(axis=1) != truth) for p, truth in pairs])

        units, seed = len(utterances), self.options.seed
        if method == "bagging":
            return bag(fit, units, rounds, seed=seed)
        classes = self.material.inventory.classes
        return boost(fit, errors, units, rounds, classes=classes, resample=True, seed=seed)

    def _new_member(self, index: int) -> Member:
        plan, classes = self.plan, self.material.inventory.classes
        kind, name, hidden = plan.kinds[index], plan.name(index), plan.hidden(index)
        return new_member(
            kind, name, hidden, classes, self.batch_size, self.options.seed + index + 1
        )

    def _teach(
        self,
        title: str,
        members: Sequence[Member],
        features: Features,
        material: Material,
        frames: int,
        boldness: float,
        step: int,
    ) -> None:
        def teach(index: int, member: Member, watch: Watch) -> None:
            random, feeder = self._random(step, index), Feeder(view_of(member, features))
            shards = feeder.shards(
                material, frames, LOOK_AHEAD_HOPS, random, labelled_only=not member.recurrent
            )
            member.learn(watch(shards), boldness, random)

        tasks = [partial(teach, index, member) for index, member in enumerate(members)]
        run_tasks(title, tasks, self.options.jobs)

    def _random(self, *purpose: int) -> np.random.Generator:
        return np.random.default_rng([self.options.seed, *purpose])


def view_of(member: Member, features: Features) -> Features:
    return replace(features, scout=None) if member.recurrent else features


class Panel:
    """The trained estimators' own answers, from a new stream for each utterance."""

    def __init__(self, members: Sequence[Member], features: Features) -> None:
        self.members = members
        self.feeder = Feeder(features)
        self._widths = [view_of(member, features).width for member in members]

    def probabilities(self, fine: Array, warp: float = 1.0, dtype: type = np.float32) -> Array:
        """(members, frames, classes)."""
        rows: Array = self.feeder.run(fine, warp)["rows"].astype(dtype)
        pairs = zip(self.members, self._widths, strict=True)
        return np.stack([member.probabilities(rows[:, :width]) for member, width in pairs])[
            :, LOOK_AHEAD_HOPS:
        ]

    def labelled(self, utterances: Sequence[Utterance], material: Material) -> tuple[Array, Array]:
        """The probabilities and the true class of the frames that have one."""
        parts, truths = [], []
        for utterance in utterances:
            known = utterance.truth != UNLABELLED
            parts.append(self.probabilities(utterance.fine, material.warp_of(utterance))[:, known])
            truths.append(utterance.truth[known])
        return np.concatenate(parts, axis=1), np.concatenate(truths)
