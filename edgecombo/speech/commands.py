"""What `export`, `evaluate` and `compare` do with speech."""

from dataclasses import replace
from pathlib import Path

from edgecombo.budget.cost import price
from edgecombo.budget.fitting import RESERVE_BYTES, require_fit
from edgecombo.budget.tradeoff import add_cost
from edgecombo.options import Options
from edgecombo.report.outcome import Outcome, counted
from edgecombo.speech.evaluation import evaluate_corpus, shown_utterance
from edgecombo.speech.result import TrainedSpeech
from edgecombo.speech.studies.comparison import compare_speech
from edgecombo.speech.training import check_options, open_corpus, train_on
from edgecombo.speech.words import (
    add_phrases,
    budget_for,
    open_speech,
    read_pronunciations,
    with_phrases,
)
from edgecombo_export.draft import Draft
from edgecombo_runtime.errors import InputError
from edgecombo_runtime.speech.model import SpeechModel
from edgecombo_runtime.speech.phrases import split_phrases

USUAL_WORDS_BYTES = 25_000


def train(data: Path, options: Options) -> tuple[Draft, Outcome]:
    check_options(options)
    plain = options if options.base or options.words is None else _with_room_for_words(options)
    corpus = open_corpus(data, options)
    trained = train_on(corpus, plain)
    trained.summary.utterance = shown_utterance(trained.draft().load(), corpus.recordings[0])
    return _finished(trained, options)


def rebuild(options: Options) -> tuple[Draft, Outcome]:
    """`export --from` with no data. Phrases are added to the file as it is, if the result fits."""
    check_options(options)
    if options.base and options.words is not None:
        model = open_speech(options.base)
        draft = add_phrases(model.engine.data, options)
        budget = budget_for(draft, options)
        is_wanted = options.precision in ("auto", model.metadata["precision"])
        if is_wanted and price(draft, budget).fits(budget):
            return _listening(draft, Outcome(f"Speech model from {options.base.name}"), options)
    return _finished(train_on(None, options), options)


def _with_room_for_words(options: Options) -> Options:
    """Less the bytes that the phrases will take, as the ready model shows them."""
    split_phrases(options.words or "")
    ready = open_speech("en-phones").engine.data
    try:
        room = len(add_phrases(ready, options).to_bytes()) - len(ready)
    except InputError:
        room = USUAL_WORDS_BYTES
    size = max(options.budget.max_size_bytes - room - RESERVE_BYTES, 1)
    return replace(options, budget=replace(options.budget, max_size_bytes=size))


def _finished(trained: TrainedSpeech, options: Options) -> tuple[Draft, Outcome]:
    draft = trained.draft()
    if options.words is None:
        return draft, trained.summary
    draft.verify(draft.load())
    return _listening(with_phrases(draft, options), trained.summary, options)


def _listening(draft: Draft, outcome: Outcome, options: Options) -> tuple[Draft, Outcome]:
    budget, words = budget_for(draft, options), draft.metadata["words"]
    require_fit(cost := price(draft, budget), budget, "the model with its phrases")
    outcome.notes = [note for note in outcome.notes if not note.startswith("Budget")]
    outcome.notes += [f"It listens for {counted(len(words['phrases']), 'phrase')}."]
    outcome.notes += [f"{note}." for note in words["notes"]]
    outcome.figures["words"] = words
    add_cost(outcome, cost, budget)
    return draft, outcome


def evaluate(model: SpeechModel, data: Path, options: Options) -> Outcome:
    lexicon = read_pronunciations(options.lexicon, options.encoding)
    return evaluate_corpus(model, open_corpus(data, options), options.carry_warp, lexicon=lexicon)


def compare(data: Path, test: Path, options: Options) -> Outcome:
    check_options(options)
    return compare_speech(open_corpus(data, options), open_corpus(test, options), options)
