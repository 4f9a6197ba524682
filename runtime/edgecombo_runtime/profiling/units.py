"""Sizes and times as people read them. A kB is 1,000 bytes."""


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


# A budget's keys, in a model's metadata and as `Budget` fields: what each limits, and its unit.
LIMITS = {
    "max_size_bytes": ("file size", size_text),
    "max_latency_us": ("time", time_text),
    "max_memory_bytes": ("peak memory", size_text),
}
