"""A folder of audio: which label file goes with which recording, and who is speaking."""

import os
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterator
from pathlib import Path

from edgecombo.data.labelfiles import READERS, read_ctm
from edgecombo.data.recording import SILENCE_NAMES, Segment, Source, Tally
from edgecombo_runtime.errors import InputError
from edgecombo_runtime.speech.audiofile import AudioFile

MAX_FILES = 2_000_000
# Lossless first: of two files with one name, the earlier kind is used. The last few cannot be
# read, and are listed so that they are counted.
AUDIO_SUFFIXES = (
    *(".wav", ".wave", ".flac", ".sph", ".nist", ".aiff", ".aif", ".aifc", ".au", ".snd", ".caf"),
    *(".w64", ".rf64", ".ogg", ".oga", ".opus", ".mp3", ".m4a", ".aac", ".wma", ".webm", ".amr"),
)
# Folders that are named for what they hold, and so for neither a speaker nor a sound.
AUDIO_FOLDERS = {"wav", "wavs", "audio", "flac", "clips", "recordings"}
LABEL_FOLDERS = {"lab", "labs", "labels", "phn", "textgrid", "textgrids", "aligned", "alignments"}
_KIND_FOLDERS = AUDIO_FOLDERS | LABEL_FOLDERS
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
    return _composed(next(n for n in names if n.lower() not in AUDIO_FOLDERS))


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
    folders = [[_composed(f) for f in name.parts[:-1] if f.lower() not in plain] for name in names]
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


def _composed(name: str) -> str:
    """macOS stores an accent apart from its letter; people type them as one."""
    return unicodedata.normalize("NFC", name)


def _audio_paths(files: list[Path], tally: Tally) -> list[Path]:
    by_name = defaultdict(list)
    for path in files:
        if path.suffix.lower() in AUDIO_SUFFIXES:
            by_name[path.parent, _composed(path.stem)].append(path)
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
        for key in _places(path):
            places[key].append(path)
    audio_folders = {path.parent for path in audio_paths}
    ranked: dict[Path, list[tuple[int, int, Path]]] = {path: [] for path in audio_paths}
    for path in (path for path in files if path.suffix.lower() in READERS):
        keys = _places(path)
        if path.parent in audio_folders:
            del keys[2:]
        elif len(audio_folders) > 1 and path.parent.name.lower() not in LABEL_FOLDERS:
            del keys[-1]  # the folder may be that of a speaker whose audio is missing
        looseness = next((index for index, key in enumerate(keys) if key in places), 0)
        if len(found := places.get(keys[looseness], [])) == 1:
            ranked[found[0]].append((looseness, list(READERS).index(path.suffix.lower()), path))
        elif path.suffix.lower() != ".txt":
            tally.add("Label files skipped for having no one audio file of their name", path)
    return {audio: [path for *_, path in sorted(found)] for audio, found in ranked.items()}


def _places(path: Path) -> list[tuple[str, ...]]:
    """Ever looser descriptions of where a file lies."""
    stem, folders = _composed(path.stem), path.parent.parts
    telling = [name for name in folders if name.lower() not in _KIND_FOLDERS]
    return [
        ("exactly", stem, *folders),
        ("in any case", stem.casefold(), *folders),
        ("in a parallel folder", stem.casefold(), *telling),
        ("in a folder named", stem.casefold(), *telling[-1:]),
        ("anywhere", stem.casefold()),
    ]


def _match_ctm(
    audio_paths: list[Path], files: list[Path], tally: Tally
) -> dict[Path, dict[str, list[Segment]]]:
    by_stem = defaultdict(list)
    for path in audio_paths:
        by_stem[_composed(path.stem)].append(path)
    matched: dict[Path, dict[str, list[Segment]]] = {}
    owners: dict[Path, Path] = {}
    for ctm in (path for path in files if path.suffix.lower() == ".ctm"):
        recordings = read_ctm(ctm)
        for name, channels in recordings.items():
            found = by_stem.get(_composed(name)) or by_stem.get(_composed(Path(name).stem))
            if not found and len(recordings) == 1:
                found = by_stem.get(_composed(ctm.stem))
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
