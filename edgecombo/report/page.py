"""An `Outcome` as one HTML page that needs no network and runs no script."""

import io
import os
import warnings
from collections.abc import Iterator
from importlib.resources import files
from pathlib import Path

import jinja2
import matplotlib.style
import numpy as np
from markupsafe import Markup
from matplotlib.figure import Figure

from edgecombo.report import figures
from edgecombo.report.outcome import Confusion, Outcome, Table
from edgecombo_runtime.files import write_atomically
from edgecombo_runtime.text import for_terminal

LISTED_CONFUSIONS = 10


def write_page(outcome: Outcome, path: str | os.PathLike[str]) -> None:
    with matplotlib.style.context(["default", figures.STYLE]), warnings.catch_warnings():
        # The browser draws the text, and has fonts that matplotlib lacks.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        wide, narrow = (_drawn(outcome, w) for w in (figures.WIDE_INCHES, figures.NARROW_INCHES))
    plots = [(*plot, svg) for plot, (_, svg, _) in zip(wide, narrow, strict=True)]
    environment = jinja2.Environment(autoescape=True, trim_blocks=True)
    environment.filters["text"] = for_terminal
    template = files("edgecombo.report").joinpath("page.html").read_text(encoding="utf-8")
    page = environment.from_string(template).render(outcome=outcome, plots=plots)
    write_atomically(Path(path), page.encode())


def _drawn(outcome: Outcome, width_inches: float) -> list[tuple[str, Markup, Table | None]]:
    with matplotlib.rc_context({"figure.figsize": (width_inches, width_inches)}):
        return [
            (title, _svg(figure, f"{title} {width_inches}"), table)
            for title, figure, table in _plots(outcome)
        ]


def _plots(outcome: Outcome) -> Iterator[tuple[str, Figure, Table | None]]:
    """Each plot that the outcome has data for: its title, and a table of its details."""
    if outcome.utterance and len(outcome.utterance.probabilities):
        title = f"One utterance: {outcome.utterance.name}"
        if len(outcome.utterance.probabilities) > figures.LONGEST_UTTERANCE_S * 100:
            title += f" (its first {figures.LONGEST_UTTERANCE_S} s)"
        yield title, figures.utterance(outcome.utterance), None
    if len(outcome.member_weights) > 1:
        yield "Members' weights", figures.bars(outcome.member_weights, "Weight"), None
    if len(outcome.group_accuracy) > 1:
        yield "Scores by group", figures.bars(outcome.group_accuracy, "Accuracy"), None
    if confusion := outcome.confusion:
        yield "Confusion matrix", figures.confusion_matrix(confusion), _worst(confusion)
    if any(outcome.speaker_warps.values()):
        rows = [
            (speaker, group, f"{warp:.3f}")
            for group, warps in outcome.speaker_warps.items()
            for speaker, warp in warps.items()
        ]
        table = Table("Each speaker's warp", ("Speaker", "Group", "Warp"), rows)
        yield "Warps by speaker", figures.speaker_warps(outcome.speaker_warps), table
    if outcome.sizes:
        figure = figures.accuracy_by_size(outcome.sizes, outcome.max_size_bytes)
        yield "Accuracy against size", figure, None


def _worst(confusion: Confusion) -> Table | None:
    counts, labels = confusion.counts, confusion.labels
    errors = [(int(counts[i, j]), i, j) for i, j in zip(*np.nonzero(counts), strict=True) if i != j]
    rows = [
        (labels[i], labels[j], f"{count:,}", f"{count / counts[i].sum():.1%}")
        for count, i, j in sorted(errors, key=lambda error: -error[0])[:LISTED_CONFUSIONS]
    ]
    columns = ("True label", "Answer", "Count", "Share of the true label")
    return Table("The commonest confusions", columns, rows) if rows else None


def _svg(figure: Figure, salt: str) -> Markup:
    """Matplotlib escapes the text inside it. The salt keeps the ids of two plots apart."""
    text = io.StringIO()
    unsigned = dict.fromkeys(["Creator", "Date", "Format", "Type"])
    with matplotlib.rc_context({"svg.hashsalt": for_terminal(salt)}):
        figure.savefig(text, format="svg", dpi=150, metadata=unsigned)
    svg = text.getvalue()
    return Markup(svg[svg.index("<svg") :])
