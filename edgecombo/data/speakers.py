"""Who is speaking, as far as the names of folders and files tell."""

import os
import re
from collections import defaultdict
from collections.abc import Collection
from dataclasses import replace
from itertools import takewhile
from pathlib import Path

from edgecombo.data.locating import absolute
from edgecombo.data.pairing import AUDIO_FOLDERS
from edgecombo.data.recording import Source, Tally, composed

SPLIT_FOLDERS = {"train", "training", "dev", "val", "valid", "validation", "test", "testing"}

_SESSION = re.compile(
    r"(day|week|month|session|sess?|take|visit|sitting|recording|rec|chapter|part|block|round|run"
    r"|trial|lesson|batch|mic)[ _-]?(\d+[a-z]?)|(day|session|take|visit|part)[ _-]\w+"
    r"|(mon|tues|wednes|thurs|fri|satur|sun)day|morning|afternoon|evening|pre|post|before|after"
    r"|baseline|follow[ _-]?up|(\d{4}[._-]\d\d?[._-]\d\d?|\d\d?[._-]\d\d?[._-]\d{4}"
    r"|20[0-3]\d[01]\d[0-3]\d)([ _t-].*)?",
    re.IGNORECASE,
)
# `dr1` is one of TIMIT's dialect regions.
_GROUP = re.compile(
    r"child(ren)?|(kid|adult|boy|girl|male|female|patient|control)s?|(wo)?m[ae]n|dr\d",
    re.IGNORECASE,
)
_PERSON = re.compile(r"(speaker|spkr?|subject|sub|participant|child|id)[ _-]?\d+", re.IGNORECASE)
_LIBRISPEECH = re.compile(r"(?P<reader>\d+)[-_](?P<chapter>\d+)[-_][\d_]+")
_SPEECH_COMMANDS = re.compile(r"(?P<speaker>[0-9a-f]{8})_nohash_\d+")


def folder_name(path: Path) -> str:
    """The nearest folder of an audio file that is not named for holding audio."""
    names = (parent.name for parent in absolute(path).parents)
    return composed(next(name for name in names if name.lower() not in AUDIO_FOLDERS))


def is_listed(folder: str, listed: Collection[str]) -> bool:
    """`listed` is in lower case. A spreadsheet saves the speaker 0012 as 12."""
    return folder.casefold() in listed or (folder.isdigit() and folder.lstrip("0") in listed)


def speaker_in_name(path: Path) -> str | None:
    """LibriSpeech and Speech Commands start a file's name with its speaker."""
    if (match := _LIBRISPEECH.fullmatch(path.stem)) and match["chapter"] == folder_name(path):
        return match["reader"]
    return match["speaker"] if (match := _SPEECH_COMMANDS.fullmatch(path.stem)) else None


def with_folder_speakers(
    sources: list[Source], root: Path, listed: Collection[str], tally: Tally
) -> list[Source]:
    """Names the speaker of each source that has none, from its place under `root`."""
    by_folder = defaultdict(list)
    sources = [replace(s, speaker=s.speaker or speaker_in_name(s.audio.path)) for s in sources]
    for source in sources:
        if source.speaker is None:
            by_folder[source.audio.path.parent].append(source.audio.path)
    trails = {folder: _trail(folder, root) for folder in by_folder}
    levels = zip(*trails.values(), strict=False)
    shared = len(list(takewhile(lambda names: len(set(names)) == 1, levels)))
    people = {
        folder: _person(trail, shared, by_folder[folder], listed)
        for folder, trail in trails.items()
    }
    people = _apart_by_group(people, trails)
    guessed = sorted({name for name, is_guess in people.values() if is_guess})
    if len(guessed) > 1:
        tally.remarks.append(
            f"Folders such as {guessed[0]!r} are taken for speakers, but may not be people: list "
            "the speakers with --speakers, or give a manifest."
        )
    result = []
    for source in sources:
        if source.speaker is None:
            speaker, is_guess = people[source.audio.path.parent]
            source = replace(source, speaker=speaker, speaker_is_guess=is_guess)
        result.append(source)
    return result


def _trail(folder: Path, root: Path) -> list[str]:
    """The folders from `root` down, less those named for audio or for a split."""
    names = map(composed, Path(os.path.relpath(folder, root)).parts)
    return [name for name in names if name.lower() not in AUDIO_FOLDERS | SPLIT_FOLDERS]


def _person(
    trail: list[str], shared: int, files: list[Path], listed: Collection[str]
) -> tuple[str, bool]:
    """The speaker of one folder's files, and whether that is a guess.

    The first `shared` names of `trail` are the same for the whole corpus.
    """
    for name in trail:
        if is_listed(name, listed):
            return name, False
    if named := next(filter(_PERSON.fullmatch, trail), None):
        return named, False
    possible = [(depth, name) for depth, name in enumerate(trail) if _may_be_a_person(name)]
    varying = [name for depth, name in possible if depth >= shared]
    if not varying:
        return (possible[-1][1] if possible else folder_name(files[0])), True
    outer, *inner = varying
    if not inner or all(name.startswith(outer) for name in inner):
        return outer, False
    in_file_names = [name for name in varying if all(name in _tokens(file) for file in files)]
    # A person's sessions stay together under the outer folder, so that is the safer guess.
    return (in_file_names or varying)[0], True


def _apart_by_group(
    people: dict[Path, tuple[str, bool]], trails: dict[Path, list[str]]
) -> dict[Path, tuple[str, bool]]:
    """`boys/01` and `girls/01` are two people."""
    full_names = {
        folder: "/".join([*filter(_GROUP.fullmatch, trail[: trail.index(name)]), name])
        for folder, trail in trails.items()
        if (name := people[folder][0]) in trail
    }
    namesakes = defaultdict(set)
    for folder, full_name in full_names.items():
        namesakes[people[folder][0]].add(full_name)
    return {
        folder: (full_names.get(folder, name) if len(namesakes[name]) > 1 else name, is_guess)
        for folder, (name, is_guess) in people.items()
    }


def _may_be_a_person(folder: str) -> bool:
    return not _SESSION.fullmatch(folder) and not _GROUP.fullmatch(folder)


def _tokens(file: Path) -> list[str]:
    return re.split(r"[ ._-]", composed(file.stem))
