"""What a model is given while it is measured: one 10 ms frame, one row or one sentence a call."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from edgecombo_runtime.arrays import Array
from edgecombo_runtime.model import Model

if TYPE_CHECKING:
    from edgecombo_runtime import SpeechModel, TableModel, TaggerModel

_FORMANTS_HZ = ((300, 2300, 3000), (700, 1200, 2600), (450, 900, 2500), (550, 1800, 2600))
_ROWS = 64


class Workload(NamedTuple):
    """`call` takes each of `inputs` in turn. One input is `units` frames, rows or tokens."""

    call: Callable[[Any], Any]
    inputs: Sequence[Any]
    unit: str
    units: int = 1


def workload_for(model: Model) -> Workload:
    return _WORKLOADS[model.kind](model)


def speech_workload(model: "SpeechModel", samples: Array | None = None) -> Workload:
    """`samples` is audio at the model's rate, to take the place of the synthetic speech."""
    hop = model.hop_samples
    samples = speech_like(model.sample_rate) if samples is None else samples
    hops = np.pad(samples, (0, -len(samples) % hop)).reshape(-1, hop)
    return Workload(model.stream(model.sample_rate).push, list(hops), "frame")


def _tagger_workload(model: "TaggerModel") -> Workload:
    sequences = model.examples()
    unit = "item" if model.reads_frames else "token"
    return Workload(model.tag, sequences, unit, len(sequences[0]))


def _table_workload(model: "TableModel") -> Workload:
    rows = _noise(_ROWS * model.width).reshape(_ROWS, 1, model.width).astype(np.float32)
    return Workload(model.predict_proba, list(rows), "row")


_WORKLOADS: dict[str, Callable[..., Workload]] = {
    "speech": speech_workload,
    "tagger": _tagger_workload,
    "table": _table_workload,
}


def speech_like(sample_rate: int) -> Array:
    """Vowels, hisses and pauses over faint noise, as int16."""
    seconds = np.arange(sample_rate // 5) / sample_rate
    hiss = _noise(len(seconds))
    parts = []
    for index, formants in enumerate(_FORMANTS_HZ):
        vowel = np.zeros(len(seconds))
        for hertz in np.arange(1, 20) * (110 + 40 * index):
            gain = sum(1 / (1 + ((hertz - formant) / 90) ** 2) for formant in formants)
            vowel += gain * np.sin(2 * np.pi * hertz * seconds)
        sounds = (
            3000 * vowel * np.hanning(len(vowel)),
            900 * np.diff(hiss[::2], prepend=0),
            0 * hiss[::2],
        )
        parts += [(sound + 20 * hiss[: len(sound)]).astype(np.int16) for sound in sounds]
    return np.concatenate(parts)


def _noise(count: int) -> Array:
    """A chirp folded over many times. Importing numpy.random would add to the measured memory."""
    noise: Array = np.sin(np.arange(count, dtype=np.float64) ** 2)
    return noise
