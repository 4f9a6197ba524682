"""Train small ensembles and export them as one ONNX file."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

# Importing this turns onnxruntime's telemetry off.
import edgecombo_runtime  # noqa: F401

# Imported on first use, so that `edgecombo --help` does not wait for scikit-learn.
_HOMES = {
    "EnsembleClassifier": "edgecombo.ensemble.classifier",
    "export": "edgecombo.exporting",
    "train_speech": "edgecombo.speech.training",
    "train_tagger": "edgecombo.sequence.training",
}

__all__ = ["EnsembleClassifier", "export", "train_speech", "train_tagger"]

if TYPE_CHECKING:
    from edgecombo.ensemble.classifier import EnsembleClassifier
    from edgecombo.exporting import export
    from edgecombo.sequence.training import train_tagger
    from edgecombo.speech.training import train_speech


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'edgecombo' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
