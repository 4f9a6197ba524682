"""Runs on the target: each job's model on its input, through the runtime's own interface.

    python answer.py JOBS.json ANSWERS.json

Some of the input goes in a frame or row at a time and some in one piece, as both paths matter.
Speech has a third path, for chunks of one length.
"""

import json
import sys
import threading
from pathlib import Path

import numpy as np

from edgecombo_runtime import load
from edgecombo_runtime.speech.fixed import CALLS_BEFORE_FIXING

CHUNK_HOPS = 3


def answer(job, engine):
    model = load(job["model"], engine=engine)
    if model.kind == "tagger":
        return np.concatenate(model.predict_proba_many(job["inputs"])).tolist()
    inputs = np.array(job["inputs"])
    singly, together = np.array_split(inputs, 2)
    if model.kind == "table":
        parts = [model.predict_proba(rows) for rows in [*singly[:, None], together]]
    else:
        stream = stream_used_to_chunks(model)
        chunks = np.split(together, np.arange(CHUNK_HOPS, len(together) // 2, CHUNK_HOPS))
        parts = [stream.push(samples.ravel()) for samples in [*singly, *chunks]] + [stream.flush()]
    return np.concatenate(parts).tolist()


def stream_used_to_chunks(model):
    stream, earlier = model.stream(model.sample_rate), set(threading.enumerate())
    for _ in range(CALLS_BEFORE_FIXING + 1):
        stream.push(np.zeros(CHUNK_HOPS * model.hop_samples, np.int16))
    for thread in set(threading.enumerate()) - earlier:
        thread.join()
    stream.reset()
    return stream


if __name__ == "__main__":
    order = json.loads(Path(sys.argv[1]).read_text())
    answers = [answer(job, order["engine"]) for job in order["jobs"]]
    Path(sys.argv[2]).write_text(json.dumps(answers))
