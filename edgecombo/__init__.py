"""Train small ensembles and export them as one ONNX file."""

from importlib import import_module
from typing import TYPE_CHECKING

# Importing this turns onnxruntime's telemetry off.
import edgecombo_runtime  # noqa: F401

# Each public name is imported on first use, so that `edgecombo --help` does not wait for
# scikit-learn. A new name takes a place here, and an import below for type checkers.
_NAMES = {
    "edgecombo.budget.limits": "Budget",
    "edgecombo.data.corpus": "Corpus read_corpus",
    "edgecombo.data.recording": "Recording",
    "edgecombo.data.synthetic": "Voice write_demo_corpus",
    "edgecombo.ensemble.classifier": "EnsembleClassifier",
    "edgecombo.ensemble.fusion": "Fusion fit_fusion",
    "edgecombo.ensemble.network": "AnnealedMLP",
    "edgecombo.exporting": "export",
    "edgecombo.options": "Options",
    "edgecombo.report.outcome": "Outcome",
    "edgecombo.sequence.parsing": "TrainedParser",
    "edgecombo.sequence.tagger": "TrainedTagger",
    "edgecombo.sequence.training": "train_tagger",
    "edgecombo.speech.result": "TrainedSpeech",
    "edgecombo.speech.textgrids": "AlignedCorpus align_corpus",
    "edgecombo.speech.training": "train_speech",
    "edgecombo.speech.words": "WithWords with_words",
    "edgecombo.table.training": "TrainedTable train_table",
    "edgecombo_export.c.folder": "compile_model",
    "edgecombo_export.c.wasm": "compile_wasm",
}
_MODULES = {name: module for module, names in _NAMES.items() for name in names.split()}
__all__ = sorted(_MODULES)

if TYPE_CHECKING:
    from edgecombo.budget.limits import Budget as Budget
    from edgecombo.data.corpus import Corpus as Corpus
    from edgecombo.data.corpus import read_corpus as read_corpus
    from edgecombo.data.recording import Recording as Recording
    from edgecombo.data.synthetic import Voice as Voice
    from edgecombo.data.synthetic import write_demo_corpus as write_demo_corpus
    from edgecombo.ensemble.classifier import EnsembleClassifier as EnsembleClassifier
    from edgecombo.ensemble.fusion import Fusion as Fusion
    from edgecombo.ensemble.fusion import fit_fusion as fit_fusion
    from edgecombo.ensemble.network import AnnealedMLP as AnnealedMLP
    from edgecombo.exporting import export as export
    from edgecombo.options import Options as Options
    from edgecombo.report.outcome import Outcome as Outcome
    from edgecombo.sequence.parsing import TrainedParser as TrainedParser
    from edgecombo.sequence.tagger import TrainedTagger as TrainedTagger
    from edgecombo.sequence.training import train_tagger as train_tagger
    from edgecombo.speech.result import TrainedSpeech as TrainedSpeech
    from edgecombo.speech.textgrids import AlignedCorpus as AlignedCorpus
    from edgecombo.speech.textgrids import align_corpus as align_corpus
    from edgecombo.speech.training import train_speech as train_speech
    from edgecombo.speech.words import WithWords as WithWords
    from edgecombo.speech.words import with_words as with_words
    from edgecombo.table.training import TrainedTable as TrainedTable
    from edgecombo.table.training import train_table as train_table
    from edgecombo_export.c.folder import compile_model as compile_model
    from edgecombo_export.c.wasm import compile_wasm as compile_wasm
else:
    # Hidden from type checkers, which would take any misspelt name for a lazy one.
    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(_MODULES[name]), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
