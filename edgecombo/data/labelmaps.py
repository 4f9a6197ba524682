"""Folding and dropping labels, and matching one set of labels to another."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from edgecombo.data.recording import Recording, TimedLabel, composed, is_silence
from edgecombo_runtime.errors import InputError
from edgecombo_runtime.inputs import read_text
from edgecombo_runtime.speech.sounds import without_stress

# Gives the label to use in place of another; an empty one drops the segment.
LabelMap = Callable[[str], str]

# The folding of TIMIT's 61 phones to 39 that is usual since Lee and Hon (1989).
_TIMIT_39 = {
    **dict.fromkeys(["pcl", "tcl", "kcl", "bcl", "dcl", "gcl", "h#", "pau", "epi"], "sil"),
    "ao": "aa",
    "ax": "ah",
    "ax-h": "ah",
    "axr": "er",
    "hv": "hh",
    "ix": "ih",
    "ux": "uw",
    "el": "l",
    "em": "m",
    "en": "n",
    "nx": "n",
    "eng": "ng",
    "zh": "sh",
    "q": "",
}

BUILT_IN: dict[str, LabelMap] = {
    "no-stress": without_stress,
    "timit-39": lambda label: _TIMIT_39.get(label, label),
}


def match_labels(labels: Iterable[str], known: Collection[str]) -> dict[str, str]:
    """Each label as `known` spells it, or unchanged if it is not among them.

    Case and a stress digit matter only if they do in `known`. Any name for silence matches
    another.
    """
    spellings = defaultdict(list)
    for label in known:
        spellings[label.lower()].append(label)
    silence = spellings.get("sil") or sorted(filter(is_silence, known))

    def match(label: str) -> str:
        for spelling in (label, without_stress(label)):
            if spelling in known:
                return spelling
            if len(similar := spellings.get(spelling.lower(), [])) == 1:
                return similar[0]
        return silence[0] if silence and is_silence(label) else label

    return {label: match(label) for label in labels}


def with_labels(recordings: Sequence[Recording], known: Collection[str]) -> list[Recording]:
    """The recordings with their labels spelled as in `known`, by `match_labels`."""
    spelled = match_labels(labels_of(recordings), known)
    return [
        replace(each, segments=[TimedLabel(a, b, spelled[label]) for a, b, label in each.segments])
        for each in recordings
    ]


def labels_of(recordings: Iterable[Recording]) -> set[str]:
    return {segment.label for recording in recordings for segment in recording.segments}


def load_label_map(
    source: str | os.PathLike[str] | Mapping[str, str] | None, encoding: str | None = None
) -> LabelMap:
    if source is None or isinstance(source, Mapping):
        table = dict(source or {})
    elif os.fspath(source) in BUILT_IN and not Path(source).is_file():
        return BUILT_IN[os.fspath(source)]
    elif not Path(source).exists():
        raise InputError(f"the label map {source} is neither a file nor {' nor '.join(BUILT_IN)}")
    else:
        table = _read_map(Path(source), encoding)
    return lambda label: table.get(label, label)


def _read_map(path: Path, encoding: str | None) -> dict[str, str]:
    """A line is a label and what it becomes, or a label alone to drop it."""
    table: dict[str, str] = {}
    for number, line in enumerate(composed(read_text(path, encoding=encoding)).splitlines(), 1):
        cells = [quoted or bare for quoted, bare in re.findall(r'"([^"]*)"|([^\s,;]+)', line)]
        if not cells or line.startswith("# "):
            continue
        # Kaldi's map of TIMIT has three columns: 61, 48 and 39 phones.
        if len(cells) > 3:
            raise InputError(f"{path}, line {number}: expected a label and what it becomes")
        target = cells[-1] if len(cells) > 1 else ""
        if table.setdefault(cells[0], target) != target:
            raise InputError(f"{path}, line {number}: {cells[0]!r} is mapped a second time")
    return table
