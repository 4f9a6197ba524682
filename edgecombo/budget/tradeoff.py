"""The chosen model beside its neighbours and its budget, for a command's summary."""

from collections.abc import Sequence

from edgecombo.budget.cost import Cost
from edgecombo.budget.firmware import Firmware
from edgecombo.budget.fitting import Candidate
from edgecombo.budget.limits import Budget
from edgecombo.report.outcome import Outcome, SizePoint, Table
from edgecombo_runtime.profiling.units import size_text, time_range_text, time_text

NEIGHBOURS = 2


def add_tradeoff(
    outcome: Outcome, candidates: Sequence[Candidate], chosen: Candidate, budget: Budget
) -> None:
    """Every candidate goes to the chart; the table has the chosen one's neighbours in size."""
    by_size = sorted(candidates, key=lambda candidate: candidate.cost.size_bytes)
    outcome.sizes = [SizePoint(c.name, c.cost.size_bytes, c.accuracy, c is chosen) for c in by_size]
    place = next(index for index, point in enumerate(outcome.sizes) if point.chosen)
    rows = [
        [
            candidate.name,
            f"{candidate.accuracy:.2%}",
            size_text(candidate.cost.size_bytes),
            _time_cell(candidate.cost, budget),
            "chosen" if candidate is chosen else "" if candidate.cost.fits(budget) else "over",
        ]
        for candidate in by_size[max(0, place - NEIGHBOURS) : place + NEIGHBOURS + 1]
    ]
    columns = ["model", "held-out accuracy", "file size", "estimated time", "budget"]
    outcome.tables.append(Table("Trade-off", columns, rows))
    add_cost(outcome, chosen.cost, budget)


def add_cost(outcome: Outcome, cost: Cost, budget: Budget) -> None:
    """One model's figures against its budget."""
    outcome.max_size_bytes = budget.max_size_bytes
    outcome.figures |= {"budget": budget.as_metadata(), "size_bytes": cost.size_bytes}
    used = [f"{size_text(cost.size_bytes)} of {size_text(budget.max_size_bytes)}"]
    if cost.firmware:
        outcome.figures["estimate"] = cost.estimate(budget.hardware)
        rows = firmware_rows(cost.kind, cost.firmware, budget)
        used = ["estimated as C, " + ", ".join("{} {} of {}".format(*row) for row in rows)]
    elif cost.work is None:
        used.append("a tagger's time and memory are not estimated, and `profile` checks them")
    else:
        memory_bytes = cost.memory_bytes(budget.hardware)
        outcome.figures["estimate"] = cost.estimate(budget.hardware)
        basis = "scaled from the measured profile" if budget.hardware.measured else "estimated"
        used += [
            f"{basis}, time {_time_cell(cost, budget)} of {time_text(budget.max_latency_us)}"
            f" and memory {size_text(memory_bytes)} of {size_text(budget.max_memory_bytes)}"
        ]
    whose = f"Budget for {budget.device}" if budget.device else "Budget"
    outcome.notes.append(f"{whose}: {'; '.join(used)}.")


def firmware_rows(kind: str, firmware: Firmware, budget: Budget | None) -> list[list[str]]:
    """Each figure's name, its estimate, and its limit if there is a budget."""
    names = [
        "flash",
        "RAM with the stack",
        f"instructions a {'hop' if kind == 'speech' else 'row'}",
    ]
    columns = [(firmware.flash_bytes, firmware.ram_bytes, round(firmware.instructions, -2))]
    if budget:
        columns.append((budget.max_size_bytes, budget.max_memory_bytes, budget.max_instructions))
    cells = [[size_text(flash), size_text(ram), f"{count:,}"] for flash, ram, count in columns]
    return [list(row) for row in zip(names, *cells, strict=True)]


def _time_cell(cost: Cost, budget: Budget) -> str:
    if cost.firmware:
        return time_text(cost.latency_us(budget.hardware)[1])
    return (
        "not counted" if cost.work is None else time_range_text(*cost.latency_us(budget.hardware))
    )
