"""How often a spotter misses its phrases in a corpus, and how often it raises a false alarm."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import accumulate
from typing import Any

import numpy as np

from edgecombo.data.corpus import Corpus, Recording
from edgecombo.data.recording import Tally, composed, is_silence
from edgecombo.report.outcome import Outcome, Table, counted
from edgecombo.speech.evaluation import decoded
from edgecombo_runtime.arrays import Array
from edgecombo_runtime.errors import InputError
from edgecombo_runtime.lexicon import Lexicon, UnknownWordError
from edgecombo_runtime.speech.model import SpeechModel
from edgecombo_runtime.speech.phrases import Phrases
from edgecombo_runtime.speech.segments import FRAMES_PER_S
from edgecombo_runtime.speech.spotting import PhraseDecoder
from edgecombo_runtime.speech.stream import Frames
from edgecombo_runtime.speech.wordsfile import without_words

SENSITIVITIES = (0.1, 0.3, 0.5, 0.7, 0.9)


class SpottingErrors:
    """Counts for each phrase. In a recording, the times that it is found are set against the times
    that it is in the text: too few are misses, and too many false alarms.
    """

    def __init__(self, phrases: Phrases) -> None:
        self.phrases, self._decoder = phrases, PhraseDecoder(phrases)
        self.said, self.missed, self.false_alarms = np.zeros((3, len(phrases.texts)), int)
        self.hours = 0.0

    def add(self, frames: Frames, said: Sequence[int]) -> None:
        found = Counter(each.text for each in self._decoder.push(frames) + self._decoder.flush())
        excess = np.subtract([found[text] for text in self.phrases.texts], said)
        self.said += said
        self.missed += np.maximum(-excess, 0)
        self.false_alarms += np.maximum(excess, 0)
        self.hours += len(frames.activity) / FRAMES_PER_S / 3600

    def figures(self, which: slice | Array = slice(None)) -> dict[str, Any]:
        """False alarms an hour are the mean over the phrases."""
        said, missed, alarms = self.said[which], self.missed[which], self.false_alarms[which]
        return {
            "said": int(said.sum()),
            "missed": int(missed.sum()),
            "miss_rate": float(missed.sum() / said.sum()) if said.any() else None,
            "false_alarms": int(alarms.sum()),
            "false_alarms_per_hour": float(alarms.mean() / self.hours),
        }


def times_said(phrases: Sequence[str], texts: Iterable[str]) -> list[int]:
    """Words are compared by sound where they are English, so that 4 is four."""
    counts = [0] * len(phrases)
    for words in map(_sounded_words, texts):
        spoken, edges = "".join(words), {0, *accumulate(map(len, words))}
        for index, phrase in enumerate(phrases):
            sounds = "".join(_sounded_words(phrase))
            if sounds and sounds in spoken:
                spans = (match.span() for match in re.finditer(re.escape(sounds), spoken))
                counts[index] += sum(map(edges.issuperset, spans))
    return counts


def evaluate_spotting(model: SpeechModel, phrases: Phrases, corpus: Corpus) -> Outcome:
    levels = sorted({*SENSITIVITIES, phrases.sensitivity})
    counts = {level: SpottingErrors(phrases.at(level)) for level in levels}
    tally, plain, scored = Tally(), without_words(model), 0
    # A file with several speakers is listened to once.
    files: dict[Any, list[Recording]] = defaultdict(list)
    for recording in corpus.recordings:
        files[recording.audio.path, recording.channel].append(recording)
    for first, samples in decoded([each[0] for each in files.values()], model.sample_rate, tally):
        texts = [_text_of(each, tally) for each in files[first.audio.path, first.channel]]
        frames, said = plain.analyse(samples, model.sample_rate), times_said(phrases.texts, texts)
        for errors in counts.values():
            errors.add(frames, said)
        scored += 1
    own = counts[phrases.sensitivity]
    if not own.hours:
        raise InputError(" ".join(["nothing could be scored.", *tally.sentences()]))
    each = {text: own.figures(slice(i, i + 1)) for i, text in enumerate(phrases.texts)}
    by_level = {f"{level:g}": errors.figures() for level, errors in counts.items()}
    figures = {"hours": own.hours, "sensitivity": phrases.sensitivity, **own.figures()}
    notes = [*corpus.notes, *tally.sentences(), *(f"{note}." for note in phrases.notes)]
    if own.hours < 1:
        notes.append("A rate of false alarms needs some hours of other speech to be trusted.")
    return Outcome(
        f"Phrases in {counted(scored, 'recording')}, {own.hours:.2f} hours",
        figures | {"phrases": each, "by_sensitivity": by_level},
        [
            _table(f"At a sensitivity of {phrases.sensitivity:g}", "phrase", each),
            _table("All phrases, with false alarms an hour for each", "sensitivity", by_level),
        ],
        notes,
    )


def _text_of(recording: Recording, tally: Tally) -> str:
    spoken = [part.label for part in recording.segments if not is_silence(part.label)]
    if spoken:
        tally.add("Recordings with no transcript, whose labels were read as words", recording.name)
    return " ".join(spoken + [part.label for part in recording.transcripts])


@lru_cache(maxsize=2**14)
def _sounded_words(text: str) -> tuple[str, ...]:
    """Each word as its usual phones, or else as its letters, with a space after each."""
    words = composed(text).casefold().replace("_", " ").replace("-", " ").split()
    if len(words) != 1:
        return tuple(sounded for word in words for sounded in _sounded_words(word))
    with suppress(UnknownWordError):
        known = Lexicon.english().transcribe(words[0])
        if not any(word.guessed for word in known):
            return tuple(" ".join([*word.pronunciations[0], ""]) for word in known)
    return (re.sub(r"^\W+|[.,;:!?\"')]+$", "", words[0]).upper() + " ",)


def _table(title: str, heading: str, rows: dict[str, dict[str, Any]]) -> Table:
    cells = [
        [
            name,
            f"{row['said']:,}",
            "-" if row["miss_rate"] is None else f"{row['miss_rate']:.1%}",
            f"{row['false_alarms']:,}",
            f"{row['false_alarms_per_hour']:.2f}",
        ]
        for name, row in rows.items()
    ]
    return Table(title, [heading, "said", "missed", "false alarms", "an hour"], cells)
