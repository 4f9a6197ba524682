"""`with_words`: a speech model that listens for phrases, ready for `export`."""

import os
from dataclasses import dataclass, replace
from pathlib import Path

from edgecombo.budget.limits import Budget
from edgecombo.options import Options
from edgecombo.speech.result import TrainedSpeech
from edgecombo_export.draft import Draft
from edgecombo_export.words import add_words
from edgecombo_runtime import load
from edgecombo_runtime.errors import InputError
from edgecombo_runtime.lexicon import Lexicon
from edgecombo_runtime.speech.model import SpeechModel
from edgecombo_runtime.speech.phrases import Texts, split_phrases
from edgecombo_runtime.speech.reading import Pronouncing, read_lexicon

SPARE_BYTES = 5000


@dataclass(frozen=True)
class WithWords:
    model: TrainedSpeech | SpeechModel
    phrases: list[str]
    pronunciations: Pronouncing = None
    sensitivity: float | None = None

    def draft(self, precision: str = "auto") -> Draft[SpeechModel]:
        if isinstance(self.model, TrainedSpeech):
            plain = self.model.draft(precision)
            plain.verify(plain.load())
            data = plain.to_bytes()
        elif precision in ("auto", self.model.metadata["precision"]):
            data = self.model.engine.data
        else:
            raise InputError("adding words does not change a file's precision")
        return add_words(
            data, self.phrases, pronunciations=self.pronunciations, sensitivity=self.sensitivity
        )


def with_words(
    model: TrainedSpeech | str | os.PathLike[str],
    words: Texts,
    *,
    lexicon: Pronouncing | str | os.PathLike[str] = None,
    sensitivity: float | None = None,
) -> WithWords:
    """What `export --words` writes: pass the result to `export`.

    `model` is a file, a ready model's name, or what `train_speech` gave. `words` is a list of
    phrases, or one string with commas between them. `lexicon` is a file, or a mapping such as
    `{"ship": "sh ih p"}`.
    """
    if isinstance(lexicon, str | os.PathLike):
        lexicon = read_pronunciations(Path(lexicon))
    speech = model if isinstance(model, TrainedSpeech) else open_speech(model)
    return WithWords(speech, split_phrases(words or ()), lexicon, sensitivity)


def open_speech(source: str | os.PathLike[str]) -> SpeechModel:
    return load(source).require(SpeechModel, "--from")


def read_pronunciations(path: Path | None, encoding: str | None = None) -> Lexicon | None:
    return read_lexicon(path, encoding) if path else None


def with_phrases(draft: Draft[SpeechModel], options: Options) -> Draft[SpeechModel]:
    """The draft with the command's `--words`, if there are any."""
    return draft if options.words is None else add_phrases(draft.to_bytes(), options)


def add_phrases(model_bytes: bytes, options: Options) -> Draft[SpeechModel]:
    lexicon = read_pronunciations(options.lexicon, options.encoding)
    return add_words(
        model_bytes, options.words, pronunciations=lexicon, sensitivity=options.sensitivity
    )


def budget_for(draft: Draft[SpeechModel], options: Options) -> Budget:
    """Unless a size or a device was named, a file may grow by its new labels and phrases."""
    if options.fill_budget:
        return options.budget
    needed = round(len(draft.to_bytes()) + 2 * SPARE_BYTES, -4)
    return replace(options.budget, max_size_bytes=max(options.budget.max_size_bytes, needed))
