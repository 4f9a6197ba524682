"""Read sentences with their texts, experts' ratings of them, and texts made wrong on purpose."""

import csv
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import soundfile

from edgecombo_runtime import Lexicon

# Kept out of the ready models' acoustic training, as are the command speakers whose ids start "a".
HELD_OUT = {
    *["1272", "1462", "2035", "2428", "3081", "6241"],
    *[
        "0026",
        "0103",
        "0594",
        "1042",
        "1336",
        "1447",
        "2168",
        "2282",
        "2981",
        "3083",
        "5218",
        "6048",
        "8057",
        "9607",
        "9624",
        "9646",
    ],
}
VOWELS = frozenset(
    ["aa", "ae", "ah", "ao", "aw", "ay", "eh", "er", "ey", "ih", "iy", "ow", "oy", "uh", "uw"]
)


@dataclass
class Reading:
    """`words` holds each word's pronunciations. Only a rated reading has the last two fields."""

    path: Path
    speaker: str
    group: str
    text: str
    words: list
    phone_ratings: list = field(default_factory=list)
    rating: float = 1.0

    @property
    def is_held_out(self):
        return self.speaker in HELD_OUT or self.speaker.startswith("a")

    def samples(self):
        return soundfile.read(self.path, dtype="float32")[0]


def rated_readings(data, split):
    """speechocean762, with ratings scaled to 0 to 1."""
    ages = data / "speechocean" / "speakers.csv"
    groups = {row["speaker"]: row["group"] for row in _rows(ages, ",")}
    for row in _rows(data / "speechocean" / "ratings" / f"{split}.tsv", "\t"):
        folder = data / "speechocean-full" / "WAVE" / f"SPEAKER{row['speaker']}"
        yield Reading(
            folder / f"{row['utterance']}.WAV",
            row["speaker"],
            "child" if groups.get(row["speaker"]) == "child" else "adult",
            row["text"],
            [[tuple(word.split())] for word in row["phones"].split("|")],
            [np.array(word.split(), float) / 2 for word in row["phone_scores"].split("|")],
            float(row["sentence_score"]) / 10,
        )


def native_readings(data, split):
    """LibriSpeech."""
    for transcripts in sorted((data / "librispeech" / split).glob("*/*/*.trans.txt")):
        for line in transcripts.read_text().splitlines():
            name, text = line.split(" ", 1)
            if (path := transcripts.with_name(f"{name}.flac")).exists():
                yield Reading(path, name.split("-")[0], "native", text, spelled(text))


def command_readings(data, split):
    """Speech Commands: single words on the speakers' own microphones."""
    for path in sorted((data / "commands" / split).glob("*/*.*")):
        word = path.parent.name
        yield Reading(path, path.name.split("_")[0], "native", word, spelled(word))


def spelled(text):
    return [word.pronunciations for word in Lexicon.english().transcribe(text)]


def altered(phones, random):
    """These phones with one replaced, added or left out, and how right each then is."""
    at, chance = int(random.integers(len(phones))), random.random()
    if chance < 0.15 and len(phones) > 1:
        # The sound that the text lacks is blamed on the phones beside it.
        ratings = np.ones(len(phones) - 1)
        ratings[max(at - 1, 0) : at + 1] = 0.1
        return (*phones[:at], *phones[at + 1 :]), ratings
    if chance < 0.35:
        at += int(random.integers(2))
        near = phones[max(at - 1, 0) : at + 1]
        added = random.choice([each for each in Lexicon.english().phones if each not in near])
        changed = (*phones[:at], str(added), *phones[at:])
    else:
        changed = (*phones[:at], other_sound(phones[at], random), *phones[at + 1 :])
    return changed, 1.0 * (np.arange(len(changed)) != at)


def other_sound(phone, random):
    """Mostly a vowel for a vowel, and a consonant for a consonant."""
    is_vowel = (phone in VOWELS) == (random.random() < 0.9)
    sounds = Lexicon.english().phones
    return str(random.choice([s for s in sounds if s != phone and (s in VOWELS) == is_vowel]))


def _rows(path, delimiter):
    with path.open(newline="") as file:
        return list(csv.DictReader(file, delimiter=delimiter))
