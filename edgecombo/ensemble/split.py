"""Choosing the rows that members do not train on."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from edgecombo_runtime.arrays import Array


def hold_out(
    truth: ArrayLike,
    units: ArrayLike | None = None,
    *,
    groups: ArrayLike | None = None,
    share: float = 0.15,
    seed: int | None = 0,
) -> Array:
    """A mask of about `share` of the rows, which leaves most of every class in training.

    Rows of one unit (a speaker or a sequence) stay together, and units are drawn evenly from
    the rows' `groups`. Where no unit can be spared, the last rows of each class are held out,
    since neighbouring rows resemble each other. Without units, rows are drawn class by class.
    The mask is empty only if no class has two rows.
    """
    classes = _indices(truth)
    random = np.random.default_rng(seed)
    if units is None:
        return _last_of_each_class(classes, random.permutation(len(classes)), share)
    row_groups = np.zeros(len(classes), int) if groups is None else _indices(groups)
    held = _whole_units(classes, _indices(units), row_groups, share, random)
    return held if held.any() else _last_of_each_class(classes, np.arange(len(classes)), share)


def equal_rows(rows: Any) -> Array | None:
    """The same number for rows that are equal, or None if no row is another's copy.

    Where features have so few values that rows are equal by chance, new rows will repeat them too,
    and they are no copies.
    """
    import pandas as pd  # Speech and taggers share this module, and do without pandas.

    frame = pd.DataFrame(rows)
    frame = frame.set_axis(range(frame.shape[1]), axis=1)
    frame = frame.astype({name: str for name in frame if frame[name].dtype == object})
    numbers, distinct = pd.factorize(pd.util.hash_pandas_object(frame, index=False))
    if len(distinct) == len(frame):
        return None
    chance = np.prod([np.square(frame[c].value_counts(True, dropna=False)).sum() for c in frame])
    return np.asarray(numbers) if chance * len(distinct) < 0.1 else None


def _indices(values: ArrayLike) -> Array:
    return np.unique(values, return_inverse=True)[1]


def _members_of_each(indices: Array) -> list[Array]:
    return np.split(np.argsort(indices, kind="stable"), np.cumsum(np.bincount(indices))[:-1])


def _last_of_each_class(classes: Array, order: Array, share: float) -> Array:
    sizes = np.bincount(classes)
    counts = np.minimum(np.rint(share * sizes).astype(int), sizes - 1)
    if not counts.any():
        counts = (sizes > 1).astype(int)
    held = np.zeros(len(classes), bool)
    for rows, count in zip(_members_of_each(classes[order]), counts, strict=True):
        held[order[rows[len(rows) - count :]]] = True
    return held


def _whole_units(
    classes: Array, units: Array, groups: Array, share: float, random: np.random.Generator
) -> Array:
    rows_of_unit = _members_of_each(units)
    group_of_unit = groups[[rows[0] for rows in rows_of_unit]]
    # Each group's units are spread evenly through the order, so its first n are stratified.
    place = np.empty(len(rows_of_unit))
    for members in _members_of_each(group_of_unit):
        place[members] = random.permutation(len(members)) / max(len(members), 1)
    sizes = np.bincount(classes)
    spare = np.minimum(sizes * max(share, 0.5), sizes - 1)
    held = np.zeros(len(classes), bool)
    wanted = share * len(classes)
    for unit in np.argsort(place, kind="stable"):
        rows = rows_of_unit[unit]
        counts = np.bincount(classes[rows], minlength=len(spare))
        if wanted > 0 and (counts <= spare).all():
            held[rows] = True
            spare -= counts
            wanted -= len(rows)
    return held
