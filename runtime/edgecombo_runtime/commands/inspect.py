"""`inspect`: describe a model file."""

import argparse
from collections.abc import Mapping
from typing import Any

from edgecombo_runtime.commands.facts import add_model_arguments, print_facts
from edgecombo_runtime.engines import Port
from edgecombo_runtime.loader import load
from edgecombo_runtime.model import Model
from edgecombo_runtime.profiling.limits import limits_text
from edgecombo_runtime.profiling.units import size_text

HELP = "Describe a model file: its kind, labels, members, budget, inputs and outputs."
# Longer lists are whole only in the JSON.
SHOWN_ITEMS = 60


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_arguments(parser)


def execute(arguments: argparse.Namespace) -> int:
    model = load(arguments.model, engine=arguments.engine)
    engine = model.engine
    facts = {
        "format_version": int(engine.metadata["format_version"]),
        "size_bytes": model.size_bytes,
        "engine": engine.name,
        **model.metadata,
        "inputs": {name: port._asdict() for name, port in engine.inputs.items()},
        "outputs": {name: port._asdict() for name, port in engine.outputs.items()},
    }
    print_facts(facts, _lines(model), arguments.json)
    return 0


def _lines(model: Model) -> dict[str, str]:
    metadata, engine = model.metadata, model.engine
    lines = {
        "kind": f"{model.kind}, format version {engine.metadata['format_version']}",
        "file size": size_text(model.size_bytes),
        "engine": engine.name,
        "labels": f"{len(model.labels)}: {_listed(model.labels)}",
        **model.describe(),
    }
    if members := metadata.get("members"):
        lines["members"] = _listed([_member_text(member) for member in members])
    if metadata.get("holds_training_rows"):
        lines["privacy"] = "holds training rows: anyone with this file can read them back"
    for key, value in metadata.items():
        if key not in lines and isinstance(value, str):
            lines[key.replace("_", " ")] = value
    if counted := metadata.get("counted"):
        lines["work"] = f"{counted['multiply_adds']:,} multiply-adds in {counted['nodes']} nodes"
    if budget := metadata.get("budget"):
        lines["budget"] = limits_text(budget)
    return lines | {"inputs": _ports_text(engine.inputs), "outputs": _ports_text(engine.outputs)}


def _member_text(member: Mapping[str, Any]) -> str:
    weight = member.get("weight")
    return str(member["name"]) if weight is None else f"{member['name']} (weight {weight:.3f})"


def _ports_text(ports: Mapping[str, Port]) -> str:
    return ", ".join(
        f"{name} {port.dtype}[{', '.join(map(str, port.shape))}]" for name, port in ports.items()
    )


def _listed(items: list[Any]) -> str:
    rest = f" and {len(items) - SHOWN_ITEMS} more" if len(items) > SHOWN_ITEMS else ""
    return ", ".join(map(str, items[:SHOWN_ITEMS])) + rest
