"""The limits that a model must keep, and what is known of the device that it must keep them on."""

from dataclasses import dataclass, field, replace
from typing import Any

from edgecombo_runtime.errors import InputError
from edgecombo_runtime.profiling.limits import LIMITS, limits_text


@dataclass(frozen=True)
class Hardware:
    """How a machine differs from the workstation that the cost model was calibrated on.

    `slowdown` spans a good median to a bad 99th percentile, and budgets go by its upper end.
    A microcontroller runs the model as C, and has `instructions_per_us` in its place.
    """

    slowdown: tuple[float, float] = (0.7, 4.0)
    int8_dot_product: bool = True
    extra_memory_bytes: int = 0
    measured: bool = False
    instructions_per_us: float | None = None

    @property
    def is_microcontroller(self) -> bool:
        return self.instructions_per_us is not None


@dataclass(frozen=True)
class Budget:
    """`Budget()` applies when no device is named. Time is that of one 10 ms frame, or one row.

    On a microcontroller, size is flash, memory is RAM with the stack, and time is instructions.
    """

    max_size_bytes: int = 400_000
    max_latency_us: float = 5_000
    max_memory_bytes: int = 256_000_000
    device: str | None = None
    hardware: Hardware = field(default_factory=Hardware)

    @property
    def limits(self) -> dict[str, float]:
        return {limit.key: getattr(self, limit.key) for limit in LIMITS}

    @property
    def max_instructions(self) -> int:
        """Of a microcontroller."""
        return round(self.max_latency_us * (self.hardware.instructions_per_us or 0))

    def with_instructions(self, count: int, where: str) -> Budget:
        """`where` is the option or key that gave the limit."""
        if self.hardware.instructions_per_us is None:
            raise InputError(f"{where} needs a microcontroller, as in --device cortex-m4f")
        if not 0 < count < 10**15:
            raise InputError(f"{where} must be a count above zero, such as 400000")
        return replace(self, max_latency_us=count / self.hardware.instructions_per_us)

    def as_metadata(self) -> dict[str, Any]:
        """The form that travels in a model, for `profile` to measure against.

        A microcontroller's limits have other names, since no Python process can keep them.
        """
        if self.hardware.is_microcontroller:
            return {
                "device": self.device,
                "max_flash_bytes": self.max_size_bytes,
                "max_ram_bytes": self.max_memory_bytes,
                "max_instructions": self.max_instructions,
            }
        return {"device": self.device, **self.limits}

    def __str__(self) -> str:
        return limits_text(self.limits)
