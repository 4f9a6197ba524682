"""A table model's answers against the true labels."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from edgecombo.data.numbers import as_number
from edgecombo.report.errorrate import ErrorRate
from edgecombo.report.outcome import Confusion, Outcome, Table
from edgecombo.table.dataset import TableDataset, spelled_alike
from edgecombo_runtime.arrays import Array
from edgecombo_runtime.table import TableModel


def as_model_labels(typed: Array, labels: Sequence[Any]) -> Array:
    """Cells spelled as `str` spells the model's labels: 1 is 1.0 to a model of numbers."""
    if isinstance(labels[0], str):
        return spelled_alike(typed.tolist(), labels)
    spellings = {str(label).casefold(): str(label) for label in labels}
    values = {float(label): str(label) for label in labels if abs(label) < 2**53}
    cells, places = np.unique(typed, return_inverse=True)
    known = [spellings.get(c.casefold()) or values.get(as_number(c), c) for c in cells.tolist()]
    return np.asarray(np.array(known)[places])


def unseen_label_notes(truth: Array, labels: Array) -> list[str]:
    unseen = truth[~np.isin(truth, labels)]
    if not len(unseen):
        return []
    names = ", ".join(np.unique(unseen)[:10])
    return [
        f"{len(unseen):,} rows have labels that the model never saw ({names}), and count as errors."
    ]


def confusion_of(truth: Array, predicted: Array) -> Confusion:
    labels, indices = np.unique([truth, predicted], return_inverse=True)
    counts = np.zeros((len(labels), len(labels)), int)
    np.add.at(counts, tuple(indices.reshape(2, -1)), 1)
    return Confusion(labels.tolist(), counts)


def add_scores(outcome: Outcome, model: TableModel, data: TableDataset) -> None:
    truth, predicted = (
        as_model_labels(data.labels, model.labels),
        model.predict(data.rows).astype(str),
    )
    labels, wrong = np.array(model.labels).astype(str), truth != predicted
    error = ErrorRate.of(wrong)
    outcome.figures |= {"rows": len(data), "accuracy": 1 - error.rate, **error.figures()}
    outcome.figures["unseen_label_rows"] = int((~np.isin(truth, labels)).sum())
    outcome.notes += unseen_label_notes(truth, labels)
    rows = [_row("all", wrong)]
    for group in [] if data.groups is None else np.unique(data.groups).tolist():
        rows.append(_row(group, wrong[data.groups == group]))
        outcome.group_accuracy[group] = 1 - float(wrong[data.groups == group].mean())
    outcome.figures["group_accuracy"] = outcome.group_accuracy
    outcome.confusion = confusion_of(truth, predicted)
    outcome.figures |= recall_figures(outcome.confusion)
    columns = ["rows", "count", "accuracy", "error", "95% interval"]
    outcome.tables += [Table("Scores", columns, rows), table_by_label(outcome.confusion)]


def recall_figures(confusion: Confusion) -> dict[str, Any]:
    """Each class's recall, and their mean. A class with no rows is left out."""
    classes = zip(
        confusion.labels, confusion.counts.diagonal(), confusion.counts.sum(1), strict=True
    )
    recall = {label: float(right / rows) for label, right, rows in classes if rows}
    return {"recall": recall, "balanced_accuracy": float(np.mean(list(recall.values())))}


def _row(name: str, wrong: Array) -> list[str]:
    error = ErrorRate.of(wrong)
    return [name, f"{error.total:,}", f"{1 - error.rate:.2%}", *error.cells()]


def table_by_label(confusion: Confusion) -> Table:
    counts = confusion.counts
    columns = confusion.labels, counts.diagonal(), counts.sum(axis=0), counts.sum(axis=1)
    rows = [
        [
            label,
            f"{true:,}",
            f"{right / predicted:.2%}" if predicted else "",
            f"{right / true:.2%}" if true else "",
        ]
        for label, right, predicted, true in zip(*columns, strict=True)
    ]
    return Table("By label", ["label", "count", "precision", "recall"], rows)
