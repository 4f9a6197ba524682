"""Checks the cost model's time and memory against measurements of many kinds of model.

    python benchmarks/cost_model.py [--fit]

The rates in edgecombo/budget/cost.py come from `--fit`, which sees only the calibration models.
The errors printed are of other models. Weights are random or barely trained: cost ignores them.
"""

import argparse
import warnings
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from scipy.optimize import nnls
from sklearn.ensemble import (
    HistGradientBoostingClassifier,
    RandomForestClassifier,
    VotingClassifier,
)
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from edgecombo.budget.cost import RATES_BYTES, RATES_US, cost_of_file
from edgecombo.budget.limits import Hardware
from edgecombo.options import Options
from edgecombo.speech.architecture import Architecture
from edgecombo.speech.utterances import LabelSet
from edgecombo_export.table.draft import sketch_table
from edgecombo_runtime.loader import load_bytes
from edgecombo_runtime.profiling.fresh_process import measure_fresh_process
from edgecombo_runtime.profiling.workload import workload_for
from timing import interleave

CALIBRATION_SEED, CHECK_SEED = 0, 1
CALLS = 50


def between(random, low, high):
    return round(np.exp(random.uniform(np.log(low), np.log(high))))


def speech_draft(random):
    kinds = tuple(random.choice(["mlp", "lstm"], random.integers(1, 5), p=[0.85, 0.15]))
    plan = Architecture(kinds, between(random, 12, 300), int(random.integers(4)))
    precision = "int8" if random.random() < 0.6 else "float32"
    label_set = LabelSet([f"p{index}" for index in range(between(random, 3, 80))])
    vtln = random.choice(["realtime", "concat", "off"], p=[0.6, 0.2, 0.2])
    return plan.draft(label_set, Options(vtln=str(vtln), precision=precision))


def table_draft(random, kind, large=False):
    features, classes = between(random, 4, 600), between(random, 2, 40)
    if kind != "networks":
        features, classes = min(features, 60), min(classes, 12)
    labels = np.arange(200 if kind == "networks" else between(random, 300, 3000)) % classes
    if large:
        features, labels = 60, np.tile(labels, 20_000 // len(labels) if kind != "networks" else 1)
    rows = random.normal(size=(len(labels), features))
    width, depth = between(random, 16, 400), random.integers(1, 3)
    if large:
        width, depth = between(random, 800, 1200), 2
    networks = [
        (str(index), MLPClassifier((width,) * depth, max_iter=1, random_state=index))
        for index in range(random.integers(1, 7))
    ]
    estimator = {
        "networks": VotingClassifier(networks, voting="soft"),
        "svm": SVC(),
        "knn": KNeighborsClassifier(),
        "logistic": LogisticRegression(),
        "forest": RandomForestClassifier(
            between(random, 5, 60), max_leaf_nodes=width, random_state=0
        ),
        "trees": HistGradientBoostingClassifier(max_iter=between(random, 10, 40)),
    }[kind]
    int8 = kind == "networks" and random.random() < 0.5
    with warnings.catch_warnings(action="ignore"):
        fitted = make_pipeline(StandardScaler(), estimator).fit(rows, labels)
    return sketch_table(fitted, rows, "int8" if int8 else "float32")


def models(seed):
    """Each model's kind and file."""
    random = np.random.default_rng(seed)
    kinds = ["networks"] * 16 + ["svm", "knn", "forest", "trees"] * 3 + ["logistic"]
    drafts = [("speech", speech_draft(random)) for _ in range(16)]
    drafts += [(kind, table_draft(random, kind)) for kind in kinds]
    drafts += [
        (kind, table_draft(random, kind, large=True)) for kind in ("networks", "knn", "forest")
    ]
    return [(kind, draft.to_bytes()) for kind, draft in drafts]


def times_us(files):
    def calls_of(data):
        call, inputs, *_ = workload_for(load_bytes(data))
        return lambda: [call(item) for item in inputs[:CALLS]]

    # Each model runs twice in a row, and the second run, with warm caches, is the one kept.
    calls = list(map(calls_of, files))
    jobs = {(index, run): call for index, call in enumerate(calls) for run in range(2)}
    seconds = interleave(jobs, rounds=40)
    return np.array([np.median(seconds[index, 1]) for index in range(len(files))]) * 1e6 / CALLS


def peak_bytes(data):
    with TemporaryDirectory() as folder:
        path = Path(folder, "model.onnx")
        path.write_bytes(data)
        return measure_fresh_process(str(path), "onnxruntime")["peak_memory_bytes"]


def cost_of(kind, data):
    return cost_of_file(data, "speech" if kind == "speech" else "table")


def fit():
    kinds, files = zip(*models(CALIBRATION_SEED), strict=True)
    terms = [cost.terms() for cost in map(cost_of, kinds, files, strict=True)]
    for names, measured in (
        (RATES_US, times_us(files)),
        (RATES_BYTES, list(map(peak_bytes, files))),
    ):
        counts = np.array([[of_model[name] for name in names] for of_model in terms])
        # Least squares of the relative errors.
        rates, _ = nnls(counts / np.array(measured)[:, None], np.ones(len(files)))
        print(
            *(f'    "{name}": {rate:.3g},' for name, rate in zip(names, rates, strict=True)),
            "",
            sep="\n",
        )


def check():
    kinds, files = zip(*models(CHECK_SEED), strict=True)
    costs = list(map(cost_of, kinds, files, strict=True))
    slowdowns = times_us(files) / [cost.time_us() for cost in costs]
    print(f"Here a call takes {np.median(slowdowns):.2f} times the estimate, divided out below.")
    time = np.median(slowdowns) / slowdowns - 1
    peaks = np.array(list(map(peak_bytes, files)))
    memory = [cost.memory_bytes(Hardware()) for cost in costs] / peaks - 1
    print("Estimate over measurement, less one: lowest and highest")
    for kind in dict.fromkeys(kinds):
        of_kind = np.array(kinds) == kind
        sizes = np.array([len(data) for data in files])[of_kind] / 1000
        print(
            f"{kind:9} {of_kind.sum():2} models of {sizes.min():4.0f} to {sizes.max():4.0f} kB   "
            f"time {time[of_kind].min():+4.0%} {time[of_kind].max():+4.0%}   "
            f"memory {memory[of_kind].min():+4.0%} {memory[of_kind].max():+4.0%}"
        )
    print(f"Time is within 30% for {np.sum(abs(time) <= 0.3)} of {len(time)} models.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--fit", action="store_true", help="print new rates, and check nothing")
    fit() if parser.parse_args().fit else check()
