"""Every operator of the numpy engine against onnxruntime, computed afresh and replayed."""

from functools import partial

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

from edgecombo_export.graph import tensor_type
from edgecombo_runtime.engines import open_engine
from edgecombo_runtime.engines.steps import OPERATORS
from edgecombo_runtime.errors import ModelFileError


def floats(*shape, low=-2, high=2):
    return lambda rng: rng.uniform(low, high, shape).astype(np.float32)


def whole(*shape, low=-4, high=4, dtype=np.int64):
    return lambda rng: rng.integers(low, high, shape).astype(dtype)


def fixed(*shape, **limits):
    return floats(*shape, **limits)(np.random.default_rng(sum(shape)))


positive = partial(floats, low=0.1)
tied = partial(whole, dtype=np.float32)
flags = partial(whole, low=0, high=2, dtype=bool)
f32, u8 = np.float32, np.uint8


def case(op, *inputs, outputs=1, **attributes):
    """Inputs that are functions are fed anew at each call; the others are stored in the graph."""
    return pytest.param(op, inputs, outputs, attributes, id=op)


def recurrent(op, steps, states, bias=True, **attributes):
    rows = 4 * {"RNN": 1, "GRU": 3, "LSTM": 4}[op]
    weights = fixed(1, rows, 3) / 4, fixed(1, rows, 4) / 4, fixed(1, 2 * rows) / 4 if bias else None
    inputs = floats(steps, 2, 3), *weights, None, *[floats(1, 2, 4)] * states
    return case(op, *inputs, outputs=2 + (op == "LSTM"), hidden_size=4, **attributes)


def scan_body():
    nodes = [
        helper.make_node("MatMul", ["state", "stored_2"], ["moved"]),
        helper.make_node("Mul", ["moved", "item"], ["next"]),
        helper.make_node("Neg", ["next"], ["row"]),
    ]
    ports = [
        helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None)
        for name in ("state", "item", "next", "row")
    ]
    return helper.make_graph(nodes, "body", ports[:2], ports[2:])


def machine(classes):
    pairs = classes * (classes - 1) // 2
    return {
        "classlabels_ints": list(range(10, 10 + classes)),
        "kernel_type": "LINEAR",
        "kernel_params": [0.0] * 3,
        "vectors_per_class": [2] * classes,
        "support_vectors": fixed(2 * classes * 3).tolist(),
        "coefficients": (fixed((classes - 1) * 2 * classes) / 4).tolist(),
        "rho": fixed(pairs).tolist(),
        "prob_a": fixed(pairs, high=-1).tolist(),
        "prob_b": fixed(pairs, low=-1, high=1).tolist(),
    }


def two_trees():
    """One of depth two whose nodes are out of order, and a lone leaf."""
    leaf, branch = "LEAF", "BRANCH_LEQ"
    return {
        "n_targets": 2,
        "nodes_treeids": [0, 0, 0, 0, 0, 1],
        "nodes_nodeids": [0, 4, 1, 2, 3, 0],
        "nodes_modes": [branch, leaf, branch, leaf, leaf, leaf],
        "nodes_featureids": [1, 0, 0, 0, 0, 0],
        "nodes_truenodeids": [1, 0, 2, 0, 0, 0],
        "nodes_falsenodeids": [4, 0, 3, 0, 0, 0],
        "nodes_values_as_tensor": numpy_helper.from_array(f32([1, 0, -1, 0, 0, 0])),
        "target_treeids": [0, 0, 0, 0, 1],
        "target_nodeids": [2, 3, 3, 4, 0],
        "target_ids": [0, 0, 1, 1, 0],
        "target_weights_as_tensor": numpy_helper.from_array(f32([1, 2, 4, 8, 16])),
    }


UNARY = [
    "Abs",
    "Ceil",
    "Cos",
    "Exp",
    "Floor",
    "Identity",
    "IsNaN",
    "Neg",
    "Relu",
    "Round",
    "Asinh",
    "Softplus",
]
UNARY += ["Sign", "Sin", "Tanh", "Sigmoid", "Softmax", "LogSoftmax", "Transpose", "Shape"]
BINARY = ["Add", "Sub", "Mul", "Equal", "Greater", "GreaterOrEqual", "Less", "LessOrEqual"]
REDUCTIONS = ["ReduceMax", "ReduceMin", "ReduceProd", "ReduceMean", "ReduceSumSquare"]
REDUCTIONS += ["ReduceLogSumExp"]
AFFINE = {"activation_alpha": [0.5, 1.0], "activation_beta": [0.25, 0.0]}
GRID = {"padding_mode": "border", "align_corners": 1}
CASES = [
    *[case(op, floats(2, 3, 4)) for op in UNARY],
    *[case(op, positive(2, 3)) for op in ("Log", "Sqrt", "Reciprocal")],
    *[case(op, tied(2, 1, 3), tied(4, 1)) for op in BINARY],
    *[case(op, floats(2, 3), floats(3), floats()) for op in ("Max", "Min", "Sum")],
    *[case(op, flags(2, 5), flags(5)) for op in ("And", "Or")],
    *[case(op, floats(2, 3, 4), axes=[-1]) for op in REDUCTIONS],
    *[case(op, floats(2, 3, 4), axes=[0, 2], keepdims=0) for op in REDUCTIONS],
    *[case(op, floats(2, 3), keepdims=0) for op in [*REDUCTIONS, "ReduceSum"]],
    case("ReduceSum", floats(2, 3, 4), [1], keepdims=0),
    case("ReduceSum", whole(2, 3, dtype=np.int32), [1]),
    case("Add", floats(), floats()),
    case("Add", floats(1, 5), floats(5)),
    case("Not", flags(5)),
    case("Div", floats(2, 3), positive(3)),
    case("Div", whole(20, low=-9, high=9), [2]),
    case("Mod", whole(20), [3]),
    case("Mod", floats(20), f32(0.7), fmod=1),
    case("Pow", positive(5), floats(5)),
    case("Pow", floats(5), [3]),
    case("Sigmoid", floats(9, low=-200, high=200)),
    case("Softmax", floats(2, 3, 4, low=-200, high=200), axis=1),
    case("Clip", floats(9), f32(-1), f32(0.5)),
    case("Clip", floats(9), None, f32(0.5)),
    case("Cast", floats(9), to=onnx.TensorProto.INT32),
    case("Cast", fixed(3).astype(np.float16), to=onnx.TensorProto.FLOAT),
    case("Where", flags(2, 3), floats(3), floats(2, 1)),
    case("LpNormalization", tied(20, 2, low=-1, high=2), p=1),
    case("LpNormalization", floats(4, 3), axis=0),
    case("CumSum", floats(3, 4), 1, reverse=1),
    case("CumSum", whole(3, 4, dtype=np.int32), 0),
    case("MatMul", floats(2, 3, 4), floats(4, 5)),
    case("MatMul", floats(3, 4), floats(1, 4, 5)),
    case("MatMul", floats(3, 4), floats(2, 4, 5)),
    case("MatMul", floats(4), floats(2, 4, 5)),
    case("Conv", floats(2, 12, 5), fixed(6, 4, 1), fixed(6), kernel_shape=[1], group=3),
    case("Conv", floats(1, 4, 1), fixed(6, 4, 1), fixed(6), kernel_shape=[1]),
    case("Gemm", floats(1, 4), fixed(4, 5), fixed(5)),
    case("Gemm", floats(4, 2), floats(5, 4), floats(5), alpha=2.0, beta=0.5, transA=1, transB=1),
    case(
        "MatMulInteger", whole(2, 9, low=0, high=256, dtype=u8), whole(9, 3, dtype=np.int8), u8(3)
    ),
    case("QuantizeLinear", floats(3, 40), f32(0.01), u8(100)),
    case("QuantizeLinear", tied(30, low=0, high=20), f32(2)),
    case("QuantizeLinear", floats(9, 2), f32([0.01, 0.1]), np.int8([0, -5])),
    case("DequantizeLinear", whole(9, low=0, high=256, dtype=u8), f32(0.1), u8(7)),
    case("DequantizeLinear", whole(2, 9, dtype=np.int32), f32([0.1, 3]), axis=0),
    case("Constant", value=numpy_helper.from_array(fixed(2))),
    case("Shape", floats(2, 3, 4), start=1, end=-1),
    case("ConstantOfShape", [2, 3]),
    case("ConstantOfShape", [2], value=helper.make_tensor("", onnx.TensorProto.INT32, [1], [7])),
    case("Range", 9, 0, -2),
    case("Range", f32(0), f32(2), f32(0.25)),
    case("Reshape", floats(2, 3, 4), [0, -1, 2]),
    case("Flatten", floats(2, 3, 4), axis=2),
    case("Squeeze", floats(1, 3, 1), [-1]),
    case("Unsqueeze", floats(2, 3), [0, -1]),
    case("Transpose", floats(2, 3, 4), perm=[0, 2, 1]),
    case("Expand", floats(3, 1), [2, 1, 4]),
    case("Tile", floats(2, 3), [2, 2]),
    case("Slice", floats(5, 6), [1, -1], [2**62, -(2**62)], [0, 1], [2, -1]),
    case("Slice", floats(5, 6), [-2], [2**31]),
    case("Split", floats(2, 6), [1, 5], outputs=2, axis=-1),
    case("Split", floats(6, 2), outputs=3),
    case("Concat", floats(2, 1), fixed(2, 3), floats(2, 2), axis=1),
    case("Pad", floats(3, 4), [1, -1, 0, 2], f32(5)),
    case("Pad", floats(3, 4), [1, 0, 0, 2], mode="edge"),
    case("Gather", floats(3, 4), whole(2, 5), axis=1),
    case("Gather", floats(4), whole(dtype=np.int32)),
    case("ArrayFeatureExtractor", floats(3, 4), [3, 0]),
    case("ArrayFeatureExtractor", floats(4), whole(3, 1, low=0)),
    case("GatherElements", floats(3, 4), whole(2, 6), axis=1),
    case("ScatterElements", floats(2, 4), [[3, 0], [1, 2]], floats(2, 2), axis=1),
    case("ScatterElements", floats(4), whole(9), floats(9), reduction="add"),
    case("ArgMax", tied(5, 9), axis=1, keepdims=0),
    case("Hardmax", tied(5, 9)),
    case("TopK", tied(5, 20), [7], outputs=2),
    case("TopK", tied(9, 3), [4], outputs=2, axis=0, largest=0),
    case("GridSample", floats(3, 2, 1, 7), floats(3, 2, 9, 2, low=-1.2, high=1.2), **GRID),
    case("GridSample", floats(1, 1, 1, 7), floats(1, 1, 9, 2, low=-1.2, high=1.2), **GRID),
    case("ScatterND", floats(4, 2), [[3], [0]], floats(2, 2)),
    case("TreeEnsembleRegressor", tied(30, 2), **two_trees()),
    *[case("SVMClassifier", floats(20, 3), outputs=2, **machine(n)) for n in (2, 5)],
    recurrent("RNN", 5, 1),
    recurrent("GRU", 1, 1),
    recurrent("GRU", 5, 1, linear_before_reset=1),
    recurrent("GRU", 5, 0, bias=False, activations=["Affine", "Affine"], **AFFINE),
    recurrent("LSTM", 1, 2),
    recurrent("LSTM", 5, 0, bias=False),
    recurrent("LSTM", 5, 2, activations=["Affine", "Affine", "Relu"], **AFFINE),
    case("Scan", floats(2, 3), floats(4, 2, 3), outputs=2, body=scan_body(), num_scan_inputs=1),
]


def one_node_model(op, inputs, outputs, attributes):
    domain = "ai.onnx.ml" if op.startswith(("Tree", "SVM", "Array")) else ""
    rng = np.random.default_rng(0)
    names, ports, stored = [], [], [numpy_helper.from_array(fixed(3, 3), "stored_2")]
    for index, given in enumerate(inputs):
        names.append("" if given is None else f"input_{index}")
        if callable(given):
            array = given(rng)
            ports.append(
                helper.make_tensor_value_info(names[-1], tensor_type(array.dtype), array.shape)
            )
        elif given is not None:
            stored.append(numpy_helper.from_array(np.asarray(given), names[-1]))
    results = [onnx.ValueInfoProto(name=f"output_{index}") for index in range(outputs)]
    node = helper.make_node(op, names, [port.name for port in results], None, None, domain)
    node.attribute.extend(helper.make_attribute(*pair) for pair in attributes.items())
    graph = helper.make_graph([node], "one", ports, results, stored)
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid("ai.onnx.ml", 3)]
    return helper.make_model(graph, ir_version=8, opset_imports=opsets).SerializeToString()


@pytest.mark.parametrize(("op", "inputs", "outputs", "attributes"), CASES)
def test_operator_agrees_with_onnxruntime(op, inputs, outputs, attributes):
    data = one_node_model(op, inputs, outputs, attributes)
    oracle, engine = open_engine(data, "onnxruntime"), open_engine(data, "numpy")
    rng = np.random.default_rng(1)
    makers = {f"input_{index}": given for index, given in enumerate(inputs) if callable(given)}
    feeds = {name: np.asarray(make(rng)) for name, make in makers.items()}
    bound = {
        name: np.empty_like(result)
        for name, result in zip(oracle.outputs, oracle.run(feeds), strict=True)
    }
    replay = engine.bind(feeds, bound)
    for _ in range(3):
        for name, make in makers.items():
            feeds[name][...] = make(rng)
        replay()
        for results in (engine.run(feeds), bound.values()):
            for ours, expected in zip(results, oracle.run(feeds), strict=True):
                np.testing.assert_allclose(ours, expected, rtol=1e-5, atol=2e-6, strict=True)


def test_every_operator_has_a_case():
    assert {param.id for param in CASES} == set(OPERATORS)


@pytest.mark.parametrize(
    ("op", "inputs", "attributes", "named"),
    [
        ("Erf", [floats(2)], {}, "the operator Erf"),
        ("GridSample", [floats(1, 1, 1, 3), floats(1, 1, 2, 2)], {}, "padding_mode=zeros"),
        ("GRU", [floats(1, 1, 1)], {"hidden_size": 1, "clip": 1.0}, "attribute clip of GRU"),
    ],
)
def test_what_the_engine_lacks_is_named_at_load(op, inputs, attributes, named):
    with pytest.raises(ModelFileError, match=named):
        open_engine(one_node_model(op, inputs, 1, attributes), "numpy")
