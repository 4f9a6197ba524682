"""Labelled speech from a folder or a manifest, checked against its audio."""

import os
import unicodedata
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from edgecombo.data import clips
from edgecombo.data.folders import AUDIO_SUFFIXES, list_files, read_folder
from edgecombo.data.labelfiles import READERS
from edgecombo.data.labelmaps import LabelMap, load_label_map
from edgecombo.data.manifests import read_groups, read_manifest
from edgecombo.data.recording import SILENCE_NAMES, Recording, Segment, Source, Tally
from edgecombo_runtime.errors import InputError

__all__ = ["SILENCE_NAMES", "Corpus", "Recording", "Segment", "read_corpus"]

MAX_RECORDING_HOURS = 12
MAX_LABEL_CHARACTERS = 200
# Label files round their times; a difference below this is not worth a note.
ROUNDING_S = 0.0011
NO_SOUND = "Clips skipped for holding no sound"


@dataclass(frozen=True)
class Corpus:
    """`notes` count whatever was skipped, clipped or merged. `files` are all of its inputs."""

    recordings: list[Recording]
    notes: list[str]
    files: list[Path]


def read_corpus(
    path: str | os.PathLike[str],
    *,
    tier: str | None = None,
    label_map: str | os.PathLike[str] | Mapping[str, str] | None = None,
    speakers: str | os.PathLike[str] | None = None,
) -> Corpus:
    """Read a folder of audio, a CSV manifest, or one audio file with its labels beside it.

    `tier` names the TextGrid tier of phones. `label_map` is a file, a mapping or a built-in map's
    name. `speakers` is a CSV file with the columns `speaker` and `group`.
    """
    root, tally = Path(path), Tally()
    relabel = load_label_map(label_map)
    groups = {} if speakers is None else read_groups(Path(speakers), tally)
    if not root.exists():
        raise InputError(f"{root} does not exist")
    if root.is_dir():
        files = list_files(root)
        sources = read_folder(root, files, tier, groups, tally)
    elif root.suffix.lower() in AUDIO_SUFFIXES:
        beside = (file for file in sorted(root.parent.iterdir()) if file.stem == root.stem)
        files = [root, *(file for file in beside if file.suffix.lower() in (*READERS, ".ctm"))]
        sources = read_folder(root.parent, files, tier, groups, tally)
    else:
        sources = read_manifest(root, tally)
        files = [root, *dict.fromkeys(source.audio.path for source in sources)]
    recordings = _recordings(sources, relabel, tally)
    if not recordings:
        raise InputError(" ".join([f"{root} has no labelled audio.", *tally.sentences()]))
    spellings: dict[str, str] = {}
    for label in sorted({segment.label for each in recordings for segment in each.segments}):
        if (other := spellings.setdefault(label.lower(), label)) != label:
            tally.add("Labels kept apart that differ only in case", f"{other!r} and {label!r}")
    if speakers is not None:
        recordings = _with_groups(recordings, groups, Path(speakers), tally)
    extras = [file for file in (speakers, label_map) if isinstance(file, str | os.PathLike)]
    return Corpus(recordings, tally.sentences(), files + [Path(file) for file in extras])


def _recordings(sources: list[Source], relabel: LabelMap, tally: Tally) -> list[Recording]:
    recordings = []
    peaks: dict[str, dict[str, float]] = defaultdict(dict)  # label, clip
    for source in sources:
        whole_clip = isinstance(source.labels, str)
        if whole_clip and not source.audio.length:
            tally.add(NO_SOUND, source.name)
            continue
        recording = _checked(source, relabel, tally)
        if not recording.segments:
            tally.add("Recordings skipped for having no usable label", source.name)
            continue
        if whole_clip and (label := recording.segments[0].label).lower() not in SILENCE_NAMES:
            samples = recording.read(clips.RATE)
            if not (spans := clips.sounding_spans(samples)):
                tally.add(NO_SOUND, source.name)
                continue
            peaks[label][source.name] = float(samples.max() - samples.min())
            segments = [Segment(a, min(b, recording.duration_s), label) for a, b in spans]
            recording = replace(recording, segments=segments)
        recordings.append(recording)
    for own in peaks.values():
        for name in clips.faint_clips(own):
            tally.add("Clips kept though far quieter than their label's others", name)
    return recordings


def _checked(source: Source, relabel: LabelMap, tally: Tally) -> Recording:
    recording = Recording(source.name, source.audio, [], source.speaker, channel=source.channel)
    name, duration_s = source.name, recording.duration_s
    if duration_s > MAX_RECORDING_HOURS * 3600:
        raise InputError(f"{name} is longer than {MAX_RECORDING_HOURS} hours: split it")
    labels = source.labels
    given = [Segment(0, duration_s, labels)] if isinstance(labels, str) else labels
    segments = []
    for start_s, end_s, typed in given:
        label = relabel(unicodedata.normalize("NFC", typed.strip()))
        if len(label) > MAX_LABEL_CHARACTERS:
            raise InputError(
                f"{name} has a label of over {MAX_LABEL_CHARACTERS} characters: {label[:40]!r}..."
            )
        if not label:
            tally.add("Labels dropped by the label map" if typed else "Empty labels skipped", name)
        elif end_s <= start_s:
            tally.add("Labels skipped for having no duration", name)
        elif start_s >= duration_s or end_s <= 0:
            tally.add("Labels skipped for lying outside their audio", name)
        else:
            if start_s < -ROUNDING_S or end_s > duration_s + ROUNDING_S:
                tally.add("Labels clipped to the length of their audio", name)
            segments.append(Segment(max(start_s, 0.0), min(end_s, duration_s), label))
    return replace(recording, segments=_without_overlaps(segments, name, tally))


def _without_overlaps(segments: list[Segment], name: str, tally: Tally) -> list[Segment]:
    """Where two labels overlap, the one that starts later holds; the same label is merged."""
    result: list[Segment] = []
    open_segments: list[Segment] = []
    now = latest_end = 0.0
    ordered = sorted(segments, key=lambda segment: (segment.start_s, -segment.end_s))
    for segment in [*ordered, Segment(float("inf"), 0, "")]:
        while open_segments and now < segment.start_s:
            _, end_s, label = open_segments[-1]
            if end_s <= segment.start_s:
                open_segments.pop()
            if (until := min(end_s, segment.start_s)) > now:
                result.append(Segment(now, until, label))
                now = until
        now = segment.start_s
        if now < latest_end - ROUNDING_S:
            tally.add("Overlapping labels, merged if equal and else cut at the later one", name)
            if open_segments[-1].label == segment.label:
                now = (
                    result.pop().start_s
                    if result and result[-1][1:] == (now, segment.label)
                    else now
                )
                segment = segment._replace(end_s=max(segment.end_s, open_segments.pop().end_s))
        latest_end = max(latest_end, segment.end_s)
        open_segments.append(segment)
    return result


def _with_groups(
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
