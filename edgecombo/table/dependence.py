"""Finding rows that give each other away, and so must be held out together."""

import numpy as np
from scipy.sparse.csgraph import connected_components
from scipy.stats import rankdata
from sklearn.neighbors import NearestNeighbors

from edgecombo_runtime.arrays import Array

MIN_ROWS = 60
# Only so many rows and columns are examined.
MAX_ROWS, MAX_COLUMNS = 50_000, 64
# A feature drifts if neighbouring rows differ by under this share of what distant rows do.
DRIFT = 0.5
# A log may interleave the rows of up to this many sensors.
MAX_INTERLEAVED = 4
# A held-out run is this many times as long as the lag over which features stay correlated.
RUN_MEMORIES = 8
MIN_RUNS = 25
# A near copy is this many times closer than a row's twentieth neighbour.
COPY_RATIO, COPY_NEIGHBOURS = 10, 20


def runs(rows: Array, labels: Array) -> Array | None:
    """Each row's run, if rows follow from their neighbours, as in the log of a slow sensor.

    A run ends where the label changes, so that no episode is on both sides of a split.
    """
    classes = np.unique(labels, return_inverse=True)[1]
    memory = _memory(_columns(rows[:MAX_ROWS]), classes[:MAX_ROWS])
    if memory is None:
        return None
    length = min(RUN_MEMORIES * memory, len(rows) // MIN_RUNS)
    changes = np.flatnonzero(np.diff(classes)) + 1
    cuts, sizes = [0], np.bincount(classes)
    for start, stop in zip([0, *changes], [*changes, len(rows)], strict=True):
        if start - cuts[-1] >= length:
            cuts.append(start)
        # A stretch with most of its class's rows is cut, so that its end can be held out.
        if stop - start > sizes[classes[start]] / 2:
            cuts.append(stop - (stop - start) // 5)
    return np.searchsorted(cuts, np.arange(len(rows)), side="right")


def near_copies(rows: Array) -> Array | None:
    """Each row's family, if many rows are others with a little noise added."""
    values = _columns(rows)
    if not MIN_ROWS <= len(values) <= MAX_ROWS:
        return None
    # Without three features of many values, rows lie close by chance.
    if sum(len(np.unique(column)) > COPY_NEIGHBOURS for column in values.T) < 3:
        return None
    values, places = np.unique(values / values.std(axis=0), axis=0, return_inverse=True)
    if len(values) < MIN_ROWS:
        return None
    index = NearestNeighbors(n_neighbors=COPY_NEIGHBOURS + 1, algorithm="brute").fit(values)
    distances, _ = index.kneighbors(values[:: -(-len(values) // 300)])
    radius = np.median(distances[:, -1]) / COPY_RATIO
    if (distances[:, 1] < np.minimum(radius, distances[:, -1] / COPY_RATIO)).mean() < 0.25:
        return None
    families: Array = connected_components(index.radius_neighbors_graph(radius=2 * radius))[1]
    return np.asarray(families[places.ravel()])


def _columns(rows: Array) -> Array:
    values = np.nan_to_num(rows[:, :: -(-rows.shape[1] // MAX_COLUMNS)].astype(np.float64))
    return values[:, np.ptp(values, axis=0) > 0]


def _memory(values: Array, classes: Array) -> int | None:
    """For how many rows the drifting features keep their value. None if none drifts."""
    if len(values) < MIN_ROWS or not values.size:
        return None
    by_class = np.argsort(classes, kind="stable")
    ranks, classes = rankdata(values, axis=0)[by_class] / len(values), classes[by_class]
    ranks = _less_sorting(ranks, classes)

    def squares(lag: int) -> Array:
        alike = classes[lag:] == classes[:-lag]
        return np.asarray(np.square(ranks[lag:] - ranks[:-lag])[alike])

    far = max(1, int(np.bincount(classes).max()) // 3)
    distant = squares(far)
    if far <= 2 * MAX_INTERLEAVED:
        return None
    # A feature that seldom changes is no evidence of drift.
    level = np.where((distant > 1e-12).sum(axis=0) >= 20, distant.mean(axis=0), 0)
    near = np.min([squares(lag).mean(axis=0) for lag in range(1, MAX_INTERLEAVED + 1)], axis=0)
    drifting = near < DRIFT * level
    if not drifting.any():
        return None
    lag = MAX_INTERLEAVED
    while lag < far and np.median(squares(lag).mean(axis=0)[drifting] / level[drifting]) < 0.75:
        lag *= 2
    return lag


def _less_sorting(ranks: Array, classes: Array) -> Array:
    """What is left of each feature beyond the columns that the table was sorted by."""
    steps, tied = np.diff(ranks, axis=0), np.diff(classes) == 0
    keys = np.zeros(ranks.shape[1], bool)
    while tied.any():
        up, down = (steps[tied] > 0).any(axis=0), (steps[tied] < 0).any(axis=0)
        if not (up ^ down).any():
            break
        keys |= up ^ down
        tied &= ~steps[:, up ^ down].any(axis=1)
    if not keys.any():
        return ranks
    residuals = np.empty_like(ranks)
    for own in np.split(np.arange(len(ranks)), np.flatnonzero(np.diff(classes)) + 1):
        powers = np.hstack([ranks[own][:, keys] ** power for power in range(4)])
        residuals[own] = ranks[own] - powers @ np.linalg.lstsq(powers, ranks[own], rcond=None)[0]
    # A feature that the keys all but determine has only the error of that fit left.
    return np.where(residuals.var(axis=0) > 0.05 * ranks.var(axis=0), residuals, 0)
