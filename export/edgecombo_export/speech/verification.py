"""The check that a speech file answers as the trained members do."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from edgecombo_export.draft import FLOAT_TOLERANCE
from edgecombo_runtime.arrays import Array
from edgecombo_runtime.errors import ExportError
from edgecombo_runtime.speech.model import SpeechModel
from edgecombo_runtime.speech.stream import Frames

# Keeps the labels' shares defined where the members are sure that there is no speech.
LEAST_PROBABILITY = 1e-30
# int8 changes the best label of some close frames. Far more than this is a fault.
INT8_LEAST_AGREEMENT = 0.85
# These rules jump where two probabilities cross, so rounding may move this share of frames.
TIE_SHARES = {"vote": 0.002, "borda": 0.02}


class Reference(NamedTuple):
    """Audio, with the probabilities that the trained members give it."""

    samples: Array
    probabilities: Array


def label_probabilities(fused: Array, labels: int) -> Array:
    """What the file gives for the members' fused classes."""
    kept = np.maximum(fused[:, :labels], LEAST_PROBABILITY)
    return np.asarray(kept / kept.sum(axis=1, keepdims=True))


def verify(model: SpeechModel, references: Sequence[Reference], rule: str) -> None:
    if not references:
        raise ExportError("a speech file is not written without audio to verify it on")
    difference, agreement = compare(model, references, rule)
    int8 = model.metadata["precision"] == "int8"
    if not int8 and not difference <= FLOAT_TOLERANCE:
        raise ExportError(f"the file differs from the trained members by {difference:.2g}")
    if int8 and not agreement >= INT8_LEAST_AGREEMENT:
        raise ExportError(
            f"the int8 file agrees with the trained members on only {agreement:.1%} of "
            "frames: export it with the precision float32"
        )


def compare(model: SpeechModel, references: Sequence[Reference], rule: str) -> tuple[float, float]:
    """The largest difference in a probability, and the share of frames with the same best label.

    Each frame counts by its speech activity, unless silence is a label: in a pause, the choice
    among sounds means nothing.
    """
    given, _, activity = Frames.joined(model.analyse(each.samples) for each in references)
    expected = np.concatenate([each.probabilities for each in references])
    difference = np.quantile(np.abs(given - expected).max(axis=1), 1 - TIE_SHARES.get(rule, 0))
    same = given.argmax(axis=1) == expected.argmax(axis=1)
    agreement = np.average(same, weights=None if model.silence_labels else activity)
    return float(difference), float(agreement)
