"""What `export`, `evaluate` and `compare` do with speech."""

from pathlib import Path

from edgecombo.data.corpus import Corpus, read_corpus
from edgecombo.options import Options
from edgecombo.report.outcome import Outcome
from edgecombo.speech.evaluation import evaluate_corpus, shown_utterance
from edgecombo.speech.studies.comparison import compare_speech
from edgecombo.speech.training import check_options, train_on
from edgecombo_export.draft import Draft
from edgecombo_runtime.speech.model import SpeechModel
from edgecombo_runtime.speech.reading import read_lexicon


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
    return draft, trained.summary


def evaluate(model: SpeechModel, data: Path, options: Options) -> Outcome:
    lexicon = read_lexicon(options.lexicon, options.encoding) if options.lexicon else None
    return evaluate_corpus(model, open_corpus(data, options), options.carry_warp, lexicon=lexicon)


def compare(data: Path, test: Path, options: Options) -> Outcome:
    check_options(options)
    return compare_speech(open_corpus(data, options), open_corpus(test, options), options)
