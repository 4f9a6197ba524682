"""Device profiles: one TOML file a device, ours or the user's."""

import math
import tomllib
from dataclasses import asdict, dataclass
from difflib import get_close_matches
from importlib.resources import files
from pathlib import Path
from typing import Any

from edgecombo.budget.limits import Budget, Hardware
from edgecombo.report.outcome import Outcome, Table
from edgecombo_runtime.errors import InputError
from edgecombo_runtime.profiling.limits import LIMITS, parse_limits
from edgecombo_runtime.profiling.units import size_text

# Each key's type, and a value to show when it is given wrongly.
_KEYS: dict[str, tuple[type | tuple[type, ...], str]] = {
    "description": (str, '"My board"'),
    "core": (str, '"Cortex-A53"'),
    "clock_ghz": ((int, float), "1.2"),
    "ram": (str, '"512MB"'),
    "int8_dot_product": (bool, "false"),
    "slowdown": (list, "[20, 100]"),
    "cycles_per_instruction": ((int, float), "1.3"),
    "max_instructions": (int, "400_000"),
    "source": (str, '"where the figures came from"'),
    "max_size": ((str, int), '"300kB"'),
    "max_latency": (str, '"1ms"'),
    "max_memory": ((str, int), '"64MB"'),
}


@dataclass(frozen=True)
class Device:
    name: str
    budget: Budget
    description: str = ""
    core: str = ""
    clock_ghz: float | None = None
    ram: str = ""
    source: str = ""


def known_devices() -> dict[str, Device]:
    profiles = {
        entry.name.removesuffix(".toml"): entry.read_bytes()
        for entry in files("edgecombo.device_profiles").iterdir()
        if entry.name.endswith(".toml")
    }
    return {name: _parse(profiles[name], name, name) for name in sorted(profiles)}


def find_device(name_or_file: str) -> Device:
    known, path = known_devices(), Path(name_or_file)
    if name_or_file.lower() in known:
        return known[name_or_file.lower()]
    if path.is_file():
        return _parse(path.read_bytes(), path.stem, name_or_file)
    raise InputError(
        f"there is no device or file named {name_or_file!r}; the devices are {', '.join(known)}"
    )


def list_devices() -> Outcome:
    devices = known_devices().values()
    rows = [
        [
            device.name,
            device.description,
            f"{device.core}, {device.clock_ghz} GHz",
            *(limit.text(device.budget.limits[limit.key]) for limit in LIMITS),
        ]
        for device in devices
        if not device.budget.hardware.is_microcontroller
    ]
    columns = ["name", "device", "core", "file size", "time", "memory"]
    microcontrollers = [
        [
            device.name,
            device.description,
            f"{device.core}, {1000 * (device.clock_ghz or 0):g} MHz",
            size_text(device.budget.max_size_bytes),
            f"{device.budget.max_instructions:,}",
            size_text(device.budget.max_memory_bytes),
        ]
        for device in devices
        if device.budget.hardware.is_microcontroller
    ]
    return Outcome(
        "Devices",
        figures={"devices": [asdict(device) for device in devices], "default": Budget().limits},
        tables=[
            Table("Default budgets. Time is for one 10 ms frame, or one row.", columns, rows),
            Table(
                "Microcontrollers, which run the model as C.",
                [*columns[:3], "flash", "instructions", "RAM"],
                microcontrollers,
            ),
        ],
        notes=[
            f"Without --device the budget is: {Budget()}.",
            "--max-size, --max-latency and --max-memory override; --device takes a TOML file too.",
        ],
    )


def _parse(data: bytes, name: str, where: str) -> Device:
    try:
        facts = tomllib.loads(data.decode("utf-8-sig"))
    except ValueError as error:
        raise InputError(f"{where} is not a TOML file in UTF-8: {error}") from error
    for key, value in facts.items():
        _check_key(key, value, where)
    is_microcontroller = "cycles_per_instruction" in facts
    hardware = _microcontroller(facts, where) if is_microcontroller else _computer(facts, where)
    budget = Budget(**parse_limits(facts, where), device=name, hardware=hardware)
    if "max_instructions" in facts:
        budget = budget.with_instructions(facts["max_instructions"], f"max_instructions in {where}")
    described = {key: facts[key] for key in facts.keys() & Device.__dataclass_fields__}
    return Device(name, budget, **described)


def _microcontroller(facts: dict[str, Any], where: str) -> Hardware:
    numbers = facts.get("clock_ghz", 0), facts["cycles_per_instruction"]
    if not all(0 < n < math.inf for n in numbers) or not {"max_size", "max_memory"} <= set(facts):
        raise InputError(
            f"{where} is a microcontroller's, so it needs clock_ghz and cycles_per_instruction "
            "above zero, max_size for flash, and max_memory for RAM"
        )
    return Hardware(instructions_per_us=1000 * numbers[0] / numbers[1])


def _computer(facts: dict[str, Any], where: str) -> Hardware:
    slowdown = facts.get("slowdown", [])
    numbers = len(slowdown) == 2 and all(type(end) in (int, float) for end in slowdown)
    if not numbers or not 0 < slowdown[0] <= slowdown[1] < math.inf:
        raise InputError(
            f"{where} needs slowdown = [LOW, HIGH]: how many times slower than a workstation the "
            "device may be, such as [20, 100] for a 1 GHz Cortex-A53"
        )
    return Hardware(tuple(slowdown), facts.get("int8_dot_product", False))


def _check_key(key: str, value: Any, where: str) -> None:
    if key not in _KEYS:
        close = get_close_matches(key.lower(), _KEYS, n=1)
        hint = f"did you mean {close[0]}?" if close else f"the keys are {', '.join(_KEYS)}"
        raise InputError(f"{where} has the unknown key {key!r}; {hint}")
    types, example = _KEYS[key]
    if not isinstance(value, types):
        raise InputError(f"{where} has {key} = {value!r}; write it as in {key} = {example}")
