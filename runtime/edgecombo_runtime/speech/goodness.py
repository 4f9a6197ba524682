"""Goodness of pronunciation: what the probabilities say about each aligned phone."""

from typing import NamedTuple

import numpy as np

from edgecombo_runtime.arrays import Array
from edgecombo_runtime.speech.alignment import Alignment

# When another sound is tried in a phone's place, its edges may move this many frames.
SLACK_FRAMES = 6
LEAST_FRAMES = 3
# A sound that is held longer than this gives no more evidence.
LONGEST_FRAMES = 25
# Neighbouring frames repeat each other's evidence, so sums over frames are scaled down.
ACOUSTIC_SCALE = 0.15
BLOCK_PHONES = 512
# The phones on either side that stand for how clearly this speaker is heard.
SPEAKER_REACH = 25
POOR_SHORTFALL = -2.0
# A sound that the text lacks is looked for this many frames to either side of each edge.
EXTRA_REACH_FRAMES = 12


class Goodness(NamedTuple):
    """A row for each phone. Every measure is of about unit size.

    `rivals` is the probability of each column in the phone's place. The last column's is that of
    no sound there at all.
    """

    columns: Array
    mean_shortfalls: Array
    own: Array
    context: Array
    rivals: Array


def measure(shortfalls: Array, alignment: Alignment) -> Goodness:
    """`shortfalls` is (frames, columns) from `Curve.shortfalls`; the alignment is not empty."""
    _, _, columns, starts, ends, *_ = alignment
    lengths, rows = ends - starts, np.arange(len(columns))
    frames, firsts = _ranges(starts, lengths)
    spoken = shortfalls[frames]
    own = spoken[np.arange(len(frames)), np.repeat(columns, lengths)]
    odds = np.exp(spoken)
    surest = 1 / odds.sum(axis=1)
    per_frame = np.column_stack([own, np.exp(own) * surest, surest, odds[:, -1] * surest])
    shortfall, probability, sureness, silence = np.add.reduceat(per_frame, firsts).T / lengths
    peak = np.maximum.reduceat(own + np.log(surest), firsts)
    worst = np.minimum.reduceat(own, firsts)

    pauses = np.concatenate([[LONGEST_FRAMES], starts[1:] - ends[:-1], [LONGEST_FRAMES]])
    totals = _replacements(shortfalls, alignment, pauses)
    totals *= (ACOUSTIC_SCALE * np.minimum(LONGEST_FRAMES / lengths, 1))[:, None]
    totals -= totals[rows, columns][:, None]
    rivals = np.exp(totals - totals.max(axis=1, keepdims=True))
    rivals /= rivals.sum(axis=1, keepdims=True)
    totals[rows, columns] = -np.inf
    replaced, dropped = np.arcsinh(totals[:, :-1].max(axis=1)), np.arcsinh(totals[:, -1])
    duration = np.log(np.minimum(lengths, LONGEST_FRAMES) / 8)
    stray_frames = _stray_frames(shortfalls, starts, ends)
    # A long stretch of speech between phones is a word of its own, such as a repeated one.
    is_short = np.interp(stray_frames, [15, LONGEST_FRAMES], [1, 0])
    strays = np.minimum(stray_frames / 3, 2) * is_short
    extra_before, extra_after = _extra_sounds(shortfalls, alignment)
    pauses = np.sqrt(np.minimum(pauses, LONGEST_FRAMES) / LONGEST_FRAMES)

    shared = np.column_stack([shortfall / 2, replaced, 3 * probability - 1.5, duration])
    others = [np.arcsinh(peak), worst / 3, dropped, 4 * sureness - 2, 4 * silence]
    others += [2 * np.sqrt(rivals[rows, columns]) - 1, strays[:-1], strays[1:]]
    others += [extra_before * is_short[:-1], extra_after * is_short[1:], pauses[:-1], pauses[1:]]
    measures = np.column_stack([shared, *others])
    hesitation = np.append(0, pauses[1:-1])
    of_speaker = [measures[:, :-2], 4 * hesitation, duration**2, 4 * (shortfall < POOR_SHORTFALL)]
    context = _context(shared, np.column_stack(of_speaker))
    return Goodness(columns, shortfall, measures, context, rivals)


def measure_alone(shortfalls: Array, column: int) -> Goodness:
    """Of one sound that fills all the frames."""
    # So few frames that no other sound would fit are each counted several times.
    frames = np.repeat(shortfalls, -(-LEAST_FRAMES // len(shortfalls)), axis=0)
    whole = np.array([[0], [0], [column], [0], [len(frames)], [0]])
    return measure(frames, Alignment._make([*whole, 0.0]))


def _stray_frames(shortfalls: Array, starts: Array, ends: Array) -> Array:
    """The frames of speech in each gap around the phones."""
    speech = np.append(0, np.cumsum(shortfalls[:, -1] < POOR_SHORTFALL))
    frames: Array = speech[np.append(starts, len(shortfalls))] - speech[np.append(0, ends)]
    return frames


def _extra_sounds(shortfalls: Array, alignment: Alignment) -> tuple[Array, Array]:
    """How much better the frames fit with one more sound before each phone, and after it."""
    _, _, columns, starts, ends, *_ = alignment
    edges = np.union1d(starts, ends)
    at_start, at_end = np.searchsorted(edges, starts), np.searchsorted(edges, ends)
    before, after = np.full((2, len(edges)), -1)
    before[at_end] = after[at_start] = columns
    spans = np.diff(edges, prepend=0, append=len(shortfalls))
    firsts = edges - np.minimum(spans[:-1] - 2 * (before >= 0), EXTRA_REACH_FRAMES)
    lasts = edges + np.minimum(spans[1:] - 2 * (after >= 0), EXTRA_REACH_FRAMES)
    totals = _best_splits(shortfalls, firsts, lasts, before, after)
    gains = np.maximum(totals[:, :-1].max(axis=1) - totals[:, -1], 0)
    gains = np.arcsinh(2 * ACOUSTIC_SCALE * gains)
    return gains[at_start], gains[at_end]


def _replacements(shortfalls: Array, alignment: Alignment, pauses: Array) -> Array:
    """(phones, columns): the best score of the frames around each phone, had it been each column.

    The last column is for the phone left out, with its neighbours or a pause in its place.
    """
    _, _, columns, starts, ends, *_ = alignment
    lengths = ends - starts
    before = np.where(pauses[:-1], -1, np.roll(columns, 1))
    after = np.where(pauses[1:], -1, np.roll(columns, -1))
    room_before = np.where(pauses[:-1], pauses[:-1], np.roll(lengths, 1) - 2)
    room_after = np.where(pauses[1:], pauses[1:], np.roll(lengths, -1) - 2)
    firsts = np.maximum(starts - np.clip(room_before, 0, SLACK_FRAMES), 0)
    lasts = np.minimum(ends + np.clip(room_after, 0, SLACK_FRAMES), len(shortfalls))
    return _best_splits(shortfalls, firsts, lasts, before, after)


def _best_splits(
    shortfalls: Array, firsts: Array, lasts: Array, before: Array, after: Array
) -> Array:
    """The best split of each window in three: the column before, any one, the column after."""
    blocks = (slice(at, at + BLOCK_PHONES) for at in range(0, len(firsts), BLOCK_PHONES))
    return np.concatenate(
        [_split_block(shortfalls, firsts[b], lasts[b], before[b], after[b]) for b in blocks]
    )


def _split_block(
    shortfalls: Array, firsts: Array, lasts: Array, before: Array, after: Array
) -> Array:
    counts = lasts - firsts + 1
    frames, origins = _ranges(firsts, counts)
    # Row i is the sum up to the start of `frames[i]`, plus a constant for its window.
    sums = np.cumsum(shortfalls[frames - 1], axis=0, dtype=np.float64)
    points = np.arange(len(frames))
    left, right = sums[points, np.repeat(before, counts)], sums[points, np.repeat(after, counts)]
    left -= np.repeat(left[origins], counts)
    right = np.repeat(right[origins + counts - 1], counts) - right
    # Each window is raised above the last, so that one running maximum serves them all.
    steps = np.repeat(np.arange(len(counts)) * 1e9, counts)
    entered = np.maximum.accumulate((left + steps)[:, None] - sums, axis=0)
    sums += (right - steps)[:, None]
    sums[LEAST_FRAMES:] += entered[:-LEAST_FRAMES]
    sums[:LEAST_FRAMES] = -np.inf
    best: Array = np.maximum.reduceat(sums, origins)
    best[:, -1] = np.maximum(best[:, -1], np.maximum.reduceat(left + right, origins))
    return best


def _context(shared: Array, of_speaker: Array) -> Array:
    """Measures of the other phones: the one before, the one after, those near, and all around.

    Words play no part, so that a phone scores the same in a text as in a bare list of phones.
    """
    edge = np.zeros((1, shared.shape[1]))
    before, after = np.concatenate([edge, shared[:-1]]), np.concatenate([shared[1:], edge])
    near, around = _of_others(shared, 3), _of_others(of_speaker, SPEAKER_REACH)
    ones = np.ones((len(shared), 1))
    loneliness = 1 - _of_others(ones, SPEAKER_REACH)
    return np.hstack([before, after, 2 * near, 2 * around, loneliness])


def _of_others(measures: Array, reach: int) -> Array:
    """The mean of the rows within reach of each, with zeros in place of its own."""
    rows = np.arange(len(measures))
    firsts, ends = np.maximum(rows - reach, 0), np.minimum(rows + reach + 1, len(rows))
    sums = np.cumsum(np.vstack([np.zeros(measures.shape[1]), measures]), axis=0)
    means: Array = (sums[ends] - sums[firsts] - measures) / (ends - firsts)[:, None]
    return means


def _ranges(starts: Array, lengths: Array) -> tuple[Array, Array]:
    """Several ranges end to end, and where each begins."""
    origins = np.cumsum(lengths) - lengths
    return np.repeat(starts - origins, lengths) + np.arange(lengths.sum()), origins
