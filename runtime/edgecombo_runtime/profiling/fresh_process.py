"""Cold start and peak memory, which only a new process can show. This file is its script.

Its imports come late on purpose: they are among the things measured.
"""

import sys
import time
from typing import Any

CALLS = 200


def measure_fresh_process(model_path: str, engine: str) -> dict[str, Any]:
    import json
    import subprocess

    from edgecombo_runtime.errors import EdgecomboError

    command = [sys.executable, __file__, model_path, engine, repr(time.time())]
    child = subprocess.run(command, capture_output=True, text=True, check=False)
    if child.returncode:
        cause = child.stderr.strip().rpartition("\n")[2] or f"status {child.returncode}"
        raise EdgecomboError(f"the model failed in a new process: {cause}")
    figures: dict[str, Any] = json.loads(child.stdout)
    return figures


def peak_memory_bytes() -> int | None:
    """This process's largest resident size so far, where the system tells."""
    if sys.platform in ("linux", "android"):
        # Linux's `ru_maxrss` would include the parent's size at the fork.
        with open("/proc/self/status", "rb") as status:  # noqa: PTH123
            return next(int(line.split()[1]) * 1024 for line in status if line[:5] == b"VmHWM")
    if sys.platform == "darwin":
        import resource

        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return None


def _measure_self(model_path: str, engine: str, launched: float) -> None:
    interpreter_bytes = peak_memory_bytes()
    import json

    from edgecombo_runtime import load
    from edgecombo_runtime.profiling.workload import workload_for

    before_load = time.time()
    model = load(model_path, engine=engine)
    loaded = time.time()
    call, inputs, *_ = workload_for(model)
    call(inputs[0])
    answered = time.time()
    for index in range(CALLS):
        call(inputs[index % len(inputs)])
        if time.time() > answered + 1:
            break
    peak = peak_memory_bytes()
    figures = {
        "load_ms": 1e3 * (loaded - before_load),
        "cold_start_ms": 1e3 * (answered - launched),
        "peak_memory_bytes": peak,
        "net_memory_bytes": peak and interpreter_bytes and peak - interpreter_bytes,
    }
    print(json.dumps(figures))


if __name__ == "__main__":
    _measure_self(sys.argv[1], sys.argv[2], float(sys.argv[3]))
