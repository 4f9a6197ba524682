"""The one cost model: bytes, multiply-adds and nodes are counted; time and memory follow.

The rates are constants, so the same data and options give the same model however busy the
machine is. `benchmarks/cost_model.py` fits and checks them.
"""

from dataclasses import dataclass
from typing import Any

from edgecombo.budget.counting import Work, count_work
from edgecombo.budget.limits import Budget, Hardware
from edgecombo_export.draft import Draft
from edgecombo_runtime.profiling.limits import misses

# Microseconds on one core of an AMD EPYC (Zen 5), under onnxruntime.
CALL_US = 5.0
RATES_US = {
    "nodes": 0.3,
    "float_multiply_adds": 4e-5,
    "int8_multiply_adds": 1.2e-5,
    "elements": 5e-4,
    "tree_steps": 5e-3,
}
PROCESS_BYTES = 64_000_000
MEMORY_PER_FILE_BYTE = 6


@dataclass(frozen=True)
class Cost:
    """Of one 10 ms frame or one row. A tagger's work is done in Python, and is not counted."""

    size_bytes: int
    work: Work | None

    def time_us(self, int8_dot_product: bool = True) -> float:
        """The median on the workstation."""
        rates = dict(RATES_US)
        if not int8_dot_product:
            rates["int8_multiply_adds"] = rates["float_multiply_adds"]
        return CALL_US + sum(rate * float(getattr(self.work, key)) for key, rate in rates.items())

    def latency_us(self, hardware: Hardware) -> tuple[float, float]:
        low, high = hardware.slowdown
        return low * self.time_us(), high * self.time_us(hardware.int8_dot_product)

    def memory_bytes(self, hardware: Hardware) -> int:
        """An upper bound on the peak of a process that loads and runs the model."""
        return PROCESS_BYTES + MEMORY_PER_FILE_BYTE * self.size_bytes + hardware.extra_memory_bytes

    def figures(self, hardware: Hardware) -> dict[str, float]:
        """What each limit of a budget is compared with."""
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
        return [text if text.startswith("file size") else f"estimated {text}" for text in missed]

    def estimate(self, hardware: Hardware) -> dict[str, Any] | None:
        """For a command's JSON."""
        if self.work is None:
            return None
        return {
            "nodes": self.work.nodes,
            "multiply_adds": self.work.multiply_adds,
            "latency_us": self.latency_us(hardware),
            "peak_memory_bytes": self.memory_bytes(hardware),
            "from_measured_profile": hardware.measured,
        }


def cost_of_file(data: bytes, kind: str) -> Cost:
    return Cost(len(data), None if kind == "tagger" else count_work(data))


def price(draft: Draft, budget: Budget) -> Cost:
    """What the draft's file will cost.

    This writes the budget and the counts into the draft's metadata, since they travel in the file
    and take room there. Placeholder weights must be random: equal constants are stored only once.
    """
    draft.metadata["budget"] = budget.as_metadata()
    draft.metadata.pop("counted", None)
    bare = cost_of_file(draft.to_bytes(), draft.metadata["kind"])
    draft.metadata["counted"] = _as_metadata(bare)
    return Cost(len(draft.to_bytes()), bare.work)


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
