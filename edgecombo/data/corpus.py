"""Labelled speech from a folder or a manifest, checked against its audio."""

import os
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from edgecombo.data import clips
from edgecombo.data.checking import checked
from edgecombo.data.folders import AUDIO_SUFFIXES, list_files, read_folder
from edgecombo.data.labelfiles import READERS
from edgecombo.data.labelmaps import LabelMap, load_label_map
from edgecombo.data.manifests import read_groups, read_manifest, with_groups
from edgecombo.data.recording import SILENCE_NAMES, Recording, Segment, Source, Tally
from edgecombo_runtime.errors import InputError

__all__ = ["SILENCE_NAMES", "Corpus", "Recording", "Segment", "read_corpus"]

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
        recordings = with_groups(recordings, groups, Path(speakers), tally)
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
        recording = checked(source, relabel, tally)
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
