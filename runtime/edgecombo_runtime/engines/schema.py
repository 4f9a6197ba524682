"""The part of ONNX's protobuf schema that the runtime reads, so that it needs no `onnx` package.

Fields that are left out survive a round trip. Every field that can hold a tensor is here, so that
`refuse_external_data` sees them all.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from google.protobuf import descriptor_pb2, message, message_factory

from edgecombo_runtime.arrays import Array
from edgecombo_runtime.errors import ModelFileError

# Each field is "number type name"; a star marks a repeated one.
_MESSAGES = {
    "Model": "7 Graph graph, 14 Entry* metadata_props, 20 Training* training, "
    "25 Function* functions",
    "Entry": "1 string key, 2 string value",
    "Training": "1 Graph initialization, 2 Graph algorithm",
    "Function": "7 Node* node, 11 Attribute* attribute_proto",
    "Graph": "1 Node* node, 5 Tensor* initializer, 11 ValueInfo* input, 12 ValueInfo* output, "
    "15 Sparse* sparse_initializer",
    "Node": "1 string* input, 2 string* output, 3 string name, 4 string op_type, "
    "5 Attribute* attribute, 7 string domain",
    "Attribute": "1 string name, 2 float f, 3 int64 i, 4 string s, 5 Tensor t, 6 Graph g, "
    "7 float* floats, 8 int64* ints, 9 string* strings, 10 Tensor* tensors, 11 Graph* graphs, "
    "20 int32 type, 22 Sparse sparse_tensor, 23 Sparse* sparse_tensors",
    "Sparse": "1 Tensor values, 2 Tensor indices",
    "Tensor": "1 int64* dims, 2 int32 data_type, 4 float* float_data, 5 int32* int32_data, "
    "6 string* string_data, 7 int64* int64_data, 8 string name, 9 bytes raw_data, "
    "10 double* double_data, 11 uint64* uint64_data, 13 Entry* external_data",
    "ValueInfo": "1 string name, 2 Type type",
    "Type": "1 TensorType tensor_type",
    "TensorType": "1 int32 elem_type, 2 Shape shape",
    "Shape": "1 Dimension* dim",
    "Dimension": "1 int64 dim_value, 2 string dim_param",
}
# By TensorProto's type number.
DTYPES = (
    *("void", "float32", "uint8", "int8", "uint16", "int16", "int32", "int64", "object", "bool"),
    *("float16", "float64", "uint32", "uint64"),
)


def _model_class() -> Any:
    file = descriptor_pb2.FileDescriptorProto(name="edgecombo_onnx.proto")
    described = descriptor_pb2.FieldDescriptorProto
    for name, fields in _MESSAGES.items():
        added = file.message_type.add(name=name)
        for number, kind, field_name in map(str.split, fields.split(",")):
            label = described.LABEL_REPEATED if kind.endswith("*") else described.LABEL_OPTIONAL
            field = added.field.add(name=field_name, number=int(number), label=label)
            kind = kind.removesuffix("*")
            if kind in _MESSAGES:
                field.type, field.type_name = described.TYPE_MESSAGE, f".{kind}"
            else:
                field.type = getattr(described, f"TYPE_{kind.upper()}")
    return message_factory.GetMessages([file])["Model"]


_Model = _model_class()


def parse_model(data: bytes) -> Any:
    try:
        return _Model.FromString(data)
    except (message.DecodeError, UnicodeDecodeError) as error:
        raise ModelFileError("the model is not a valid ONNX file") from error


def refuse_external_data(parsed: Any) -> None:
    """`parsed` is the protobuf message from `parse_model`, whose class is made at run time."""
    if any(tensor.external_data for tensor in _tensors(parsed)):
        raise ModelFileError("the model keeps tensors in another file, and must be self-contained")


def stored_tensors(data: bytes) -> dict[str, Array]:
    """The graph's initializers by name, those that no node reads among them."""
    return {tensor.name: to_array(tensor) for tensor in parse_model(data).graph.initializer}


def to_array(tensor: Any) -> Array:
    dtype = np.dtype(DTYPES[tensor.data_type])
    if tensor.HasField("raw_data"):
        flat = np.frombuffer(tensor.raw_data, dtype.newbyteorder("<")).astype(dtype, copy=False)
    else:
        typed = [values for field, values in tensor.ListFields() if field.name.endswith("_data")]
        flat = np.array(typed[0][:] if typed else [], dtype)
    return flat.reshape(tuple(tensor.dims))


def _tensors(parent: Any) -> Iterator[Any]:
    if parent.DESCRIPTOR.name == "Tensor":
        yield parent
        return
    for field, value in parent.ListFields():
        if field.message_type:
            for child in [value] if isinstance(value, message.Message) else value:
                yield from _tensors(child)
