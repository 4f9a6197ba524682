"""Opening a user's text file, gzipped or not."""

import gzip
import io
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from edgecombo_runtime.errors import InputError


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
