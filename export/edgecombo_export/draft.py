"""A model on its way to a file: sealed, run through the runtime, and only then written."""

import json
import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

from edgecombo_export.graph import Graph
from edgecombo_runtime.files import check_model_output, write_atomically
from edgecombo_runtime.loader import load_bytes
from edgecombo_runtime.model import Model
from edgecombo_runtime.modelfile import METADATA_KEY, seal

FLOAT_TOLERANCE = 1e-4


@dataclass
class Draft[ModelT: Model = Any]:
    """A graph, its metadata, and the check that the finished file must pass.

    `metadata` holds at least `kind` and `labels`. `verify` is given the loaded file, and raises
    `ExportError` if it does not answer as the trained estimators do. `version` is the oldest
    format version whose runtimes can run the file.
    """

    graph: Graph
    metadata: dict[str, Any]
    verify: Callable[[ModelT], None]
    version: int = 1

    def to_bytes(self) -> bytes:
        description = json.dumps(self.metadata, separators=(",", ":"), allow_nan=False)
        return seal(self.graph.to_bytes({METADATA_KEY: description}), self.version)

    def load(self) -> ModelT:
        """The model as a device would run it."""
        return cast(ModelT, load_bytes(self.to_bytes()))

    def write(self, path: str | os.PathLike[str]) -> None:
        check_model_output(Path(path))
        data = self.to_bytes()
        self.verify(cast(ModelT, load_bytes(data)))
        write_atomically(Path(path), data)
