"""Finding the most accurate model within a budget, for any kind of model."""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from edgecombo.budget.cost import Cost, price
from edgecombo.budget.limits import Budget
from edgecombo_export.draft import Draft
from edgecombo_runtime.errors import BudgetError

# int8 is preferred while it costs less than this much held-out accuracy.
INT8_ALLOWANCE = 0.003
# Training changes a file's size a little: the digits of the members' weights, for one.
RESERVE_BYTES = 300


@dataclass(frozen=True)
class Candidate:
    """A trained model. `accuracy` is from held-out data, between 0 and 1."""

    name: str
    cost: Cost
    accuracy: float
    int8: bool = False


def require_fit(cost: Cost, budget: Budget, subject: str = "the smallest model") -> None:
    if not cost.fits(budget):
        whose = f"the budget of {budget.device}" if budget.device else "the budget"
        missed = "; ".join(cost.misses(budget))
        raise BudgetError(f"{subject} does not fit {whose}: {missed}")


def widest(build: Callable[[int], Draft], widths: Sequence[int], budget: Budget) -> int:
    """The last of the ascending `widths` whose untrained draft fits; else `BudgetError`."""

    def cost_at(width: int) -> Cost:
        return price(build(width), budget).padded(RESERVE_BYTES)

    require_fit(cost_at(widths[0]), budget)
    # Doubling first, so that no draft far beyond the budget is ever built.
    fitting, beyond = 0, 1
    while beyond < len(widths) and cost_at(widths[beyond]).fits(budget):
        fitting, beyond = beyond, min(4 * beyond, len(widths))
    too_wide = bisect_left(
        widths, True, fitting + 1, beyond, key=lambda width: not cost_at(width).fits(budget)
    )
    return widths[too_wide - 1]


def choose[CandidateT: Candidate](candidates: Sequence[CandidateT], budget: Budget) -> CandidateT:
    """The most accurate that fits. Ties go to the smaller file.

    An int8 file has its allowance only against larger float files.
    """
    nearest = min(candidates, key=lambda candidate: candidate.cost.load_on(budget))
    require_fit(nearest.cost, budget, f"the nearest model ({nearest.name})")
    fitting = [candidate for candidate in candidates if candidate.cost.fits(budget)]
    fitting.sort(key=lambda candidate: (-round(candidate.accuracy, 9), candidate.cost.size_bytes))
    best = fitting[0]
    for other in fitting:
        close = round(best.accuracy - other.accuracy, 9) < INT8_ALLOWANCE
        if close and other.int8 and other.cost.size_bytes <= best.cost.size_bytes:
            return other
    return best
