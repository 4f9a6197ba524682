"""From a phone's goodness to the score that a learner is shown.

A model's file may hold a scorer that was fitted to ratings, as plain data under the metadata key
`scorer`. Any other model is scored by a `Curve` with default settings.
"""

from base64 import b64decode
from typing import TYPE_CHECKING, Any

import numpy as np

from edgecombo_runtime.arrays import Array
from edgecombo_runtime.products import product
from edgecombo_runtime.speech.goodness import Goodness
from edgecombo_runtime.speech.sounds import LEAST_PRIOR, PRIOR_POWER, Sounds
from edgecombo_runtime.speech.stream import Frames
from edgecombo_runtime.speech.trellis import LEAST_PROBABILITY

if TYPE_CHECKING:
    from edgecombo_runtime.speech.model import SpeechModel

# Scores follow raters, who give half marks even to a heavily accented sound.
PASS_MARK = 0.8
# Taken as the share of silence, for a model that has no label for it.
SILENCE_PRIOR = 0.3
# A default curve gains this much log odds from its pass mark to a sound that always leads.
LOG_ODDS_RANGE = 4.0
# A reading's score fades to nothing as its share of right phones falls through this range.
ATTEMPT_SHARES = (0.1, 0.4)
SENTENCE_PHONES = 40
# The rater's share of a phone's score. The rest is the ensemble's, which it may raise only so far.
RATER_SHARE, RATER_LENIENCY = 0.75, 0.3
# Far enough under the pass mark not to be rounded up to it.
BEST_FAILING_SCORE = 0.79


class Curve:
    """A sound's score from its frames alone, simple enough for a live bar or a graph.

    The arrays are in the order of the model's labels. `passes` are the mean shortfalls that score
    one half.
    """

    def __init__(self, model: "SpeechModel") -> None:
        self.sounds = sounds = Sounds(model)
        priors = np.array(model.metadata["priors"], np.float32)
        silence = np.delete(priors, sounds.columns).sum() or SILENCE_PRIOR
        with_silence = np.append(priors, [silence])
        self._offsets = -PRIOR_POWER * np.log(with_silence + LEAST_PRIOR, dtype="f4")
        self.offsets = self._offsets[:-1]
        # The more sounds there are, the more often another leads a right one by chance.
        allowed = np.log(len(sounds.labels) + 1)
        slope = LOG_ODDS_RANGE / allowed
        midpoint = -allowed - np.log(PASS_MARK / (1 - PASS_MARK)) / slope
        self.slopes, self.passes = (np.full(len(priors), v, np.float32) for v in (slope, midpoint))
        if fitted := model.metadata.get("scorer"):
            for label, level in zip(fitted["sounds"].split(), fitted["passes"], strict=True):
                if label in model.labels:
                    column = model.labels.index(label)
                    self.passes[column], self.slopes[column] = level, fitted["slope"]

    def shortfalls(self, frames: Frames) -> Array:
        """(frames, labels + 1): how far each label is behind the frame's best, in nats.

        The last column is for no speech, and stands in for any silence labels.
        """
        columns = self.sounds.columns
        speech = frames.probabilities[:, columns]
        share = speech.sum(axis=1) + np.float32(1e-20)
        activity = np.minimum(frames.activity, share)
        logs = np.zeros((len(speech), len(self._offsets)), np.float32)
        logs[:, columns], logs[:, -1] = speech * (activity / share)[:, None], 1 - activity
        logs += np.float32(LEAST_PROBABILITY)
        np.log(logs, out=logs)
        logs += self._offsets
        logs -= logs.max(axis=1, keepdims=True)
        return logs

    def scores(self, columns: Array | int, mean_shortfalls: Array) -> Array:
        return sigmoid(self.slopes[columns] * (mean_shortfalls - self.passes[columns]))


class Network:
    """An MLP with one output. The last row of each layer is its bias."""

    def __init__(self, packed: dict[str, Any]) -> None:
        self._names, self._layers = packed["inputs"], list(map(unpack_layer, packed["layers"]))

    def __call__(self, inputs: dict[str, Array]) -> Array:
        rows = np.hstack([inputs[name] for name in self._names])
        *hidden, last = self._layers
        for layer in hidden:
            rows = np.maximum(product(rows, layer[:-1]) + layer[-1], 0)
        return sigmoid(rows @ last[:-1, 0] + last[-1, 0])


class Scorer:
    """Scores phones and readings from 0 to 1. A phone is right from `PASS_MARK` up."""

    def __init__(self, model: "SpeechModel") -> None:
        self.curve = Curve(model)
        self._fitted: dict[str, Any] | None = model.metadata.get("scorer")
        if self._fitted:
            # By name, since a model adapted from this one may have more labels, in another order.
            names = [*self._fitted["sounds"].split(), None]
            self._known = np.equal.outer(np.array([*model.labels, None]), np.array(names))
            self._members = [(each["weight"], Network(each)) for each in self._fitted["members"]]
            self._rater = Network(self._fitted["rater"])

    def phones(self, goodness: Goodness) -> Array:
        by_curve = self.curve.scores(goodness.columns, goodness.mean_shortfalls)
        if not self._fitted:
            return by_curve
        inputs = member_inputs(goodness, self._known)
        ratings = sum(weight * member(inputs) for weight, member in self._members)
        verdicts = on_scale(np.asarray(ratings), self._fitted["pass_rating"])
        learned = graded(verdicts, self._rater(inputs))
        return np.where(self._known.any(axis=1)[goodness.columns], learned, by_curve)

    def reading(self, goodness: Goodness, scores: Array) -> float:
        """The score of the words that were said, given their phones' scores."""
        if not self._fitted:
            return float(scores.mean())
        measures = np.append(reading_measures(goodness, scores), 1)
        rating = float(sigmoid(measures @ self._fitted["reading"]))
        # Raters give points to any attempt at a text, but other speech must earn nothing.
        return rating * float(np.interp(np.mean(scores >= PASS_MARK), ATTEMPT_SHARES, [0, 1]))


def reading_measures(goodness: Goodness, scores: Array) -> Array:
    by_score = [scores, scores >= PASS_MARK, scores**4, np.log(1.01 - scores)]
    means = np.column_stack([*by_score, goodness.own]).mean(axis=0)
    # Raters heard single sentences, so a longer text must count as no more than one.
    length = min(len(scores), SENTENCE_PHONES)
    worst = np.sort(scores)[: 3 * len(scores) // length].mean()
    return np.append(means, [worst, np.log(length), np.log(1.01 - scores.mean())])


def member_inputs(goodness: Goodness, known: Array) -> dict[str, Array]:
    """`known` is (columns, the scorer's sounds + 1), true where they are the same."""
    return {
        "own": goodness.own,
        "context": goodness.context,
        "sound": 2.0 * known[goodness.columns, :-1],
        "rivals": 2 * np.sqrt(goodness.rivals @ known),
    }


def on_scale(ratings: Array, pass_rating: float) -> Array:
    """Stretched a little, so that every model has the same pass mark."""
    scores: Array = np.interp(ratings, [0, pass_rating, 1], [0, PASS_MARK, 1])
    return scores


def graded(verdicts: Array, ratings: Array) -> Array:
    """Near the rater's ratings, but always on the same side of the pass mark as the verdicts.

    An ensemble that is strict enough to catch one wrong sound marks lower than experts do.
    """
    scores = RATER_SHARE * ratings + (1 - RATER_SHARE) * verdicts
    scores = np.minimum(scores, verdicts + RATER_LENIENCY)
    passing, failing = np.maximum(scores, PASS_MARK), np.minimum(scores, BEST_FAILING_SCORE)
    return np.asarray(np.where(verdicts >= PASS_MARK, passing, failing))


def unpack_layer(layer: dict[str, Any]) -> Array:
    steps = np.frombuffer(b64decode(layer["weights"]), np.int8)
    weights: Array = steps.reshape(-1, layer["outputs"]) * layer["scale"]
    return weights


def sigmoid(log_odds: Array) -> Array:
    probabilities: Array = 0.5 + 0.5 * np.tanh(0.5 * log_odds)
    return probabilities
