"""`export`, `evaluate`, `compare` and `run` for taggers and parsers."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from edgecombo.budget.cost import price
from edgecombo.budget.tradeoff import add_cost
from edgecombo.options import Options
from edgecombo.report.outcome import Outcome, Table, counted
from edgecombo.sequence.comparison import compare, name_of
from edgecombo.sequence.corpus import ColumnSchema, TaggedCorpus
from edgecombo.sequence.reading import check_labels_meet, read_corpus
from edgecombo.sequence.running import run
from edgecombo.sequence.scoring import score, score_model
from edgecombo.sequence.tagger import TrainedTagger
from edgecombo.sequence.training import GREEDY, Trained, fit, fit_validated, with_defaults
from edgecombo_export.draft import Draft
from edgecombo_runtime.errors import InputError

__all__ = ["compare", "evaluate", "run", "train"]


def train(data: Path, options: Options) -> tuple[Draft, Outcome]:
    corpus = read_corpus(data, options)
    options = with_defaults(corpus, options)
    outcome = Outcome(f"Trained {name_of(options)} on {corpus.extent}", notes=list(corpus.notes))
    outcome.figures = {"kind": "tagger", "sequences": len(corpus), "items": len(corpus.truth)}
    part, held_out = corpus.split(options.seed)
    validated = fit_validated(part, held_out, options) if held_out else None
    if validated:
        _add_held_out(outcome, validated, held_out, options)
    trained = fit(corpus, options, validated)
    draft = trained.draft()
    outcome.member_weights = outcome.figures["members"] = trained.member_weights
    if 1 < len(outcome.member_weights) <= 8:
        rows = [[name, f"{weight:.3f}"] for name, weight in outcome.member_weights.items()]
        outcome.tables.append(Table("Members", ["member", "weight"], rows))
    elif len(outcome.member_weights) > 1:
        outcome.notes.append(f"The budget holds {len(outcome.member_weights)} members.")
    if corpus.has_frames:
        outcome.notes.append(f"A frame has {counted(len(corpus.schema.columns), 'feature')}.")
    else:
        schema = corpus.schema
        outcome.notes.append(
            f"It predicts column {schema.target} from {', '.join(schema.columns)}."
        )
    add_cost(outcome, price(draft, options.budget), options.budget)
    return draft, outcome


def evaluate(model: Any, data: Path, options: Options) -> Outcome:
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


def _add_held_out(
    outcome: Outcome, validated: Trained, held_out: TaggedCorpus, options: Options
) -> None:
    model = validated.draft().load()
    predicted = model.tag_many(held_out.inputs)
    scores = score(held_out, predicted, model.is_parser)
    outcome.figures["held_out"] = scores.figures()
    outcome.tables.append(replace(scores.table(), title="Held out"))
    tuned = len(names := options.members or ()) > 1 or names[0] in GREEDY
    outcome.notes.append(
        f"Held-out {scores.metric} {scores.headline:.2%}, on {held_out.extent} that a first "
        f"model did not train on{', but that chose its weights' if tuned else ''}. "
        "The file is then trained on all the data."
    )
    if isinstance(validated, TrainedTagger):
        outcome.confusion = scores.confusion()
        if validated.spec and validated.precision == "int8":
            in_float = validated.draft("float32").load().tag_many(held_out.inputs)
            agreement = float(np.mean(np.concatenate(in_float) == np.concatenate(predicted)))
            outcome.figures["held_out"]["int8_agreement"] = agreement
            outcome.notes.append(f"There, int8 gives the same label as float32 on {agreement:.2%}.")
