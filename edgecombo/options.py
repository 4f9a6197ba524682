"""The options of training and scoring, whether from the command line or from Python."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

from edgecombo.budget.devices import find_device
from edgecombo.budget.limits import Budget
from edgecombo_runtime.errors import InputError

PRECISIONS = ("auto", "int8", "float32")
VTLN_MODES = ("realtime", "concat", "off")
WARP_SHAPES = ("piecewise", "linear", "bilinear")
CHOICES = {
    "precision": PRECISIONS,
    "vtln": VTLN_MODES,
    "warp_shape": WARP_SHAPES,
    "class_weights": ("balanced", None),
}
PATHS = ("speakers", "label_map", "base", "lexicon", "noise", "rooms")

AnyPath = str | os.PathLike[str]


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
    label_map: Path | Mapping[str, str] | None = None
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

    def __post_init__(self) -> None:
        for name in CHOICES:
            check_choice(name, getattr(self, name))


def make_options(arguments: Mapping[str, Any]) -> Options:
    """From those of a command's or a function's arguments that are options, and are not None.

    A budget may be a device's name or file, a path may be text, and a list may be a single name.
    """
    known = {option.name for option in fields(Options)}
    given = {n: value for n, value in arguments.items() if n in known and value is not None}
    for name, value in list(given.items()):
        if name in ("members", "ignore", "keep"):
            given[name] = (value,) if isinstance(value, str) else tuple(value)
        elif name == "group_weights":
            given[name] = dict(value)
        elif name == "budget" and not isinstance(value, Budget):
            given[name] = find_device(os.fspath(value)).budget
        elif name in PATHS and not isinstance(value, Mapping):
            given[name] = Path(value)
    given["members"] = given.get("members") or None
    given.setdefault("fill_budget", "budget" in given)
    return Options(**given)


def check_choice(name: str, given: str | None) -> None:
    if given not in CHOICES[name]:
        raise InputError(f"{name} is one of {', '.join(map(str, CHOICES[name]))}, not {given!r}")


def check_group_weights(group_weights: Mapping[Any, float] | None, groups: Iterable[Any]) -> None:
    """Refuse a mistyped group. Call it on all the data: held-out rows may lack a real group."""
    known = sorted(map(str, set(groups))) if group_weights else []
    for name in group_weights or {}:
        if str(name) not in known:
            found = f"the groups are {', '.join(known[:20])}" if known else "no groups are given"
            raise InputError(f"there is a weight for the group {name!r}, but {found}")
