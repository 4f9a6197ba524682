"""The generator's speech as utterances to learn from, beside a user's own."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import cast

import numpy as np
from scipy.signal import lfilter

from edgecombo.data.corpus import Recording
from edgecombo.speech.augmentation import Augmentation, Example
from edgecombo.speech.generator import Script, english
from edgecombo.speech.noises import OCTAVES
from edgecombo.speech.timelines import Timeline, can_be_held
from edgecombo.speech.utterances import HOPS_A_SECOND, NATS_A_DB, Utterance, pack
from edgecombo_export.speech.features import LOOK_AHEAD_HOPS
from edgecombo_runtime.arrays import Array
from edgecombo_runtime.lexicon import cmudict
from edgecombo_runtime.speech.audiofile import AudioFile

# It has no file, and is never read.
NO_RECORDING = Recording("made-up speech", cast(AudioFile, None), [])
SENTENCE_PHONES = (8, 32)
# A word's odds by its number of phones. Speech has far more short words than a dictionary.
WORD_ODDS = {2: 0.18, 3: 0.34, 4: 0.24, 5: 0.14, 6: 0.06, 7: 0.04}
PASSES, POOL_FRAMES = 4, (3000, 500_000)
ECHO_SECONDS, ECHO_DB = (0.15, 0.8), (-15, 3)


@dataclass(frozen=True)
class MadeUp:
    """A source of examples. `timelines` are of the phones, whatever the utterances' `truth`."""

    utterances: Sequence[Utterance]
    timelines: Sequence[Timeline]
    augmentation: Augmentation
    background: int

    def with_truths(self, truths: Sequence[Array]) -> MadeUp:
        pairs = zip(self.utterances, truths, strict=True)
        return replace(self, utterances=[replace(u, truth=t.astype(np.int16)) for u, t in pairs])

    def __call__(self, random: np.random.Generator) -> Iterator[Example]:
        while True:
            for index in random.permutation(len(self.utterances)).tolist():
                utterance, timeline = self.utterances[index], self.timelines[index]
                yield from self.augmentation.examples(utterance, timeline, self.background, random)


def spoken(
    scripts: Sequence[Script],
    augmentation: Augmentation,
    background: int,
    random: np.random.Generator,
) -> MadeUp:
    """Each utterance's `truth` is the generator's phones, until `with_truths` gives another."""
    generator = english()
    utterances = []
    for script, rows in zip(scripts, generator.speak(scripts, random), strict=True):
        truth, powers = script.frames.astype(np.int16), np.exp(rows.clip(0))
        sounding = truth != generator.pause
        # Row i + 1 is the window centred on frame i.
        around = np.arange(-1, len(truth) + LOOK_AHEAD_HOPS - 1).clip(0, len(truth) - 1)
        packed, echoing = (pack(np.log(p))[around] for p in (powers, _echoing(powers, random)))
        power = float(powers[sounding if sounding.any() else ~sounding].sum(axis=1).mean())
        utterances.append(Utterance(packed, truth, sounding, power, NO_RECORDING, [echoing]))
    counts = np.bincount(np.concatenate([u.truth for u in utterances])) + 1
    priors = list(counts / counts.sum())
    can_hold = can_be_held(generator.phones)
    timelines = [Timeline(utterance, priors, can_hold) for utterance in utterances]
    return MadeUp(utterances, timelines, augmentation, background)


def pool_frames(frames: float) -> int:
    """How much to make up, of which a training will see so many `frames`."""
    return int(np.clip(frames / PASSES, *POOL_FRAMES))


def random_scripts(frames: int, word_share: float, random: np.random.Generator) -> list[Script]:
    """So many frames of single words of the dictionary, and of babble with English's phones."""
    generator, scripts = english(), []
    for share, words in ((word_share, random_words(random)), (1 - word_share, None)):
        wanted = share * frames
        while wanted > 0:
            if words:
                scripts.append(generator.timed(next(words), True, random))
            else:
                scripts.append(generator.sentence(int(random.integers(*SENTENCE_PHONES)), random))
            wanted -= scripts[-1].hops.sum()
    return scripts


def random_words(random: np.random.Generator) -> Iterator[list[int]]:
    phones = english().phones
    words = cmudict.words()
    lengths, odds = zip(*WORD_ODDS.items(), strict=True)
    while True:
        length, word = random.choice(lengths, p=odds), tuple[str, ...]()
        while len(word) != length:
            word = cmudict.lookup(words[random.integers(len(words))])[0]
        yield list(map(phones.index, word))


def _echoing(powers: Array, random: np.random.Generator) -> Array:
    """A room, roughly: there is no waveform to convolve, so each channel's power dies away."""
    fading = np.exp(-60 * NATS_A_DB / (HOPS_A_SECOND * random.uniform(*ECHO_SECONDS)))
    level_db = random.uniform(*ECHO_DB) - random.uniform(0, 3) * OCTAVES.clip(0)
    echo = lfilter([0, 1 - fading], [1, -fading], powers, axis=0)
    return np.asarray(powers + echo * np.exp(level_db * NATS_A_DB))
