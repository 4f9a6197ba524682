"""Which of an utterance's frames to play, in what order: slower, in part, or with a sound held."""

from collections.abc import Sequence

import numpy as np

from edgecombo.speech.utterances import (
    HOPS_A_SECOND,
    NATS_A_DB,
    PACKING_STEP,
    UNLABELLED,
    Utterance,
)
from edgecombo_export.speech.frontend import CHANNEL_HZ
from edgecombo_runtime.arrays import Array

# A sound must last this many hops for a speaker to be able to hold or stretch it.
HOLDABLE_HOPS = 8
AUDIBLE_DB = 6
# Stops, affricates, glides and diphthongs, in ARPAbet and the IPA. The middle of one, held, would
# sound like some other sound.
MOVING_SOUNDS = frozenset(
    "b d g k p t dx q ch jh hh w y ay aw ey ow oy ɡ ʔ tʃ dʒ ts h j aɪ aʊ eɪ oʊ ɔɪ".split()  # noqa: RUF001, SIM905
)
# A held hiss is the hardest sound to tell from steady noise, so it is held more often.
HISS_ODDS = 3
# Long enough for the slowest memory to settle.
HOLD_SECONDS = (0.8, 4.5)
# An utterance of this many sounds is a sentence, from which words can be cut.
SENTENCE_SOUNDS = 8
# A word said alone is slower than in a sentence, and its stressed vowel most of all.
WORD_STRETCH, VOWEL_STRETCH = (1.0, 1.5), (1.0, 2.4)
LONGEST_PAUSE_HOPS = 50


class Timeline:
    """The labelled sounds of an utterance that can be heard, in order.

    `priors` has an entry for each label, and `can_hold` comes from `can_be_held`.
    """

    def __init__(self, utterance: Utterance, priors: Sequence[float], can_hold: Array) -> None:
        self._utterance, truth = utterance, utterance.truth
        edges = np.flatnonzero(np.diff(truth, prepend=-2, append=-2))
        starts, ends = edges[:-1], edges[1:]
        is_sound = utterance.sounding[starts]
        self.starts, self.ends = starts[is_sound], ends[is_sound]
        is_pause = ~is_sound & (truth[starts] != UNLABELLED)
        longest = np.argmax((ends - starts) * is_pause)
        # Its first part may still echo, and its last frames already hear the next sound.
        pause = np.arange(starts[longest], ends[longest] - 3) if is_pause.any() else np.arange(0)
        self._pause = pause[len(pause) // 3 :]
        middles = utterance.packed[(self.starts + self.ends) // 2 + 1]
        # A label may extend into a pause, and quiet frames must not be lengthened as a sound.
        floor = np.quantile(utterance.packed.mean(axis=1), 0.05)
        audible = middles.mean(axis=1) > floor + AUDIBLE_DB * NATS_A_DB / PACKING_STEP
        # A rare sound is as likely as a common one to come up in an exercise.
        rarity = 1 / np.take(priors, truth[self.starts], mode="clip")
        self._odds = audible * (self.ends - self.starts >= HOLDABLE_HOPS) * rarity
        self._hold_odds = self._odds * can_hold[truth[self.starts]]
        self._hold_odds *= np.where(is_hiss(middles), HISS_ODDS, 1)

    @property
    def is_sentence(self) -> bool:
        return len(self.starts) >= SENTENCE_SOUNDS

    @property
    def has_words(self) -> bool:
        return self.is_sentence and len(self._pause) >= 4 and bool(self._odds.any())

    @property
    def has_steady_sound(self) -> bool:
        return bool(self._hold_odds.any())

    def trimmed(self, random: np.random.Generator) -> tuple[int, int]:
        """The first and end frame, without the long pauses at the ends, which teach little."""
        if not len(self.starts):
            return 0, len(self._utterance.truth)
        before, after = random.integers(3, LONGEST_PAUSE_HOPS, 2)
        return max(self.starts[0] - before, 0), min(
            self.ends[-1] + after, len(self._utterance.truth)
        )

    def word(self, random: np.random.Generator) -> Array:
        """A few sounds around a long one, drawn out and set between pauses."""
        chosen = _draw(np.sqrt(self._odds) * (self.ends - self.starts), random)
        first = max(chosen - int(random.integers(3)), 0)
        last = min(chosen + int(random.integers(4)), len(self.starts) - 1)
        frames = np.arange(self.starts[first], self.ends[last])
        lengths = np.full(len(frames), random.uniform(*WORD_STRETCH))
        is_chosen = (frames >= self.starts[chosen]) & (frames < self.ends[chosen])
        lengths[is_chosen] *= random.uniform(*VOWEL_STRETCH)
        ends = np.cumsum(lengths)
        word = frames[np.searchsorted(ends, np.arange(0.5, ends[-1]))]
        return np.concatenate([self.pause(30, random), word, self.pause(15, random)])

    def held(self, random: np.random.Generator) -> tuple[int, Array]:
        """The middle of one long sound, and frames that wander about it for seconds."""
        chosen = _draw(self._hold_odds, random)
        start, end = self.starts[chosen], self.ends[chosen]
        middle, reach = (start + end) // 2, (end - start) // 5
        steps = np.cumsum(random.uniform(0, 1.5, random_hops(HOLD_SECONDS, random)))
        return middle, middle + np.rint(reach * np.sin(steps / reach)).astype(int)

    def pause(self, most_hops: int, random: np.random.Generator) -> Array:
        """Frames of the utterance's longest pause, if it has one."""
        hops = random.integers(3, most_hops) if len(self._pause) else 0
        return np.resize(np.concatenate([self._pause, self._pause[::-1]]), hops)


def can_be_held(labels: Sequence[str]) -> Array:
    """An entry for each label, and a last one for the hidden class of background."""
    return np.array(
        [*(label.lower().rstrip("012") not in MOVING_SOUNDS for label in labels), False]
    )


def random_hops(seconds: tuple[float, float], random: np.random.Generator) -> int:
    """A length between these two, more often short than long."""
    return int(HOPS_A_SECOND * np.exp(random.uniform(*np.log(seconds))))


def is_hiss(fine: Array) -> Array:
    high, low = fine[..., CHANNEL_HZ > 2500], fine[..., (CHANNEL_HZ > 300) & (CHANNEL_HZ < 1000)]
    return np.asarray(high.max(axis=-1) > low.max(axis=-1))


def _draw(odds: Array, random: np.random.Generator) -> int:
    return int(np.searchsorted(np.cumsum(odds), random.random() * odds.sum(), "right"))
