"""The limits that a model must keep, and what is known of the device that it must keep them on."""

from dataclasses import dataclass, field
from typing import Any

from edgecombo_runtime.profiling.limits import LIMITS, limits_text


@dataclass(frozen=True)
class Hardware:
    """How a machine differs from the workstation that the cost model was calibrated on.

    `slowdown` spans a good median to a bad 99th percentile, and budgets go by its upper end.
    """

    slowdown: tuple[float, float] = (0.7, 4.0)
    int8_dot_product: bool = True
    extra_memory_bytes: int = 0
    measured: bool = False


@dataclass(frozen=True)
class Budget:
    """`Budget()` applies when no device is named. Time is that of one 10 ms frame, or one row."""

    max_size_bytes: int = 400_000
    max_latency_us: float = 5_000
    max_memory_bytes: int = 256_000_000
    device: str | None = None
    hardware: Hardware = field(default_factory=Hardware)

    @property
    def limits(self) -> dict[str, float]:
        return {limit.key: getattr(self, limit.key) for limit in LIMITS}

    def as_metadata(self) -> dict[str, Any]:
        """The form that travels in a model, for `profile` to measure against."""
        return {"device": self.device, **self.limits}

    def __str__(self) -> str:
        return limits_text(self.limits)
