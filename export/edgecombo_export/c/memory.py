"""The order of a program's steps, and where each tensor lives.

A tensor is in flash if it is constant, in a named array if it is an input or output, and otherwise
in a scratch array that it shares with tensors that live at other times. Each type has its own
scratch array, since C forbids reading one type's memory as another's.
"""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from edgecombo_export.c.tensors import Node, Program, Tensor

# Each output value of these depends only on the input values in the same position.
ELEMENTWISE = frozenset(
    [
        "Abs",
        "Add",
        "And",
        "Clip",
        "Cos",
        "Div",
        "Exp",
        "Log",
        "Max",
        "Min",
        "Mul",
        "Neg",
        "Not",
        "Or",
        "Pow",
        "Reciprocal",
        "Relu",
        "Sigmoid",
        "Sign",
        "Softplus",
        "Sqrt",
        "Sub",
        "Tanh",
        "Where",
    ]
)
# The inputs from this position on are settings, which the generator writes into its loops.
SETTINGS_FROM = {"Slice": 1, "Split": 1, "ReduceSum": 1, "TopK": 1, "Pad": 1, "Expand": 1}
SETTINGS_FROM |= {"Tile": 1, "CumSum": 1}


class Place(NamedTuple):
    """`start` counts values from the start of the tensor that owns the memory."""

    owner: Tensor
    start: int = 0


@dataclass
class Plan:
    """A step whose operator is `Copy` stores an output. A new state replaces the old one.

    `arrays` names the tensors that are inputs or outputs, and `offsets` places those in scratch.
    """

    steps: list[Node]
    places: dict[Tensor, Place]
    arrays: dict[Tensor, str]
    offsets: dict[Tensor, int]

    def place(self, tensor: Tensor) -> Place:
        return self.places.get(tensor, Place(tensor))

    @property
    def scratch(self) -> dict[np.dtype[Any], int]:
        """The length of each type's scratch array, widest type first."""
        lengths: dict[np.dtype[Any], int] = defaultdict(int)
        for tensor in sorted(self.offsets, key=lambda tensor: -tensor.dtype.itemsize):
            lengths[tensor.dtype] = max(lengths[tensor.dtype], self.offsets[tensor] + tensor.size)
        return lengths


def operands(node: Node) -> list[Tensor]:
    """The inputs that the node's loop reads when it runs."""
    return node.inputs[: SETTINGS_FROM.get(node.operator)]


def plan_memory(program: Program) -> Plan:
    plan = Plan([], {}, {tensor: name for name, tensor in program.inputs.items()}, {})
    for node in program.nodes():
        if node.operator == "View":
            owner, start = plan.place(node.inputs[0])
            plan.places[node.outputs[0]] = Place(owner, start + node.attributes["start"])
        else:
            plan.steps.append(node)
    _add_copies(plan, program)
    _share_scratch(plan)
    return plan


def _add_copies(plan: Plan, program: Program) -> None:
    """Each output is stored as soon as it is known, and nothing more reads what it replaces."""
    pairs = []
    for name, source in program.outputs.items():
        target = program.inputs.get(name.removeprefix("next_")) or Tensor(
            source.dtype, source.shape
        )
        plan.arrays.setdefault(target, name)
        if plan.place(source).owner in plan.arrays:
            # An input that is passed on goes by way of scratch, since it may be replaced too.
            kept = Tensor(source.dtype, source.shape)
            plan.steps.insert(0, Node("Copy", [source], {}, [kept]))
            source = kept
        pairs.append((source, target))
    for source, target in pairs:
        owner = plan.place(source).owner
        waits_for = [
            index
            for index, step in enumerate(plan.steps)
            if owner in step.outputs or any(plan.place(t).owner is target for t in step.inputs)
        ]
        plan.steps.insert(max(waits_for, default=-1) + 1, Node("Copy", [source], {}, [target]))


def _share_scratch(plan: Plan) -> None:
    born = {t: i for i, step in enumerate(plan.steps) for t in step.outputs if t not in plan.arrays}
    dies = born | {plan.place(t).owner: i for i, step in enumerate(plan.steps) for t in step.inputs}
    # An elementwise step overwrites an input that nothing reads afterwards.
    hosts: dict[Tensor, Tensor] = {}
    for index, step in enumerate(plan.steps):
        result = step.outputs[0]
        owners = [plan.place(tensor).owner for tensor in step.inputs]
        # These copy their first input to the output before they read the others.
        candidates = owners[:1] if step.operator in ("And", "Max", "Min", "Or") else owners
        for owner in candidates if step.operator in ELEMENTWISE else ():
            sizes = {t.size for t, of in zip(step.inputs, owners, strict=True) if of is owner}
            is_like = owner.dtype == result.dtype and sizes == {result.size} == {owner.size}
            if owner in born and dies[owner] == index and is_like:
                hosts[result] = hosts.get(owner, owner)
                break
    ends = dies | {host: dies[guest] for guest, host in hosts.items()}
    for tensor in sorted((t for t in born if t not in hosts), key=lambda tensor: -tensor.size):
        taken = sorted(
            (offset, offset + other.size)
            for other, offset in plan.offsets.items()
            if other.dtype == tensor.dtype
            and born[other] <= ends[tensor]
            and born[tensor] <= ends[other]
        )
        offset = 0
        for start, stop in taken:
            if start < offset + tensor.size:
                offset = max(offset, stop)
        plan.offsets[tensor] = offset
    plan.offsets |= {guest: plan.offsets[host] for guest, host in hosts.items()}
