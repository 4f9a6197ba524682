"""The workstation's `profile`: the device's command, and with `--device` an estimate."""

import argparse

from edgecombo.budget.arguments import add_instructions_argument, budget_from_arguments
from edgecombo_runtime.commands import profile
from edgecombo_runtime.commands.facts import print_facts
from edgecombo_runtime.errors import InputError

HELP = f"{profile.HELP} With --device, estimate them."


def add_arguments(parser: argparse.ArgumentParser) -> None:
    profile.add_arguments(parser)
    parser.add_argument(
        "--device",
        metavar="NAME|FILE.toml",
        help="measure nothing; estimate for this device, against its budget",
    )
    add_instructions_argument(parser.add_argument)


def execute(arguments: argparse.Namespace) -> int:
    if arguments.device is None and arguments.max_instructions is None:
        return profile.execute(arguments)
    from edgecombo.budget.cost import cost_for
    from edgecombo.budget.tradeoff import firmware_rows
    from edgecombo_runtime import load
    from edgecombo_runtime.profiling.measuring import budget_lines
    from edgecombo_runtime.profiling.units import size_text, time_range_text

    if arguments.audio or arguments.paced or arguments.engine not in (None, "onnxruntime"):
        raise InputError(
            "--device estimates from counts, for onnxruntime, and measures nothing; "
            "use --audio, --paced and --engine on the device itself"
        )
    budget = budget_from_arguments(arguments)
    model = load(arguments.model)
    cost = cost_for(budget, model.engine.data, model.metadata)
    missed, estimate = cost.misses(budget), cost.estimate(budget.hardware)
    lines = {"device": f"{budget.device} (an estimate from counted work; nothing was measured)"}
    verdict = budget_lines(budget.as_metadata(), missed)
    if cost.firmware:
        rows = firmware_rows(model.kind, cost.firmware, budget)
        lines |= {f"estimated {name}": f"{figure} of {limit}" for name, figure, limit in rows}
        verdict.pop("budget")
    elif estimate is None:
        lines["time and memory"] = "not estimated for a tagger: run `profile` on the device"
    else:
        unit = "frame" if model.kind == "speech" else "row"
        lines |= {
            "work": f"{estimate['multiply_adds']:,} multiply-adds in {estimate['nodes']} nodes",
            f"estimated time a {unit}": time_range_text(*estimate["latency_us"]),
            "estimated peak memory": f"up to {size_text(estimate['peak_memory_bytes'])}",
        }
    lines |= {"file size": size_text(cost.size_bytes), **verdict}
    figures = {
        "kind": model.kind,
        "size_bytes": cost.size_bytes,
        "estimate": estimate,
        "budget": budget.as_metadata(),
        "missed": missed,
        "within_budget": not missed,
    }
    print_facts(figures, lines, arguments.json)
    return 1 if missed else 0
