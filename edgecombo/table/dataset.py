"""Which of a table's columns are features, labels and groups."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple
from unicodedata import normalize

import numpy as np

from edgecombo.data.tables import TextTable, read_table
from edgecombo.options import Options, check_group_weights
from edgecombo_runtime.arrays import Array
from edgecombo_runtime.errors import InputError
from edgecombo_runtime.table import MAX_FEATURE

MAX_CLASSES = 1000
ROW_NAMES = {"id", "index", "row"}


@dataclass(frozen=True)
class TableDataset:
    """`units` are held out whole; `strata` are what group weights go by."""

    rows: Array
    labels: Array
    columns: list[str]
    label: str
    units: Array | None = None
    strata: Array | None = None
    notes: list[str] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.rows)

    def part(self, rows: Array) -> "TableDataset":
        return replace(
            self,
            rows=self.rows[rows],
            labels=self.labels[rows],
            units=None if self.units is None else self.units[rows],
            strata=None if self.strata is None else self.strata[rows],
        )


class TableSchema(NamedTuple):
    """What a model reads: `width` features, by name if it has `columns`."""

    columns: list[str] | None
    width: int
    label: str

    @classmethod
    def of(cls, model: Any) -> "TableSchema":
        return cls(model.columns, model.width, model.metadata.get("label", "label"))


def read_training_table(path: Path, options: Options) -> TableDataset:
    label = options.label or "label"
    table = read_table(path, [label])
    labels = _labels(table, label)
    _check_classes(table, label, labels)
    columns = table.others(label, options.group, *options.ignore)
    rows = _features(table, columns, "; fix it, or leave the column out with --ignore")
    kept = [place for place, name in enumerate(columns) if not _numbers_rows(name, rows[:, place])]
    if not kept:
        raise InputError(f"{path} has no feature columns beside {label!r}")
    if not np.ptp(rows[:, kept], axis=0).any():
        raise InputError(f"{path}: every row has the same features, so there is nothing to learn")
    features = [columns[place] for place in kept]
    notes = table.notes + [
        f"The column {name!r} only numbers the rows, and is not used as a feature."
        for name in sorted(set(columns) - set(features))
    ]
    classes, counts = np.unique(labels, return_counts=True)
    if lone := classes[counts == 1].tolist():
        notes.append(f"Labels with one row only, perhaps mistyped: {', '.join(lone[:10])}.")
    if options.group_weights and not options.group:
        raise InputError("--group-weights needs --group COLUMN")
    groups = np.array(table.text(options.group)) if options.group else None
    check_group_weights(options.group_weights, [] if groups is None else groups)
    # Groups that have weights must all be among the held-out rows, so none is held out whole.
    units, strata = (None, groups) if options.group_weights else (groups, None)
    name = table.columns[table.index(label)]
    return TableDataset(rows[:, kept], labels, features, name, units, strata, notes)


def read_test_table(path: Path, schema: TableSchema, options: Options) -> TableDataset:
    """Labelled rows with the columns that a model reads, in its order."""
    label = options.label or schema.label
    table = read_table(path, [label])
    labels = _labels(table, label)
    columns = _model_columns(table, schema, label, options.group, *options.ignore)
    strata = np.array(table.text(options.group)) if options.group else None
    return TableDataset(
        _features(table, columns), labels, columns, label, None, strata, table.notes
    )


def read_rows(path: Path, schema: TableSchema) -> tuple[Array, list[str]]:
    """The features that a model takes, and notes on what was passed over."""
    label = schema.label
    table = read_table(path, schema.columns or [label])
    columns = _model_columns(table, schema, label if label in table else None)
    return _features(table, columns), table.notes


def spelled_alike(labels: Sequence[str], known: Sequence[str] = ()) -> Array:
    """An accent may be stored in its letter or after it. The spelling met first stands for both."""
    first: dict[str, str] = {}
    spellings = dict.fromkeys([*known, *labels])
    chosen = {label: first.setdefault(normalize("NFC", label), label) for label in spellings}
    return np.array([chosen[label] for label in labels])


def _model_columns(table: TextTable, schema: TableSchema, *others: str | None) -> list[str]:
    if schema.columns:
        return schema.columns
    columns = table.others(*others)
    numeric = all(name.lstrip("+-.")[:1].isdigit() for name in columns)
    if numeric and columns != [str(place) for place in range(len(columns))]:
        raise InputError(f"{table.path} starts with numbers: add a header line that names them")
    if len(columns) != schema.width:
        raise InputError(
            f"{table.path} has {len(columns)} feature columns, and the model takes {schema.width}"
        )
    return columns


def _labels(table: TextTable, label: str) -> Array:
    try:
        table.index(label)
    except InputError as error:
        raise InputError(f"{error}; name the column of labels with --label") from error
    return spelled_alike(table.text(label))


def _features(table: TextTable, columns: list[str], advice: str = "") -> Array:
    try:
        rows = table.numbers(columns)
    except InputError as error:
        raise InputError(f"{error}{advice}") from error
    for row, column in np.argwhere(np.abs(rows) >= MAX_FEATURE)[:1]:
        raise table.error(row, f"{rows[row, column]:g} in {columns[column]!r} is too large")
    return rows


def _check_classes(table: TextTable, label: str, labels: Array) -> None:
    classes = len(np.unique(labels))
    if classes == 1:
        raise InputError(f"{table.path}: every {label!r} is {str(labels[0])!r}; two are needed")
    if classes > min(MAX_CLASSES, 0.75 * len(labels)):
        raise InputError(
            f"{table.path}: {label!r} has {classes:,} different values in {len(labels):,} rows. "
            f"A classifier needs several rows a class, and at most {MAX_CLASSES:,} classes"
        )


def _numbers_rows(name: str, values: Array) -> bool:
    """In a table sorted by label such a column gives the answer away, and fails on the device."""
    counts_up = len(values) >= 20 and (np.diff(values) == 1).all()
    return bool(counts_up or (name.lower() in ROW_NAMES and len(np.unique(values)) == len(values)))
