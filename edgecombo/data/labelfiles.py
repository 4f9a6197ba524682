"""Timed labels or a transcript, from TextGrid, .phn, HTK .lab, Audacity and CTM files.

To add a format that lies beside its audio, write a reader and add a row to `READERS`.
"""

import math
import re
from collections.abc import Callable, Iterator
from pathlib import Path

from edgecombo.data.recording import ReadOptions, TimedLabel, Track, is_silence
from edgecombo.data.textgrids import textgrid_tracks
from edgecombo_runtime.errors import InputError
from edgecombo_runtime.inputs import read_text
from edgecombo_runtime.speech.audiofile import AudioFile

MAX_FILE_BYTES = 200_000_000
HTK_UNITS_PER_S = 10_000_000

# Segments by recording and channel.
Ctm = dict[str, dict[str, list[TimedLabel]]]

_AUDACITY_LINE = re.compile(r"[\d.,]+\t[\d.,]+(\t|$)|[\d.,]+ +\d*[.,]\d+( |$)")
# HTK writes a phone with its neighbours as `left-phone+right`, and either may be missing.
_TRIPHONE = re.compile(r"[^\s+-]+-([^\s+-]+)\+\S+")
_BIPHONE = re.compile(r"[^\s+-]+-([^\s+-]+)|([^\s+-]+)\+[^\s+-]+")
# Kaldi marks where in its word a phone stands.
_WORD_POSITION = re.compile(r"(?<=.)_[BIES]$")
_NUMBER = re.compile(r"[+-]?(?:\d+(?:[.,]\d*)?|[.,]\d+)(?:[eE][+-]?\d+)?")


def read_textgrid(path: Path, audio: AudioFile, options: ReadOptions) -> list[Track]:
    text = read_text(path, MAX_FILE_BYTES, encoding=options.encoding)
    return textgrid_tracks(path, text, audio, options)


def read_phn(path: Path, audio: AudioFile, options: ReadOptions) -> list[Track]:
    lines = numbered_lines(path, options.encoding)
    rows = [_timed(path, number, line.split(None, 2)) for number, line in lines]
    return [Track(_in_seconds(path, rows, audio, audio.sample_rate), [])]


def read_lab(path: Path, audio: AudioFile, options: ReadOptions) -> list[Track]:
    """HTK's `start end label`, Festival's `end colour label` after a `#` line, or a transcript."""
    lines = [(n, line.split()) for n, line in numbered_lines(path, options.encoding, comments=())]
    if ["#"] in (cells := [row for _, row in lines]):
        ends = [_timed(path, n, row[:3]) for n, row in lines[cells.index(["#"]) + 1 :]]
        starts = [0.0, *(end[0] for end in ends)]
        return [
            Track([TimedLabel(a, b[0], b.label) for a, b in zip(starts, ends, strict=False)], [])
        ]
    one_sentence = len(cells) == 1 and len(cells[0]) > 3 and not _NUMBER.fullmatch(cells[0][3])
    if one_sentence or not any(map(_opens_with_times, cells)):
        return _transcript([word for row in cells for word in row], audio)
    rows = _without_context([_timed(path, number, row[:3]) for number, row in lines])
    return [Track(_in_seconds(path, rows, audio, HTK_UNITS_PER_S), [])]


def read_txt(path: Path, audio: AudioFile, options: ReadOptions) -> list[Track]:
    """Audacity's labels, or a transcript."""
    lines = list(numbered_lines(path, options.encoding, comments=("\\", "# ")))
    if any(_AUDACITY_LINE.match(line) for _, line in lines):
        return [Track([_timed(path, n, [*line.split(None, 2), ""][:3]) for n, line in lines], [])]
    if len(lines) > 1 and all(_opens_with_times(line.split()) for _, line in lines):
        return read_phn(path, audio, options)
    words = [word for _, line in lines for word in line.split()]
    # TIMIT's transcripts open with their first and last sample.
    in_samples = _opens_with_times(words) and words[0] == "0" and len(words[1]) > 3
    return _transcript(words[2:] if in_samples else words, audio)


READERS: dict[str, Callable[[Path, AudioFile, ReadOptions], list[Track]]] = {
    ".textgrid": read_textgrid,
    ".phn": read_phn,
    ".lab": read_lab,
    ".txt": read_txt,
}


def read_ctm(path: Path, encoding: str | None = None) -> Ctm:
    """Each line is `recording channel start duration label`."""
    recordings: Ctm = {}
    for number, line in numbered_lines(path, encoding, comments=(";;", "# ")):
        cells = line.split()
        if len(cells) < 5:
            raise InputError(
                f"{path}, line {number}: expected recording, channel, start, duration and label"
            )
        start, duration = (parse_time(cell, f"{path}, line {number}") for cell in cells[2:4])
        segment = TimedLabel(start, start + duration, without_position(cells[4]))
        recordings.setdefault(cells[0], {}).setdefault(cells[1], []).append(segment)
    return recordings


def without_position(phone: str) -> str:
    return _WORD_POSITION.sub("", phone)


def parse_time(cell: str, place: str) -> float:
    time = float(cell.replace(",", ".")) if _NUMBER.fullmatch(cell.strip()) else math.nan
    if not math.isfinite(time):
        raise InputError(f"{place}: {cell[:40]!r} is not a time")
    return time


def numbered_lines(
    path: Path, encoding: str | None, comments: tuple[str, ...] = ("# ",)
) -> Iterator[tuple[int, str]]:
    """The lines that hold anything, stripped."""
    lines = read_text(path, MAX_FILE_BYTES, encoding=encoding).split("\n")
    for number, line in enumerate(lines, 1):
        if (text := line.strip()) and not text.startswith(comments):
            yield number, text


def _opens_with_times(cells: list[str]) -> bool:
    return len(cells) > 2 and all(map(_NUMBER.fullmatch, cells[:2]))


def _transcript(words: list[str], audio: AudioFile) -> list[Track]:
    return [Track([], [TimedLabel(0.0, audio.duration_s, " ".join(words))])] if words else []


def _without_context(rows: list[TimedLabel]) -> list[TimedLabel]:
    """A hyphen may also be part of a name, like TIMIT's `ax-h`: a left context is a neighbour."""
    result: list[TimedLabel] = []
    for row in rows:
        label = row.label
        if phone := _TRIPHONE.fullmatch(label):
            label = phone[1]
        elif phone := _BIPHONE.fullmatch(label):
            before = [each.label for each in result[-2:]] or ["sil"]
            left = label.partition("-")[0]
            if phone[2] or left in before or is_silence(left):
                label = phone[1] or phone[2]
        result.append(row._replace(label=label))
    return result


def _timed(path: Path, number: int, cells: list[str]) -> TimedLabel:
    place = f"{path}, line {number}"
    if len(cells) < 3:
        raise InputError(f"{place}: expected a start, an end and a label")
    return TimedLabel(parse_time(cells[0], place), parse_time(cells[1], place), cells[2].strip())


def _in_seconds(
    path: Path, rows: list[TimedLabel], audio: AudioFile, per_s: int
) -> list[TimedLabel]:
    """Times count in the format's own unit, `per_s` a second, unless they only fit as seconds."""
    longest = max((row.end_s - row.start_s for row in rows), default=0)
    fractional = any(row.start_s % 1 or row.end_s % 1 for row in rows)
    fits, too_short = longest <= audio.duration_s + 1, longest / per_s < 0.01
    if fits + fractional + too_short >= 2:
        return rows
    if too_short:
        unit = "samples" if per_s == audio.sample_rate else "units of 100 ns"
        raise InputError(
            f"{path}: its times fit {audio.path.name} neither as seconds nor as {unit}"
        )
    return [TimedLabel(start / per_s, end / per_s, label) for start, end, label in rows]
