"""Results as text, CSV, JSON, a Praat TextGrid or Audacity labels, piece by piece."""

import csv
import io
import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from edgecombo_runtime.arrays import Array
from edgecombo_runtime.speech.segments import FRAMES_PER_S
from edgecombo_runtime.text import for_spreadsheet, for_terminal

# Timed rows start with `start_s`, `end_s` and `label`.
Rows = Iterable[Sequence[Any]]


def as_text(columns: Sequence[str], rows: Rows, duration_s: float) -> Iterator[str]:
    for index, row in enumerate(rows):
        if not index:
            yield _text_line(columns)
        yield _text_line(f"{cell:.2f}" if isinstance(cell, float) else cell or "-" for cell in row)


def as_csv(columns: Sequence[str], rows: Rows, duration_s: float) -> Iterator[str]:
    yield _csv_line(columns)
    for row in rows:
        yield _csv_line(map(rounded, row))


def as_json(columns: Sequence[str], rows: Rows, duration_s: float) -> Iterator[str]:
    yield "["
    for index, row in enumerate(rows):
        record = dict(zip(columns, map(rounded, row), strict=True))
        yield f"{',' if index else ''}\n  {json.dumps(record)}"
    yield "\n]\n"


def as_audacity(columns: Sequence[str], rows: Rows, duration_s: float) -> Iterator[str]:
    for start_s, end_s, label, *_ in rows:
        yield f"{start_s:.6f}\t{end_s:.6f}\t{for_terminal(label)}\n"


def as_textgrid(columns: Sequence[str], rows: Rows, duration_s: float) -> Iterator[str]:
    return textgrid({"phones": rows}, duration_s)


def textgrid(tiers: Mapping[str, Rows], duration_s: float) -> Iterator[str]:
    """Praat's long text format."""
    duration_s = duration_s or 1 / FRAMES_PER_S
    filled = {name: _intervals(rows, duration_s) for name, rows in tiers.items()}
    yield (
        'File type = "ooTextFile"\nObject class = "TextGrid"\n\n'
        f"xmin = 0\nxmax = {duration_s:.7f}\ntiers? <exists>\nsize = {len(tiers)}\nitem []:\n"
    )
    for tier, (name, intervals) in enumerate(filled.items(), 1):
        yield (
            f'    item [{tier}]:\n        class = "IntervalTier"\n'
            f"        name = {_quoted(name)}\n        xmin = 0\n        xmax = {duration_s:.7f}\n"
            f"        intervals: size = {len(intervals)}\n"
        )
        for number, (start_s, end_s, text) in enumerate(intervals, 1):
            yield (
                f"        intervals [{number}]:\n            xmin = {start_s:.7f}\n"
                f"            xmax = {end_s:.7f}\n            text = {_quoted(text)}\n"
            )


def _intervals(rows: Rows, duration_s: float) -> list[tuple[float, float, str]]:
    """A tier's intervals must cover the whole time, so gaps are filled."""
    intervals, now = [], 0.0
    for start_s, end_s, label, *_ in [*rows, (duration_s, duration_s, "")]:
        if start_s > now:
            intervals.append((now, start_s, ""))
        now = min(end_s, duration_s)
        if now > start_s:
            intervals.append((start_s, now, label))
    return intervals


def _quoted(text: str) -> str:
    return '"' + for_terminal(text).replace('"', '""') + '"'


WRITERS: dict[str, Callable[[Sequence[str], Rows, float], Iterator[str]]] = {
    "text": as_text,
    "csv": as_csv,
    "json": as_json,
    "audacity": as_audacity,
    "textgrid": as_textgrid,
}


def probabilities_as_csv(labels: Sequence[str], blocks: Iterable[Array]) -> Iterator[str]:
    yield _csv_line(["time_s", *labels])
    frame = 0
    for block in blocks:
        rows = enumerate(_digits(block), frame)
        yield "".join(f"{index / FRAMES_PER_S:.2f},{row}\n" for index, row in rows)
        frame += len(block)


def probabilities_as_json(labels: Sequence[str], blocks: Iterable[Array]) -> Iterator[str]:
    yield f'{{"labels": {json.dumps(labels)}, "frame_s": {1 / FRAMES_PER_S}, "probabilities": ['
    for index, block in enumerate(filter(len, blocks)):
        yield ("," if index else "") + ",".join(f"\n  [{row}]" for row in _digits(block))
    yield "\n]}\n"


def _digits(probabilities: Array) -> list[str]:
    """Each row with six decimals and commas. Formatting each number would outlast the model."""
    millionths = np.rint(np.clip(probabilities, 0, 1) * 1e6).astype(np.uint32)
    text = np.empty((*millionths.shape, 9), np.uint8)
    text[..., 1], text[..., 8], text[:, -1, 8] = ord("."), ord(","), ord("\n")
    for place in (7, 6, 5, 4, 3, 2, 0):
        rest = millionths // 10
        text[..., place], millionths = millionths - rest * 10 + ord("0"), rest
    return text.tobytes().decode().splitlines()


def rounded(cell: Any) -> Any:
    return round(cell, 4) if isinstance(cell, float) else cell


def _text_line(cells: Iterable[str]) -> str:
    return "".join(f"{for_terminal(cell):8} " for cell in cells).rstrip() + "\n"


def _csv_line(cells: Iterable[Any]) -> str:
    line = io.StringIO()
    guarded = (
        for_spreadsheet(for_terminal(cell)) if isinstance(cell, str) else cell for cell in cells
    )
    csv.writer(line).writerow(guarded)
    return line.getvalue()[:-2] + "\n"
