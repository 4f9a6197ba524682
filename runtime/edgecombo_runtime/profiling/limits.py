"""The three limits of a budget: how each is typed, stored, shown and judged."""

import argparse
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from edgecombo_runtime.profiling.units import parse_size, parse_time, size_text, time_text


class Limit(NamedTuple):
    """`key` names it in a model's metadata and in `Budget`; `setting` in a device profile."""

    key: str
    setting: str
    what: str
    example: str
    parse: Callable[[str, str], float]
    text: Callable[[float], str]

    @property
    def option(self) -> str:
        return "--" + self.setting.replace("_", "-")


LIMITS = (
    Limit("max_size_bytes", "max_size", "file size", "300kB", parse_size, size_text),
    Limit("max_latency_us", "max_latency", "time", "1ms", parse_time, time_text),
    Limit("max_memory_bytes", "max_memory", "peak memory", "64MB", parse_size, size_text),
)


def add_limit_arguments(add_argument: Callable[..., argparse.Action]) -> None:
    for limit in LIMITS:
        scope = " for one 10 ms frame or one row" if limit.what == "time" else ""
        add_argument(limit.option, metavar=limit.example, help=f"the limit on {limit.what}{scope}")


def parse_limits(settings: Mapping[str, Any], file: str | None = None) -> dict[str, Any]:
    """The limits that are set in a command's arguments, or in the device profile `file`."""
    return {
        limit.key: limit.parse(
            str(settings[limit.setting]), f"{limit.setting} in {file}" if file else limit.option
        )
        for limit in LIMITS
        if settings.get(limit.setting) is not None
    }


def limits_text(budget: Mapping[str, Any]) -> str:
    given = [limit for limit in LIMITS if limit.key in budget]
    return ", ".join(f"{limit.what} {limit.text(budget[limit.key])}" for limit in given)


def misses(figures: Mapping[str, float | None], budget: Mapping[str, Any]) -> list[str]:
    """Each limit that is passed, with the figure reached. Both mappings go by `Limit.key`."""
    missed = []
    for limit in LIMITS:
        figure, allowed = figures.get(limit.key), budget.get(limit.key)
        if figure is not None and allowed is not None and figure > allowed:
            texts = limit.text(figure), limit.text(allowed)
            excess = f" by {limit.text(figure - allowed)}" if texts[0] == texts[1] else ""
            missed.append(f"{limit.what} is {texts[0]}, over the limit of {texts[1]}{excess}")
    return missed
