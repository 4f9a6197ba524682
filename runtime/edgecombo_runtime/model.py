"""What every loaded model has, whatever its kind."""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

from edgecombo_runtime.engines import Engine
from edgecombo_runtime.errors import InputError

ModelT = TypeVar("ModelT", bound="Model")


class Model:
    """A model file, opened. It may be shared between threads, and pickles as its file's bytes.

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

    def require(self, model_class: type[ModelT], purpose: str = "this") -> ModelT:
        """The model itself, typed as `model_class`. A model of another kind is an `InputError`."""
        if not isinstance(self, model_class):
            wanted = model_class.__name__.removesuffix("Model").lower()
            raise InputError(f"{purpose} needs a {wanted} model, not a {self.kind} model")
        return self

    def describe(self) -> dict[str, str]:
        """The lines that `inspect` adds for this kind of model."""
        return {}

    def __reduce__(self) -> tuple[Callable[[bytes], "Model"], tuple[bytes]]:
        from edgecombo_runtime.loader import load_bytes

        return partial(load_bytes, engine=self.engine.name), (self.engine.data,)
