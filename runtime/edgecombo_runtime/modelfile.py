"""The seal that ends every model file: its format version and a checksum of all before it.

A protobuf message may be extended by appending fields, so the seal is two ordinary ONNX metadata
entries. It is checked before any engine parses the file.
"""

import re
import zlib
from pathlib import Path

from edgecombo_runtime.errors import ModelFileError

FORMAT_VERSION = 2
METADATA_KEY = "edgecombo"
MAX_FILE_BYTES = 1_000_000_000

_VERSION = re.compile(rb"format_version\x12.(\d+)\Z", re.DOTALL)


def _metadata_entry(key: str, value: str) -> bytes:
    """ModelProto.metadata_props, for an entry of under 128 bytes."""
    pair = b"\x0a%c%b\x12%c%b" % (len(key), key.encode(), len(value), value.encode())
    return b"\x72%c%b" % (len(pair), pair)


def _checksum_entry(body: bytes) -> bytes:
    return _metadata_entry("checksum", f"crc32:{zlib.crc32(body):08x}")


def seal(onnx_bytes: bytes, version: int = FORMAT_VERSION) -> bytes:
    body = onnx_bytes + _metadata_entry("format_version", str(version))
    return body + _checksum_entry(body)


def check_seal(data: bytes, name: str) -> None:
    seal_bytes = len(_checksum_entry(b""))
    body, checksum = data[:-seal_bytes], data[-seal_bytes:]
    version = _VERSION.search(body[-32:])
    if version is None:
        raise ModelFileError(f"{name} is not an edgecombo model, or is damaged or cut short")
    if checksum != _checksum_entry(body):
        raise ModelFileError(f"{name} is damaged: its checksum does not match; copy it again")
    if int(version[1]) > FORMAT_VERSION:
        raise ModelFileError(
            f"{name} has format version {int(version[1])}, and this runtime reads up to "
            f"{FORMAT_VERSION}: upgrade edgecombo"
        )


def read_model_bytes(path: Path) -> bytes:
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise ModelFileError(f"{path} is larger than a model may be (1 GB)")
        return path.read_bytes()
    except OSError as error:
        raise ModelFileError(f"cannot read the model {path}: {error.strerror}") from error
