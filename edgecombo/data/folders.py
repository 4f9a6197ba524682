"""A folder of audio: its recordings, and where their labels or transcripts come from."""

import os
from collections import defaultdict
from collections.abc import Collection, Iterator
from pathlib import Path

from edgecombo.data.labelfiles import READERS
from edgecombo.data.locating import channel_numbers, open_audio
from edgecombo.data.pairing import AUDIO_FOLDERS, match_ctm, match_label_files
from edgecombo.data.recording import (
    ReadOptions,
    Source,
    Tally,
    TimedLabel,
    Track,
    composed,
    is_silence,
)
from edgecombo.data.speakers import SPLIT_FOLDERS, is_listed, speaker_in_name, with_folder_speakers
from edgecombo.data.transcripts import listed_transcripts
from edgecombo_runtime.errors import InputError
from edgecombo_runtime.speech.audiofile import AudioFile

MAX_FILES = 2_000_000
# Lossless first: of two files with one name, the earlier kind is used.
AUDIO_SUFFIXES = (
    *(".wav", ".wave", ".flac", ".sph", ".nist", ".aiff", ".aif", ".aifc", ".au", ".snd", ".caf"),
    *(".w64", ".rf64", ".ogg", ".oga", ".opus", ".mp3", ".m4a", ".aac", ".wma", ".webm", ".amr"),
    *(".mp4", ".mka", ".3gp"),
)
# Two label files agree if their times differ by no more than a frame.
AGREEMENT_S = 0.0101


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


def read_folder(root: Path, files: list[Path], options: ReadOptions, tally: Tally) -> list[Source]:
    audio_paths = _audio_paths(files, tally)
    if not audio_paths:
        raise InputError(f"{root} holds no audio files")
    label_files = match_label_files(audio_paths, files, tally)
    ctm = match_ctm(audio_paths, files, options.encoding, tally)
    listed = listed_transcripts(audio_paths, files, options.encoding, tally)
    sources: list[Source] = []
    unlabelled: list[AudioFile] = []
    for path in audio_paths:
        audio = AudioFile(path) if len(audio_paths) == 1 else open_audio(path, tally)
        if audio is None:
            continue
        found = {
            file: READERS[file.suffix.lower()](file, audio, options)
            for file in label_files.get(path, [])
        }
        if path in ctm:
            found[ctm[path][0]] = list(_ctm_tracks(audio, ctm[path][1]))
        if path in listed:
            file, text = listed[path]
            found[file] = [Track([], [TimedLabel(0.0, audio.duration_s, text)])]
        tracks = _choose_tracks(found, options.prefer_text)
        name = path.relative_to(root).as_posix()
        for segments, transcripts, speaker, channel, is_guess in tracks:
            part = f"{name} ({speaker})" if len(tracks) > 1 else name
            sources.append(
                Source(part, audio, speaker, segments, channel, transcripts, None, is_guess)
            )
        if not tracks:
            unlabelled.append(audio)
    if sources or not unlabelled:
        for audio in unlabelled:
            tally.add("Audio files skipped for having no labels", audio.path)
        return with_folder_speakers(sources, root, options.speakers, tally)
    if empty := next((paths[0] for paths in label_files.values() if paths), None):
        raise InputError(f"{root} has no labelled audio: {empty} holds neither labels nor text")
    if len(audio_paths) == 1:
        raise InputError(
            f"{audio_paths[0]} is audio but no labels come with it: put a .TextGrid, .phn, .lab or "
            ".txt file of the same name beside it"
        )
    return _from_label_folders(root, unlabelled, options.speakers, tally)


def _choose_tracks(found: dict[Path, list[Track]], prefer_text: bool) -> list[Track]:
    """Of all that a recording's files hold, the timed labels, or else the transcript."""
    timed = {file: tracks for file, tracks in found.items() if any(t.segments for t in tracks)}
    texts = {file: tracks for file, tracks in found.items() if any(t.transcripts for t in tracks)}
    # An aligner's tier of words is lower-cased and may hold <unk>: the text as written is better.
    texts = {file: tracks for file, tracks in texts.items() if file not in timed} or texts
    use_text = bool(texts) and (prefer_text or not timed)
    if not (chosen := texts if use_text else timed):
        return []
    (first, tracks), *others = chosen.items()
    for other, its_tracks in others:
        if not (_same_words if use_text else _same_labels)(tracks, its_tracks):
            raise InputError(
                f"{first} and {other} label the same audio and disagree: keep the one that you "
                "trust, and move the other out of the corpus"
            )
    if use_text:
        return [track._replace(segments=[]) for track in tracks if track.transcripts]
    return [track for track in tracks if track.segments]


def _same_labels(*files: list[Track]) -> bool:
    """One file may write out the silences that another leaves empty."""
    ours, theirs = (
        sorted(s for t in tracks for s in t.segments if s.label and not is_silence(s.label))
        for tracks in files
    )
    return len(ours) == len(theirs) and all(
        a.label == b.label and max(abs(a.start_s - b.start_s), abs(a.end_s - b.end_s)) < AGREEMENT_S
        for a, b in zip(ours, theirs, strict=True)
    )


def _same_words(*files: list[Track]) -> bool:
    """Case and punctuation do not count."""
    texts = ("".join(s.label for s in sorted(s for t in f for s in t.transcripts)) for f in files)
    return len({"".join(filter(str.isalnum, composed(text).casefold())) for text in texts}) == 1


def _ctm_tracks(audio: AudioFile, channels: dict[str, list[TimedLabel]]) -> Iterator[Track]:
    """The two sides of a conversation are two speakers, who may be in other calls too."""
    numbers = channel_numbers(channels)
    for name, segments in sorted(channels.items()):
        speaker = f"{audio.path.stem}-{name}" if len(channels) > 1 else None
        # A lone 1 is what tools write when they know nothing of channels.
        meant = audio.channels > 1 and (speaker or name not in "01")
        side = numbers.get(name, audio.channels)
        channel = side if meant and side < audio.channels else None
        yield Track(segments, [], speaker, channel, speaker_is_guess=True)


def _from_label_folders(
    root: Path, clips: list[AudioFile], speakers: Collection[str], tally: Tally
) -> list[Source]:
    """`s/1.wav`: the folder is the label. Another folder is a speaker only if listed as one."""
    names = [clip.path.relative_to(root) for clip in clips]
    plain = AUDIO_FOLDERS | SPLIT_FOLDERS
    folders = [[composed(f) for f in name.parts[:-1] if f.lower() not in plain] for name in names]
    unlisted = [[folder for folder in each if not is_listed(folder, speakers)] for each in folders]
    level = _level_of_labels(root, [each for each in unlisted if each])
    sources = []
    for clip, name, around, candidates in zip(clips, names, folders, unlisted, strict=True):
        if not candidates:
            tally.add("Audio files skipped for lying in no label's folder", clip.path)
            continue
        label = candidates[max(level, -len(candidates))]
        speaker = next((folder for folder in around if is_listed(folder, speakers)), None)
        speaker = speaker or speaker_in_name(clip.path)
        tally.add("Clips labelled by their folder's name", f"{clip.path} is {label!r}")
        sources.append(Source(name.as_posix(), clip, speaker, label))
    return sources


def _level_of_labels(root: Path, folders: list[list[str]]) -> int:
    """-1 if the labels are the clips' own folders, and -2 if they are the folders above."""
    levels = {level: {each[level] for each in folders if len(each) >= -level} for level in (-1, -2)}
    varying = [level for level, names in levels.items() if len(names) > 1]
    if not varying:
        raise InputError(
            f"{root} has audio but no labels: put a .TextGrid, .phn, .lab or .txt file "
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
    return (len(name) <= 2 and not name[-1].isdigit()) or is_silence(name)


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
