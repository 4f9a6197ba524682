"""Count the instructions of one frame, row or sentence on an emulated Cortex-A53.

    python portability/count_instructions.py MODEL.onnx

Emulated time means nothing, but the count is exact, and includes Python's share.
"""

import argparse
import os
import subprocess
import sys

from targets import INSTRUCTION_COUNTER, TARGETS, python_command

WARM_UP_CALLS, CALLS = 20, 100


def run_between_marks(call, inputs):
    """On the emulator. The counter prints its total at each `getppid`."""
    items = [inputs[index % len(inputs)] for index in range(WARM_UP_CALLS + CALLS)]
    for item in items[:WARM_UP_CALLS]:
        call(item)
    os.getppid()
    for item in items[WARM_UP_CALLS:]:
        call(item)
    os.getppid()


def instructions_a_call(script, *arguments):
    """Runs the script on the emulator; one figure for each `run_between_marks` that it makes."""
    target = TARGETS["cortex-a53"]
    if not (target.is_prepared() and INSTRUCTION_COUNTER.exists()):
        sys.exit("run portability/prepare.py first")
    python, environment = python_command(target, ["-plugin", INSTRUCTION_COUNTER])
    command = [*python, script, *arguments]
    finished = subprocess.run(command, env=environment, capture_output=True, text=True)
    if finished.returncode:
        sys.exit(finished.stderr)
    lines = finished.stderr.splitlines()
    totals = [int(line.split()[1]) for line in lines if line.startswith("instructions ")]
    return [(end - start) // CALLS for start, end in zip(totals[::2], totals[1::2], strict=True)]


def main():
    from edgecombo_runtime import load
    from edgecombo_runtime.engines import ENGINES
    from edgecombo_runtime.profiling.workload import workload_for

    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("model", metavar="MODEL")
    parser.add_argument("--emulated", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.emulated:
        for engine in ENGINES:
            run_between_marks(*workload_for(load(arguments.model, engine=engine))[:2])
        return
    counts = instructions_a_call(__file__, "--emulated", "--", arguments.model)
    for engine, count in zip(ENGINES, counts, strict=True):
        print(f"{engine:12} {count:,} instructions a call")


if __name__ == "__main__":
    main()
