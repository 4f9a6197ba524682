"""Device profiles: one TOML file a device, ours or the user's."""

import math
from dataclasses import asdict, dataclass
from difflib import get_close_matches
from importlib.resources import files
from pathlib import Path
from typing import Any

import tomllib

from edgecombo.budget.limits import Budget, Hardware
from edgecombo.report.outcome import Outcome, Table
from edgecombo_runtime.errors import InputError
from edgecombo_runtime.profiling.limits import LIMITS, parse_limits

# Each key's type, and a value to show when it is given wrongly.
_KEYS: dict[str, tuple[type | tuple[type, ...], str]] = {
    "description": (str, '"My board"'),
    "core": (str, '"Cortex-A53"'),
    "clock_ghz": ((int, float), "1.2"),
    "ram": (str, '"512MB"'),
    "int8_dot_product": (bool, "false"),
    "slowdown": (list, "[20, 100]"),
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
    ]
    columns = ["name", "device", "core", "file size", "time", "memory"]
    return Outcome(
        "Devices",
        figures={"devices": [asdict(device) for device in devices], "default": Budget().limits},
        tables=[Table("Default budgets. Time is for one 10 ms frame, or one row.", columns, rows)],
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
    slowdown = facts.get("slowdown", [])
    numbers = len(slowdown) == 2 and all(type(end) in (int, float) for end in slowdown)
    if not numbers or not 0 < slowdown[0] <= slowdown[1] < math.inf:
        raise InputError(
            f"{where} needs slowdown = [LOW, HIGH]: how many times slower than a workstation the "
            "device may be, such as [20, 100] for a 1 GHz Cortex-A53"
        )
    hardware = Hardware(tuple(slowdown), facts.get("int8_dot_product", False))
    limits = parse_limits(facts, where)
    described = {key: facts[key] for key in facts.keys() & Device.__dataclass_fields__}
    return Device(name, Budget(**limits, device=name, hardware=hardware), **described)


def _check_key(key: str, value: Any, where: str) -> None:
    if key not in _KEYS:
        close = get_close_matches(key.lower(), _KEYS, n=1)
        hint = f"did you mean {close[0]}?" if close else f"the keys are {', '.join(_KEYS)}"
        raise InputError(f"{where} has the unknown key {key!r}; {hint}")
    types, example = _KEYS[key]
    if not isinstance(value, types):
        raise InputError(f"{where} has {key} = {value!r}; write it as in {key} = {example}")
