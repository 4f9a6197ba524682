"""The sounds that an answer may name: a model's labels less silence, or an exercise's few."""

import re
import unicodedata
from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np

from edgecombo_runtime.arrays import Array
from edgecombo_runtime.errors import InputError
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
_TINY = np.float32(1e-20)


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
        if only is not None:
            self.labels = list(dict.fromkeys(map(self.find, self.split(only))))
        if not self.labels:
            raise InputError("there is no sound to choose from")
        self._columns = [model.labels.index(label) for label in self.labels]
        self._is_speech = np.isin(model.labels, model.silence_labels, invert=True).astype("float32")
        priors = np.array(model.metadata["priors"], np.float32) * self._is_speech
        self._weights = self._is_speech * (priors / priors.sum() + LEAST_PRIOR) ** -prior_power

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
        for spelling in (name, re.sub(r"(?<=[A-Za-z])[012]$", "", name)):
            if spelling in self.labels:
                return spelling
            similar = [label for label in self._model.labels if label.lower() == spelling.lower()]
            if len(similar) == 1 and similar[0] in self.labels:
                return str(similar[0])
        raise InputError(f"{name!r} is not one of the sounds here: {' '.join(self.labels)}")

    def evidence(self, frames: Frames) -> tuple[Array, Array]:
        """Each frame's probability of being a sound of speech, and of being each of these."""
        activity = np.minimum(frames.activity, frames.probabilities @ self._is_speech)
        own = frames.probabilities[:, self._columns] * self._weights[self._columns] + _TINY
        return activity, own * (activity / (frames.probabilities @ self._weights + _TINY))[:, None]

    def choices(self, frames: Frames) -> Array:
        """(frames, sounds + 1), summing to 1: one of these sounds or, last, none of them."""
        activity, own = self.evidence(frames)
        total = own.sum(axis=1)
        granted = np.minimum(activity, total / NEAR_SHARE)
        choices = np.empty((len(own), len(self.labels) + 1), np.float32)
        np.multiply(own, (granted / (total + _TINY))[:, None], out=choices[:, :-1])
        np.maximum(1 - granted, 0, out=choices[:, -1])
        return choices
