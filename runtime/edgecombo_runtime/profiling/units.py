"""Sizes and times as people type and read them. A kB is 1,000 bytes."""

import re

from edgecombo_runtime.errors import InputError

_BYTES = {"": 1, "b": 1, "byte": 1, "bytes": 1} | {
    prefix + suffix: base**power
    for power, prefix in enumerate("kmg", start=1)
    for suffix, base in (("", 1000), ("b", 1000), ("ib", 1024))
}
_MICROSECONDS = {"us": 1, "\N{GREEK SMALL LETTER MU}s": 1, "ms": 1000, "s": 1_000_000}
_QUANTITY = r"(\d{1,15}(?:\.\d*)?|\.\d+)\s*(\w*)"


def parse_size(text: str, where: str) -> int:
    """Bytes. `where` is the option or key, for the error message."""
    return max(1, round(_parse(text, _BYTES, where, "a size such as 300kB or 1.5MB")))


def parse_time(text: str, where: str) -> float:
    """Microseconds."""
    return _parse(text, _MICROSECONDS, where, "a time with its unit, such as 1ms or 250us")


def size_text(size_bytes: float) -> str:
    for unit, factor in (("GB", 1e9), ("MB", 1e6), ("kB", 1e3)):
        if size_bytes >= factor:
            return f"{size_bytes / factor:.4g} {unit}"
    return f"{size_bytes:.0f} bytes"


def time_text(time_us: float) -> str:
    for unit, factor in (("s", 1e6), ("ms", 1e3)):
        if time_us >= 0.9995 * factor:
            return f"{time_us / factor:.3g} {unit}"
    return f"{time_us:.3g} us"


def time_range_text(low_us: float, high_us: float) -> str:
    return f"{time_text(low_us)} to {time_text(high_us)}"


def _parse(text: str, units: dict[str, int], where: str, wanted: str) -> float:
    match = re.fullmatch(_QUANTITY, text.strip().casefold())
    if match is None or match[2] not in units or float(match[1]) == 0:
        raise InputError(f"{where} must be {wanted}, above zero, not {text!r}")
    return float(match[1]) * units[match[2]]
