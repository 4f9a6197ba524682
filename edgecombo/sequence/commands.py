"""`export`, `evaluate`, `compare` and `run` for taggers and parsers."""

from pathlib import Path

from edgecombo.options import Options
from edgecombo.report.outcome import Outcome, counted
from edgecombo.sequence.comparison import compare
from edgecombo.sequence.corpus import ColumnSchema
from edgecombo.sequence.reading import check_labels_meet, read_corpus
from edgecombo.sequence.running import run
from edgecombo.sequence.scoring import score_model
from edgecombo.sequence.training import TaggerPipeline
from edgecombo_export.draft import Draft
from edgecombo_runtime import TaggerModel
from edgecombo_runtime.errors import InputError

__all__ = ["compare", "evaluate", "run", "train"]


def train(data: Path, options: Options) -> tuple[Draft[TaggerModel], Outcome]:
    return TaggerPipeline(read_corpus(data, options), options).run()[1:]


def evaluate(model: TaggerModel, data: Path, options: Options) -> Outcome:
    corpus = read_corpus(data, options, ColumnSchema.of_model(model))
    if model.is_parser and not (
        corpus.has_brackets if model.metadata["nested"] else corpus.has_chunks
    ):
        wanted = "nested noun phrases" if model.metadata["nested"] else "NP chunks"
        raise InputError(f"this parser finds {wanted}, which {data} does not have")
    if not model.is_parser:
        check_labels_meet(corpus, data, model.labels)
    scores = score_model(model, corpus)
    outcome = Outcome(
        f"{scores.metric.capitalize()} {scores.headline:.2%} on {corpus.extent}",
        {"kind": "tagger", "sequences": len(corpus), **scores.figures()},
        [scores.table()],
        list(corpus.notes),
    )
    if not model.is_parser:
        outcome.confusion = scores.confusion()
        known = set(model.labels)
        unseen = [tag for tags in corpus.tags for tag in tags if tag not in known]
        outcome.figures["unseen_label_items"] = len(unseen)
        if unseen:
            names = ", ".join(sorted(set(unseen))[:10])
            outcome.notes.append(
                f"Labels that the model never saw ({names}) count as errors: "
                f"{counted(len(unseen), 'item')}."
            )
    return outcome
