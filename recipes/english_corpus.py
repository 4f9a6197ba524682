"""Gathers the ready models' training audio in one folder of links, with a folder for each speaker.

Usage: python recipes/english_corpus.py DATA OUT

DATA holds the corpora that the models' cards name. A few speakers of each are left out, so that
scores and thresholds can be set on voices that the models have not heard.
"""

import csv
import sys
from collections.abc import Iterator
from pathlib import Path

from citation_vowels import write_vowels

from edgecombo.data.corpus import Recording, read_corpus

SPARED_READERS = {"1272", "1462", "2035", "2428", "3081", "6241"}
SPARED_LEARNERS = slice(3, None, 8)
SPARED_COMMAND_PREFIX = "a"
# A sentence that the experts rated below this, out of 10, does not hold the phones of its text.
LEAST_RATING = 6

Item = tuple[Recording, str, Path | None]  # with its group, and its file of timed phones


def learners(data: Path) -> Iterator[Item]:
    """Lossless audio, with the timed phones where there are any."""
    recordings = read_corpus(data / "speechocean-full/train").recordings
    spared = sorted({str(recording.speaker) for recording in recordings})[SPARED_LEARNERS]
    with (data / "speechocean/ratings/train.tsv").open() as file:
        rows = csv.DictReader(file, delimiter="\t")
        ratings = {row["utterance"]: float(row["sentence_score"]) for row in rows}
    for recording in recordings:
        name = recording.audio.path.stem
        phones = data / f"speechocean/train/{recording.speaker}/{name}.phn"
        is_usable = phones.exists() or ratings.get(name, LEAST_RATING) >= LEAST_RATING
        if is_usable and recording.speaker not in spared:
            group = "child" if recording.group == "child" else "learner"
            yield recording, group, phones if phones.exists() else None


def others(data: Path) -> Iterator[Item]:
    for recording in read_corpus(data / "librispeech/train").recordings:
        if recording.speaker not in SPARED_READERS:
            yield recording, "adult", None
    for recording in read_corpus(data / "commands/train", prefer_text=True).recordings:
        if not str(recording.speaker).startswith(SPARED_COMMAND_PREFIX):
            yield recording, "adult", None
    for recording in read_corpus(data / "an4").recordings:
        if "an4_clstk" in recording.audio.path.parts:
            yield recording, "adult", None


def main(data: Path, out: Path) -> None:
    groups = write_vowels(out)
    for number, (recording, group, phones) in enumerate([*learners(data), *others(data)]):
        speaker = f"{group}-{Path(str(recording.speaker)).name}"
        groups[speaker] = group
        audio = out / speaker / f"{number}{recording.audio.path.suffix.lower()}"
        audio.parent.mkdir(parents=True, exist_ok=True)
        audio.symlink_to(recording.audio.path.resolve())
        if phones:
            audio.with_suffix(".phn").symlink_to(phones.resolve())
        else:
            audio.with_suffix(".txt").write_text(recording.transcripts[0].label)
    with (out / "speakers.csv").open("w", newline="") as file:
        csv.writer(file).writerows([("speaker", "group"), *groups.items()])


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(Path(sys.argv[1]), Path(sys.argv[2]))
