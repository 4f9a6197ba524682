"""Synthetic vowels as they are said in single words, by men, women and children.

In running speech a vowel seldom reaches its target, and `uw` is mostly said far forward. These
have the pitch and formants that Peterson and Barney (1952) measured in 1,520 words by 76 speakers,
from the table that comes with Praat.
"""

import csv
import io
from pathlib import Path

import numpy as np
import soundfile
from parselmouth.praat import call

from edgecombo.data.synthetic import RATE, Voice

GROUPS = {"m": "man", "w": "woman", "c": "child"}
LAX = {"ih", "eh", "ah", "uh"}
RENDITIONS = 2


def write_vowels(out: Path) -> dict[str, str]:
    """Writes a folder for each speaker, and gives each one's group."""
    text = call(call("Create formant table (Peterson & Barney 1952)"), "List", False)
    random, groups = np.random.default_rng(0), {}
    rows = list(csv.DictReader(io.StringIO(text), delimiter="\t"))
    for number, row in enumerate(rows * RENDITIONS):
        speaker, label = f"synthetic-{row['Speaker']}", row["Vowel"]
        groups[speaker] = "child" if row["Type"] == "c" else "adult"
        voice = Voice(GROUPS[row["Type"]], random)
        voice.pitch_hz = float(row["F0"])
        formants_hz = np.array([*(float(row[f"F{n}"]) for n in (1, 2, 3)), voice.f4_hz])
        vowel = voice.sound(formants_hz, random.uniform(0.2, 0.4) * (0.7 if label in LAX else 1))
        start, after = random.integers(RATE // 20, RATE // 4, 2)
        samples = np.pad(vowel, (start, after))
        samples += random.normal(0, voice.room_level, len(samples))
        audio = out / speaker / f"{number}.wav"
        audio.parent.mkdir(parents=True, exist_ok=True)
        soundfile.write(audio, samples.clip(-1, 1), RATE, "PCM_16")
        end = start + len(vowel)
        lines = f"0 {start} sil\n{start} {end} {label}\n{end} {len(samples)} sil\n"
        audio.with_suffix(".phn").write_text(lines)
    return groups
