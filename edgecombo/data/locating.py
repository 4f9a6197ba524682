"""Finding and opening the audio that a corpus names, and the channel that it means."""

import os
import unicodedata
from collections.abc import Collection, Iterable
from pathlib import Path

from edgecombo.data.recording import Tally
from edgecombo_runtime.errors import InputError
from edgecombo_runtime.speech.audiofile import AudioFile

UNREADABLE = "Audio files skipped as damaged or of an unreadable kind"
_SIDES = {"a": 0, "b": 1, "l": 0, "r": 1, "left": 0, "right": 1}


def locate(name: str, folders: Iterable[Path]) -> Path | None:
    """The file in the first of `folders` that has it. The name may be written on any system."""
    spellings = dict.fromkeys(
        unicodedata.normalize(form, spelling)
        for spelling in (name, name.replace("\\", "/"))
        for form in ("NFC", "NFD")
    )
    names = [Path(each).expanduser() if each[:2] == "~/" else each for each in spellings]
    paths = (folder / each for folder in folders for each in names)
    return next(filter(os.path.exists, paths), None)


def absolute(path: Path) -> Path:
    """Links are not followed, since their names may be the speakers'."""
    return Path(os.path.normpath(path.absolute()))


def open_audio(path: Path, tally: Tally) -> AudioFile | None:
    """None, and counted, if the file cannot be read."""
    try:
        return AudioFile(path)
    except InputError:
        tally.add(UNREADABLE, path)
        return None


def channel_numbers(names: Collection[str]) -> dict[str, int]:
    """Channels from 0, for the names that are understood. Digits count from 1 unless one is 0."""
    first = 0 if "0" in names else 1
    numbers = {name: int(name) - first for name in names if name in set("012345678")}
    return numbers | {name: _SIDES[name.lower()] for name in names if name.lower() in _SIDES}
