"""A trained speech model, ready to export."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from edgecombo.budget.cost import Cost, price
from edgecombo.ensemble.fusion import Fusion
from edgecombo.options import PRECISIONS, Options
from edgecombo.report.outcome import Outcome
from edgecombo.speech.feeding import FineGraph, Material
from edgecombo.speech.learning import Panel, view_of
from edgecombo.speech.members import Member, MlpMember
from edgecombo.speech.perceptron import SPREAD
from edgecombo.speech.plan import describe
from edgecombo.speech.tracking import TrackerLearner
from edgecombo.speech.utterances import Utterance, fine_bank
from edgecombo_export.draft import Draft
from edgecombo_export.speech.features import LOOK_AHEAD_HOPS, Features
from edgecombo_export.speech.frontend import SAMPLE_RATE
from edgecombo_export.speech.system import (
    SpeechSystem,
    add_system,
    draft_speech,
    label_probabilities,
)
from edgecombo_runtime.arrays import Array
from edgecombo_runtime.errors import InputError

CALIBRATION_FRAMES = 6000
VERIFIED_RECORDINGS, VERIFIED_SECONDS = 12, 10


@dataclass(frozen=True)
class TrainedSpeech:
    """What `train_speech` gives and `export` takes.

    `members` hold the estimators, `fusion` their weights and AHP's matrices, and
    `material.warps` the training speakers' off-line warps. `summary` is what the command prints.
    """

    members: list[Member]
    fusion: Fusion
    features: Features
    material: Material
    options: Options
    int8: bool = False
    tracker: TrackerLearner | None = None
    scout: MlpMember | None = None
    summary: Outcome = field(default_factory=lambda: Outcome(""))

    @property
    def labels(self) -> list[str]:
        return self.material.inventory.labels

    def predict_proba(self, samples: Array) -> Array:
        """The estimators' answer for float samples at 16 kHz. The file is verified against it."""
        members = self._panel.probabilities(fine_bank(samples), dtype=np.float64)
        return label_probabilities(self.fusion(members), len(self.labels))

    @cached_property
    def system(self) -> SpeechSystem:
        inventory, mean = self.material.inventory, self._panel.feeder.mean
        networks = [m.exported(mean[: view_of(m, self.features).width]) for m in self.members]
        silence = inventory.silence_labels
        return SpeechSystem(self.labels, silence, self.features, networks, self.fusion)

    def draft(self, precision: str = "auto") -> Draft:
        return self.priced(precision)[0]

    def priced(self, precision: str = "auto") -> tuple[Draft, Cost]:
        if precision not in PRECISIONS:
            raise InputError(f"the precision is one of {', '.join(PRECISIONS)}, not {precision!r}")
        int8 = self.int8 if precision == "auto" else precision == "int8"
        names = [member.name for member in self.members]
        material = self.material
        metadata = describe(
            names, self.fusion, material.priors, material.segment_hops, self.options
        )
        draft = draft_speech(self.system, self._sample if int8 else None, metadata, self.examples)
        return draft, price(draft, self.options.budget)

    def graph_answers(self, utterances: list[Utterance]) -> list[Array]:
        """Each frame's best label, from the graph at this model's precision."""
        graph = FineGraph()
        add_system(graph.fine, self.system, self._sample if self.int8 else None)
        graph.open()
        outputs = (graph.run(utterance.fine)["probabilities"] for utterance in utterances)
        return [rows[LOOK_AHEAD_HOPS:].argmax(axis=1) for rows in outputs]

    def examples(self) -> list[tuple[Array, Array]]:
        """Audio from all over the corpus, with the estimators' probabilities for it."""
        utterances = self.material.utterances
        spread = utterances[:: -(-len(utterances) // VERIFIED_RECORDINGS)]
        clips = []
        for recording in {id(u.recording): u.recording for u in spread}.values():
            start = int(max(recording.segments[0].start_s - 1, 0) * SAMPLE_RATE)
            clips.append(
                recording.read(SAMPLE_RATE)[start:][: VERIFIED_SECONDS * SAMPLE_RATE].copy()
            )
        return [(clip, self.predict_proba(clip)) for clip in clips]

    @cached_property
    def _panel(self) -> Panel:
        return Panel(self.members, self.features)

    @cached_property
    def _sample(self) -> Array:
        """Augmented rows, so that int8's ranges cover loud, quiet and noisy audio too."""
        feeder, random = self._panel.feeder, np.random.default_rng(self.options.seed)
        shards = feeder.shards(self.material, CALIBRATION_FRAMES, 0, random, labelled_only=False)
        rows = np.concatenate([shard.rows for shard in shards])
        return np.asarray(rows * SPREAD + feeder.mean, np.float32)
