"""Which label file, or which part of a CTM file, goes with which audio file."""

from collections import defaultdict
from pathlib import Path

from edgecombo.data.labelfiles import READERS, read_ctm
from edgecombo.data.recording import Tally, TimedLabel, composed
from edgecombo_runtime.errors import InputError

# Folders that are named for what they hold, and so for neither a speaker nor a sound.
AUDIO_FOLDERS = {"wav", "wavs", "audio", "flac", "clips", "recordings"}
LABEL_FOLDERS = {
    *("lab", "labs", "labels", "phn", "textgrid", "textgrids", "aligned", "alignments"),
    *("txt", "text", "texts", "transcripts", "transcriptions"),
}
_KIND_FOLDERS = AUDIO_FOLDERS | LABEL_FOLDERS


def match_label_files(
    audio_paths: list[Path], files: list[Path], tally: Tally
) -> dict[Path, list[Path]]:
    """Each recording's label files, best first: beside it, then in a folder of labels only."""
    label_paths = [path for path in files if path.suffix.lower() in READERS]
    if not label_paths:
        return {}
    places: dict[tuple[str, ...], list[Path]] = defaultdict(list)
    for path in audio_paths:
        for key in _places(path):
            places[key].append(path)
    audio_folders = {path.parent for path in audio_paths}
    ranked: dict[Path, list[tuple[int, int, Path]]] = {path: [] for path in audio_paths}
    for path in label_paths:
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
    stem, folders = composed(path.stem), path.parent.parts
    telling = [name for name in folders if name.lower() not in _KIND_FOLDERS]
    return [
        ("exactly", stem, *folders),
        ("in any case", stem.casefold(), *folders),
        ("in a parallel folder", stem.casefold(), *telling),
        ("in a folder named", stem.casefold(), *telling[-1:]),
        ("anywhere", stem.casefold()),
    ]


def match_ctm(
    audio_paths: list[Path], files: list[Path], encoding: str | None, tally: Tally
) -> dict[Path, tuple[Path, dict[str, list[TimedLabel]]]]:
    """Each recording's CTM file, and its segments there by channel."""
    by_stem = defaultdict(list)
    for path in audio_paths:
        by_stem[composed(path.stem)].append(path)
    matched: dict[Path, tuple[Path, dict[str, list[TimedLabel]]]] = {}
    for ctm in (path for path in files if path.suffix.lower() == ".ctm"):
        recordings = read_ctm(ctm, encoding)
        for name, channels in recordings.items():
            found = by_stem.get(composed(name)) or by_stem.get(composed(Path(name).stem))
            if not found and len(recordings) == 1:
                found = by_stem.get(composed(ctm.stem))
            if found and len(found) > 1:
                found = [path for path in found if path.is_relative_to(ctm.parent)]
            if not found or len(found) > 1:
                tally.add("CTM recordings skipped for having no one audio file", f"{name} in {ctm}")
            elif (other := matched.setdefault(found[0], (ctm, channels))[0]) != ctm:
                raise InputError(f"{other} and {ctm} both label {name}; keep only one")
    return matched
