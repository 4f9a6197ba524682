"""Sizes and times as people type them: "300kB", "64 MiB", "1ms"."""

import re

from edgecombo_runtime.errors import InputError

_BYTES = {"": 1, "b": 1, "byte": 1, "bytes": 1} | {
    prefix + suffix: base**power
    for power, prefix in enumerate("kmg", start=1)
    for suffix, base in (("", 1000), ("b", 1000), ("ib", 1024))
}
_MICROSECONDS = {"us": 1, "\N{GREEK SMALL LETTER MU}s": 1, "ms": 1e3, "s": 1e6}
_QUANTITY = re.compile(r"(\d{1,15}(?:\.\d*)?|\.\d+)\s*(\w*)")


def parse_size(text: str, where: str) -> int:
    """Bytes. `where` is the option or key, for the error message."""
    return max(1, round(_parse(text, _BYTES, where, "a size such as 300kB or 1.5MB")))


def parse_time(text: str, where: str) -> float:
    """Microseconds."""
    return _parse(text, _MICROSECONDS, where, "a time with its unit, such as 1ms or 250us")


def _parse(text: str, units: dict[str, int] | dict[str, float], where: str, wanted: str) -> float:
    match = _QUANTITY.fullmatch(text.strip().casefold())
    if match is None or match[2] not in units or float(match[1]) == 0:
        raise InputError(f"{where} must be {wanted}, above zero, not {text!r}")
    return float(match[1]) * units[match[2]]
