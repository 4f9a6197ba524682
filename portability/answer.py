"""Runs on the target: each job's model on its input, through the runtime's own interface.

    python answer.py JOBS.json ANSWERS.json

Half of the input goes in a frame or row at a time and half in one piece, as both paths matter.
"""

import json
import sys
from pathlib import Path

import numpy as np

from edgecombo_runtime import load


def answer(job, engine):
    model = load(job["model"], engine=engine)
    if model.kind == "tagger":
        return np.concatenate(model.predict_proba_many(job["inputs"])).tolist()
    inputs = np.array(job["inputs"])
    singly, together = np.array_split(inputs, 2)
    if model.kind == "table":
        parts = [model.predict_proba(rows) for rows in [*singly[:, None], together]]
    else:
        stream = model.stream(model.sample_rate)
        parts = [stream.push(samples) for samples in [*singly, together.ravel()]] + [stream.flush()]
    return np.concatenate(parts).tolist()


if __name__ == "__main__":
    order = json.loads(Path(sys.argv[1]).read_text())
    answers = [answer(job, order["engine"]) for job in order["jobs"]]
    Path(sys.argv[2]).write_text(json.dumps(answers))
