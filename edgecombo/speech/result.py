"""A trained speech model, ready to export."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from edgecombo.budget.cost import price
from edgecombo.budget.limits import Budget
from edgecombo.ensemble.fusion import Fusion
from edgecombo.options import check_choice
from edgecombo.report.outcome import Outcome
from edgecombo.speech.graphs import FineGraph, fine_bank
from edgecombo.speech.network import SpeechNetwork
from edgecombo_export.draft import Draft
from edgecombo_export.fusion import tempered
from edgecombo_export.speech.model import AcousticModel
from edgecombo_export.speech.quantisation import quantise
from edgecombo_export.speech.verification import Reference, label_probabilities
from edgecombo_export.speech.writer import draft_speech
from edgecombo_runtime.arrays import Array


@dataclass
class TrainedSpeech:
    """What `train_speech` gives and `export` takes.

    `model` holds the networks, and `fusion` the members' weights and temperatures with AHP's
    matrices. `calibration` is feature rows for int8, and `clips` audio to verify the file on.
    `summary` is what the command prints.
    """

    model: AcousticModel
    fusion: Fusion
    calibration: Array
    clips: Sequence[Array]
    budget: Budget
    int8: bool = False
    summary: Outcome = field(default_factory=lambda: Outcome(""))

    @property
    def labels(self) -> list[str]:
        return list(self.model.labels)

    def predict_proba(self, samples: Array) -> Array:
        """The networks' answer for float samples at 16 kHz. The file is verified against it."""
        rows = FineGraph(self.model.features)(fine_bank(samples)).astype(np.float64)
        members = SpeechNetwork(self.model).probabilities(rows)
        return label_probabilities(self.fusion(members), len(self.labels))

    @cached_property
    def references(self) -> list[Reference]:
        return [Reference(clip, self.predict_proba(clip)) for clip in self.clips]

    def exported(self, precision: str = "auto") -> AcousticModel:
        """The model as its file holds it."""
        check_choice("precision", precision)
        int8 = self.int8 if precision == "auto" else precision == "int8"
        return self._quantised if int8 else self._fused

    def draft(self, precision: str = "auto") -> Draft:
        draft = draft_speech(self.exported(precision), self.references)
        price(draft, self.budget)
        return draft

    @cached_property
    def _fused(self) -> AcousticModel:
        parts = self.model.members, self.fusion.temperatures, self.fusion.weights
        members = [
            replace(member, layers=tempered(member.layers, temperature), weight=float(weight))
            if temperature != 1
            else replace(member, weight=float(weight))
            for member, temperature, weight in zip(*parts, strict=True)
        ]
        return replace(self.model, members=members, rule=self.fusion.rule)

    @cached_property
    def _quantised(self) -> AcousticModel:
        return quantise(self._fused, self.calibration)
