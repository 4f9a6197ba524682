"""Teaching a model of a few sounds or words that other speech is none of them.

The other speech is made up by the generator, or spliced from the corpus's own words. The generator
also says the corpus's own sounds and words, so that its texture does not give the answer away.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from edgecombo.speech.augmentation import Augmentation, Example
from edgecombo.speech.dataset import Dataset, Extra
from edgecombo.speech.generator import Script, english
from edgecombo.speech.hearing import Heard, Phones, hear, is_vowel, matches, runs, trimmed
from edgecombo.speech.madeup import MadeUp, pool_frames, random_scripts, spoken
from edgecombo.speech.splicing import Splices
from edgecombo.speech.utterances import SOME_SOUND, UNLABELLED, Utterance
from edgecombo_runtime.arrays import Array

# Shares of the training frames. Single sounds need only the first.
GENERAL_SHARE, LOOK_ALIKE_SHARE, SPLICED_SHARE = 0.2, 0.17, 0.2
SINGLE_WORD_SHARE = 0.6
# Of the made-up look-alikes, so many are the word itself.
TRUE_SHARE = 0.3
# A word cannot be told from others until this much of it has been said, and so the model is
# taught to wait: only one frame in so many of that part has the word's label.
UNSURE_SHARE, UNSURE_LABEL_STEP = 0.3, 4
# Frames next to one of the model's own sounds are not taught as none.
MARGIN_HOPS = 2


@dataclass(frozen=True)
class Rejection:
    """`heard` is what the corpus's labels are. It is empty if there is nothing to reject."""

    heard: Mapping[int, Heard]
    none: int
    has_silence_label: bool

    @classmethod
    def of(cls, dataset: Dataset) -> Rejection:
        utterances, label_set = dataset.utterances, dataset.label_set
        heard = {} if is_running_speech(utterances) else hear(utterances, label_set)
        return cls(heard, label_set.background, bool(label_set.silence_labels))

    @property
    def words(self) -> dict[int, Heard]:
        return {label: own for label, own in self.heard.items() if own.is_word}

    @property
    def is_of_words(self) -> bool:
        return 2 * len(self.words) > len(self.heard)

    @property
    def waits(self) -> bool:
        """Where silence is a label, waiting would show as that label in the start of a word."""
        return self.is_of_words and not self.has_silence_label

    @property
    def notes(self) -> list[str]:
        kind = "words" if self.is_of_words else "single sounds"
        note = f"The labels are heard as {kind}, and other speech was taught as none of them."
        return [note] if self.heard else []

    def added_to(self, dataset: Dataset, frames: int, random: np.random.Generator) -> Dataset:
        """The dataset with what a training of so many `frames` needs in order to reject."""
        if not self.heard:
            return dataset
        scripts = random_scripts(pool_frames(frames * GENERAL_SHARE), SINGLE_WORD_SHARE, random)
        general = spoken(scripts, dataset.augmentation, self.none, random)
        truths = [verdicts(script, self.heard, self.none) for script in scripts]
        extras = [Extra(general.with_truths(truths), GENERAL_SHARE)]
        if not self.words:
            return replace(dataset, extras=extras)
        # A piece of a word, or its middle held, is not that word.
        whole = replace(dataset.augmentation, holds_a_minute=0, cut_share=0, words_a_minute=0)
        part = len(self.words) / len(self.heard)
        alike = self._look_alikes(whole, pool_frames(frames * LOOK_ALIKE_SHARE * part), random)
        extras += [
            Extra(alike, LOOK_ALIKE_SHARE * part),
            Extra(Splices(self.heard, whole, self.none), SPLICED_SHARE * part),
        ]
        return replace(
            dataset,
            utterances=trimmed(dataset.utterances, self.words, self.none),
            augmentation=whole if self.is_of_words else dataset.augmentation,
            extras=extras,
            relabel=self._with_unsure_starts if self.waits else None,
        )

    def _with_unsure_starts(self, example: Example) -> Example:
        truth = example.truth.copy()
        for run in runs(truth):
            if (own := self.heard.get(truth[run.start])) and own.is_word:
                unsure = run.start + np.arange(int(UNSURE_SHARE * (run.stop - run.start)))
                truth[unsure[unsure % UNSURE_LABEL_STEP > 0]] = self.none
        return example._replace(truth=truth)

    def _look_alikes(
        self, augmentation: Augmentation, frames: int, random: np.random.Generator
    ) -> MadeUp:
        """The words themselves, and the same with a phone or two changed."""
        generator, words, scripts, truths = english(), self.words, [], []
        while frames > 0:
            label = int(random.choice(list(words)))
            form = words[label].forms[random.integers(len(words[label].forms))]
            is_true = random.random() < TRUE_SHARE
            script = generator.timed(form if is_true else _changed(form, random), True, random)
            truth = verdicts(script, self.heard, self.none)
            # The ready model may hear two labels alike, and then cannot say which this is.
            if is_true and sum(form in own.near for own in words.values()) == 1:
                truth[script.frames != generator.pause] = label
            scripts.append(script)
            truths.append(truth)
            frames -= len(truth)
        return spoken(scripts, augmentation, self.none, random).with_truths(truths)


def is_running_speech(utterances: Sequence[Utterance]) -> bool:
    """Whether most sounds run into another. Such a corpus has a label for whatever is said."""
    joins = sounds = 0
    for utterance in utterances:
        starts = np.flatnonzero(np.diff(utterance.truth, prepend=np.nan))
        is_sound = utterance.sounding[starts]
        joins += int(np.sum(is_sound[1:] & is_sound[:-1]))
        sounds += int(is_sound.sum())
    return bool(joins > sounds / 3)


def verdicts(script: Script, heard: Mapping[int, Heard], other: int) -> Array:
    """Each frame's truth: `other`, except where the script says what may be one of the labels."""
    phones, edges = tuple(script.phones.tolist()), np.cumsum([0, *script.hops])
    truth = np.full(edges[-1], other)
    for start, end in matches(phones, [own.near for own in heard.values()]):
        truth[max(edges[start] - MARGIN_HOPS, 0) : edges[end] + MARGIN_HOPS] = UNLABELLED
    for start, end in matches(phones, [{*own.forms} for own in heard.values() if not own.is_word]):
        truth[edges[start] : edges[end]] = SOME_SOUND
    return truth


def _changed(form: Phones, random: np.random.Generator) -> list[int]:
    """A long phrase changes in more places, since any one of its phones may be misheard."""
    generator, phones = english(), list(form)
    sounds = [phone for phone in range(len(generator.phones)) if phone != generator.pause]
    count = 1 + len(form) // 5 + int(random.random() < 0.3)
    for place in random.permutation(len(form))[:count]:
        alike = [phone for phone in sounds if is_vowel(phone) == is_vowel(form[place])]
        phones[int(place)] = int(random.choice(alike))
    return phones
