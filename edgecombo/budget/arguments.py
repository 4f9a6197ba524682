"""From the command line's options to a budget."""

import argparse
import json
import math
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from edgecombo.budget.devices import find_device
from edgecombo.budget.limits import Budget, Hardware
from edgecombo_runtime.errors import InputError
from edgecombo_runtime.profiling.limits import add_limit_arguments, parse_limits

# Room for the memory estimate's error on a model other than the one that was measured.
_MEASURED_MEMORY_MARGIN = 1.05


def add_budget_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("budget", f"Without these: {Budget()}.")
    group.add_argument("--device", metavar="NAME|FILE.toml", help="see `edgecombo devices`")
    add_limit_arguments(group.add_argument)
    add_instructions_argument(group.add_argument)
    group.add_argument(
        "--measured",
        metavar="PROFILE.json",
        type=Path,
        help="what `edgecombo-runtime profile --json` printed on the device; replaces estimates",
    )


def add_instructions_argument(add_argument: Callable[..., argparse.Action]) -> None:
    add_argument(
        "--max-instructions",
        metavar="400000",
        type=int,
        help="with a microcontroller's --device, in place of --max-latency",
    )


def budget_from_arguments(arguments: argparse.Namespace) -> Budget:
    """The device's budget, else the default, with the limits that were given put in its place."""
    budget = find_device(arguments.device).budget if arguments.device else Budget()
    if getattr(arguments, "measured", None):
        if budget.hardware.is_microcontroller:
            raise InputError(
                "--measured is for devices that run Python; for a microcontroller, write a "
                "profile with the cycles_per_instruction that you measured"
            )
        budget = replace(budget, hardware=measured_hardware(arguments.measured))
    budget = replace(budget, **parse_limits(vars(arguments)))
    if (count := getattr(arguments, "max_instructions", None)) is None:
        return budget
    if arguments.max_latency:
        raise InputError("--max-instructions and --max-latency set the same limit: give one")
    return budget.with_instructions(count, "--max-instructions")


def measured_hardware(path: Path) -> Hardware:
    """Compares a run on the device with what the cost model said of the same file."""
    try:
        profile = json.loads(path.read_bytes())
        counted, times = profile["counted"], profile["latency_us"]
        if counted is None:
            raise InputError(
                f"{path} is of a model with no counted cost; profile a speech or table model "
                "that `edgecombo export` wrote"
            )
        low, high = (times[key] / counted["time_us"] for key in ("p50", "p99"))
        peak_bytes = profile["peak_memory_bytes"] * _MEASURED_MEMORY_MARGIN
        extra_bytes = round(peak_bytes - counted["memory_bytes"])
        if not 0 < low <= high < math.inf:
            raise ValueError(times)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    except InputError:
        raise
    except (ArithmeticError, LookupError, TypeError, ValueError) as error:
        raise InputError(
            f"{path} is not what `edgecombo-runtime profile MODEL --json` prints"
        ) from error
    return Hardware((low, high), extra_memory_bytes=extra_bytes, measured=True)
