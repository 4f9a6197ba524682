"""What `export`, `evaluate` and `compare` do with speech."""

from pathlib import Path

from edgecombo.data.corpus import Corpus, read_corpus
from edgecombo.options import Options
from edgecombo.report.outcome import Outcome
from edgecombo.speech.evaluation import evaluate_corpus, shown_utterance
from edgecombo.speech.result import TrainedSpeech
from edgecombo.speech.studies.comparison import compare_speech
from edgecombo.speech.training import check_options, train_on
from edgecombo.speech.words import read_pronunciations, with_words
from edgecombo_export.draft import Draft
from edgecombo_runtime.errors import InputError
from edgecombo_runtime.speech.model import SpeechModel


def open_corpus(data: Path, options: Options) -> Corpus:
    return read_corpus(
        data,
        tier=options.tier,
        label_map=options.label_map,
        speakers=options.speakers,
        encoding=options.encoding,
    )


def train(data: Path, options: Options) -> tuple[Draft, Outcome]:
    check_options(options)
    corpus = open_corpus(data, options)
    trained = train_on(corpus, options)
    draft = trained.draft()
    trained.summary.utterance = shown_utterance(draft.load(), corpus.recordings[0])
    return (
        _listening(trained, trained.summary, options)
        if options.words is not None
        else (draft, trained.summary)
    )


def rebuild(options: Options) -> tuple[Draft, Outcome]:
    """`export --from` with no data."""
    if options.base is None or options.words is None:
        raise InputError("with --from, name the DATA to adapt to, or --words to listen for")
    return _listening(options.base, Outcome(f"Speech model from {options.base}"), options)


def _listening(
    model: TrainedSpeech | Path, outcome: Outcome, options: Options
) -> tuple[Draft, Outcome]:
    lexicon = read_pronunciations(options.lexicon, options.encoding)
    draft = with_words(
        model, options.words, lexicon=lexicon, sensitivity=options.sensitivity
    ).draft()
    words = draft.metadata["words"]
    outcome.notes += [f"{note}." for note in words["notes"]]
    outcome.figures["words"] = words
    return draft, outcome


def evaluate(model: SpeechModel, data: Path, options: Options) -> Outcome:
    lexicon = read_pronunciations(options.lexicon, options.encoding)
    return evaluate_corpus(model, open_corpus(data, options), options.carry_warp, lexicon=lexicon)


def compare(data: Path, test: Path, options: Options) -> Outcome:
    check_options(options)
    return compare_speech(open_corpus(data, options), open_corpus(test, options), options)
