"""What every loaded model has, whatever its kind."""

from typing import Any

from edgecombo_runtime.engines import Engine


class Model:
    """A model file, opened. It may be shared between threads.

    `labels` is the column order of every probability array. `metadata` is the file's own
    description: kind, labels, members, budget and the like.
    """

    def __init__(self, engine: Engine, metadata: dict[str, Any]) -> None:
        self.engine = engine
        self.metadata = metadata
        self.kind: str = metadata["kind"]
        self.labels: list[Any] = metadata["labels"]

    @property
    def size_bytes(self) -> int:
        return len(self.engine.data)
