"""The whole speech graph, and the check that its file answers as the trained members do."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from edgecombo_export.dense import add_network, add_networks
from edgecombo_export.draft import FLOAT_TOLERANCE, Draft
from edgecombo_export.fusion import FittedFusion, fuse_logits, tempered
from edgecombo_export.graph import Graph, Value
from edgecombo_export.int8 import Quantised
from edgecombo_export.layers import Network
from edgecombo_export.speech.features import LOOK_AHEAD_HOPS, QUANTISER, Features, add_features
from edgecombo_export.speech.frontend import HOP, SAMPLE_RATE, add_front_end
from edgecombo_export.speech.lstm import Recurrent, Stage, add_stage
from edgecombo_export.speech.state import state_ports
from edgecombo_runtime.arrays import Array
from edgecombo_runtime.errors import ExportError
from edgecombo_runtime.speech.stream import Frames

# Keeps the labels' shares defined where the members are sure that there is no speech.
LEAST_PROBABILITY = 1e-30
# int8 changes the best label of some close frames. Far more than this is a fault.
INT8_LEAST_AGREEMENT = 0.85
# These rules jump where two probabilities cross, so rounding may move this share of frames.
TIE_SHARES = {"vote": 0.002, "borda": 0.02}


@dataclass(frozen=True)
class SpeechSystem:
    """Everything that was learned.

    Plain members read what the `encoder` makes of the features, and recurrent ones the features.
    Members have a class for each label. Where no label means silence they have one more, for
    background, which the file turns into its speech activity and never shows as a label.
    """

    labels: Sequence[str]
    silence_labels: Sequence[str]
    features: Features
    encoder: Sequence[Stage]
    members: Sequence[Network | Recurrent]
    fusion: FittedFusion

    @property
    def classes(self) -> int:
        return len(self.labels) + (not self.silence_labels)


def label_probabilities(fused: Array, labels: int) -> Array:
    """What the file gives for the members' fused classes."""
    kept = np.maximum(fused[:, :labels], LEAST_PROBABILITY)
    return np.asarray(kept / kept.sum(axis=1, keepdims=True))


def add_system(fine: Value, system: SpeechSystem, sample: Array | None) -> None:
    """Everything after the front end, outputs included. With `sample` rows, in int8."""
    graph, labels = fine.graph, len(system.labels)
    rows, warp = add_features(fine, system.features)
    with graph.stage("members"):
        x: Value | Quantised = rows
        if sample is not None:
            x = Quantised(QUANTISER.quantise(rows), QUANTISER, sample, one_scale=True)
        logits, order = _add_members(x, system)
    with graph.stage("fusion"):
        weights = system.fusion.weights[order]
        fused = fuse_logits(logits, system.fusion.rule, weights, system.classes)
        if system.silence_labels:
            is_sound = ~np.isin(system.labels, system.silence_labels)
            activity = fused @ is_sound[:, None].astype(np.float32)
        else:
            sounds = fused.slice(0, labels, axis=1).op("Max", LEAST_PROBABILITY)
            activity = sounds.op("ReduceSum", [1])
            fused = sounds / activity
    graph.output("probabilities", fused, ["hops", labels])
    graph.output("warp", warp, ["hops", 1])
    graph.output("activity", activity, ["hops", 1])


def draft_speech(
    system: SpeechSystem,
    sample: Array | None,
    metadata: dict[str, Any],
    examples: Callable[[], list[tuple[Array, Array]]],
) -> Draft:
    """`examples()` gives audio, each piece with the estimators' own probabilities for it."""
    graph = Graph()
    with graph.stage("front"):
        fine = add_front_end(graph.input("audio", ["hops", HOP]))
    add_system(fine, system, sample)
    description = {
        "kind": "speech",
        "labels": list(system.labels),
        "silence_labels": list(system.silence_labels),
        "sample_rate": SAMPLE_RATE,
        "hop_samples": HOP,
        "look_ahead_hops": LOOK_AHEAD_HOPS,
        "state": state_ports(graph),
        "precision": "float32" if sample is None else "int8",
        **metadata,
    }

    def verify(model: Any) -> None:
        difference, agreement = compare_with_examples(model, examples(), system.fusion.rule)
        if sample is None and not difference <= FLOAT_TOLERANCE:
            raise ExportError(f"the file differs from the trained members by {difference:.2g}")
        if sample is not None and not agreement >= INT8_LEAST_AGREEMENT:
            raise ExportError(
                f"the int8 file agrees with the trained members on only {agreement:.1%} of "
                "frames: export it with the precision float32"
            )

    return Draft(graph, description, verify)


def compare_with_examples(
    model: Any, examples: list[tuple[Array, Array]], rule: str
) -> tuple[float, float]:
    """The largest difference in a probability, and the share of frames with the same best label.

    Each frame counts by its speech activity, unless silence is a label: in a pause, the choice
    among sounds means nothing.
    """
    given, _, activity = Frames.joined(model.analyse(audio) for audio, _ in examples)
    expected = np.concatenate([probabilities for _, probabilities in examples])
    difference = np.quantile(np.abs(given - expected).max(axis=1), 1 - TIE_SHARES.get(rule, 0))
    same = given.argmax(axis=1) == expected.argmax(axis=1)
    agreement = np.average(same, weights=None if model.silence_labels else activity)
    return float(difference), float(agreement)


def _add_members(x: Value | Quantised, system: SpeechSystem) -> tuple[Value, list[int]]:
    """Tempered logits side by side, and the order of the members in them."""
    networks, parts = {}, {}
    for index, member in enumerate(system.members):
        temperature = system.fusion.temperatures[index]
        if isinstance(member, Recurrent):
            heard = add_stage(x, member.stage, f"member{index + 1}")
            parts[index] = add_network(heard, tempered(member.last, temperature))
        else:
            networks[index] = tempered(member, temperature)
    blocks = [*parts.values()]
    if networks:
        for number, stage in enumerate(system.encoder, 1):
            x = add_stage(x, stage, f"encoder{number}")
        blocks.append(add_networks(x, [*networks.values()]))
    logits = blocks[0].op("Concat", *blocks[1:], axis=1) if blocks[1:] else blocks[0]
    return logits, [*parts, *networks]
