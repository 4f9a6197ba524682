"""Folders of audio without labels: recorded noises, and rooms' impulse responses."""

from collections.abc import Iterator
from pathlib import Path

from edgecombo.data.folders import AUDIO_SUFFIXES, list_files
from edgecombo.data.recording import Recording
from edgecombo_runtime.arrays import Array
from edgecombo_runtime.errors import InputError
from edgecombo_runtime.speech.audiofile import AudioFile


def sound_files(folder: Path) -> list[Path]:
    if not folder.exists():
        raise InputError(f"{folder} does not exist")
    files = list_files(folder) if folder.is_dir() else [folder]
    if audio := [file for file in files if file.suffix.lower() in AUDIO_SUFFIXES]:
        return audio
    raise InputError(f"{folder} holds no audio")


def read_sounds(folder: Path, sample_rate: int) -> Iterator[Array]:
    """Each file that is not silent, as mono floats."""
    for file in sound_files(folder):
        if (samples := Recording(file.name, AudioFile(file), []).read(sample_rate)).any():
            yield samples
