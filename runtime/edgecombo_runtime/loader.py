"""From a path, or a ready model's name, to a model of the right kind."""

import json
import os
from pathlib import Path

import edgecombo_runtime
from edgecombo_runtime.engines import open_engine
from edgecombo_runtime.errors import ModelFileError
from edgecombo_runtime.model import Model
from edgecombo_runtime.modelfile import METADATA_KEY, check_seal, read_model_bytes

READY_MODELS = Path(__file__).parent / "models"

# By public name, which the package imports on demand.
MODEL_CLASSES = {"speech": "SpeechModel", "table": "TableModel", "tagger": "TaggerModel"}


def locate(source: str | os.PathLike[str]) -> Path:
    """The file that `source` names. A file of the user's own goes before a ready model."""
    path = Path(source)
    ready = READY_MODELS / f"{path.name}.onnx"
    return ready if len(path.parts) == 1 and not path.is_file() and ready.exists() else path


def load(source: str | os.PathLike[str], *, engine: str | None = None) -> Model:
    """Open a model file, or a ready model such as "en-phones".

    The result is a `SpeechModel`, `TableModel` or `TaggerModel`, as the file says. `engine` is
    "onnxruntime" or "numpy"; by default, onnxruntime where it is installed. "c:FOLDER" builds and
    runs the C that `edgecombo compile` wrote there, and "c" that in `phones/` for `phones.onnx`.
    """
    return load_bytes(read_model_bytes(locate(source)), os.fspath(source), engine=engine)


def load_bytes(data: bytes, name: str = "the model", *, engine: str | None = None) -> Model:
    check_seal(data, name)
    opened = open_engine(data, engine, Path(name.removesuffix(".onnx")))
    try:
        metadata = json.loads(opened.metadata[METADATA_KEY])
        class_name = MODEL_CLASSES[metadata["kind"]]
    except (KeyError, TypeError, ValueError) as error:
        raise ModelFileError(f"{name} is of no kind that this runtime knows") from error
    model_class: type[Model] = getattr(edgecombo_runtime, class_name)
    return model_class(opened, metadata)
