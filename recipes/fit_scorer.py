"""Fit the pronunciation scorer for a speech model, and write the model with it.

    EDGECOMBO_DATA=... python recipes/fit_scorer.py MODEL -o MODEL.onnx [--max-bytes 14000]

The members learn from speechocean762's ratings, from native speech as right, and from altered
texts as wrong. Their weights and the pass mark are set on speakers that neither they nor the
acoustic model have heard. One more network, the rater, learns mostly from the ratings, and says how
far above or below the mark a phone is. Only training splits are read.
"""

import argparse
import json
import os
import warnings
from base64 import b64encode
from pathlib import Path

import numpy as np
import onnx
from readings import command_readings, native_readings, rated_readings
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier
from threadpoolctl import threadpool_limits

from edgecombo.ensemble.ahp import build_hierarchy
from edgecombo.ensemble.predictions import HeldOutPredictions
from edgecombo_runtime import load
from edgecombo_runtime.files import write_atomically
from edgecombo_runtime.modelfile import METADATA_KEY, seal
from edgecombo_runtime.speech.goodness import Goodness
from edgecombo_runtime.speech.scorer import (
    PASS_MARK,
    Curve,
    Network,
    graded,
    member_inputs,
    on_scale,
    reading_measures,
)
from examples import Examples

# How much a phone of each kind of example counts.
WEIGHTS = {
    "rated": 1.0,
    "rated altered": 0.005,
    "native": 0.85,
    "native altered": 0.25,
    "word": 0.25,
    "word altered": 0.06,
    "sound": 0.25,
    "sound altered": 0.05,
    "other speech": 0.04,
}
# Each member's inputs, and its share of the weights.
MEMBERS = [
    (["own", "context", "sound"], 0.25),
    (["own", "context", "sound", "rivals"], 0.3),
    (["own", "context"], 0.1),
]
RATER = (["own", "context", "sound", "rivals"], 0.35)
# Of examples that no expert rated, the rater takes one in four, with these weights.
RATER_EVERY = 4
RATER_WEIGHTS = {kind: 0.2 * weight for kind, weight in WEIGHTS.items()}
RATER_WEIGHTS |= {"rated": 1.0, "word altered": 0.03, "sound": 0.1, "sound altered": 0.03}
RATER_WEIGHTS |= {"other speech": 0.03}
CRITERIA = {"log_loss": 0.5, "error": 0.2, "blend": 0.3}
# The pass mark fails at most these shares of perfectly rated phones, and of native words.
FALSE_ALARMS, HELD_OUT_FALSE_ALARMS = 0.037, 0.045
SCHEDULE = [(0.003, 14), (0.0005, 4)]  # learning rate, epochs
PENALTY, RATER_PENALTY = 0.02, 0.08


def gather(model, data):
    curve, examples = Curve(model), Examples(model.labels)
    native, commands = list(native_readings(data, "train")), list(command_readings(data, "train"))
    readings = list(rated_readings(data, "train"))
    for corpus, step in ((native, 9), (commands, 20)):
        readings += [r for at, r in enumerate(corpus) if r.is_held_out or at % step == 0]
    for at, reading in enumerate(readings):
        shortfalls = curve.shortfalls(model.analyse(reading.samples()))
        is_sentence = reading.group == "native" and len(reading.words) > 1
        examples.add(reading, shortfalls, *((3, 3) if is_sentence else (1, at % 2)))
        if at % 8 == 0:
            examples.add_other_speech(reading, shortfalls, readings[at - 50].words[:12])
    return examples.found


class Table:
    """A row for each phone that has a rating."""

    def __init__(self, examples, known):
        self.examples = examples
        lengths = [len(example.ratings) for example in examples]
        ratings = np.concatenate([example.ratings for example in examples])
        used = ~np.isnan(ratings)

        def column(values):
            return np.repeat(values, lengths)[used]

        parts = zip(*(example.goodness for example in examples), strict=True)
        self.goodness = Goodness(*(np.concatenate(part)[used] for part in parts))
        self.inputs = member_inputs(self.goodness, known)
        self.ratings = ratings[used]
        self.example = column(range(len(examples)))
        words = np.concatenate([example.words for example in examples])[used]
        self.words = self.example * (words.max() + 1) + words
        self.kinds = column([example.kind for example in examples])
        self.groups = column([example.reading.group for example in examples])
        self.held_out = column([example.reading.is_held_out for example in examples])
        self.weights = column([WEIGHTS[example.kind] for example in examples])
        self.rater_weights = column([RATER_WEIGHTS[example.kind] for example in examples])
        self.rater_weights *= (self.kinds == "rated") | (self.example % RATER_EVERY == 0)

    def rows(self, names):
        return np.hstack([self.inputs[name] for name in names], dtype=np.float32)


def fit_scorer(model, examples, max_bytes):
    sounds = Curve(model).sounds.labels
    table = Table(examples, np.equal.outer([*model.labels, ""], [*sounds, ""]))
    # Base64 takes four bytes for three, and the rest of the scorer is about this large.
    weight_count = (max_bytes - 1300) * 3 / 4
    members = [
        fit_network(table, names, share * weight_count, table.weights, PENALTY, seed)
        for seed, (names, share) in enumerate(MEMBERS)
    ]
    names, share = RATER
    rater = fit_network(table, names, share * weight_count, table.rater_weights, RATER_PENALTY, 0)
    answers = np.array([Network(member)(table.inputs) for member in members])
    weights = member_weights(answers, table).round(3)
    for member, weight in zip(members, weights.tolist(), strict=True):
        member["weight"] = weight
    ratings = weights @ answers
    pass_rating = fit_pass_rating(table, ratings)
    verdicts = on_scale(ratings, pass_rating)
    scores = graded(verdicts, Network(rater)(table.inputs))
    scorer = {"sounds": " ".join(sounds), "members": members, "pass_rating": pass_rating}
    scorer |= fit_curve(table, verdicts) | {"rater": rater, "reading": fit_reading(table, scores)}
    return scorer, table, scores


def fit_soft(estimator, rows, targets, weights):
    """Fit a classifier to targets from 0 to 1: a row in between counts as both classes."""
    shares = np.concatenate([(1 - targets) * weights, targets * weights])
    used = np.flatnonzero(shares)
    return estimator.fit(rows[used % len(rows)], used >= len(rows), sample_weight=shares[used])


def fit_network(table, names, weight_count, weights, penalty, seed):
    rows = table.rows(names)
    hidden = int(weight_count / (rows.shape[1] + 2))
    network = MLPClassifier([hidden], alpha=penalty, batch_size=256, random_state=seed)
    taught = ~table.held_out
    for rate, epochs in SCHEDULE:
        network.set_params(learning_rate_init=rate, max_iter=epochs, warm_start=True)
        fit_soft(network, rows[taught], table.ratings[taught], weights[taught])
    layers = map(np.vstack, zip(network.coefs_, network.intercepts_, strict=True))
    return {"inputs": names, "layers": list(map(pack_layer, layers))}


def pack_layer(weights):
    scale = float(f"{np.abs(weights).max() / 126:.3g}")
    steps = np.rint(weights / scale).astype(np.int8)
    return {"outputs": steps.shape[1], "scale": scale, "weights": b64encode(steps).decode()}


def member_weights(answers, table):
    """AHP compares the members on children, adult learners and native speakers in turn."""
    clear = table.held_out & (np.abs(table.ratings - 0.5) > 0.25)
    probabilities = np.stack([1 - answers[:, clear], answers[:, clear]], axis=-1)
    evidence = HeldOutPredictions(probabilities, (table.ratings[clear] > 0.5).astype(int))
    names, counts = np.unique(table.groups[clear], return_counts=True)
    equally = dict(zip(names, 1 / counts, strict=True))
    return build_hierarchy(
        evidence, CRITERIA, groups=table.groups[clear], group_weights=equally
    ).weights


def fit_pass_rating(table, ratings):
    """The held-out speakers are few, so the rate is also held down among all who were rated."""
    perfect = (table.kinds == "rated") & (table.ratings == 1)
    marks = [
        np.quantile(ratings[perfect & speakers & ages], share)
        for speakers, share in ((True, FALSE_ALARMS), (table.held_out, HELD_OUT_FALSE_ALARMS))
        for ages in (True, table.groups == "child")
    ]
    native = table.held_out & (table.kinds == "native")
    firsts = np.flatnonzero(np.diff(table.words[native], prepend=-1))
    marks.append(np.quantile(np.minimum.reduceat(ratings[native], firsts), HELD_OUT_FALSE_ALARMS))
    return round(float(min(marks)), 3)


def fit_curve(table, scores):
    """The curve that comes nearest to the ensemble's scores on single words and sounds."""
    short = np.char.startswith(table.kinds, "word") | np.char.startswith(table.kinds, "sound")
    rows = np.column_stack([table.goodness.mean_shortfalls, table.inputs["sound"]])[short]
    line = fit_soft(LogisticRegression(max_iter=300), rows, scores[short], table.weights[short])
    slope, *biases = line.coef_[0]
    passes = -(line.intercept_ + 2 * np.array(biases)) / slope
    return {"slope": round(float(slope), 2), "passes": passes.round(1).tolist()}


def fit_reading(table, scores):
    """The weights of `reading_measures` in a sentence's log odds, and last the bias."""
    by_example = np.split(scores, np.searchsorted(table.example, range(1, len(table.examples))))
    rows, ratings, weights = [], [], []
    for example, own in zip(table.examples, by_example, strict=True):
        if example.kind in ("rated", "native"):
            rows.append(reading_measures(example.goodness, own))
            ratings.append(example.reading.rating)
            weights.append(1 if example.kind == "rated" else 0.02)
    line = LogisticRegression(alpha=0.1, max_iter=1000)
    fit_soft(line, np.array(rows), np.array(ratings), np.array(weights))
    return np.append(line.coef_, line.intercept_).round(2).tolist()


def summarise(table, scores):
    print("Held-out speakers: right phones failed, wrong phones failed, correlation")
    for kind in WEIGHTS:
        for group in sorted(set(table.groups[table.kinds == kind])):
            own = table.held_out & (table.kinds == kind) & (table.groups == group)
            ratings, failed = table.ratings[own], scores[own] < PASS_MARK
            shares = [failed[rows] for rows in (ratings == 1, ratings < 0.25)]
            cells = [f"{share.mean():6.1%}" if len(share) else "     -" for share in shares]
            if kind == "rated":
                cells.append(f"{np.corrcoef(ratings, scores[own])[0, 1]:6.3f}")
            print(f"{kind:15} {group:7}", *cells)


def with_scorer(model, scorer):
    """The model's file, with this scorer in its metadata."""
    graph = onnx.load_from_string(model.engine.data)
    version = int({entry.key: entry.value for entry in graph.metadata_props}["format_version"])
    onnx.helper.set_model_props(graph, {METADATA_KEY: as_json(model.metadata | {"scorer": scorer})})
    return seal(graph.SerializeToString(), version)


def as_json(value):
    return json.dumps(value, separators=(",", ":"), allow_nan=False)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("model", metavar="MODEL")
    parser.add_argument("-o", "--output", type=Path, required=True)
    parser.add_argument("--max-bytes", type=int, default=14000, help="of the scorer")
    arguments = parser.parse_args()
    if "EDGECOMBO_DATA" not in os.environ:
        parser.error("set EDGECOMBO_DATA to the folder of data sets")
    model = load(arguments.model)
    # The members are meant to stop after their few epochs.
    warnings.simplefilter("ignore", ConvergenceWarning)
    with threadpool_limits(1):
        examples = gather(model, Path(os.environ["EDGECOMBO_DATA"]))
        scorer, table, scores = fit_scorer(model, examples, arguments.max_bytes)
    summarise(table, scores)
    size = len(as_json({"scorer": scorer}))
    if size > arguments.max_bytes:
        parser.error(f"the scorer takes {size:,} bytes")
    write_atomically(arguments.output, with_scorer(model, scorer))
    print("Member weights:", *(member["weight"] for member in scorer["members"]))
    print(f"Wrote {arguments.output}; the scorer takes {size:,} bytes.")


if __name__ == "__main__":
    main()
