"""The report's plots. Each takes part of an `Outcome` and gives a matplotlib figure."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib import rcParams
from matplotlib.axes import Axes
from matplotlib.colors import PowerNorm
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter
from scipy import signal

from edgecombo.report.outcome import Confusion, ShownUtterance, SizePoint
from edgecombo_runtime.text import for_terminal

# Each plot is drawn at both widths, so that its text can be read on a phone too.
WIDE_INCHES, NARROW_INCHES = 8.0, 4.0
BLUE, ORANGE = "#2166ac", "#d95f02"
# Beyond these, a plot could not be read. Its heading then says what is left out.
MOST_BARS = 40
MOST_CLASSES = 60
MOST_SOUNDS = 24
LONGEST_UTTERANCE_S = 6
MARKERS = "os^DvP<X>ph*"
# A budget this many times the largest file would squeeze the points together.
FARTHEST_BUDGET = 3

STYLE = {
    "axes.spines.right": False,
    "axes.spines.top": False,
    "figure.constrained_layout.use": True,
    "font.size": 9,
    # Labels stay text, for the browser to draw, and are never read as mathematics.
    "svg.fonttype": "none",
    "text.parse_math": False,
}


def bars(shares: Mapping[str, float], meaning: str) -> Figure:
    names = list(shares)
    if len(names) > MOST_BARS:
        meaning += f" (the first {MOST_BARS} of {len(names)})"
        names = names[:MOST_BARS]
    figure, axes = _figure(0.7 + 0.27 * len(names))
    drawn = axes.barh(range(len(names)), [shares[name] for name in names], color=BLUE)
    axes.bar_label(drawn, fmt="{:.1%}", padding=3)
    axes.set_yticks(range(len(names)), _short(names))
    axes.set(xlabel=meaning, xmargin=0.1 if _width() == WIDE_INCHES else 0.3)
    axes.invert_yaxis()
    axes.set_xticks([tick for tick in axes.get_xticks() if 0 <= tick <= min(axes.get_xlim()[1], 1)])
    axes.xaxis.set_major_formatter(PercentFormatter(1, 0))
    return figure


def confusion_matrix(confusion: Confusion) -> Figure:
    totals = confusion.counts.sum(axis=1)
    kept = np.sort(np.argsort(-totals, kind="stable")[:MOST_CLASSES])
    counts, labels = confusion.counts[np.ix_(kept, kept)], _short(confusion.labels[i] for i in kept)
    shares = counts / np.maximum(totals[kept, None], 1)
    narrow = _width() < WIDE_INCHES
    figure, axes = _figure(min(2.5 + 0.25 * len(kept), 4.6 if narrow else 7.2))
    # The root shows rare confusions, which are what a reader looks for.
    image = axes.imshow(shares, cmap="Blues", norm=PowerNorm(0.5, 0, 1), interpolation="none")
    size = min(9, (220 if narrow else 400) / len(kept))
    upright = max(map(len, labels)) <= 2 and len(kept) <= (15 if narrow else 30)
    axes.set_xticks(range(len(kept)), labels, rotation=0 if upright else 90, size=size)
    axes.set_yticks(range(len(kept)), labels, size=size)
    axes.set(xlabel="Answer", ylabel="True label")
    if len(kept) < len(totals):
        axes.set_title(f"The {len(kept)} commonest of {len(totals)} labels")
    if len(kept) <= (10 if narrow else 15):
        for row, column in zip(*np.nonzero(counts), strict=True):
            colour = "white" if shares[row, column] > 0.35 else "black"
            text = f"{counts[row, column]:.0f}"
            axes.text(column, row, text, ha="center", va="center", color=colour, size=7)
    scale: dict[str, Any] = {"location": "bottom", "aspect": 35, "pad": 0.02} if narrow else {}
    figure.colorbar(image, label="Share of the true label", format=PercentFormatter(1, 0), **scale)
    return figure


def speaker_warps(warps: Mapping[str, Mapping[str, float]]) -> Figure:
    """A dot for each speaker, in a row for each group."""
    groups = [group for group in warps if warps[group]][:MOST_BARS]
    medians = {group: float(np.median(list(warps[group].values()))) for group in groups}
    groups.sort(key=medians.__getitem__)
    figure, axes = _figure(1.0 + 0.6 * len(groups))
    for row, group in enumerate(groups):
        values = np.sort(list(warps[group].values()))
        offsets = (np.arange(len(values)) % 7 - 3) * 0.08
        axes.scatter(values, row + offsets, s=16, color=BLUE, alpha=0.7, linewidths=0)
        axes.vlines(medians[group], row - 0.38, row + 0.38, color=ORANGE, linewidth=2)
    names = [
        f"{name} ({len(warps[group])})" for name, group in zip(_short(groups), groups, strict=True)
    ]
    axes.set_yticks(range(len(groups)), names)
    axes.set_xlabel("Warp factor, higher for a longer vocal tract.\nA dot a speaker; bars: medians")
    return figure


def accuracy_by_size(points: Sequence[SizePoint], max_size_bytes: int | None) -> Figure:
    """The names are in a legend, since beside close points they would cover one another."""
    named = sorted(points, key=lambda point: not point.chosen)[: len(MARKERS)]
    named.sort(key=lambda point: point.size_bytes)
    figure, axes = _figure(2.8 + 0.2 * len(named))
    for point in points:
        if point not in named:
            axes.scatter(point.size_bytes / 1000, point.accuracy, s=12, color="grey")
    for point, marker in zip(named, MARKERS, strict=False):
        size_kb, name = point.size_bytes / 1000, _short([point.name])[0]
        axes.scatter(
            size_kb,
            point.accuracy,
            s=90 if point.chosen else 40,
            marker=marker,
            facecolors=ORANGE if point.chosen else "none",
            edgecolors=ORANGE if point.chosen else BLUE,
            label=f"{size_kb:,.0f} kB, {point.accuracy:.1%}: {name}" + " (chosen)" * point.chosen,
        )
    largest_kb = max(point.size_bytes for point in points) / 1000
    if max_size_bytes is not None:
        budget_kb = max_size_bytes / 1000
        label = f"Budget: {budget_kb:,.0f} kB"
        if budget_kb <= FARTHEST_BUDGET * largest_kb:
            axes.axvline(budget_kb, color=ORANGE, linestyle="--", label=label)
            largest_kb = max(largest_kb, budget_kb)
        else:
            axes.plot([], [], linestyle="none", label=f"{label}, far to the right")
    # At least a point either way, so that no two ticks round to the same figure.
    accuracies = [point.accuracy for point in points]
    margin = max(0.01, 0.15 * (max(accuracies) - min(accuracies)))
    axes.set(xlabel="File size (kB)", xlim=(0, 1.1 * largest_kb), ylabel="Held-out accuracy")
    axes.set_ylim(min(accuracies) - margin, min(max(accuracies) + margin, 1 + margin / 5))
    axes.locator_params(nbins=5, steps=[1, 2, 5, 10])
    axes.yaxis.set_major_formatter(PercentFormatter(1, 1))
    figure.legend(loc="outside lower left", frameon=False)
    return figure


def utterance(spoken: ShownUtterance) -> Figure:
    """The spectrogram over the probabilities of the leading sounds, in the order of their peaks."""
    rate = spoken.sample_rate
    probabilities = spoken.probabilities[: LONGEST_UTTERANCE_S * 100]
    duration_s = len(probabilities) / 100
    samples = spoken.samples[: round(duration_s * rate)].astype(np.float64)
    transform = signal.ShortTimeFFT.from_window("hann", rate, rate // 100, rate // 130, mfft=512)
    emphasised = np.pad(np.diff(samples, prepend=0), (0, max(rate // 100 - len(samples), 0)))
    decibels = 10 * np.log10(transform.spectrogram(emphasised) + 1e-20)

    peaks = probabilities.max(axis=0)
    leading = np.argsort(-peaks)[: np.clip((peaks > 0.3).sum(), 6, MOST_SOUNDS)]
    leading = leading[np.argsort(probabilities[:, leading].argmax(axis=0), kind="stable")]
    heights = [1.7, 0.15 * len(leading)]
    figure = Figure(figsize=(_width(), sum(heights) + 0.6))
    above, below = figure.subplots(2, sharex=True, height_ratios=heights)
    limits = {"vmin": decibels.max() - 60, "aspect": "auto", "origin": "lower"}
    above.imshow(
        decibels, "magma", extent=(*transform.extent(len(emphasised))[:2], 0, rate / 2000), **limits
    )
    above.set_ylabel("kHz")
    extent = (0, duration_s, len(leading) - 0.5, -0.5)
    rows = probabilities[:, leading].T
    image = below.imshow(
        rows, "Blues", vmin=0, vmax=1, aspect="auto", extent=extent, interpolation="nearest"
    )
    below.set_yticks(range(len(leading)), _short(spoken.labels[i] for i in leading), size=8)
    below.set(xlabel="Seconds", xlim=(0, duration_s))
    figure.colorbar(image, label="Probability", pad=0.01)
    return figure


def _width() -> float:
    return float(rcParams["figure.figsize"][0])


def _figure(height_inches: float) -> tuple[Figure, Axes]:
    figure = Figure(figsize=(_width(), height_inches))
    return figure, figure.add_subplot()


def _short(names: Iterable[object]) -> list[str]:
    shown = map(for_terminal, names)
    most = 28 if _width() == WIDE_INCHES else 18
    return [n if len(n) <= most else f"{n[: most - 1]}\N{HORIZONTAL ELLIPSIS}" for n in shown]
