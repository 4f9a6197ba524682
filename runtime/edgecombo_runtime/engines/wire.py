"""An ONNX graph's nodes and ports, read from and written to protobuf's wire format.

Importing protobuf would add a tenth to a stream's start-up time. This reads only files whose
checksum is right, so it checks nothing.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from struct import unpack
from typing import Any, NamedTuple

import numpy as np

from edgecombo_runtime.arrays import Array

# Field numbers: of a model, then of a graph.
GRAPH = 7
NODE, INITIALIZER, INPUT, OUTPUT = 1, 5, 11, 12

_TENSOR_TYPES = {"float32": 1, "uint8": 2, "int32": 6, "int64": 7, "bool": 9, "float64": 11}
_FIXED_SIZES = {1: 8, 5: 4}

# A message's values by field number: whole numbers, or bytes for all else.
Fields = dict[int, list[Any]]


class EncodedNode(NamedTuple):
    """`attributes` are encoded, by name."""

    operator: str
    inputs: Sequence[str]
    outputs: Sequence[str]
    attributes: dict[str, bytes]
    domain: str = ""

    @classmethod
    def read(cls, data: bytes) -> "EncodedNode":
        fields = read_message(data)
        inputs, outputs, [operator], domain = (
            [*map(bytes.decode, fields[n])] for n in (1, 2, 4, 7)
        )
        attributes = {name_of(each): each for each in fields[5]}
        return cls(operator, inputs, outputs, attributes, "".join(domain))

    def encoded(self) -> bytes:
        parts = self.inputs, self.outputs, [self.operator], self.attributes.values(), [self.domain]
        return message(dict(zip((1, 2, 4, 5, 7), parts, strict=True)))

    def values(self, attribute: str) -> list[Any]:
        """An attribute's whole number, or its list of floats or of strings."""
        fields = read_message(self.attributes.get(attribute, b""))
        floats = b"".join(fields[7])
        numbers = [number - (number >> 63 << 64) for number in fields[3]]
        return [*numbers, *unpack(f"<{len(floats) // 4}f", floats), *map(bytes.decode, fields[9])]

    def read_in_bodies(self) -> set[str]:
        bodies = (body for each in self.attributes.values() for body in read_message(each)[6])
        nodes = (EncodedNode.read(node) for body in bodies for node in read_message(body)[NODE])
        return {name for node in nodes for name in (*node.inputs, *node.read_in_bodies())}


def read_message(data: bytes) -> Fields:
    fields: Fields = defaultdict(list)
    place = 0
    while place < len(data):
        key, place = _read_number(data, place)
        number, kind = divmod(key, 8)
        size = _FIXED_SIZES.get(kind, 0)
        if not size:
            size, place = _read_number(data, place)
        fields[number].append(data[place : place + size] if kind else size)
        place += size if kind else 0
    return fields


def message(fields: Mapping[int, Iterable[Any]]) -> bytes:
    parts = []
    for number, values in fields.items():
        for value in values:
            if isinstance(value, int):
                parts += [_number(8 * number), _number(value)]
            else:
                data = value.encode() if isinstance(value, str) else value
                parts += [_number(8 * number + 2), _number(len(data)), data]
    return b"".join(parts)


def name_of(port_or_attribute: bytes) -> str:
    return str(read_message(port_or_attribute)[1][0].decode())


def numbers(attributes: Mapping[str, int]) -> dict[str, bytes]:
    return {name: message({1: [name], 3: [value], 20: [2]}) for name, value in attributes.items()}


def tensor(name: str, array: Array) -> bytes:
    raw = array.astype(array.dtype.newbyteorder("<")).tobytes()
    return message({1: array.shape, 2: [_TENSOR_TYPES[array.dtype.name]], 8: [name], 9: [raw]})


def tensor_name(tensor: bytes) -> str:
    return b"".join(read_message(tensor)[8]).decode()


def read_floats(tensor: bytes) -> Array:
    fields = read_message(tensor)
    return np.frombuffer(fields[9][0], "<f4").reshape(fields[1])


def port_shape(port: bytes) -> list[int]:
    """For a port with no free dimension."""
    for number in (2, 1, 2):
        [port] = read_message(port)[number]
    return [read_message(dimension)[1][0] for dimension in read_message(port)[1]]


def untyped_port(name: str) -> bytes:
    return message({1: [name]})


def port(name: str, dtype: str, shape: Sequence[int]) -> bytes:
    dimensions = message({1: [message({1: [size]}) for size in shape]})
    tensor_type = message({1: [_TENSOR_TYPES[dtype]], 2: [dimensions]})
    return message({1: [name], 2: [message({1: [tensor_type]})]})


def _read_number(data: bytes, place: int) -> tuple[int, int]:
    number = shift = 0
    while data[place] > 127:
        number |= (data[place] - 128) << shift
        place, shift = place + 1, shift + 7
    return number | data[place] << shift, place + 1


def _number(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number % 128 + 128]) + _number(number >> 7)
