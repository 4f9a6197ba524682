"""A plan as C: its constants, the members of its struct, and a call for each step."""

import re
import textwrap
from dataclasses import dataclass, field

import numpy as np

from edgecombo_export.c.kernels import Kernel, c_type, generate_kernels
from edgecombo_export.c.memory import Plan
from edgecombo_export.c.tensors import Node, Tensor, UnsupportedError
from edgecombo_runtime.arrays import Array

NUMBERS_A_LINE = {"f": 8, "i": 24, "u": 24, "b": 24}


def c_numbers(values: Array) -> str:
    """An array's initialiser. Floats have the fewest digits that give them back exactly."""
    flat = values.ravel()
    if values.dtype.kind == "f":
        special = {"inf": "INFINITY", "-inf": "-INFINITY", "nan": "NAN"}
        suffix = "f" if values.dtype == np.float32 else ""
        words = [special.get(word, word + suffix) for word in map(str, flat)]
    else:
        words = list(map(str, flat.astype(np.int64).tolist()))
    count = NUMBERS_A_LINE[values.dtype.kind]
    lines = [", ".join(words[start : start + count]) for start in range(0, len(words), count)]
    body = ",\n".join(lines)
    return "{\n" + textwrap.indent(body, "    ") + "\n}" if lines[1:] else "{" + body + "}"


def c_string(text: object) -> str:
    """Whatever the text holds, it stays inside the literal. Escaping `?` prevents trigraphs."""
    encoded = str(text).encode(errors="backslashreplace")
    safe = re.sub(rb"[^ !#-)+-.0->@-\[\]-~]", lambda found: b"\\%03o" % found[0][0], encoded)
    return f'"{safe.decode()}"'


def c_identifier(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z]\w*", name, re.ASCII):
        raise UnsupportedError(f"an input or output named {name!r}")
    return name


@dataclass
class Statements:
    """The calls read `input`, and keep all else in the struct that `m` points to."""

    plan: Plan
    source: Tensor
    constants: dict[tuple[str, bytes], str] = field(default_factory=dict)
    definitions: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        steps = self.plan.steps
        kernels, self.helpers = generate_kernels([s for s in steps if s.operator != "Copy"])
        self.kernels = list({kernel.name: kernel for kernel in kernels.values()}.values())
        self.calls = [self._call(s, kernels[s]) if s in kernels else self._copy(s) for s in steps]

    def _call(self, step: Node, kernel: Kernel) -> str:
        tensors = step.inputs + step.outputs
        arguments = [f"({cast})({self._address(tensors[at])})" for at, cast in kernel.parameters]
        return f"{kernel.name}({', '.join(arguments)});"

    def _copy(self, step: Node) -> str:
        source, target = step.inputs[0], step.outputs[0]
        size = source.size * source.dtype.itemsize
        return f"memcpy({self._address(target)}, {self._address(source)}, {size});"

    def _address(self, tensor: Tensor) -> str:
        owner, start = self.plan.place(tensor)
        if owner.is_constant:
            array = self._constant(owner)
        elif owner is self.source:
            array = "input"
        elif owner in self.plan.arrays:
            array = f"({c_type(owner.dtype)} *)&m->{c_identifier(self.plan.arrays[owner])}"
        else:
            array, start = f"m->scratch_{owner.dtype}", start + self.plan.offsets[owner]
        return f"{array} + {start}" if start else array

    def _constant(self, tensor: Tensor) -> str:
        key = (c_type(tensor.dtype), tensor.value.tobytes())
        if key not in self.constants:
            name = self.constants[key] = f"constant_{len(self.constants)}"
            numbers = c_numbers(tensor.value)
            self.definitions.append(f"static const {key[0]} {name}[{tensor.size}] = {numbers};")
        return self.constants[key]
