"""What the command line hands to the code for one kind of model.

Each kind (`speech`, `table`, `sequence`) has a `commands` module with these functions:

    train(data: Path, options: Options) -> tuple[Draft, Outcome]
    evaluate(model, data: Path, options: Options) -> Outcome
    compare(data: Path, test: Path, options: Options) -> Outcome
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from edgecombo.budget.limits import Budget
from edgecombo_runtime.errors import InputError

PRECISIONS = ("auto", "int8", "float32")
VTLN_MODES = ("realtime", "concat", "off")
WARP_SHAPES = ("piecewise", "linear", "bilinear")


@dataclass(frozen=True)
class Options:
    """`None` leaves the choice to the kind of model."""

    budget: Budget = field(default_factory=Budget)
    members: tuple[str, ...] | None = None
    combiner: str | None = None
    precision: str = "auto"
    seed: int = 0
    jobs: int = -1
    group_weights: dict[str, float] | None = None
    encoding: str | None = None
    # Tables and sequences
    class_weights: str | None = None
    label: str | None = None
    sequence: str | None = None
    group: str | None = None
    ignore: tuple[str, ...] = ()
    keep: tuple[str, ...] = ()
    # Speech
    vtln: str = "realtime"
    warp_shape: str = "piecewise"
    speakers: Path | None = None
    tier: str | None = None
    label_map: Path | None = None
    base: Path | None = None
    words: str | None = None
    sensitivity: float | None = None
    lexicon: Path | None = None
    noise: Path | None = None
    rooms: Path | None = None
    effort: float = 1.0
    # Whether a size or a device was named. If not, a model stops short of the limit, for speed.
    fill_budget: bool = False
    carry_warp: bool = False


def check_group_weights(group_weights: Mapping[Any, float] | None, groups: Iterable[Any]) -> None:
    """Refuse a mistyped group. Call it on all the data: held-out rows may lack a real group."""
    known = sorted(map(str, set(groups))) if group_weights else []
    for name in group_weights or {}:
        if str(name) not in known:
            found = f"the groups are {', '.join(known[:20])}" if known else "no groups are given"
            raise InputError(f"there is a weight for the group {name!r}, but {found}")
