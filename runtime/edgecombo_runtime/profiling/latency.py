"""The time of each call, back to back or at the pace of live audio."""

import time
from array import array
from itertools import cycle, islice
from typing import Any

import numpy as np

from edgecombo_runtime.profiling.workload import Workload

PERIOD_S = 0.010
WARM_UP_CALLS = 20


def time_calls(workload: Workload, seconds: float, paced: bool) -> dict[str, Any]:
    """Paced, a call is due every 10 ms, and misses its deadline if it ends after the next is due.

    Paced calls are slower: between them the core sleeps and its caches go cold. Back to back,
    time that the system gave to other programs is left out, as it is not the model's.
    """
    call, clock, inputs = workload.call, time.perf_counter, cycle(workload.inputs)
    for item in islice(inputs, WARM_UP_CALLS):
        call(item)
    durations, missed = array("d"), 0
    cpu_start, start = time.process_time(), clock()
    for index, item in enumerate(inputs):
        if paced:
            time.sleep(max(0, start + index * PERIOD_S - clock()))
        cpu_before, before = time.thread_time(), clock()
        call(item)
        after, cpu = clock(), time.thread_time() - cpu_before
        # Some systems' CPU clocks tick too coarsely to see a call at all.
        durations.append(after - before if paced or not cpu else min(after - before, cpu))
        missed += after - start > (index + 1) * PERIOD_S
        if after - start >= seconds:
            break
    cpu_share = (time.process_time() - cpu_start) / max(clock() - start, PERIOD_S)
    micros = np.asarray(durations) * 1e6 / workload.units
    percentiles = np.percentile(micros, [50, 90, 99, 100]).tolist()
    is_audio = workload.unit == "frame"
    return {
        "unit": workload.unit,
        "calls": len(micros),
        "latency_us": dict(zip(("p50", "p90", "p99", "max"), percentiles, strict=True)),
        "real_time_factor": float(micros.mean()) / 1e6 / PERIOD_S if is_audio else None,
        "paced": {"missed_deadlines": missed, "cpu_share": cpu_share} if paced else None,
    }
