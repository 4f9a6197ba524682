"""What a classifier's part of the graph gives."""

from dataclasses import dataclass

from edgecombo_export.fusion import TINY
from edgecombo_export.graph import Value


@dataclass(frozen=True)
class ClassifierOutputs:
    """Each is (rows, classes) in float32. Those that nothing reads are left out of the file.

    `scores` is `decision_function`; with two classes, that is its second column less its first.
    `choice` is given where `predict` is not the most probable class, and is highest at that label.
    `scores_float64`, or else the logits, is given only where the graph works in float64.
    """

    probabilities: Value
    logits: Value
    scores: Value | None = None
    choice: Value | None = None
    scores_float64: Value | None = None

    @classmethod
    def of_logits(cls, logits: Value) -> ClassifierOutputs:
        return cls(logits.op("Softmax", axis=-1), logits, logits)

    @classmethod
    def of_probabilities(cls, probabilities: Value) -> ClassifierOutputs:
        return cls(probabilities, probabilities.op("Max", TINY).op("Log"))
