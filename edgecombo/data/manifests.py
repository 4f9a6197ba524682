"""A table of clips with their labels or transcripts, such as a CSV file or Common Voice's TSV."""

import math
import os
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from edgecombo.data.columns import NAMES, Columns, cells, check_understood, find_columns, words_of
from edgecombo.data.groups import groups_in, same_spelling
from edgecombo.data.locating import absolute, channel_numbers, locate, open_audio
from edgecombo.data.recording import ReadOptions, Source, Tally, TimedLabel
from edgecombo.data.speakers import folder_name, speaker_in_name, with_folder_speakers
from edgecombo.data.tables import TextTable, read_table
from edgecombo.data.transcripts import look_like_sentences
from edgecombo_runtime.errors import InputError
from edgecombo_runtime.speech.audiofile import AudioFile


class _Row(NamedTuple):
    number: int
    name: str
    label: str
    text: str
    start_s: float | None
    end_s: float | None
    group: str | None


def read_manifest(path: Path, options: ReadOptions, tally: Tally) -> list[Source]:
    """Each row has a path, and a label or a text. `columns.NAMES` lists what else it may have."""
    table = read_table(path, expected=NAMES["path"], encoding=options.encoding)
    tally.remarks += table.notes
    columns = find_columns(table)
    rows = _rows(table, columns, options)
    clips = _clips(table, rows, tally)
    speakers = same_spelling(cells(table, columns, "speaker"))
    channels = cells(table, columns, "channel")
    numbers = channel_numbers(set(channels))
    parts: dict[tuple[AudioFile, str, int | None], list[_Row]] = defaultdict(list)
    for row, speaker, channel in zip(rows, speakers, channels, strict=True):
        if (audio := clips[row.name]) is None:
            continue
        side = numbers.get(channel, audio.channels) if channel and audio.channels > 1 else None
        if side is not None and side >= audio.channels:
            raise table.error(row.number, f"{row.name} has no channel {channel!r}")
        parts[audio, speaker, side].append(row)
    sources = [
        source
        for (audio, speaker, side), own in parts.items()
        for source in _sources(
            table, own, Source(own[0].name, audio, speaker or None, [], side), tally
        )
    ]
    return sources if "speaker" in columns else _with_speakers(sources, options, tally)


def _rows(table: TextTable, columns: Columns, options: ReadOptions) -> list[_Row]:
    names = table.text(columns.get("path", "path"))
    if "label" not in columns and "text" not in columns:
        raise InputError(
            f"{table.path} has no column 'label', nor 'text' for transcripts: its columns are "
            + ", ".join(table.columns[:12])
        )
    check_understood(table, columns)
    labels, texts = (cells(table, columns, role) for role in ("label", "text"))
    if not options.prefer_text and look_like_sentences(labels):
        raise InputError(
            f"{table.path}: labels such as {max(labels[:20], key=len)[:60]!r} look like "
            f"transcripts; to learn from them, call the column {columns['label']!r} 'text'"
        )
    starts, ends, durations = (_times(table, columns, r) for r in ("start", "end", "duration"))
    for row, (start, duration) in enumerate(zip(starts, durations, strict=True)):
        if start is None and ends[row] is not None and "start" in columns:
            raise table.error(row, "the row has an end but no start")
        if ends[row] is None and start is not None and duration is not None:
            ends[row] = start + duration
    if options.prefer_text:
        labels = ["" if text else label for label, text in zip(labels, texts, strict=True)]
    groups = groups_in(table, columns)
    return list(
        map(_Row, range(len(table)), names, labels, texts, starts, ends, groups, strict=True)
    )


def _times(table: TextTable, columns: Columns, role: str) -> list[float | None]:
    if role not in columns or (role == "duration" and "start" not in columns):
        return [None] * len(table)
    per_s = 1000 if words_of(columns[role])[-1].endswith("ms") else 1
    times = table.numbers([columns[role]], empty=math.nan)[:, 0].tolist()
    return [None if math.isnan(time) else time / per_s for time in times]


def _clips(table: TextTable, rows: list[_Row], tally: Tally) -> dict[str, AudioFile | None]:
    """Each name's audio. A missing file is an error; one that cannot be read is None."""
    folder = table.path.parent
    folders = [folder, folder / "clips", Path()]  # Common Voice keeps its audio in `clips`
    clips: dict[str, AudioFile | None] = {}
    opened: dict[Path, AudioFile | None] = {}
    for row in rows:
        if row.name not in clips:
            if (path := locate(row.name, folders)) is None:
                cause = f"cannot read the audio {folder / row.name}: there is no such file"
                raise table.error(row.number, cause)
            if path not in opened:
                opened[path] = open_audio(path, tally)
            clips[row.name] = opened[path]
    return clips


def _sources(table: TextTable, rows: list[_Row], part: Source, tally: Tally) -> list[Source]:
    """One speaker's rows of one file. Rows with a label and rows with only text are kept apart."""
    part = replace(part, group=rows[0].group)
    whole = [row for row in rows if row.start_s is None and row.end_s is None]
    if whole and len({(row.label, row.text, row.start_s, row.end_s) for row in rows}) > 1:
        lines = " and ".join(str(table.lines[row.number]) for row in rows[:4])
        cause = f"{part.name} is on lines {lines}, so each needs a start and an end"
        raise table.error(whole[0].number, cause)
    if whole:
        tally.add("Repeated manifest rows skipped", part.name, len(rows) - 1)
        rows = rows[:1]
        if rows[0].label:
            return [replace(part, labels=rows[0].label)]
    labels, texts = [], []
    for row in rows:
        span = _span(table, row, part.audio)
        if row.label or not row.text:
            labels.append(TimedLabel(*span, row.label))
        else:
            texts.append(TimedLabel(*span, row.text))
    sources = [replace(part, labels=labels), replace(part, transcripts=texts)]
    return [source for source in sources if source.labels or source.transcripts]


def _span(table: TextTable, row: _Row, audio: AudioFile) -> tuple[float, float]:
    start, end = row.start_s or 0.0, row.end_s
    if end is None:
        return start, audio.duration_s
    if end < start:
        raise table.error(row.number, f"the end, {end:g}, lies before the start, {start:g}")
    if end - start > max(10 * audio.duration_s, 20):
        cause = f"times are in seconds, and {row.name} lasts {audio.duration_s:.2f} s"
        raise table.error(row.number, cause)
    return start, end


def _with_speakers(sources: list[Source], options: ReadOptions, tally: Tally) -> list[Source]:
    """The audio's folders name the speakers, unless they are named for the labels."""
    if not sources:
        return []
    pairs = [
        (folder_name(source.audio.path), segment.label)
        for source in sources
        for segment in source.timed_labels or source.transcripts
    ]
    named_for_labels = sum(folder.casefold() == label.casefold() for folder, label in pairs)
    one_label_each = len(set(pairs)) == len(dict(pairs)) and len(set(dict(pairs).values())) > 1
    if named_for_labels > len(pairs) / 2 or (one_label_each and any(s.labels for s in sources)):
        return [replace(source, speaker=speaker_in_name(source.audio.path)) for source in sources]
    folders = {absolute(source.audio.path.parent) for source in sources}
    root = Path(os.path.commonpath(list(folders)))
    return with_folder_speakers(sources, root, options.speakers, tally)
