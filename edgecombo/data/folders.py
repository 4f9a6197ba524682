"""A folder of audio: which label file goes with which recording, and who is speaking."""

import os
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterator
from pathlib import Path

from edgecombo.data.labelfiles import READERS, read_ctm
from edgecombo.data.recording import Segment, Source, Tally
from edgecombo_runtime.errors import InputError
from edgecombo_runtime.speech.audiofile import AudioFile

MAX_FILES = 2_000_000
# Lossless first: of two files with one name, the earlier kind is used. The last few cannot be
# read, and are listed so that they are counted.
AUDIO_SUFFIXES = (
    *(".wav", ".wave", ".flac", ".sph", ".nist", ".aiff", ".aif", ".aifc", ".au", ".snd", ".caf"),
    *(".w64", ".rf64", ".ogg", ".oga", ".opus", ".mp3", ".m4a", ".aac", ".wma", ".webm", ".amr"),
)
# Folders that are named for what they hold, and so for neither a speaker nor a label.
CONTAINERS = {"wav", "wavs", "audio", "flac", "clips", "recordings"}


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
    return unicodedata.normalize("NFC", next(n for n in names if n.lower() not in CONTAINERS))


def read_folder(
    root: Path, files: list[Path], tier: str | None, speakers: Collection[str], tally: Tally
) -> list[Source]:
    audio_paths = _audio_paths(files, tally)
    if not audio_paths:
        raise InputError(f"{root} holds no audio files")
    label_files = _match_label_files(audio_paths, files, tally)
    ctm = _match_ctm(audio_paths, files, tally)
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
            f"{root} has no timed labels: {transcript} is a transcript; align the corpus first"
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
    """`s/1.wav`: the folder is the label. A folder above it is a speaker only if listed as one."""
    labels = [folder_name(clip.path) for clip in clips]
    if len(set(labels)) < 2 or set(labels) <= set(speakers):
        raise InputError(
            f"{root} has audio but no labels: put a .TextGrid, .phn, .lab or Audacity .txt file "
            "beside each recording, sort the clips into one folder a label, or give a CSV manifest"
        )
    example = f"{clips[0].path} is {labels[0]!r}"
    tally.add("Clips labelled by their folder's name", example, len(clips))
    sources = []
    for clip, label in zip(clips, labels, strict=True):
        relative = clip.path.relative_to(root)
        speaker = next((part for part in relative.parts[:-2] if part in speakers), None)
        sources.append(Source(relative.as_posix(), clip, speaker, label))
    return sources


def _stem(path: Path) -> str:
    return unicodedata.normalize("NFC", path.stem)


def _audio_paths(files: list[Path], tally: Tally) -> list[Path]:
    by_name = defaultdict(list)
    for path in files:
        if path.suffix.lower() in AUDIO_SUFFIXES:
            by_name[path.parent, _stem(path)].append(path)
    for paths in by_name.values():
        paths.sort(key=lambda path: AUDIO_SUFFIXES.index(path.suffix.lower()))
        for copy in paths[1:]:
            tally.add("Audio files skipped as a second copy in another format", copy)
    return [paths[0] for paths in by_name.values()]


def _match_label_files(
    audio_paths: list[Path], files: list[Path], tally: Tally
) -> dict[Path, list[Path]]:
    """Each recording's label files, best first: beside it, then in a folder of labels only."""
    places: dict[tuple[str, ...], list[Path]] = defaultdict(list)
    for path in audio_paths:
        for key in dict.fromkeys(_places(path)):
            places[key].append(path)
    audio_folders = {path.parent for path in audio_paths}
    speakers = {folder_name(path) for path in audio_paths if path.parent.name not in CONTAINERS}
    ranked: dict[Path, list[tuple[int, int, Path]]] = {path: [] for path in audio_paths}
    for path in (path for path in files if path.suffix.lower() in READERS):
        keys = list(_places(path))[: 2 if path.parent in audio_folders else None]
        looseness, found = next(
            ((index, places[key]) for index, key in enumerate(keys) if key in places), (0, [])
        )
        if path.parent.name in speakers:
            found = [
                audio for audio in found if audio.parent.name in (path.parent.name, *CONTAINERS)
            ]
        if len(found) == 1:
            ranked[found[0]].append((looseness, list(READERS).index(path.suffix.lower()), path))
        elif path.suffix.lower() != ".txt":
            tally.add("Label files skipped for having no one audio file of their name", path)
    return {audio: [path for *_, path in sorted(found)] for audio, found in ranked.items()}


def _places(path: Path) -> Iterator[tuple[str, ...]]:
    """Ever looser descriptions of where a file lies."""
    stem, folders = _stem(path).casefold(), path.parent.parts
    yield ("exactly", _stem(path), *folders)
    yield ("in any case", stem, *folders)
    for index in range(len(folders) + 1):
        yield ("one folder apart", stem, *folders[:index], *folders[index + 1 :])
    yield ("in a folder named", stem, *folders[-1:])
    yield ("anywhere", stem)


def _match_ctm(
    audio_paths: list[Path], files: list[Path], tally: Tally
) -> dict[Path, dict[str, list[Segment]]]:
    by_stem = defaultdict(list)
    for path in audio_paths:
        by_stem[_stem(path)].append(path)
    matched: dict[Path, dict[str, list[Segment]]] = {}
    owners: dict[Path, Path] = {}
    for ctm in (path for path in files if path.suffix.lower() == ".ctm"):
        recordings = read_ctm(ctm)
        for name, channels in recordings.items():
            found = by_stem.get(unicodedata.normalize("NFC", name)) or by_stem.get(
                _stem(Path(name))
            )
            if not found and len(recordings) == 1:
                found = by_stem.get(_stem(ctm))
            if found and len(found) > 1:
                found = [path for path in found if path.is_relative_to(ctm.parent)]
            if not found or len(found) > 1:
                tally.add("CTM recordings skipped for having no one audio file", f"{name} in {ctm}")
            elif owners.setdefault(found[0], ctm) != ctm:
                raise InputError(f"{owners[found[0]]} and {ctm} both label {name}; keep only one")
            else:
                matched[found[0]] = channels
    return matched


def _refuse(error: OSError) -> None:
    raise InputError(f"cannot read the folder {error.filename}: {error.strerror}") from error
