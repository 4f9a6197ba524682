"""The C function of each step, written by emx-onnx-cgen.

The generator is given every step as a node of its own, with all its operands as graph inputs. Its
functions are kept. Its `main` function, with an array on the stack for each tensor, is not.
"""

import re
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import onnx
from onnx import helper, numpy_helper

from edgecombo_export.c.memory import operands
from edgecombo_export.c.tensors import ABSENT, Node, UnsupportedError
from edgecombo_export.graph import IR_VERSION, OPSETS, tensor_type
from edgecombo_runtime.errors import MissingExtraError

PRODUCTS = ("MatMul", "Gemm")
_FUNCTION = re.compile(r"^(?:static inline|EMX_NODE_FN) [^;{]*\{$.*?^\}$", re.MULTILINE | re.DOTALL)
_HEAD = re.compile(r"EMX_NODE_FN void (node(\d+)\w*)\((.*)\) \{")
_PARAMETER = re.compile(r"(const )?\w+ (\w+)\[\d+\]((?:\[\d+\])*)")
_CALL = re.compile(r"^ +(node\d+\w*)\((.*)\);$", re.MULTILINE)
_SUM_LOOP = re.compile(r"^( +)(?=for \(idx_t k = 0; k < (\d+);)", re.MULTILINE)


def c_type(dtype: np.dtype[Any]) -> str:
    return {"float32": "float", "float64": "double", "bool": "bool"}.get(dtype.name, f"{dtype}_t")


class Parameter(NamedTuple):
    """`position` counts through a step's inputs and then its outputs."""

    position: int
    pointer_type: str


@dataclass(frozen=True)
class Kernel:
    name: str
    parameters: list[Parameter]
    text: str
    is_product: bool


def generate_kernels(steps: Sequence[Node]) -> tuple[dict[Node, Kernel], list[str]]:
    """Each step's function, and the helpers that those call. Steps that are alike share one."""
    distinct = {signature(step): step for step in steps}
    nodes, source = list(distinct.values()), _generate(list(distinct.values()))
    calls = dict(_CALL.findall(source))
    kernels, helpers = {}, []
    for function in _FUNCTION.findall(source.replace("_Bool", "bool")):
        if head := _HEAD.match(function):
            node = nodes[int(head[2])]
            name = f"{node.operator.lower()}_{head[2]}"
            kernel = _kernel(node, name, head[3], calls[head[1]], function[head.end() :])
            kernels[signature(node)] = kernel
        else:
            helpers.append(function)
    return {step: kernels[signature(step)] for step in steps}, _called(helpers, kernels.values())


def _called(helpers: list[str], kernels: Iterable[Kernel]) -> list[str]:
    """The generator writes some that nothing calls, which clang warns of."""
    callers, kept = "".join(kernel.text for kernel in kernels), []
    for text in reversed(helpers):
        if f"{text.partition('(')[0].split()[-1]}(" in callers:
            callers += text
            kept.append(text)
    return kept[::-1]


def signature(node: Node) -> Hashable:
    """Equal for steps that can share a function."""
    settings = [tensor.value.tolist() for tensor in node.inputs[len(operands(node)) :]]
    tensors = [(tensor.dtype, tensor.shape) for tensor in node.inputs + node.outputs]
    return repr((node.operator, node.attributes, node.types, tensors, settings))


def _generate(nodes: Sequence[Node]) -> str:
    try:
        from emx_onnx_cgen.compiler import Compiler, CompilerOptions
        from emx_onnx_cgen.errors import CompilerError
    except ImportError as error:
        raise MissingExtraError(
            'writing C needs the extra `c`: in edgecombo\'s folder, run pip install ".[c]"'
        ) from error
    options = CompilerOptions(restrict_arrays=False, large_weight_threshold=0)
    try:
        return str(Compiler(options).compile(_side_by_side(nodes)))
    except CompilerError as error:
        cause = str(error).partition("\n")[0]
        raise UnsupportedError(f"a part that the C generator refuses ({cause})") from error


def _side_by_side(nodes: Sequence[Node]) -> onnx.ModelProto:
    graph = helper.make_graph([], "steps", [], [])
    for number, node in enumerate(nodes):
        graph.node.append(proto := node.as_onnx(f"s{number}"))
        for index, (name, tensor) in enumerate(zip(proto.input, node.inputs, strict=True)):
            if tensor is ABSENT:
                continue
            if index >= len(operands(node)):
                graph.initializer.append(numpy_helper.from_array(tensor.value, name))
            else:
                dtype = tensor_type(node.types[index])
                graph.input.append(helper.make_tensor_value_info(name, dtype, tensor.shape))
        for name, tensor in zip(proto.output, node.outputs, strict=True):
            dtype = tensor_type(tensor.dtype)
            graph.output.append(helper.make_tensor_value_info(name, dtype, tensor.shape))
    opsets = [helper.make_opsetid("", OPSETS[""])]
    return helper.make_model(graph, ir_version=IR_VERSION, opset_imports=opsets)


def _kernel(node: Node, name: str, declared: str, arguments: str, body: str) -> Kernel:
    """The generator's function, with each parameter in the type that its tensor is stored in."""
    is_product = node.operator in PRODUCTS
    parameters, declarations = [], []
    for found, argument in zip(_PARAMETER.findall(declared), arguments.split(", "), strict=True):
        const, variable, rows = found
        side, index = re.findall(r"s\d+([io])(\d+)$", argument)[0]
        position = int(index) + (len(node.inputs) if side == "o" else 0)
        element = const + c_type((node.inputs + node.outputs)[position].dtype)
        form = f"{element} (*{{}}){rows}" if rows else f"{element} *{{}}"
        parameters.append(Parameter(position, form.format("")))
        declarations.append(form.format(f"RESTRICT {variable}" if is_product else variable))
        if not re.search(rf"\b{variable}\b", body):
            body = f"\n    (void){variable};{body}"
    if is_product:
        body = "\n    ANY_ORDER" + _SUM_LOOP.sub(r"\1UNROLL(\2)\n\1", body)
    text = (
        f"static {'' if is_product else 'inline '}void {name}({', '.join(declarations)}) {{{body}"
    )
    return Kernel(name, parameters, text, is_product)
