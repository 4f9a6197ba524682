"""A trained speech model, ready to export."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from edgecombo.budget.cost import Cost, price
from edgecombo.ensemble.fusion import Fusion
from edgecombo.options import PRECISIONS, Options
from edgecombo.report.outcome import Outcome
from edgecombo.speech.architecture import describe
from edgecombo.speech.dataset import Dataset, FineGraph
from edgecombo.speech.members import Member
from edgecombo.speech.trainer import Panel
from edgecombo.speech.utterances import Utterance, fine_bank
from edgecombo_export.draft import Draft
from edgecombo_export.speech.features import LOOK_AHEAD_HOPS
from edgecombo_export.speech.frontend import SAMPLE_RATE
from edgecombo_export.speech.writer import (
    SpeechSystem,
    add_system,
    draft_speech,
    label_probabilities,
)
from edgecombo_runtime.arrays import Array
from edgecombo_runtime.errors import InputError

CALIBRATION_FRAMES = 6000
VERIFIED_RECORDINGS, VERIFIED_SECONDS = 12, 10


@dataclass
class TrainedSpeech:
    """What `train_speech` gives and `export` takes.

    `panel` holds the networks, `fusion` the members' weights and AHP's matrices, and
    `dataset.warps` the training speakers' off-line warps. `summary` is what the command prints.
    """

    panel: Panel
    fusion: Fusion
    dataset: Dataset
    options: Options
    int8: bool = False
    summary: Outcome = field(default_factory=lambda: Outcome(""))

    @property
    def labels(self) -> list[str]:
        return self.dataset.label_set.labels

    @property
    def members(self) -> list[Member]:
        return list(self.panel.members)

    def predict_proba(self, samples: Array) -> Array:
        """The estimators' answer for float samples at 16 kHz. The file is verified against it."""
        members = self.panel.probabilities(fine_bank(samples), dtype=np.float64)
        return label_probabilities(self.fusion(members), len(self.labels))

    @cached_property
    def system(self) -> SpeechSystem:
        before = self.panel.features, self.panel.encoder.exported()
        networks = [member.exported() for member in self.members]
        silence = self.dataset.label_set.silence_labels
        return SpeechSystem(self.labels, silence, *before, networks, self.fusion)

    def draft(self, precision: str = "auto") -> Draft:
        return self.priced(precision)[0]

    def priced(self, precision: str = "auto") -> tuple[Draft, Cost]:
        if precision not in PRECISIONS:
            raise InputError(f"the precision is one of {', '.join(PRECISIONS)}, not {precision!r}")
        int8 = self.int8 if precision == "auto" else precision == "int8"
        names = [member.name for member in self.members]
        dataset = self.dataset
        metadata = describe(names, self.fusion, dataset.priors, dataset.segment_hops, self.options)
        draft = draft_speech(
            self.system, self._sample if int8 else None, metadata, lambda: self.examples
        )
        return draft, price(draft, self.options.budget)

    def graph_answers(self, utterances: list[Utterance]) -> list[Array]:
        """Each frame's best label, from the graph at this model's precision."""
        graph = FineGraph()
        add_system(graph.fine, self.system, self._sample if self.int8 else None)
        graph.open()
        outputs = (graph.run(utterance.fine)["probabilities"] for utterance in utterances)
        return [rows[LOOK_AHEAD_HOPS:].argmax(axis=1) for rows in outputs]

    @cached_property
    def examples(self) -> list[tuple[Array, Array]]:
        """Audio from all over the corpus, with the estimators' probabilities for it."""
        utterances = self.dataset.utterances
        spread = utterances[:: -(-len(utterances) // VERIFIED_RECORDINGS)]
        clips = []
        for recording in {id(u.recording): u.recording for u in spread}.values():
            start = int(max(recording.segments[0].start_s - 1, 0) * SAMPLE_RATE)
            clips.append(
                recording.read(SAMPLE_RATE)[start:][: VERIFIED_SECONDS * SAMPLE_RATE].copy()
            )
        return [(clip, self.predict_proba(clip)) for clip in clips]

    @cached_property
    def _sample(self) -> Array:
        """Augmented rows, so that int8's ranges cover loud, quiet and noisy audio too."""
        random = np.random.default_rng(self.options.seed)
        shards = self.panel.feeder.shards(self.dataset, CALIBRATION_FRAMES, random)
        return np.concatenate([shard.rows for shard in shards])
