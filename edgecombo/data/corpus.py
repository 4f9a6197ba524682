"""Labelled or transcribed speech from folders and manifests, checked against its audio."""

import os
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from edgecombo.data import clips
from edgecombo.data.checking import checked
from edgecombo.data.folders import AUDIO_SUFFIXES, list_files, read_folder
from edgecombo.data.groups import read_groups
from edgecombo.data.joining import corpus_names, joined, with_groups
from edgecombo.data.kaldi import find_kaldi_folder, read_kaldi
from edgecombo.data.labelfiles import READERS
from edgecombo.data.labelmaps import LabelMap, labels_of, load_label_map
from edgecombo.data.locating import UNREADABLE
from edgecombo.data.manifests import read_manifest
from edgecombo.data.recording import (
    SILENCE_NAMES,
    ReadOptions,
    Recording,
    Source,
    Tally,
    TimedLabel,
    is_silence,
)
from edgecombo.data.transcripts import LISTS, look_like_sentences
from edgecombo_runtime.errors import InputError

__all__ = ["SILENCE_NAMES", "Corpus", "Recording", "TimedLabel", "read_corpus"]

NO_SOUND = "Clips skipped for holding no sound"

AnyPath = str | os.PathLike[str]


@dataclass(frozen=True)
class Corpus:
    """`notes` count whatever was skipped, clipped or merged. `files` are all of its inputs."""

    recordings: list[Recording]
    notes: list[str]
    files: list[Path]


def read_corpus(
    path: AnyPath | Sequence[AnyPath],
    *,
    tier: str | None = None,
    label_map: AnyPath | Mapping[str, str] | None = None,
    speakers: AnyPath | None = None,
    encoding: str | None = None,
    prefer_text: bool = False,
) -> Corpus:
    """Read a folder, a manifest, one audio file with its labels, or a list of these as one corpus.

    `tier` names the TextGrid tier of phones. `label_map` is a file, a mapping or a built-in map's
    name. `speakers` is a CSV file with the columns `speaker` and `group`. `encoding` is that of
    text files that are not Unicode. A recording with both timed labels and a transcript gives its
    labels, unless `prefer_text`; with that, a whole clip's label counts as its transcript too.
    """
    paths = [path] if isinstance(path, str | os.PathLike) else path
    roots = list({os.path.realpath(each): Path(each) for each in paths}.values())
    if not roots:
        raise InputError("no corpus is given")
    tally, relabel = Tally(), load_label_map(label_map, encoding)
    groups = {} if speakers is None else read_groups(Path(speakers), encoding, tally)
    options = ReadOptions(tier, encoding, prefer_text, {name.casefold() for name in groups})
    corpora, files = {}, []
    for name, root in zip(corpus_names(roots), roots, strict=True):
        sources, own_files = _sources(root, options, tally)
        files += own_files
        corpora[name] = _recordings(_with_text(sources, prefer_text, tally), relabel, tally)
        if not corpora[name]:
            raise InputError(" ".join([f"{root} has no labelled audio.", *tally.sentences()]))
    if speakers is not None:
        corpora = with_groups(corpora, groups, Path(speakers), tally)
    recordings = joined(corpora, tally)
    spellings: dict[str, str] = {}
    for label in sorted(labels_of(recordings)):
        if (other := spellings.setdefault(label.lower(), label)) != label:
            tally.add("Labels kept apart that differ only in case", f"{other!r} and {label!r}")
    extras = [file for file in (speakers, label_map) if isinstance(file, str | os.PathLike)]
    return Corpus(recordings, tally.sentences(), files + [Path(file) for file in extras])


def _sources(root: Path, options: ReadOptions, tally: Tally) -> tuple[list[Source], list[Path]]:
    """What one path holds, by its layout, and the files that belong to it."""
    if not root.exists():
        raise InputError(f"{root} does not exist")
    if root.name == "wav.scp":
        root = root.parent
    elif (validated := root / "validated.tsv").is_file():
        tally.remarks.append(f"Read Common Voice's {validated}; name a TSV file to read another.")
        root = validated
    if root.is_dir():
        files = list_files(root)
        if (kaldi := find_kaldi_folder(root, files)) is None:
            return read_folder(root, files, options, tally), files
        sources = read_kaldi(kaldi, files, options, tally)
    elif root.suffix.lower() in AUDIO_SUFFIXES:
        files = [root, *(file for file in sorted(root.parent.iterdir()) if _labels(file, root))]
        return read_folder(root.parent, files, options, tally), files
    else:
        files, sources = [root], read_manifest(root, options, tally)
    return sources, list(dict.fromkeys([*files, *(source.audio.path for source in sources)]))


def _labels(file: Path, audio: Path) -> bool:
    own = file.stem == audio.stem and file.suffix.lower() in (*READERS, ".ctm")
    return own or file.name.endswith(tuple(LISTS))


def _with_text(sources: list[Source], prefer_text: bool, tally: Tally) -> list[Source]:
    """Labels that are really text become transcripts."""
    sentences = look_like_sentences([s.label for source in sources for s in source.timed_labels])
    result = []
    for source in sources:
        labels = source.labels
        spoken_clip = prefer_text and isinstance(labels, str) and not is_silence(labels)
        if labels and (sentences or spoken_clip):
            if not prefer_text:
                tally.add("Recordings whose labels are sentences, read as text", source.name)
            texts = [s for s in source.timed_labels if s.label and not is_silence(s.label)]
            source = replace(source, labels=[], transcripts=texts)
        result.append(source)
    return result


def _recordings(sources: list[Source], relabel: LabelMap, tally: Tally) -> list[Recording]:
    recordings = []
    peaks: dict[str, dict[str, float]] = defaultdict(dict)  # label, clip
    for source in sources:
        whole_clip = isinstance(source.labels, str)
        if whole_clip and not source.audio.length:
            tally.add(NO_SOUND, source.name)
            continue
        recording = checked(source, relabel, tally)
        if not recording.segments and not recording.transcripts:
            tally.add("Recordings skipped for having no usable label", source.name)
            continue
        if whole_clip and not is_silence(label := recording.segments[0].label):
            try:
                samples = recording.read(clips.RATE)
            except InputError:
                if len(sources) == 1:
                    raise
                tally.add(UNREADABLE, source.audio.path)
                continue
            if not (spans := clips.sounding_spans(samples)):
                tally.add(NO_SOUND, source.name)
                continue
            peaks[label][source.name] = float(samples.max() - samples.min())
            segments = [TimedLabel(a, min(b, recording.duration_s), label) for a, b in spans]
            recording = replace(recording, segments=segments)
        recordings.append(recording)
    for own in peaks.values():
        for name in clips.faint_clips(own):
            tally.add("Clips kept though far quieter than their label's others", name)
    return recordings
