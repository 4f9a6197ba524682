"""Which rows of a table are held out, so that their score is the one that new rows will get."""

from dataclasses import dataclass

import numpy as np
from sklearn.model_selection import GroupKFold

from edgecombo.ensemble.split import equal_rows, hold_out
from edgecombo.options import Options
from edgecombo.table.dataset import TableDataset
from edgecombo.table.dependence import near_copies, runs
from edgecombo_runtime.arrays import Array

HELD_OUT_SHARE, MAX_HELD_OUT = 0.2, 20_000
# A table of at most this many rows is cross-validated if it holds out fewer units than this,
MAX_CROSS_VALIDATED_ROWS, FEW_UNITS = 2000, 100
# or, with class weights, fewer rows of a class than this.
FEW_ROWS = 20


@dataclass(frozen=True)
class TableSplit:
    """Masks and values for every row. Rows of one of the `units` depend on each other.

    `strata` are what group weights go by. `folds` are further rows to score, each held out in turn.
    """

    held: Array
    units: Array | None
    strata: Array | None
    folds: list[Array]
    notes: list[str]


def split_table(data: TableDataset, options: Options) -> TableSplit:
    # Groups that have weights must all be among the held-out rows, so none is held out whole.
    units, strata = (None, data.groups) if options.group_weights else (data.groups, None)
    equal, notes = equal_rows(data.rows), []
    # Small units are drawn class by class.
    by = strata
    if units is None and (units := _runs_in_time(data)) is not None:
        notes.append("Rows follow from their neighbours, so whole runs of them were held out.")
    elif units is None:
        copies = near_copies(data.rows)
        units, by = equal if copies is None else copies, data.labels if strata is None else strata
        if units is not None and len(np.unique(units)) < 0.98 * len(units):
            notes.append("Rows that repeat each other were held out together.")
    share = min(HELD_OUT_SHARE, MAX_HELD_OUT / len(data))
    held = hold_out(data.labels, units, groups=by, share=share, seed=options.seed)
    if units is not None:
        units = np.unique(units, return_inverse=True)[1]
        if np.isin(units[held], units[~held]).any():
            notes = ["No whole group could be spared: the last rows of each class were."]
    folds = _further_folds(data, options, held, units)
    if equal is not None:
        # A group or a run may repeat a row of another.
        held, *folds = (_less_repeats(mask, equal) for mask in (held, *folds))
    return TableSplit(held, units, strata, folds, notes)


def _runs_in_time(data: TableDataset) -> Array | None:
    found = runs(data.rows, data.labels)
    if found is None and data.times is not None:
        order = np.argsort(data.times, kind="stable")
        found = runs(data.rows[order], data.labels[order])
        return None if found is None else found[np.argsort(order)]
    return found


def _further_folds(
    data: TableDataset, options: Options, held: Array, units: Array | None
) -> list[Array]:
    """A few runs or subjects, or a few rows of a rare class, give a score that is mostly luck."""
    units = np.arange(len(data)) if units is None else units
    few_units = len(set(units[held])) < min(FEW_UNITS, held.sum() / 1.5)
    rarest = np.unique(data.labels, return_counts=True)[1].min()
    few_rows = options.class_weights and rarest * HELD_OUT_SHARE < FEW_ROWS
    rest = np.flatnonzero(~held)
    if (
        len(data) > MAX_CROSS_VALIDATED_ROWS
        or not (few_units or few_rows)
        or len(set(units[rest])) < 4
    ):
        return []
    splits = GroupKFold(4).split(rest, groups=units[rest])
    folds = [np.isin(np.arange(len(data)), rest[tested]) for _, tested in splits]
    return [fold for fold in folds if set(data.labels[~fold]) == set(data.labels)]


def _less_repeats(held: Array, equal: Array) -> Array:
    new: Array = held & ~np.isin(equal, equal[~held])
    return new if new.any() else held
