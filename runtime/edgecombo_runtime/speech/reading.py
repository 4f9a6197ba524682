"""A text as a model's columns, and where a reader said it."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from edgecombo_runtime.arrays import Array
from edgecombo_runtime.errors import InputError
from edgecombo_runtime.speech.alignment import Alignment, ScoredUtterance, Topology, align_words
from edgecombo_runtime.speech.segments import SHORTEST_FRAMES
from edgecombo_runtime.speech.sounds import Sounds
from edgecombo_runtime.speech.stream import Frames
from edgecombo_runtime.speech.wordgraph import Pronunciations
from edgecombo_runtime.speech.wordsfile import without_words

if TYPE_CHECKING:
    from edgecombo_runtime.lexicon import Lexicon, Word
    from edgecombo_runtime.speech.model import SpeechModel

Pronouncing: TypeAlias = "Mapping[str, str | Sequence[str]] | Lexicon | None"

MAX_SECONDS = 3600
# Costs in nats, chosen on training speakers; docs/alignment.md explains each.
PAUSE_NATS = 8.0
STRAY_FRAME_NATS = 3.5
SKIP_NATS, SKIPPED_PHONE_NATS = 25.0, 5.0
ABSENT_FIT, SQUEEZED_FRAMES = -4.5, 4
WRONG_FIT, WIDENING_FRAMES = -2.5, 20
CHANGE_NATS, CHANGE_REACH_FRAMES = 6.0, 3


def check_duration(duration_s: float) -> None:
    if duration_s > MAX_SECONDS:
        raise InputError("a clip to score may last an hour: give it in parts")


def analyse_clip(
    model: "SpeechModel", samples: Array, sample_rate: int, warp: float | None
) -> Frames:
    if np.ndim(samples) and sample_rate > 0:
        check_duration(len(samples) / sample_rate)
    return without_words(model).analyse(samples, sample_rate, warp)


def lexicon_for(model: "SpeechModel", pronunciations: Pronouncing) -> "Lexicon":
    """English with these changes, or the given `Lexicon` as it is."""
    from edgecombo_runtime.lexicon import Lexicon

    if isinstance(pronunciations, Lexicon):
        return pronunciations
    # English would read S as s, which in some phone sets is another sound.
    tells_case = len({label.lower() for label in model.labels}) < len(model.labels)
    return (Lexicon() if tells_case else Lexicon.english()).updated(pronunciations or {})


def read_lexicon(path: Path | None, encoding: str | None = None) -> "Lexicon":
    """What `--lexicon` means: an ARPAbet file adds to English, and any other stands alone."""
    from edgecombo_runtime.lexicon import Lexicon

    if path is None:
        return Lexicon.english()
    own = Lexicon.read(path, encoding)
    return Lexicon.english().updated(own) if own.is_arpabet else own


def columns_of(model: "SpeechModel", words: Iterable["Word"]) -> list[Pronunciations]:
    """Each word's pronunciations, less those with a sound that the model lacks."""
    sounds = Sounds(model)

    @cache
    def column(phone: str) -> int | None:
        try:
            return sounds.column_of(phone)
        except InputError:
            return None

    spelled: list[Pronunciations] = []
    for word in words:
        known = [
            [found for phone in phones if (found := column(phone)) is not None]
            for phones in word.pronunciations
            if None not in map(column, phones)
        ]
        if not known:
            lacking = next(phone for phone in word.pronunciations[0] if column(phone) is None)
            raise InputError(
                f"{word.text!r} has the sound {lacking!r}, which is not one of this model's: "
                + " ".join(sounds.labels)
            )
        spelled.append(known)
    return spelled


def align_readings(
    readings: Sequence[tuple[Array, Sequence[Pronunciations]]], may_skip: bool
) -> list[Alignment | None]:
    """Align each pair of `Curve.shortfalls` and words.

    Speech that is not in the text, such as a repeated word, is passed over as a costly pause.
    """
    utterances = []
    for shortfalls, words in readings:
        scores = shortfalls.copy()
        np.maximum(scores[:, -1], -STRAY_FRAME_NATS, out=scores[:, -1])
        # Less a constant, so that a longer pronunciation earns nothing for its extra boundaries.
        boundaries = CHANGE_NATS * (_change_before(shortfalls) - 0.5)
        utterances.append(ScoredUtterance(scores, words, boundaries))
    if not utterances:
        return []
    silence = utterances[0].scores.shape[1] - 1
    skip_nats = SKIP_NATS if may_skip else None
    topology = Topology(silence, SHORTEST_FRAMES, PAUSE_NATS, skip_nats, SKIPPED_PHONE_NATS)
    alignments = align_words(utterances, topology)
    if may_skip:
        alignments = [each and _without_absent_words(each) for each in alignments]
    for (shortfalls, _), alignment in zip(readings, alignments, strict=True):
        if alignment is not None:
            _widen_wrong_phones(alignment, shortfalls[:, -1] < -STRAY_FRAME_NATS)
    return alignments


def _without_absent_words(alignment: Alignment) -> Alignment:
    """Less the words that the search squeezed in where nothing like them was heard.

    A cheaper skip would drop these too, but with them words that were only said unclearly.
    """
    words, lengths = alignment.words, alignment.ends - alignment.starts
    phones, frames, fits = (np.bincount(words, of)[words] for of in (None, lengths, alignment.fits))
    kept = (frames > SQUEEZED_FRAMES * phones) | (fits > ABSENT_FIT * phones)
    return Alignment._make([*(values[kept] for values in alignment[:-1]), alignment.fit])


def _widen_wrong_phones(alignment: Alignment, is_speech: Array) -> None:
    """Give each phone that fits badly the stray speech that touches it.

    The search squeezes a wrong phone at a word's edge, and passes over what was said in its place.
    """
    starts, ends = alignment.starts, alignment.ends
    for at in np.flatnonzero(alignment.fits < WRONG_FIT).tolist():
        before = is_speech[ends[at - 1] if at else 0 : starts[at]][::-1]
        after = is_speech[ends[at] : starts[at + 1] if at + 1 < len(starts) else None]
        starts[at] -= np.append(before[:WIDENING_FRAMES], False).argmin()
        ends[at] += np.append(after[:WIDENING_FRAMES], False).argmin()


def _change_before(shortfalls: Array) -> Array:
    """How much the probabilities change across each frame's start, 0 to 1 (squared Hellinger).

    It marks a boundary even between two phones that were both said wrongly.
    """
    roots = np.exp(shortfalls / 2)
    roots /= np.sqrt(np.einsum("ij,ij->i", roots, roots))[:, None]
    frames = np.arange(len(roots))
    before = roots.take(frames - CHANGE_REACH_FRAMES, axis=0, mode="clip")
    after = roots.take(frames + CHANGE_REACH_FRAMES - 1, axis=0, mode="clip")
    change: Array = 1 - np.einsum("ij,ij->i", before, after)
    return change
