"""Interleaved timing, so that a ratio survives a machine whose speed drifts."""

import os
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits


def data_folder():
    """The real data sets; without them, the benchmark ends with a reason."""
    if not os.environ.get("EDGECOMBO_DATA"):
        print("skipped: set EDGECOMBO_DATA to the folder of real data sets")
        sys.exit(0)
    return Path(os.environ["EDGECOMBO_DATA"])


@dataclass(frozen=True)
class Ratio:
    """How many times as fast we are: the median over rounds, and its quartiles."""

    median: float
    low: float
    high: float

    @classmethod
    def of(cls, peer_seconds, our_seconds):
        return cls(*np.percentile(peer_seconds / our_seconds, [50, 25, 75]))

    def __str__(self):
        return f"{self.median:.2f}x ({self.low:.2f}-{self.high:.2f})"


def interleave(jobs, rounds=15):
    """Run each of the named calls once a round, on one thread; give each one's CPU seconds."""
    seconds = {name: np.empty(rounds) for name in jobs}
    with threadpool_limits(1):
        for job in jobs.values():
            job()
        for round_ in range(rounds):
            for name, job in jobs.items():
                start = time.thread_time()
                job()
                seconds[name][round_] = time.thread_time() - start
    return seconds
