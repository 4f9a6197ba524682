"""Made-up English speech, as a fine bank: general speech for a machine that has no corpus.

A small network gives the mean and spread of each frame from the two frames before it, the phones
around it and a voice. Frames are drawn from that, one after another.
`recipes/speech_generator.py` trains it.
"""

from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from edgecombo.ensemble.backprop import forward
from edgecombo_runtime.arrays import Array

WEIGHTS = Path(__file__).with_name("generator.npz")
# A frame is drawn as this many principal components, each with a variance of one.
COMPONENTS = 44
# The network gives what a frame adds to this share of the frame before.
CARRIED = 0.7
# Left to itself, such a chain drifts away from speech. So the network also gives the usual frame,
# without hearing the past. Each frame is pulled towards that, and kept within so many spreads.
PULL, REACH = 0.3, 2.5
# Frames are drawn with this share of the predicted spread, which is then as rough as real speech.
NOISE = 0.85
# The usual frame is a mean over speakers, whose formants are blurred. This much of its detail,
# the components from this one on, is added again.
SHARPENING, FIRST_DETAIL = 0.45, 2
# A voice is the first components of a speaker's mean sound, and of their mean pause.
SOUND_COMPONENTS, PAUSE_COMPONENTS = 20, 8
# Frames drawn and dropped before a script's first, so that it starts from a real pause.
SETTLING_HOPS = 8
SCRIPTS_AT_ONCE = 256


class Script(NamedTuple):
    """What to say: indices into `Generator.phones`, and the hops that each lasts."""

    phones: Array
    hops: Array
    is_word: bool

    @property
    def frames(self) -> Array:
        return np.repeat(self.phones, self.hops)


def context(script: Script, count: int) -> tuple[Array, Array]:
    """For each frame, the rows of the network's first weights that its phone and that phone's
    neighbours pick, and its timing. There are `count` phones."""
    padded = np.pad(script.phones, 1, mode="edge")
    around = np.column_stack([padded[:-2], padded[1:-1] + count, padded[2:] + 2 * count])
    hops = np.repeat(script.hops, script.hops)
    until = np.repeat(np.cumsum(script.hops), script.hops) - np.arange(len(hops)) - 1
    since = hops - 1 - until
    fading = [
        2 * np.exp(-distance / reach) for distance in (since, until) for reach in (1.5, 4, 12)
    ]
    others = [2 * (since + 0.5) / hops - 1, np.log(hops / 10), np.full(len(hops), script.is_word)]
    return np.repeat(around, script.hops, axis=0), np.stack(fading + others, axis=1, dtype="f4")


class Generator:
    def __init__(self, arrays: Mapping[str, Array]) -> None:
        self.phones: list[str] = arrays["phones"].tolist()
        self.pause = self.phones.index("sil")
        self._arrays = {k: v.astype(np.float32) for k, v in arrays.items() if k != "phones"}
        own = self._arrays
        self._weights = [own[f"weights{i}"] * own[f"scales{i}"] for i in range(3)]
        self._biases = [own[f"bias{i}"] for i in range(3)]
        self._following = np.cumsum(np.square(own["root_trigrams"]) + 1e-3, axis=2)

    def sentence(self, length: int, random: np.random.Generator) -> Script:
        """So many phones and pauses, each as likely after the last two as it is in English."""
        phones = [self.pause] * 2
        for chance in random.random(length):
            odds = self._following[phones[-2], phones[-1]]
            phones.append(int(odds.searchsorted(chance * odds[-1])))
        return self.timed([*phones[2:]], False, random)

    def timed(self, phones: Sequence[int], is_word: bool, random: np.random.Generator) -> Script:
        """These phones between two pauses, with likely lengths."""
        said = np.array([self.pause, *phones, self.pause])
        is_last = np.append(said[1:] == self.pause, False).astype(int)
        means, spreads = self._arrays["log_hops"][said, is_last].T
        logs = random.normal(means, 0.85 * spreads) + random.normal(0.1, 0.2)
        if is_word:
            logs += random.uniform(0, 0.5)
        logs[[0, -1]] = random.uniform(2, 3.3, 2)
        return Script(said, np.exp(logs).clip(3, 70).round().astype(int), is_word)

    def speak(self, scripts: Sequence[Script], random: np.random.Generator) -> list[Array]:
        """Each script in a new voice: a row for each of its hops."""
        order = np.argsort([script.hops.sum() for script in scripts], kind="stable")
        spoken: dict[int, Array] = {}
        for start in range(0, len(order), SCRIPTS_AT_ONCE):
            part = order[start : start + SCRIPTS_AT_ONCE]
            spoken.update(zip(part, self._speak([scripts[i] for i in part], random), strict=True))
        return [spoken[index] for index in range(len(scripts))]

    def _speak(self, scripts: Sequence[Script], random: np.random.Generator) -> list[Array]:
        own, (first, *rest) = self._arrays, self._weights
        contexts = [context(script, len(self.phones)) for script in scripts]
        lengths = [len(rows) for rows, _ in contexts]
        hops = np.arange(-SETTLING_HOPS, max(lengths))
        picks, timings = (
            np.stack([each.take(hops, axis=0, mode="clip") for each in part], axis=1)
            for part in zip(*contexts, strict=True)
        )
        voices = self._voices(np.array([script.is_word for script in scripts]), random)
        frames = np.zeros((len(hops) + 2, len(scripts), COMPONENTS), np.float32)
        frames[:2, :, :PAUSE_COMPONENTS] = voices[:, SOUND_COMPONENTS:]
        usuals = np.empty_like(frames[2:])
        by_phone, by_setting, by_past = np.split(first, [3 * len(self.phones), -2 * COMPONENTS - 1])

        def predict(hidden: Array) -> tuple[Array, Array]:
            outputs = forward(np.maximum(hidden, 0), rest, self._biases[1:])[-1]
            return outputs[:, :COMPONENTS], np.exp(outputs[:, COMPONENTS:].clip(-4, 0.5))

        for hop in range(len(hops)):
            before, last = frames[hop : hop + 2]
            hidden = np.hstack([timings[hop], voices]) @ by_setting + self._biases[0]
            for column in picks[hop].T:
                hidden += by_phone[column]
            usual, usual_spread = predict(hidden)
            change, spread = predict(
                hidden + 2 * by_past[0] + np.hstack([before, last]) @ by_past[1:]
            )
            noise = NOISE * random.standard_normal(last.shape, np.float32) * spread
            away = (1 - PULL) * (CARRIED * last + change - usual) + noise
            frames[hop + 2] = usual + away.clip(-REACH * usual_spread, REACH * usual_spread)
            usuals[hop] = usual
        usuals[..., :SOUND_COMPONENTS] -= voices[:, :SOUND_COMPONENTS]
        usuals[picks[..., 1] == self.pause + len(self.phones)] = 0
        frames[2:, :, FIRST_DETAIL:] += SHARPENING * usuals[..., FIRST_DETAIL:]
        said = frames[SETTLING_HOPS + 2 :]
        return [said[:n, i] @ own["components"] + own["mean"] for i, n in enumerate(lengths)]

    def _voices(self, is_word: Array, random: np.random.Generator) -> Array:
        """Each kind of speaker has a normal distribution. The last kind said single words."""
        means, factors = self._arrays["voice_means"], self._arrays["voice_factors"]
        kinds = random.choice(len(means), len(is_word), p=self._arrays["voice_shares"])
        kinds[is_word & (random.random(len(kinds)) < 0.5)] = len(means) - 1
        draws = random.standard_normal((len(kinds), means.shape[1], 1), np.float32)
        voices: Array = means[kinds] + (factors[kinds] @ draws)[..., 0]
        return voices


@cache
def english() -> Generator:
    with np.load(WEIGHTS) as arrays:
        return Generator(dict(arrays))
