"""Files that list many recordings' transcripts, and telling sentences from labels."""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from statistics import median

from edgecombo.data.labelfiles import numbered_lines
from edgecombo.data.recording import Tally, composed

# By the end of the file's name: LibriSpeech's lines, and CMU Sphinx's.
LISTS = {
    ".trans.txt": re.compile(r"(?P<name>\S+)\s+(?P<text>.+)"),
    ".transcription": re.compile(r"(?:<s>)?(?P<text>.+?)(?:</s> ?)?\((?P<name>[^()\s]+)\)"),
}
# Chinese and Japanese have no spaces, and about two of these characters to a word.
_WORD = re.compile(r"[\u3040-\u30ff\u4e00-\u9fff]{1,2}|[^\s\u3040-\u30ff\u4e00-\u9fff]+")


def listed_transcripts(
    audio_paths: list[Path], files: list[Path], encoding: str | None, tally: Tally
) -> dict[Path, tuple[Path, str]]:
    """For each recording that a list names: the list, and the text."""
    by_stem = defaultdict(list)
    for path in audio_paths:
        by_stem[composed(path.stem)].append(path)
    found = {}
    for file in (file for file in files if file.name.endswith(tuple(LISTS))):
        pattern = next(LISTS[ending] for ending in LISTS if file.name.endswith(ending))
        for number, line in numbered_lines(file, encoding):
            match = pattern.fullmatch(" ".join(line.split()))
            paths = by_stem.get(composed(match["name"]), []) if match else []
            if len(paths) > 1:
                paths = [path for path in paths if path.parent == file.parent]
            if match and paths:
                found[paths[0]] = file, match["text"].strip()
            elif len(audio_paths) > 1:
                tally.add("Transcripts skipped for having no audio", f"{file}, line {number}")
    return found


def look_like_sentences(labels: Sequence[str]) -> bool:
    """A class may be a short phrase, like `lights on`, but then it comes many times."""
    if not (distinct := set(labels) - {""}):
        return False
    words = median(len(_WORD.findall(label)) for label in distinct)
    seldom_repeated = len(distinct) > len(labels) / 2
    return words >= 5 or (seldom_repeated and words >= (2 if len(distinct) >= 20 else 3))
