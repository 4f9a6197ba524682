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
_BLOCK_CHARACTERS = 1 << 16
_ENCODING_HINT = "or name its encoding, as in --encoding cp1252"


@contextmanager
def open_input(path: Path, save_as: str) -> Iterator[io.BufferedReader]:
    """The file's bytes. A failure to read or decode them in the block becomes an `InputError`."""
    opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with opener(path, "rb") as file:
            yield file
    except UnicodeError as error:
        raise InputError(
            f"{path} is not UTF-8 text: save it as {save_as}, {_ENCODING_HINT}"
        ) from error
    except (OSError, EOFError, zlib.error) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"cannot read {path}: {cause}") from error


def check_encoding(name: str | None) -> None:
    try:
        io.TextIOWrapper(io.BytesIO(), name or "utf-8")
    except LookupError as error:
        raise InputError(
            f"there is no text encoding {name!r}; try cp1252, latin-1 or utf-8"
        ) from error


def read_text(path: Path, max_bytes: int = MAX_TEXT_BYTES, encoding: str | None = None) -> str:
    """A whole file, with every kind of line ending as a newline. By default, UTF-8 or UTF-16."""
    return "".join(read_text_blocks(path, max_bytes, encoding))


def read_text_blocks(
    path: Path, max_bytes: int = MAX_TEXT_BYTES, encoding: str | None = None
) -> Iterator[str]:
    """As `read_text`, in blocks of whole lines, so that memory stays flat."""
    check_encoding(encoding)
    with open_input(path, "UTF-8") as file:
        codec = encoding or json.detect_encoding(file.peek(4)[:4])
        # Undecodable bytes are kept for now, so that the error can name their line.
        text = io.TextIOWrapper(file, codec, errors="surrogateescape")
        size, lines = 0, 0
        while block := text.read(_BLOCK_CHARACTERS):
            block += text.readline(max_bytes)
            try:
                size += len(block.encode())
            except UnicodeEncodeError as error:
                line = lines + block.count("\n", 0, error.start) + 1
                fault = f"not {encoding}" if encoding else "neither UTF-8 nor UTF-16"
                raise InputError(
                    f"{path}, line {line}: the text is {fault}; save it as UTF-8, {_ENCODING_HINT}"
                ) from error
            if max(size, path.stat().st_size) > max_bytes:
                raise InputError(f"{path} holds over {max_bytes / 1e6:g} MB of text: split it")
            yield block if lines else block.removeprefix("\ufeff")
            lines += block.count("\n")
