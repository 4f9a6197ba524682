"""Learning from a trained model's answers to made-up speech, so that nothing is forgotten."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from itertools import islice

import numpy as np

from edgecombo.ensemble.backprop import Schedule, fit
from edgecombo.speech.augmentation import Augmentation, Example
from edgecombo.speech.dataset import Dataset
from edgecombo.speech.generator import english
from edgecombo.speech.graphs import FineGraph
from edgecombo.speech.hearing import Heard
from edgecombo.speech.madeup import MadeUp, random_scripts, spoken
from edgecombo.speech.network import SpeechNetwork
from edgecombo.speech.rejection import verdicts
from edgecombo.speech.trainer import Trainer
from edgecombo.speech.utterances import SOME_SOUND, UNLABELLED, LabelSet
from edgecombo_export.speech.features import LOOK_AHEAD_HOPS
from edgecombo_export.speech.model import AcousticModel
from edgecombo_runtime.arrays import Array
from edgecombo_runtime.lexicon import Lexicon, UnknownWordError

STREAMS = 16
SINGLE_WORD_SHARE = 0.3
AGREEMENT_EXAMPLES = 60


def class_graph(model: AcousticModel) -> FineGraph:
    """Gives every class's probability, that of an unnamed background too."""
    if model.silence_labels:
        return FineGraph(model)
    return FineGraph(replace(model, labels=[*model.labels, "sil"], silence_labels=["sil"]))


def columns_in(label_set: LabelSet, model: AcousticModel) -> list[int]:
    """Where each of the model's classes is among those of `label_set`, which has all its labels."""
    return [*map(label_set.labels.index, model.labels), label_set.background][: model.classes]


class Teacher:
    """A frame with a label keeps it, at that class's weight. The model answers for the others."""

    def __init__(self, model: AcousticModel, label_set: LabelSet, weights: Array | None = None):
        self._graph, self._columns = class_graph(model), columns_in(label_set, model)
        self._weights = np.ones(label_set.classes) if weights is None else weights
        self._background = label_set.background

    def __call__(self, example: Example, warp: float | None = None) -> Array:
        targets = np.zeros((len(example.fine), len(self._weights)), np.float32)
        frames, labelled = targets[LOOK_AHEAD_HOPS:], example.truth >= 0
        if not labelled.all():
            frames[:, self._columns] = self._graph(example.fine, warp)[LOOK_AHEAD_HOPS:]
        frames[example.truth == SOME_SOUND, self._background] = 0
        frames[labelled] = 0
        frames[labelled, example.truth[labelled]] = self._weights[example.truth[labelled]]
        return targets

    def agreement(self, model: AcousticModel, examples: Iterator[Example]) -> float:
        """The share of frames in which the teacher hears a sound, and the model the same one."""
        graph, same = class_graph(model), []
        for example in islice(examples, AGREEMENT_EXAMPLES):
            taught = self(example)[LOOK_AHEAD_HOPS:].argmax(axis=1)
            given = graph(example.fine)[LOOK_AHEAD_HOPS:].argmax(axis=1)
            same += list((given == taught)[taught != self._background])
        return float(np.mean(same or [1]))


def rehearsal(
    model: AcousticModel,
    label_set: LabelSet,
    new: Mapping[int, Heard],
    frames: int,
    augmentation: Augmentation,
    random: np.random.Generator,
) -> MadeUp:
    """Unlabelled speech for the model to answer. It is not to call the `new` labels background."""
    generator, scripts = english(), []
    if words := _named_words(model):
        # Random speech would hardly ever contain them.
        count = frames // 200
        scripts = [generator.timed(words[i % len(words)], True, random) for i in range(count)]
    left = frames - sum(script.hops.sum() for script in scripts)
    scripts += random_scripts(left, SINGLE_WORD_SHARE, random)
    truths = [np.where(verdicts(script, new, 0), SOME_SOUND, UNLABELLED) for script in scripts]
    return spoken(scripts, augmentation, label_set.background, random).with_truths(truths)


def _named_words(model: AcousticModel) -> list[list[int]]:
    """The phones of the labels that are no phones themselves, read as English."""
    phones, words = english().phones, []
    for label in model.labels:
        if label not in phones and label not in model.silence_labels:
            with suppress(UnknownWordError):
                said = Lexicon.english().transcribe(label.replace("_", " "))
                words.append([phones.index(p) for word in said for p in word.pronunciations[0]])
    return list(filter(None, words))


def fine_tune(
    title: str, model: AcousticModel, dataset: Dataset, trainer: Trainer, hops: int
) -> AcousticModel:
    """As `Trainer.fit`, but with no weight decay, which would wear away what the model knows."""
    network = SpeechNetwork(model)
    schedule = Schedule(-(-trainer.frames // (STREAMS * hops)), trainer.learning_rate, 0)
    batches = dataset.batches(model.features, STREAMS, hops, trainer.random.spawn(1)[0])
    fit(network.networks, network.learn, trainer.fed(title, batches, schedule.steps), schedule)
    return network.model()
