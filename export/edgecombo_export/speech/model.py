"""A speech model as plain data: its blocks in the order that audio flows, with their weights."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from edgecombo_export.int8 import Int8Layer
from edgecombo_export.layers import Network
from edgecombo_export.speech.features import Features
from edgecombo_export.speech.lstm import Lstm
from edgecombo_export.speech.memory import Memory


class Stage(NamedTuple):
    """Dense layers, and after them a block that remembers their earlier outputs."""

    layers: Network
    memory: Memory | Lstm


@dataclass(frozen=True)
class Member:
    """A classifier. Its `layers` end in a logit for each class.

    They read the encoder's output or, if the member has a `recurrent` stage of its own, that.
    """

    name: str
    layers: Network
    recurrent: Stage | None = None
    weight: float = 1.0


@dataclass(frozen=True)
class AcousticModel:
    """Features, a shared encoder, members, and the `rule` that fuses their probabilities.

    Members have a class for each label. Where no label means silence they have one more, for
    background, which the file turns into its speech activity and never shows as a label.
    `metadata` goes into the file as it is.
    """

    labels: Sequence[str]
    silence_labels: Sequence[str]
    features: Features
    encoder: Sequence[Stage]
    members: Sequence[Member]
    rule: str = "sum"
    metadata: Mapping[str, Any] = field(default_factory=dict)

    @property
    def classes(self) -> int:
        return len(self.labels) + (not self.silence_labels)

    @property
    def is_int8(self) -> bool:
        return isinstance(self.members[0].layers[0], Int8Layer)

    def with_networks(self, change: Callable[[str, Network], Network]) -> AcousticModel:
        """With `change(name, layers)` in place of each dense network after the features."""
        encoder = [
            stage._replace(layers=change(f"encoder{number}", stage.layers))
            for number, stage in enumerate(self.encoder, 1)
        ]
        members = []
        for number, member in enumerate(self.members, 1):
            if stage := member.recurrent:
                stage = stage._replace(layers=change(f"recurrent{number}", stage.layers))
            layers = change(f"member{number}", member.layers)
            members.append(replace(member, layers=layers, recurrent=stage))
        return replace(self, encoder=encoder, members=members)
