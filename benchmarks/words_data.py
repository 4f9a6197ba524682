"""The recordings on which words are tuned and tested, and a model's frames for them.

Frames are kept under EDGECOMBO_CACHE, if that names a folder.
"""

import os
import zlib
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soundfile
import soxr

from edgecombo_runtime import Frames, Lexicon
from timing import data_folder

RATE = 16000
# Speakers that the ready models were not trained on.
READERS = ("1272", "1462", "2035", "2428", "3081", "6241")
LEARNERS = "0026 0103 0594 1042 1336 1447 2168 2282 2981 3083 5218 6048 8057 9607 9624 9646"
# By the corpus's code: the word, and its vowel in ARPAbet.
HILLENBRAND_WORDS = {
    "ae": ("had", "ae"), "ah": ("hod", "aa"), "aw": ("hawed", "ao"), "eh": ("head", "eh"),
    "ei": ("hayed", "ey"), "er": ("heard", "er"), "ih": ("hid", "ih"), "iy": ("heed", "iy"),
    "oa": ("hoed", "ow"), "oo": ("hood", "uh"), "uh": ("hud", "ah"), "uw": ("who'd", "uw"),
}  # fmt: skip


class Clip(NamedTuple):
    path: Path
    text: str


def books(split):
    folder = data_folder() / "librispeech" / split
    return [
        Clip(listing.with_name(f"{name}.flac"), text.lower())
        for listing in sorted(folder.glob("*/*/*.trans.txt"))
        if split == "test" or listing.parts[-3] in READERS
        for name, text in (line.split(" ", 1) for line in listing.read_text().splitlines())
        if listing.with_name(f"{name}.flac").exists()
    ]


def learners():
    folder = data_folder() / "speechocean-full"
    texts, paths = (
        dict(line.split("\t") for line in (folder / "train" / name).read_text().splitlines())
        for name in ("text", "wav.scp")
    )
    return [
        Clip(folder / paths[name], text.lower())
        for name, text in texts.items()
        if name[1:5] in LEARNERS.split()
    ]


def commands(split):
    pattern = "*/*.wav" if split == "test" else "*/a*.wav"
    paths = sorted((data_folder() / "commands" / split).glob(pattern))
    return [Clip(path, path.parent.name) for path in paths]


def vowels(split):
    """Each word is h, a vowel, d. Its text here is the vowel, in ARPAbet."""
    paths = sorted((data_folder() / "hillenbrand" / split).glob("*/*.wav"))
    return [Clip(path, HILLENBRAND_WORDS[path.stem[-2:]][1]) for path in paths]


def wake_words():
    paths = sorted((data_folder() / "wake" / "test").glob("*/*"))
    return [Clip(path, path.parent.name) for path in paths]


def cut_phrases(clips, count, sounds):
    """Runs of up to three words from the texts, with a number of sounds in the range `sounds`.

    Like phrases that people choose, they neither start nor end with a little word.
    """
    random, phrases = np.random.default_rng(0), {}
    while len(phrases) < count:
        said = clips[random.integers(len(clips))].text.split()
        start = random.integers(len(said))
        run = said[start : start + random.integers(1, 4)]
        words = Lexicon.english().transcribe(" ".join(run))
        is_plain = min(len(run[0]), len(run[-1])) > 3 and not any(word.guessed for word in words)
        if is_plain and sum(len(word.pronunciations[0]) for word in words) in sounds:
            phrases[" ".join(run)] = None
    return list(phrases)


def read(path):
    samples, rate = soundfile.read(path, dtype="float32", always_2d=True)
    return samples[:, 0] if rate == RATE else soxr.resample(samples[:, 0], rate, RATE)


def noise_adder(split, snr_db=10):
    """The ratio is that of the powers of speech and noise, each over its loudest half-second."""
    paths = sorted(p for p in (data_folder() / "noise" / split).glob("*/*") if p.is_file())
    random = np.random.default_rng(0)
    noises = [read(path)[: 5 * RATE] for path in random.permutation(paths)[:80]]

    def power(samples):
        hops = np.square(samples[: len(samples) // 160 * 160]).reshape(-1, 160).mean(axis=1)
        return np.convolve(hops, np.ones(50) / 50).max() + 1e-12

    def add(samples):
        noise = np.resize(noises[random.integers(len(noises))], len(samples))
        gain = np.sqrt(power(samples) / power(noise) / 10 ** (snr_db / 10))
        return np.clip(samples + np.float32(gain) * noise, -1, 1)

    return add


def heard(model, clips, noise=None):
    """Each clip that can be read, with its frames. `noise` names the split of noises to add."""
    key = zlib.crc32(repr((clips, noise)).encode(), zlib.crc32(model.engine.data))
    cache = Path(os.environ.get("EDGECOMBO_CACHE", "")) / f"frames-{key:08x}.npz"
    if not cache.exists():
        add, parts, lengths = noise_adder(noise) if noise else np.asarray, [], []
        for clip in clips:
            try:
                parts.append(model.analyse(add(read(clip.path))))
                lengths.append(len(parts[-1].activity))
            except soundfile.LibsndfileError:
                lengths.append(0)
        stored = {"lengths": np.array(lengths), **Frames.joined(parts)._asdict()}
        if os.environ.get("EDGECOMBO_CACHE"):
            np.savez(cache, **stored)
    else:
        stored = dict(np.load(cache))
    cuts = np.cumsum(stored["lengths"])[:-1]
    frames = map(Frames, *(np.split(stored[name], cuts) for name in Frames._fields), strict=True)
    return [(clip, rows) for clip, rows in zip(clips, frames, strict=True) if len(rows.activity)]
