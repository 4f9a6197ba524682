"""Run edgecombo models on a device."""

import os
from importlib import import_module
from typing import TYPE_CHECKING

# Each public name is imported on first use, so a process holds only the code that it needs.
# A new name takes a row here, a place in `__all__`, and an import below for type checkers.
_MODULES = {
    "load": "loader",
    "locate": "loader",
    "Model": "model",
    "SpeechModel": "speech.model",
    "TableModel": "table",
    "TaggerModel": "sequence.model",
    "Lexicon": "lexicon",
    "Word": "lexicon",
    "UnknownWordError": "lexicon",
    "Phrase": "sequence.chart",
    "Stream": "speech.stream",
    "Frames": "speech.stream",
    "Segment": "speech.segments",
    "SegmentStream": "speech.segments",
    "find_segments": "speech.segments",
    "assess": "speech.assessment",
    "Report": "speech.assessment",
    "WordReport": "speech.assessment",
    "Phone": "speech.assessment",
    "choose": "speech.choosing",
    "Choice": "speech.choosing",
    "Spotter": "speech.spotting",
    "Detection": "speech.spotting",
    "align": "speech.practice",
    "classify": "speech.practice",
    "score": "speech.practice",
    "EdgecomboError": "errors",
    "BudgetError": "errors",
    "ExportError": "errors",
    "InputError": "errors",
    "MissingExtraError": "errors",
    "ModelFileError": "errors",
}

__all__ = [
    "BudgetError",
    "Choice",
    "Detection",
    "EdgecomboError",
    "ExportError",
    "Frames",
    "InputError",
    "Lexicon",
    "MissingExtraError",
    "Model",
    "ModelFileError",
    "Phone",
    "Phrase",
    "Report",
    "Segment",
    "SegmentStream",
    "SpeechModel",
    "Spotter",
    "Stream",
    "TableModel",
    "TaggerModel",
    "UnknownWordError",
    "Word",
    "WordReport",
    "align",
    "assess",
    "choose",
    "classify",
    "find_segments",
    "load",
    "locate",
    "score",
]

# onnxruntime reads this once, on import, and otherwise writes a device id and tries the network.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

if TYPE_CHECKING:
    from edgecombo_runtime.errors import (
        BudgetError,
        EdgecomboError,
        ExportError,
        InputError,
        MissingExtraError,
        ModelFileError,
    )
    from edgecombo_runtime.lexicon import Lexicon, UnknownWordError, Word
    from edgecombo_runtime.loader import load, locate
    from edgecombo_runtime.model import Model
    from edgecombo_runtime.sequence.chart import Phrase
    from edgecombo_runtime.sequence.model import TaggerModel
    from edgecombo_runtime.speech.assessment import Phone, Report, WordReport, assess
    from edgecombo_runtime.speech.choosing import Choice, choose
    from edgecombo_runtime.speech.model import SpeechModel
    from edgecombo_runtime.speech.practice import align, classify, score
    from edgecombo_runtime.speech.segments import Segment, SegmentStream, find_segments
    from edgecombo_runtime.speech.spotting import Detection, Spotter
    from edgecombo_runtime.speech.stream import Frames, Stream
    from edgecombo_runtime.table import TableModel
else:
    # Hidden from type checkers, which would take any misspelt name for a lazy one.
    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
