"""What a command found, apart from how it is shown: as text, as JSON or as a page."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from edgecombo_runtime.arrays import Array


@dataclass(frozen=True)
class Table:
    """Cells are already formatted. They are plain text, never markup."""

    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[str]]


@dataclass(frozen=True)
class Confusion:
    """`counts[i, j]` items of class i were given class j."""

    labels: Sequence[str]
    counts: Array


@dataclass(frozen=True)
class SizePoint:
    """One model that was considered for the budget."""

    name: str
    size_bytes: int
    accuracy: float
    chosen: bool = False


@dataclass(frozen=True)
class ShownUtterance:
    """Audio with the model's row of probabilities for each 10 ms of it."""

    name: str
    samples: Array
    sample_rate: int
    labels: Sequence[str]
    probabilities: Array


@dataclass
class Outcome:
    """`figures` is what `--json` prints, `tables` and `notes` are the text; the rest is drawn.

    `next_steps` hold commands to copy, and are for the terminal only.
    """

    title: str
    figures: dict[str, Any] = field(default_factory=dict)
    tables: list[Table] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    next_steps: list[str] = field(default_factory=list)
    member_weights: dict[str, float] = field(default_factory=dict)
    confusion: Confusion | None = None
    group_accuracy: dict[str, float] = field(default_factory=dict)
    speaker_warps: dict[str, dict[str, float]] = field(default_factory=dict)  # group, speaker
    sizes: list[SizePoint] = field(default_factory=list)
    max_size_bytes: int | None = None
    utterance: ShownUtterance | None = None


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
