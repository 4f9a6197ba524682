"""The one cost model: bytes, multiply-adds and nodes are counted; time and memory follow.

The rates are constants, so the same data and options give the same model however busy the
machine is. `benchmarks/cost_model.py` fits and checks them.
"""

from dataclasses import asdict, dataclass, replace
from typing import Any

from edgecombo.budget.counting import Work, count_work
from edgecombo.budget.firmware import Firmware, estimate_firmware
from edgecombo.budget.limits import Budget, Hardware
from edgecombo_export.c.lowering import check_kind, lower
from edgecombo_export.c.memory import plan_memory
from edgecombo_export.draft import Draft
from edgecombo_runtime.profiling.limits import misses

# On one core of an AMD EPYC (Zen 5), under onnxruntime: microseconds for each of `Cost.terms`.
RATES_US = {
    "calls": 1.91,
    "nodes": 0.257,
    "int8_products": 0.257,
    "recurrences": 0.996,
    "float_multiply_adds": 4.05e-05,
    "int8_multiply_adds": 2.03e-05,
    "elements": 0.000421,
    "tree_steps": 0.00614,
    "bytes_past_1mb": 1.7e-06,
    "bytes_past_8mb": 1.44e-05,
}
# The same for the peak resident bytes of a process that loads and runs the model.
RATES_BYTES = {
    "calls": 5.72e07,
    "nodes": 3.6e04,
    "file_bytes": 1.0,
    "weight_bytes": 2.26,
    "speech_weight_bytes": 0.545,
    "table_bytes": 2.21,
    "tree_nodes": 556,
}
# Puts the memory estimate above the measurements, which lie on both sides of the fit.
MEMORY_MARGIN = 1.09


@dataclass(frozen=True)
class Cost:
    """Of one 10 ms frame or one row. A tagger's work is done in Python, and is not counted.

    `firmware` is there if it was priced for a microcontroller, and is then what a budget limits.
    """

    kind: str
    size_bytes: int
    work: Work | None
    firmware: Firmware | None = None

    def terms(self) -> dict[str, int]:
        """The counts that time and memory are linear in."""
        work = self.work or Work()
        return asdict(work) | {
            "calls": 1,
            "file_bytes": self.size_bytes,
            "weight_bytes": work.weight_bytes,
            # A stream keeps a second session, specialised to one hop.
            "speech_weight_bytes": work.weight_bytes if self.kind == "speech" else 0,
            # Weights that outgrow a cache come from a slower one at every call.
            "bytes_past_1mb": max(0, work.weight_bytes - 1_000_000),
            "bytes_past_8mb": max(0, work.weight_bytes - 8_000_000),
        }

    def time_us(self, int8_dot_product: bool = True) -> float:
        """The median on the workstation."""
        if int8_dot_product:
            return self._at(RATES_US)
        return self._at(RATES_US | {"int8_multiply_adds": RATES_US["float_multiply_adds"]})

    def latency_us(self, hardware: Hardware) -> tuple[float, float]:
        if self.firmware and hardware.instructions_per_us:
            time_us = self.firmware.instructions / hardware.instructions_per_us
            return time_us, time_us
        low, high = hardware.slowdown
        return low * self.time_us(), high * self.time_us(hardware.int8_dot_product)

    def memory_bytes(self, hardware: Hardware) -> int:
        """An upper bound on the peak."""
        return round(MEMORY_MARGIN * self._at(RATES_BYTES)) + hardware.extra_memory_bytes

    def figures(self, hardware: Hardware) -> dict[str, float]:
        """What each limit of a budget is compared with."""
        if self.firmware and hardware.is_microcontroller:
            return {
                "max_size_bytes": self.firmware.flash_bytes,
                "max_latency_us": self.latency_us(hardware)[1],
                "max_memory_bytes": self.firmware.ram_bytes,
            }
        if self.work is None:
            return {"max_size_bytes": self.size_bytes}
        return {
            "max_size_bytes": self.size_bytes,
            "max_latency_us": self.latency_us(hardware)[1],
            "max_memory_bytes": self.memory_bytes(hardware),
        }

    def load_on(self, budget: Budget) -> float:
        """The largest share of any limit that is used."""
        figures = self.figures(budget.hardware)
        return max(figure / budget.limits[key] for key, figure in figures.items())

    def fits(self, budget: Budget) -> bool:
        return self.load_on(budget) <= 1

    def misses(self, budget: Budget) -> list[str]:
        missed = misses(self.figures(budget.hardware), budget.limits)
        if self.firmware:
            count = f"{self.firmware.instructions:,} of {budget.max_instructions:,} instructions"
            names = {"file size": "flash", "peak memory": "RAM", "time": f"time ({count})"}
            missed = [names[what] + rest for what, rest in map(_subject_and_rest, missed)]
        return [text if text.startswith("file size") else f"estimated {text}" for text in missed]

    def padded(self, size_bytes: int) -> Cost:
        """With that much more in its file, or in flash."""
        firmware = self.firmware
        firmware = firmware and replace(firmware, flash_bytes=firmware.flash_bytes + size_bytes)
        return replace(self, size_bytes=self.size_bytes + size_bytes, firmware=firmware)

    def estimate(self, hardware: Hardware) -> dict[str, Any] | None:
        """For a command's JSON."""
        if self.firmware:
            return asdict(self.firmware)
        if self.work is None:
            return None
        return {
            "nodes": self.work.nodes,
            "multiply_adds": self.work.multiply_adds,
            "latency_us": self.latency_us(hardware),
            "peak_memory_bytes": self.memory_bytes(hardware),
            "from_measured_profile": hardware.measured,
        }

    def _at(self, rates: dict[str, float]) -> float:
        terms = self.terms()
        return sum(rate * terms[name] for name, rate in rates.items())


def _subject_and_rest(miss: str) -> tuple[str, str]:
    subject, verb, rest = miss.partition(" is ")
    return subject, verb + rest


def cost_of_file(data: bytes, kind: str) -> Cost:
    return Cost(kind, len(data), None if kind == "tagger" else count_work(data))


def cost_for(budget: Budget, data: bytes, metadata: dict[str, Any]) -> Cost:
    """`cost_of_file`, with the cost as C if the budget is a microcontroller's."""
    cost = cost_of_file(data, metadata["kind"])
    if not budget.hardware.is_microcontroller:
        return cost
    check_kind(cost.kind)
    return replace(cost, firmware=estimate_firmware(plan_memory(lower(data)), metadata))


def price(draft: Draft, budget: Budget) -> Cost:
    """What the draft's file will cost.

    This writes the budget and the counts into the draft's metadata, since they travel in the file
    and take room there. Placeholder weights must be random: equal constants are stored only once.
    """
    draft.metadata["budget"] = budget.as_metadata()
    draft.metadata.pop("counted", None)
    bare = cost_for(budget, draft.to_bytes(), draft.metadata)
    draft.metadata["counted"] = _as_metadata(bare)
    return replace(bare, size_bytes=len(draft.to_bytes()))


def _as_metadata(cost: Cost) -> dict[str, Any] | None:
    """A profile repeats this, so that a run on a device can be compared with the estimate."""
    if cost.work is None:
        return None
    return {
        "nodes": cost.work.nodes,
        "multiply_adds": cost.work.multiply_adds,
        "time_us": round(cost.time_us(), 1),
        "memory_bytes": cost.memory_bytes(Hardware()),
    }
