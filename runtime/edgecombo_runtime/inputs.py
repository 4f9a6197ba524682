"""Opening a user's text file, gzipped or not."""

import gzip
import io
import json
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from edgecombo_runtime.errors import InputError

MAX_TEXT_BYTES = 500_000_000


@contextmanager
def open_input(path: Path, save_as: str) -> Iterator[io.BufferedReader]:
    """The file's bytes. A failure to read or decode them in the block becomes an `InputError`."""
    opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with opener(path, "rb") as file:
            yield file
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text: save it as {save_as}") from error
    except (OSError, EOFError, zlib.error) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"cannot read {path}: {cause}") from error


def read_text(path: Path, max_bytes: int = MAX_TEXT_BYTES) -> str:
    """A whole UTF-8 or UTF-16 file, with every kind of line ending as a newline."""
    data = bytearray()
    with open_input(path, "UTF-8") as file:
        size = path.stat().st_size
        while size <= max_bytes and (part := file.read(1 << 16)):
            data += part
            size = len(data)
    if size > max_bytes:
        raise InputError(f"{path} holds over {max_bytes / 1e6:g} MB of text: split it")
    try:
        text = data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InputError(
            f"{path}, line {line}: the text is neither UTF-8 nor UTF-16; save it as UTF-8"
        ) from error
    return text.replace("\r\n", "\n").replace("\r", "\n")
