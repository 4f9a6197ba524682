"""What `export` says about a trained tagger or parser."""

from dataclasses import dataclass, replace

from edgecombo.budget.fitting import Candidate
from edgecombo.budget.tradeoff import add_cost
from edgecombo.ensemble.summary import add_int8_agreement, add_members
from edgecombo.options import Options
from edgecombo.report.outcome import Outcome, counted
from edgecombo.sequence.corpus import TaggedCorpus
from edgecombo.sequence.families import Trained, name_of, needs_held_out
from edgecombo.sequence.scoring import TaggingScores
from edgecombo.sequence.tagger import TrainedTagger


@dataclass(frozen=True, kw_only=True)
class TaggerCandidate(Candidate):
    """`agreement` is how often int8 gives the same held-out label as float32."""

    model: Trained
    scores: TaggingScores | None = None
    agreement: float | None = None


def summarise(
    trained: Trained, chosen: TaggerCandidate, held_out: TaggedCorpus | None, options: Options
) -> Outcome:
    corpus = trained.corpus
    outcome = Outcome(f"Trained {name_of(options)} on {corpus.extent}", notes=list(corpus.notes))
    outcome.figures = {"kind": "tagger", "sequences": len(corpus), "items": len(corpus.truth)}
    if held_out and (scores := chosen.scores):
        outcome.figures["held_out"] = scores.figures()
        outcome.tables.append(replace(scores.table(), title="Held out"))
        use = ", but that chose its weights" if needs_held_out(options) else ""
        outcome.notes.append(
            f"Held-out {scores.metric} {scores.headline:.2%}, on {held_out.extent} that a first "
            f"model did not train on{use}. The file is then trained on all the data."
        )
        if isinstance(trained, TrainedTagger):
            outcome.confusion = scores.confusion()
        if chosen.agreement is not None:
            add_int8_agreement(outcome, chosen.agreement)
    else:
        outcome.notes.append("There are too few different sequences for a held-out score.")
    outcome.member_weights = outcome.figures["members"] = trained.member_weights
    if 1 < len(outcome.member_weights) <= 8:
        add_members(outcome, "Members", trained.member_weights, {})
    elif len(outcome.member_weights) > 1:
        outcome.notes.append(f"The budget holds {len(outcome.member_weights)} members.")
    if corpus.has_frames:
        outcome.notes.append(f"A frame has {counted(len(corpus.schema.columns), 'feature')}.")
    else:
        schema = corpus.schema
        outcome.notes.append(
            f"It predicts column {schema.target} from {', '.join(schema.columns)}."
        )
    add_cost(outcome, chosen.cost, options.budget)
    return outcome
