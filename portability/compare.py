"""Run models under emulated ARM, WebAssembly and old versions, and compare with this machine.

    python portability/prepare.py
    python portability/compare.py MODEL.onnx ... [--target NAME] [--rows ROWS.npy]

The status is 0 if every target agrees, and 1 if one does not.
"""

import argparse
import json
import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
from answer import answer
from targets import HERE, TARGETS, WEB_ENGINE, python_command

from edgecombo_runtime import EdgecomboError, load
from edgecombo_runtime.loader import locate
from edgecombo_runtime.profiling.workload import workload_for
from edgecombo_runtime.text import for_terminal

FLOAT_TOLERANCE = 1e-4
# In int8, a last-bit difference now and then rounds a value to the next step. That moves a row a
# little, and a broken kernel moves all rows a lot.
INT8_MEAN_TOLERANCE, INT8_TOLERANCE = 0.005, 0.1


class Difference(NamedTuple):
    """Of each row's most changed probability: the largest and the mean."""

    largest: float
    mean: float
    same_labels: float

    @classmethod
    def of(cls, expected, given):
        expected, given = np.array(expected), np.array(given, float)
        if given.shape != expected.shape:
            return cls(np.inf, np.inf, 0)
        rows = np.abs(given - expected).max(axis=1)
        return cls(rows.max(), rows.mean(), np.mean(given.argmax(1) == expected.argmax(1)))

    def is_rounding(self, precision):
        if precision == "int8":
            return self.largest <= INT8_TOLERANCE and self.mean <= INT8_MEAN_TOLERANCE
        return self.largest <= FLOAT_TOLERANCE


def job_for(source, rows):
    model = load(source)
    inputs = workload_for(model).inputs
    if model.kind == "speech":
        inputs = (np.array(inputs) / 32768).tolist()
    elif model.kind == "table":
        inputs = (np.vstack(inputs) if rows is None else np.load(rows)).astype(float).tolist()
    else:
        inputs = [np.asarray(sequence).tolist() for sequence in inputs]
    dtype = next(iter(model.engine.inputs.values())).dtype
    path = str(locate(source).resolve())
    return {"model": path, "inputs": inputs, "metadata": model.metadata, "dtype": dtype}


def answers_on(target, jobs):
    if target.engine == "onnxruntime-web":
        command = ["node", HERE / "answer.cjs"]
        environment = os.environ | {"NODE_PATH": str(WEB_ENGINE / "node_modules")}
    else:
        python, environment = python_command(target)
        command = [*python, HERE / "answer.py"]
    with TemporaryDirectory() as folder:
        order, answers = Path(folder, "jobs.json"), Path(folder, "answers.json")
        order.write_text(json.dumps({"engine": target.engine, "jobs": jobs}))
        subprocess.run([*command, order, answers], env=environment, check=True)
        return json.loads(answers.read_text())


def compare_on(name, jobs):
    """Prints a line a model. Taggers need the Python runtime, so the web is not given them."""
    runnable = [job for job in jobs if name != "web" or job["metadata"]["kind"] != "tagger"]
    if len(runnable) < len(jobs):
        print(f"{name:11} skips taggers, which need the Python runtime")
    try:
        answers = answers_on(TARGETS[name], runnable)
    except subprocess.CalledProcessError as error:
        print(f"{name:11} FAILS with status {error.returncode}")
        return False
    verdicts = []
    for job, given in zip(runnable, answers, strict=True):
        difference = Difference.of(answer(job, "onnxruntime"), given)
        verdicts.append(difference.is_rounding(job["metadata"].get("precision")))
        print(
            f"{name:11} {for_terminal(Path(job['model']).name):24} "
            f"{'agrees' if verdicts[-1] else 'DIFFERS'}: largest difference "
            f"{difference.largest:.1e}, mean {difference.mean:.1e}, "
            f"same label in {difference.same_labels:.1%} of {len(given)} rows"
        )
    return all(verdicts)


def main():
    listing = "; ".join(f"{name}: {target.description}" for name, target in TARGETS.items())
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0], epilog=listing)
    parser.add_argument("models", nargs="+", metavar="MODEL")
    parser.add_argument("--target", action="append", choices=TARGETS, help="default: all")
    parser.add_argument("--rows", metavar="ROWS.npy", help="real rows for table models")
    arguments = parser.parse_args()
    names = arguments.target or list(TARGETS)
    if missing := [name for name in names if not TARGETS[name].is_prepared()]:
        parser.error(f"run portability/prepare.py first: {missing[0]} is not there")
    try:
        jobs = [job_for(source, arguments.rows) for source in arguments.models]
        verdicts = [compare_on(name, jobs) for name in names]
    except (EdgecomboError, OSError) as error:
        parser.error(for_terminal(error))
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
