"""Which of a table's columns are features, labels and groups."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from unicodedata import normalize

import numpy as np

from edgecombo.data.order import Column, is_id, order_note, read_columns, tells_time
from edgecombo.data.tables import TextTable, read_table
from edgecombo.options import Options, check_group_weights
from edgecombo.table.columns import TableSchema, categories_of, read_features
from edgecombo_runtime.arrays import Array
from edgecombo_runtime.errors import InputError

MAX_CLASSES = 1000
# An ID column sets the groups if it has this many values.
MIN_GROUPS = 5
TOTALS = ("total", "totals", "grand total", "sum")


@dataclass(frozen=True)
class TableDataset:
    """`rows` are as a graph takes them. `groups` are held out whole, unless they have weights.

    `times` tell the order in which the rows were recorded, if a column does.
    """

    rows: Array
    labels: Array
    schema: TableSchema
    notes: list[str]
    groups: Array | None = None
    times: Array | None = None

    def __len__(self) -> int:
        return len(self.rows)


def read_training_table(path: Path, options: Options) -> TableDataset:
    label = options.label or "label"
    table = read_table(path, [label], encoding=options.encoding)
    labels = _labels(table, label)
    _check_classes(table, label, labels)
    columns = read_columns(table, table.others(label, options.group, *options.ignore))
    kept = {table.columns[table.index(name)] for name in options.keep}
    ids = [each for each in columns if each.name not in kept and is_id(each)]
    times = [each for each in columns if each.name not in kept and tells_time(each)]
    unused = list(dict.fromkeys(each.name for each in times + ids))
    notes = table.notes + ([order_note(unused)] if unused else [])
    features = _feature_columns(table, [c for c in columns if c.name not in unused], kept, notes)
    if not features:
        raise InputError(" ".join([f"{path} has no feature columns beside {label!r}.", *notes]))
    name, everywhere = table.columns[table.index(label)], list(range(len(features)))
    schema = TableSchema(list(features), list(features.values()), everywhere, name)
    try:
        rows = read_features(table, list(features), schema)
    except InputError as error:
        raise InputError(f"{error}; fix it, or leave the column out with --ignore") from error
    if (np.isnan(rows) == np.isnan(rows[0])).all() and not (np.abs(rows - rows[0]) > 0).any():
        raise InputError(f"{path}: every row has the same features, so there is nothing to learn")
    texts = [place for place in everywhere if schema.categories[place]]
    if texts:
        notes.append(f"Read as categories: {', '.join(n for n in features if features[n])}.")
    if not np.isnan(np.delete(rows, texts, axis=1)).any():
        schema = schema._replace(gaps=texts)
    classes, counts = np.unique(labels, return_counts=True)
    if lone := classes[counts == 1].tolist():
        notes.append(f"Labels with one row only, perhaps mistyped: {', '.join(lone[:10])}.")
    groups = _groups(table, options, ids, notes)
    return TableDataset(rows, labels, schema, notes, groups, times[0].values if times else None)


def read_test_table(path: Path, schema: TableSchema, options: Options) -> TableDataset:
    """Labelled rows with the columns that a model reads, in its order."""
    label = options.label or schema.label
    table = read_table(path, [label], encoding=options.encoding)
    labels = _labels(table, label)
    columns = _model_columns(table, schema, label, options.group, *options.ignore)
    groups = np.array(table.text(options.group)) if options.group else None
    return TableDataset(read_features(table, columns, schema), labels, schema, table.notes, groups)


def read_rows(path: Path, schema: TableSchema, encoding: str | None) -> tuple[Array, list[str]]:
    """The features that a model takes, and notes on what was passed over."""
    table = read_table(path, schema.columns or [schema.label], encoding=encoding)
    columns = _model_columns(table, schema, schema.label if schema.label in table else None)
    _refuse_totals_and_units(table)
    return read_features(table, columns, schema), table.notes


def _refuse_totals_and_units(table: TextTable) -> None:
    """With no label to miss, these rows of a spreadsheet would pass for rows with gaps."""
    first = table.text(table.columns[0], allow_empty=True)
    if first[-1].lower().rstrip(":") in TOTALS and first.count(first[-1]) == 1:
        raise table.error(len(table) - 1, "this looks like a row of totals: remove it")
    # Any other unit is text among numbers, which is refused later.
    if set(table.row(0)) <= {"", "-"} and all(
        "-" not in table.row(row) for row in range(1, len(table))
    ):
        raise table.error(0, "this looks like a row of units: remove it")


def spelled_alike(labels: Sequence[str], known: Sequence[str] = ()) -> Array:
    """An accent may be stored in its letter or after it. The spelling met first stands for both."""
    first: dict[str, str] = {}
    spellings = dict.fromkeys([*known, *labels])
    chosen = {label: first.setdefault(normalize("NFC", label), label) for label in spellings}
    return np.array([chosen[label] for label in labels])


def _feature_columns(
    table: TextTable, columns: list[Column], kept: set[str], notes: list[str]
) -> dict[str, list[str] | None]:
    """Each usable column's categories, or None for numbers."""
    found = {
        each.name: [] if np.isnan(each.values).all() else categories_of(each) for each in columns
    }
    if unusable := [name for name, categories in found.items() if categories == []]:
        if asked := kept.intersection(unusable):
            raise InputError(f"{table.path}: {min(asked)!r} holds neither numbers nor categories")
        notes.append(f"Not used, as empty or free text: {', '.join(map(repr, unusable))}.")
    return {name: categories for name, categories in found.items() if categories != []}


def _groups(
    table: TextTable, options: Options, ids: list[Column], notes: list[str]
) -> Array | None:
    if options.group:
        groups = np.array(table.text(options.group))
        check_group_weights(options.group_weights, groups)
        return groups
    if options.group_weights:
        raise InputError("--group-weights needs --group COLUMN")
    counts = {len(np.unique(each.values)): each for each in ids}
    if not (shared := [count for count in counts if MIN_GROUPS <= count < len(table)]):
        return None
    coarsest = counts[min(shared)]
    notes.append(f"Rows with the same {coarsest.name!r} were held out together.")
    return coarsest.values


def _model_columns(table: TextTable, schema: TableSchema, *others: str | None) -> list[str]:
    if schema.columns:
        return schema.columns
    columns, width = table.others(*others), len(schema.categories)
    numeric = all(name.lstrip("+-.")[:1].isdigit() for name in columns)
    if numeric and columns != [str(place) for place in range(len(columns))]:
        raise InputError(f"{table.path} starts with numbers: add a header line that names them")
    if len(columns) != width:
        raise InputError(
            f"{table.path} has {len(columns)} feature columns, and the model takes {width}"
        )
    return columns


def _labels(table: TextTable, label: str) -> Array:
    try:
        table.index(label)
    except InputError as error:
        raise InputError(f"{error}; name the column of labels with --label") from error
    return spelled_alike(table.text(label))


def _check_classes(table: TextTable, label: str, labels: Array) -> None:
    classes = len(np.unique(labels))
    if classes == 1:
        raise InputError(f"{table.path}: every {label!r} is {str(labels[0])!r}; two are needed")
    if classes > min(MAX_CLASSES, 0.75 * len(labels)):
        raise InputError(
            f"{table.path}: {label!r} has {classes:,} different values in {len(labels):,} rows. "
            f"A classifier needs several rows a class, and at most {MAX_CLASSES:,} classes"
        )
