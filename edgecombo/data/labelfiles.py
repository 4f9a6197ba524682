"""Timed labels from TextGrid, .phn, HTK .lab, Audacity and CTM files.

To add a format that lies beside its audio, write a reader and add a row to `READERS`.
"""

import math
import re
from collections.abc import Callable, Iterator
from pathlib import Path

from praatio.utilities.errors import PraatioException
from praatio.utilities.textgrid_io import parseTextgridStr

from edgecombo.data.recording import Segment
from edgecombo_runtime.errors import InputError
from edgecombo_runtime.inputs import read_text
from edgecombo_runtime.speech.audiofile import AudioFile

MAX_FILE_BYTES = 200_000_000
HTK_UNITS_PER_S = 10_000_000

# Segments by speaker, where the file names several, else under None. Empty for a transcript.
Tracks = dict[str | None, list[Segment]]

_PHONE_TIER = re.compile(
    r"(?:(?P<speaker>.+) - )?(?:phones?|phonemes?|phon|phn|phonetics?|segments?|mau)", re.IGNORECASE
)
_WORD_TIER = re.compile(r"words?|ort|sentences?|utterances?|transcript(ion)?", re.IGNORECASE)
_ODD_TIME = re.compile(r"(?<== )(-\d+(\.\d+)?(e-\d+)?|\d+(\.\d+)?e-\d+)(?= ?\n)")
_TIER_SIZE = re.compile(r'"IntervalTier" *\n.*\n.*\n.*\n[^\d\n]*(\d+)')
_AUDACITY_LINE = re.compile(r"[\d.,]+\t[\d.,]+(\t|$)|[\d.,]+ +\d*[.,]\d+( |$)")
_FULL_CONTEXT = re.compile(r"[^\s+-]+-([^\s+-]+)\+\S+")
_NUMBER = re.compile(r"[+-]?(?:\d+(?:[.,]\d*)?|[.,]\d+)(?:[eE][+-]?\d+)?")


def read_textgrid(path: Path, audio: AudioFile, tier: str | None) -> Tracks:
    # praatio needs a final line break, and times with neither a sign nor an exponent.
    text = "\n".join(read_text(path, MAX_FILE_BYTES).strip().splitlines()) + "\n"
    text = _ODD_TIME.sub(lambda time: f"{max(0.0, float(time[0])):.9f}", text)
    try:
        parsed = parseTextgridStr(text, includeEmptyIntervals=True)["tiers"]
        if sum(map(int, _TIER_SIZE.findall(text))) > sum(len(each["entries"]) for each in parsed):
            raise ValueError("praatio passes over an end that is cut off")
        tiers = {}
        for found in parsed:
            if found["class"] == "IntervalTier":
                entries = [Segment(float(a), float(b), label) for a, b, label in found["entries"]]
                name = found["name"] + "'" * (found["name"] in tiers)
                tiers[name] = [entry for entry in entries if entry.label]
    except (PraatioException, ValueError, LookupError, TypeError, AttributeError) as error:
        raise InputError(
            f"{path} is not a whole TextGrid; open it in Praat and save it as a text file"
        ) from error
    return {
        speaker: tiers[name] for speaker, name in _choose_tiers(path, list(tiers), tier).items()
    }


def _choose_tiers(path: Path, names: list[str], wanted: str | None) -> dict[str | None, str]:
    if wanted in names:
        return {None: wanted}
    pattern = _PHONE_TIER
    if wanted is not None:
        pattern = re.compile(rf"(?:(?P<speaker>.+) - )?{re.escape(wanted)}", re.IGNORECASE)
    matches = [match for name in names if (match := pattern.fullmatch(name))]
    chosen: dict[str | None, str] = {match["speaker"]: match.string for match in matches}
    if chosen and len(chosen) == len(matches):
        return chosen
    if wanted is None and len(names) == 1 and not _WORD_TIER.fullmatch(names[0]):
        return {None: names[0]}
    listed = ", ".join(map(repr, names)) or "none"
    problem = f"has no one tier named {wanted!r}" if wanted else "has no one tier of phones"
    raise InputError(f"{path} {problem}; choose with --tier (interval tiers: {listed})")


def read_phn(path: Path, audio: AudioFile, tier: str | None) -> Tracks:
    rows = [_timed(path, number, line.split(None, 2)) for number, line in _lines(path)]
    return {None: _in_seconds(path, rows, audio, audio.sample_rate)}


def read_lab(path: Path, audio: AudioFile, tier: str | None) -> Tracks:
    """HTK's `start end label`, or Festival's `end colour label` after a `#` line."""
    lines = [(number, line.split()) for number, line in _lines(path, comments=())]
    if ["#"] in (cells := [row for _, row in lines]):
        ends = [_timed(path, n, row[:3]) for n, row in lines[cells.index(["#"]) + 1 :]]
        starts = [0.0, *(end[0] for end in ends)]
        return {None: [Segment(a, b[0], b.label) for a, b in zip(starts, ends, strict=False)]}
    if not any(
        len(row) > 2 and _NUMBER.fullmatch(row[0]) and _NUMBER.fullmatch(row[1]) for row in cells
    ):
        return {}
    if len(cells) == 1 and len(cells[0]) > 3 and not _NUMBER.fullmatch(cells[0][3]):
        return {}  # a transcript that opens with two numbers
    rows = [_timed(path, number, row[:3]) for number, row in lines]
    for index, row in enumerate(rows):
        if phone := _FULL_CONTEXT.fullmatch(row.label):
            rows[index] = row._replace(label=phone[1])
    return {None: _in_seconds(path, rows, audio, HTK_UNITS_PER_S)}


def read_audacity(path: Path, audio: AudioFile, tier: str | None) -> Tracks:
    """A transcript also ends in `.txt`. TIMIT's even opens with two times, but in samples."""
    lines = list(_lines(path, comments=("\\", "# ")))
    if not any(_AUDACITY_LINE.match(line) for _, line in lines):
        return {}
    return {None: [_timed(path, n, [*line.split(None, 2), ""][:3]) for n, line in lines]}


# Where a recording has several label files, the first format that holds labels is used.
READERS: dict[str, Callable[[Path, AudioFile, str | None], Tracks]] = {
    ".textgrid": read_textgrid,
    ".phn": read_phn,
    ".lab": read_lab,
    ".txt": read_audacity,
}


def read_ctm(path: Path) -> dict[str, dict[str, list[Segment]]]:
    """Segments by recording and channel, from `recording channel start duration label` lines."""
    recordings: dict[str, dict[str, list[Segment]]] = {}
    for number, line in _lines(path, comments=(";;", "# ")):
        cells = line.split()
        if len(cells) < 5:
            raise InputError(
                f"{path}, line {number}: expected recording, channel, start, duration and label"
            )
        start, duration = (parse_time(cell, f"{path}, line {number}") for cell in cells[2:4])
        channels = recordings.setdefault(cells[0], {})
        channels.setdefault(cells[1], []).append(Segment(start, start + duration, cells[4]))
    return recordings


def parse_time(cell: str, place: str) -> float:
    time = float(cell.replace(",", ".")) if _NUMBER.fullmatch(cell.strip()) else math.nan
    if not math.isfinite(time):
        raise InputError(f"{place}: {cell[:40]!r} is not a time")
    return time


def _lines(path: Path, comments: tuple[str, ...] = ("# ",)) -> Iterator[tuple[int, str]]:
    for number, line in enumerate(read_text(path, MAX_FILE_BYTES).splitlines(), 1):
        if (text := line.strip()) and not text.startswith(comments):
            yield number, text


def _timed(path: Path, number: int, cells: list[str]) -> Segment:
    place = f"{path}, line {number}"
    if len(cells) < 3:
        raise InputError(f"{place}: expected a start, an end and a label")
    return Segment(parse_time(cells[0], place), parse_time(cells[1], place), cells[2].strip())


def _in_seconds(path: Path, rows: list[Segment], audio: AudioFile, per_s: int) -> list[Segment]:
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
    return [Segment(start / per_s, end / per_s, label) for start, end, label in rows]
