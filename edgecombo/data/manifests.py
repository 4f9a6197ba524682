"""The two tables of a speech corpus: a manifest of clips, and the speakers' groups."""

import math
import unicodedata
from collections import defaultdict
from dataclasses import replace
from functools import cache
from pathlib import Path

from edgecombo.data.folders import folder_name
from edgecombo.data.recording import Recording, Segment, Source, Tally, composed
from edgecombo.data.tables import TextTable, read_table
from edgecombo_runtime.errors import InputError
from edgecombo_runtime.speech.audiofile import AudioFile


def read_manifest(path: Path, tally: Tally) -> list[Source]:
    """Columns `path` and `label`, and optionally `speaker`, and `start` and `end` in seconds."""
    table = read_table(path, expected=["path"])
    tally.remarks += table.notes
    names, labels = table.text("path"), table.text("label", allow_empty=True)
    open_audio = cache(lambda name: AudioFile(_locate(name, path.parent)))
    clips = []
    for row, name in enumerate(names):
        try:
            clips.append(open_audio(name))
        except InputError as error:
            raise table.error(row, str(error)) from error
    starts, ends = (_times(table, column) for column in ("start", "end"))
    speakers = _speakers(table, clips, labels)
    rows_by_part = defaultdict(list)
    for row, clip in enumerate(clips):
        rows_by_part[clip.path, speakers[row]].append(row)
    sources = []
    for (_, speaker), rows in rows_by_part.items():
        audio, segments = clips[rows[0]], []
        whole = [row for row in rows if starts[row] is None and ends[row] is None]
        if whole and len({(labels[row], starts[row], ends[row]) for row in rows}) > 1:
            lines = " and ".join(str(table.lines[row]) for row in rows[:4])
            raise table.error(
                whole[0], f"{names[whole[0]]} is on lines {lines}, so each needs a start and an end"
            )
        if whole:
            tally.add("Repeated manifest rows skipped", names[rows[0]], len(rows) - 1)
            sources.append(Source(names[rows[0]], audio, speaker, labels[rows[0]]))
            continue
        for row in rows:
            start, end = starts[row] or 0.0, ends[row]
            if end is not None and end < start:
                raise table.error(row, f"the end, {end:g}, lies before the start, {start:g}")
            if end is not None and end - start > max(10 * audio.duration_s, 20):
                raise table.error(
                    row, f"times are in seconds, and {names[row]} lasts {audio.duration_s:.2f} s"
                )
            segments.append(Segment(start, audio.duration_s if end is None else end, labels[row]))
        sources.append(Source(names[rows[0]], audio, speaker, segments))
    return sources


def read_groups(path: Path, tally: Tally) -> dict[str, str]:
    """Each speaker's group, from the columns `speaker` and `group`. It is empty if not given."""
    table = read_table(path, expected=["speaker"])
    tally.remarks += table.notes
    groups: dict[str, str] = {}
    pairs = zip(
        _names(table.text("speaker")), _names(table.text("group", allow_empty=True)), strict=True
    )
    for row, (speaker, group) in enumerate(pairs):
        if groups.setdefault(speaker, group) != group:
            raise table.error(row, f"the speaker {speaker!r} is given a second group")
    return groups


def with_groups(
    recordings: list[Recording], groups: dict[str, str], path: Path, tally: Tally
) -> list[Recording]:
    # A spreadsheet saves the speaker 0012 as 12.
    loose: dict[str, set[str]] = {}
    for speaker, group in groups.items():
        loose.setdefault(speaker.casefold().lstrip("0"), set()).add(group)
    found: dict[str | None, str] = {}
    for speaker in dict.fromkeys(r.speaker for r in recordings if r.speaker is not None):
        near = loose.get(speaker.casefold().lstrip("0"), set())
        found[speaker] = groups.get(speaker, min(near) if len(near) == 1 else "")
        if not found[speaker]:
            tally.add(f"Speakers with no group in {path}", speaker)
    if not any(found.values()):
        cause = f"such as {next(iter(found))!r}" if found else "since its folders are labels"
        raise InputError(f"{path} gives a group to none of the corpus's speakers, {cause}")
    return [replace(each, group=found.get(each.speaker) or None) for each in recordings]


def _names(cells: list[str]) -> list[str]:
    """`Ann` and `ann` are one speaker, and `Child` and `child` one group, spelled as at first."""
    first: dict[str, str] = {}
    return [first.setdefault(name.casefold(), name) for name in map(composed, cells)]


def _locate(name: str, folder: Path) -> Path:
    """Relative to the manifest, or else to the working folder; written on any system."""
    spellings = [
        Path(unicodedata.normalize(form, spelling)).expanduser()
        for spelling in (name, name.replace("\\", "/"))
        for form in ("NFC", "NFD")
    ]
    candidates = (base / spelling for base in (folder, Path()) for spelling in spellings)
    return next((path for path in candidates if path.exists()), folder / name)


def _times(table: TextTable, column: str) -> list[float | None]:
    if column not in table:
        return [None] * len(table)
    times = table.numbers([column], empty=math.nan)[:, 0].tolist()
    return [None if math.isnan(time) else time for time in times]


def _speakers(table: TextTable, clips: list[AudioFile], labels: list[str]) -> list[str | None]:
    if "speaker" in table:
        return [name or None for name in _names(table.text("speaker", allow_empty=True))]
    folders = list(map(cache(folder_name), (clip.path for clip in clips)))
    pairs = list(zip(folders, labels, strict=True))
    named_for_labels = sum(folder.casefold() == label.casefold() for folder, label in pairs)
    if named_for_labels > len(pairs) / 2 or len(set(pairs)) == len(set(folders)):
        return [None] * len(clips)
    return list(folders)
