"""A folder of audio: its recordings, where their labels come from, and who is speaking."""

import os
from collections import defaultdict
from collections.abc import Collection, Iterator
from pathlib import Path

from edgecombo.data.labelfiles import READERS
from edgecombo.data.pairing import AUDIO_FOLDERS, match_ctm, match_label_files
from edgecombo.data.recording import SILENCE_NAMES, Segment, Source, Tally, composed
from edgecombo_runtime.errors import InputError
from edgecombo_runtime.speech.audiofile import AudioFile

MAX_FILES = 2_000_000
# Lossless first: of two files with one name, the earlier kind is used. The last few cannot be
# read, and are listed so that they are counted.
AUDIO_SUFFIXES = (
    *(".wav", ".wave", ".flac", ".sph", ".nist", ".aiff", ".aif", ".aifc", ".au", ".snd", ".caf"),
    *(".w64", ".rf64", ".ogg", ".oga", ".opus", ".mp3", ".m4a", ".aac", ".wma", ".webm", ".amr"),
)
SPLIT_FOLDERS = {"train", "training", "dev", "val", "valid", "validation", "test", "testing"}


def list_files(root: Path) -> list[Path]:
    """Everything under `root` in a fixed order, through links, without hidden files."""
    files: list[Path] = []
    seen = set()
    for folder, subfolders, names in os.walk(root, onerror=_refuse, followlinks=True):
        if (real := os.path.realpath(folder)) in seen:
            subfolders.clear()
            continue
        seen.add(real)
        subfolders[:] = sorted(n for n in subfolders if not n.startswith((".", "__MACOSX")))
        files += [Path(folder, name) for name in sorted(names) if not name.startswith(".")]
        if len(files) > MAX_FILES:
            raise InputError(f"{root} holds more files than a corpus may ({MAX_FILES:,})")
    return files


def folder_name(path: Path) -> str:
    """The name of the folder that says whose, or what, the audio file is."""
    names = (parent.name for parent in Path(os.path.normpath(path.absolute())).parents)
    return composed(next(n for n in names if n.lower() not in AUDIO_FOLDERS))


def read_folder(
    root: Path, files: list[Path], tier: str | None, speakers: Collection[str], tally: Tally
) -> list[Source]:
    audio_paths = _audio_paths(files, tally)
    if not audio_paths:
        raise InputError(f"{root} holds no audio files")
    label_files = match_label_files(audio_paths, files, tally)
    ctm = match_ctm(audio_paths, files, tally)
    sources: list[Source] = []
    unlabelled: list[AudioFile] = []
    for path in audio_paths:
        try:
            audio = AudioFile(path)
        except InputError:
            if len(audio_paths) == 1:
                raise
            tally.add("Audio files skipped as damaged or of an unreadable kind", path)
            continue
        name = path.relative_to(root).as_posix()
        found = _from_label_files(name, audio, label_files[path], tier)
        found = found or list(_from_channels(name, audio, ctm.get(path, {})))
        sources += found
        if not found:
            unlabelled.append(audio)
    if sources or not unlabelled:
        for audio in unlabelled:
            tally.add("Audio files skipped for having no labels", audio.path)
        return sources
    if transcript := next((paths[0] for paths in label_files.values() if paths), None):
        raise InputError(
            f"{root} has no timed labels: {transcript} holds none. If it is a transcript, "
            "align the corpus first"
        )
    if len(audio_paths) == 1:
        raise InputError(
            f"{audio_paths[0]} is audio but no labels come with it: put a .TextGrid, .phn, .lab or "
            "Audacity .txt file of the same name beside it"
        )
    return _from_label_folders(root, unlabelled, speakers, tally)


def _from_label_files(
    name: str, audio: AudioFile, paths: list[Path], tier: str | None
) -> list[Source]:
    for path in paths:
        if tracks := READERS[path.suffix.lower()](path, audio, tier):
            return [
                Source(
                    f"{name} ({speaker})" if len(tracks) > 1 else name,
                    audio,
                    speaker or folder_name(audio.path),
                    segments,
                )
                for speaker, segments in tracks.items()
            ]
    return []


def _from_channels(
    name: str, audio: AudioFile, channels: dict[str, list[Segment]]
) -> Iterator[Source]:
    """The two sides of a conversation are two speakers."""
    for index, channel in enumerate(sorted(channels)):
        if len(channels) > 1:
            side = index if audio.channels == len(channels) else None
            speaker = f"{audio.path.stem}-{channel}"
            yield Source(f"{name} ({channel})", audio, speaker, channels[channel], side)
        else:
            side = {"A": 0, "B": 1, "2": 1}.get(channel) if audio.channels == 2 else None
            yield Source(name, audio, folder_name(audio.path), channels[channel], side)


def _from_label_folders(
    root: Path, clips: list[AudioFile], speakers: Collection[str], tally: Tally
) -> list[Source]:
    """`s/1.wav`: the folder is the label. Another folder is a speaker only if listed as one."""
    names = [clip.path.relative_to(root) for clip in clips]
    plain = AUDIO_FOLDERS | SPLIT_FOLDERS
    folders = [[composed(f) for f in name.parts[:-1] if f.lower() not in plain] for name in names]
    unlisted = [[folder for folder in each if folder not in speakers] for each in folders]
    level = _level_of_labels(root, [each for each in unlisted if each])
    sources = []
    for clip, name, around, candidates in zip(clips, names, folders, unlisted, strict=True):
        if not candidates:
            tally.add("Audio files skipped for lying in no label's folder", clip.path)
            continue
        label = candidates[max(level, -len(candidates))]
        speaker = next((folder for folder in around if folder in speakers), None)
        tally.add("Clips labelled by their folder's name", f"{clip.path} is {label!r}")
        sources.append(Source(name.as_posix(), clip, speaker, label))
    return sources


def _level_of_labels(root: Path, folders: list[list[str]]) -> int:
    """-1 if the labels are the clips' own folders, and -2 if they are the folders above."""
    levels = {level: {each[level] for each in folders if len(each) >= -level} for level in (-1, -2)}
    varying = [level for level, names in levels.items() if len(names) > 1]
    if not varying:
        raise InputError(
            f"{root} has audio but no labels: put a .TextGrid, .phn, .lab or Audacity .txt file "
            "beside each recording, sort the clips into two or more folders named for their "
            "labels, or give a CSV manifest"
        )
    if len(varying) == 2:
        varying = [level for level in varying if all(map(_may_be_a_sound, levels[level]))]
    if len(varying) != 1:
        raise InputError(
            f"cannot tell which folders are labels in {root}, those like {min(levels[-2])!r} or "
            f"those like {min(levels[-1])!r}: list the speakers with --speakers, or give a manifest"
        )
    return varying[0]


def _may_be_a_sound(name: str) -> bool:
    return (len(name) <= 2 and not name[-1].isdigit()) or name.lower() in SILENCE_NAMES


def _audio_paths(files: list[Path], tally: Tally) -> list[Path]:
    by_name = defaultdict(list)
    for path in files:
        if path.suffix.lower() in AUDIO_SUFFIXES:
            by_name[path.parent, composed(path.stem)].append(path)
    for paths in by_name.values():
        paths.sort(key=lambda path: AUDIO_SUFFIXES.index(path.suffix.lower()))
        for copy in paths[1:]:
            tally.add("Audio files skipped as a second copy in another format", copy)
    return [paths[0] for paths in by_name.values()]


def _refuse(error: OSError) -> None:
    raise InputError(f"cannot read the folder {error.filename}: {error.strerror}") from error
