"""The sounds that an answer may name: a model's labels less silence, or an exercise's few."""

import re
import unicodedata
from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np

from edgecombo_runtime.arrays import Array
from edgecombo_runtime.errors import InputError
from edgecombo_runtime.products import product
from edgecombo_runtime.speech.stream import Frames

if TYPE_CHECKING:
    from edgecombo_runtime.speech.model import SpeechModel

# A sound that was rare in training is no less likely to be practised, so the root of its share is
# divided out. Dividing out all of it would make rare sounds the usual wrong answer.
PRIOR_POWER = 0.5
LEAST_PRIOR = 1e-3
# Speech counts fully as one of an exercise's sounds once they hold this share of its probability.
# Below that it counts less and less, so that a vowel earns nothing in an exercise of s and sh.
NEAR_SHARE = 0.1
# As arrays, these spare each call a conversion.
_TINY, _ONE, _NEAR_SHARE = (np.array(value, np.float32) for value in (1e-20, 1, NEAR_SHARE))


def without_stress(label: str) -> str:
    """ARPAbet's AA1 is AA."""
    return re.sub(r"(?<=[A-Za-z])[012]$", "", label)


class Sounds:
    """`labels` is the column order of what the methods give."""

    def __init__(
        self,
        model: "SpeechModel",
        only: str | Iterable[str] | None = None,
        prior_power: float = PRIOR_POWER,
    ) -> None:
        if model.kind != "speech":
            raise InputError(f"this needs a speech model, not a {model.kind} model")
        self._model = model
        self.labels = [label for label in model.labels if label not in model.silence_labels]
        self.is_exercise = only is not None
        if only is not None:
            self.labels = list(dict.fromkeys(map(self.find, self.split(only))))
        if not self.labels:
            raise InputError("there is no sound to choose from")
        self.columns = np.array([model.labels.index(label) for label in self.labels])
        is_speech = np.array([label not in model.silence_labels for label in model.labels], "f4")
        priors = np.array(model.metadata["priors"], np.float32) * is_speech
        weights = is_speech * (priors / priors.sum() + LEAST_PRIOR) ** -prior_power
        self._own_weights = weights[self.columns]
        # Probabilities times these give the share of speech, and its and these sounds' weights.
        self._totals = np.zeros((3, len(weights)), np.float32)
        self._totals[:2], self._totals[2, self.columns] = (is_speech, weights), self._own_weights

    def split(self, names: str | Iterable[str]) -> list[str]:
        """Several names may come as one string, with spaces or commas between them."""
        if not isinstance(names, str):
            return list(names)
        known = self._model.labels
        if names in known:
            return [names]
        parts = [part.strip() for part in names.split(",")]
        words = [word for part in parts for word in ([part] if part in known else part.split())]
        return names.split() if set(names.split()) <= set(known) else words

    def find(self, name: str) -> str:
        """The label that `name` means. Case and a stress digit matter only if the model's do."""
        name = unicodedata.normalize("NFC", name)
        for spelling in (name, without_stress(name)):
            if spelling in self.labels:
                return spelling
            similar = [label for label in self._model.labels if label.lower() == spelling.lower()]
            if len(similar) == 1 and similar[0] in self.labels:
                return str(similar[0])
        raise InputError(f"{name!r} is not one of the sounds here: {' '.join(self.labels)}")

    def column_of(self, name: str) -> int:
        """The place, among the model's labels, of the sound that `name` means."""
        return self._model.labels.index(self.find(name))

    def evidence(self, frames: Frames) -> tuple[Array, Array]:
        """Each frame's probability of being a sound of speech, and of being each of these."""
        activity, own, of_speech, _ = self._weighed(frames)
        return activity, (own + _TINY) * (activity / of_speech)[:, None]

    def choices(self, frames: Frames) -> Array:
        """(frames, sounds + 1), summing to 1: one of these sounds or, last, none of them."""
        activity, own, of_speech, of_these = self._weighed(frames)
        scale = activity / np.maximum(of_these, of_speech * _NEAR_SHARE)
        choices = np.empty((len(own), len(self.labels) + 1), np.float32)
        np.multiply(own, scale[:, None], out=choices[:, :-1])
        np.maximum(_ONE - scale * of_these, _TINY, out=choices[:, -1])
        return choices

    def _weighed(self, frames: Frames) -> tuple[Array, Array, Array, Array]:
        """Activity, each sound's weighted probability, and the sums for speech and for these."""
        totals = product(self._totals, frames.probabilities.T) + _TINY
        own = frames.probabilities.take(self.columns, axis=1) * self._own_weights
        return np.minimum(frames.activity, totals[0]), own, totals[1], totals[2]
