"""What the held-out rows decide: which members stay, and whether int8 will do."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from edgecombo.budget.cost import price
from edgecombo.budget.fitting import Candidate
from edgecombo.ensemble.classifier import EnsembleClassifier
from edgecombo.pipeline import Selection
from edgecombo.table.validation import TableEnsemble, TableValidation, clearly_worse
from edgecombo_export.draft import Draft
from edgecombo_runtime.arrays import Array
from edgecombo_runtime.errors import ExportError
from edgecombo_runtime.table import TableModel

# A member with less than this share of the mean weight may be dropped.
IDLE_WEIGHT = 0.5
# How often int8 must give float's label on held-out rows: well above what a written file needs.
MIN_AGREEMENT = 0.95


@dataclass(frozen=True, kw_only=True)
class TableCandidate(Candidate):
    """A file that could be written, with the held-out scores of its first-trained members.

    `predicted` is its label for each of those rows, and `agreement` how often that is float's too.
    `int8_loss` is the accuracy that it has less than float. It is `usable` if int8 keeps float's
    labels, and the probability of every class.
    """

    ensemble: TableEnsemble
    draft: Draft[TableModel]
    predicted: Array
    agreement: float
    int8_loss: float
    usable: bool


TableSelection = Selection[TableEnsemble, TableCandidate]


def adds_nothing(
    validation: TableValidation, fewer: TableEnsemble, before: TableEnsemble, combiner: str
) -> bool:
    """Whether the member left out clearly does harm, or does no good and has next to no weight.

    A gain within chance is not enough: on a few hundred rows it would drop useful members.
    """
    with_it, without = (validation.losses([*e.members.values()], combiner) for e in (before, fewer))
    weights = dict(zip(before.members, before.first.weights_, strict=True))
    (name,) = before.members.keys() - fewer.members.keys()
    idle = weights[name] * len(weights) < IDLE_WEIGHT and without.mean() <= with_it.mean()
    return bool(idle or clearly_worse(with_it, without))


def score_file(
    validation: TableValidation, ensemble: TableEnsemble, precision: str
) -> TableCandidate:
    rows, first = validation.rows[validation.split.held], ensemble.first
    scores = in_float = validation.draft(first, "float32", sketch=True).load().predict_proba(rows)
    if precision == "int8":
        scores = validation.draft(first, precision).load().predict_proba(rows)
    draft = validation.draft(ensemble.final, precision)
    int8, accuracy = draft.metadata["precision"] == "int8", validation.accuracy(scores)
    agreement = float(np.mean(scores.argmax(axis=1) == in_float.argmax(axis=1)))
    return TableCandidate(
        f"{describe_members(ensemble.final)}, {draft.metadata['precision']}",
        price(draft, validation.options.budget),
        accuracy,
        int8,
        ensemble=ensemble,
        draft=draft,
        predicted=validation.classes[scores.argmax(axis=1)],
        agreement=agreement,
        int8_loss=validation.accuracy(in_float) - accuracy,
        usable=agreement >= MIN_AGREEMENT and (not int8 or _verifies(draft)),
    )


def _verifies(draft: Draft[TableModel]) -> bool:
    try:
        draft.verify(draft.load())
    except ExportError:
        return False
    return True


def describe_members(ensemble: EnsembleClassifier) -> str:
    """Such as "3 mlp + svm"."""
    counted = Counter(name.partition("-")[0] for name in ensemble.members_)
    return " + ".join(kind if count == 1 else f"{count} {kind}" for kind, count in counted.items())
