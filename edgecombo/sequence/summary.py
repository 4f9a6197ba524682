"""What `export` says about a trained tagger or parser."""

from dataclasses import replace

import numpy as np

from edgecombo.options import Options
from edgecombo.report.outcome import Outcome, Table, counted
from edgecombo.sequence.comparison import name_of
from edgecombo.sequence.corpus import TaggedCorpus
from edgecombo.sequence.scoring import score
from edgecombo.sequence.tagger import TrainedTagger
from edgecombo.sequence.training import GREEDY, Trained


def summarise(
    trained: Trained, validated: Trained | None, held_out: TaggedCorpus, options: Options
) -> Outcome:
    """`validated` is the first model, which did not train on `held_out`."""
    corpus = trained.corpus
    outcome = Outcome(f"Trained {name_of(options)} on {corpus.extent}", notes=list(corpus.notes))
    outcome.figures = {"kind": "tagger", "sequences": len(corpus), "items": len(corpus.truth)}
    if validated:
        _add_held_out(outcome, validated, held_out, options)
    else:
        outcome.notes.append("There are too few different sequences for a held-out score.")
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
