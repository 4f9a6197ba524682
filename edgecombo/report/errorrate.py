"""An error rate with its interval."""

from dataclasses import dataclass
from typing import Any

from scipy.stats import binomtest

from edgecombo_runtime.arrays import Array


@dataclass(frozen=True)
class ErrorRate:
    wrong: int
    total: int

    @classmethod
    def of(cls, is_wrong: Array) -> ErrorRate:
        return cls(int(is_wrong.sum()), is_wrong.size)

    @property
    def rate(self) -> float:
        return self.wrong / self.total

    @property
    def interval(self) -> tuple[float, float]:
        """Wilson's, at 95%. It takes the items to be independent."""
        low, high = binomtest(self.wrong, self.total).proportion_ci(method="wilson")
        return float(low), float(high)

    def cells(self) -> list[str]:
        low, high = self.interval
        return [f"{self.rate:.2%}", f"{low:.2%} to {high:.2%}"]

    def figures(self) -> dict[str, Any]:
        return {"error": self.rate, "interval": list(self.interval)}
