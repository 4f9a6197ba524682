"""`compare`: the families and their combinations side by side, on test data."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from edgecombo.ensemble.fusion import Fusion
from edgecombo.options import Options
from edgecombo.report.outcome import Outcome, SizePoint, Table
from edgecombo.sequence.committees import ITEM_BOOSTING, rule_of
from edgecombo.sequence.corpus import TaggedCorpus
from edgecombo.sequence.families import GREEDY, Trained, name_of, with_defaults
from edgecombo.sequence.parsing import TrainedParser
from edgecombo.sequence.reading import check_labels_meet, read_corpus
from edgecombo.sequence.scoring import score_model
from edgecombo.sequence.tagger import TrainedTagger, member_probabilities
from edgecombo.sequence.training import fit
from edgecombo_export.sequence.tagger import TaggerEnsemble
from edgecombo_runtime.errors import BudgetError
from edgecombo_runtime.profiling.units import size_text

PARSER_RULES = ("borda", "product", "sum", "max", "min")
COMMITTEES = ("bagging", "boosting", ITEM_BOOSTING)
SHOWN_ROUNDS = (1, 2, 5, 10, 20, 30)


def compare(data: Path, test: Path, options: Options) -> Outcome:
    corpus = read_corpus(data, options)
    tested = read_corpus(test, options, corpus.schema)
    check_labels_meet(tested, test, corpus.labels)
    outcome = Outcome(f"Trained on {corpus.extent}; tested on {tested.extent}")
    outcome.notes = [*corpus.notes, *tested.notes]
    outcome.max_size_bytes = options.budget.max_size_bytes
    rows, results = [], {}
    for choice, trained in _trained(corpus, options, outcome.notes):
        name, model = name_of(choice), trained.draft().load()
        scores, members, size = score_model(model, tested), trained.member_weights, model.size_bytes
        results[name] = scores.figures() | {"members": len(members), "size_bytes": size}
        outcome.sizes.append(SizePoint(name, size, scores.headline))
        rows.append([name, str(len(members)), f"{scores.headline:.2%}", size_text(size)])
        if isinstance(trained, TrainedTagger) and choice.combiner in COMMITTEES:
            errors = {"training": _by_round(trained, corpus), "test": _by_round(trained, tested)}
            results[name]["error_by_round"] = errors
            outcome.tables.append(_rounds_table(name, errors))
    if not rows:
        raise BudgetError(outcome.notes[-1].rstrip("."))
    outcome.figures = {"kind": "tagger", "models": results}
    outcome.tables.insert(0, Table("Test", ["model", "members", scores.metric, "file size"], rows))
    return outcome


def _trained(
    corpus: TaggedCorpus, options: Options, notes: list[str]
) -> Iterator[tuple[Options, Trained]]:
    # The rules and bagging fuse the same bootstrap parsers, which are trained once.
    bootstrap = None
    for choice in _choices(corpus, options):
        is_bootstrap = choice.combiner in (*PARSER_RULES, "bagging")
        if bootstrap and is_bootstrap:
            fusion = replace(bootstrap.fusion, rule=rule_of(choice.combiner, "sum"))
            yield choice, replace(bootstrap, fusion=fusion)
            continue
        try:
            trained = fit(corpus, choice)
        except BudgetError as error:
            notes.append(f"{name_of(choice)}: {error}.")
            continue
        if is_bootstrap and isinstance(trained, TrainedParser):
            bootstrap = trained
        yield choice, trained


def _choices(corpus: TaggedCorpus, options: Options) -> list[Options]:
    """Each family alone and the ways to combine it; `--members` and `--combiner` narrow them."""
    names = options.members or (("patterns",) if corpus.has_brackets else ())
    given = (options.combiner,) if options.combiner else ()
    pairs: list[tuple[tuple[str, ...], str | None]]
    if len(names) == 1:
        rules = PARSER_RULES if names == ("patterns",) else ()
        combiners = given or (() if names[0] in GREEDY else rules + COMMITTEES)
        pairs = [(names, combiner) for combiner in (None, *combiners)]
    else:
        alone = names or ("crf", *GREEDY, *([] if corpus.has_frames else ["tbl"]))
        pairs = [((name,), None) for name in dict.fromkeys(alone)]
        if together := names or (() if corpus.has_frames else ("crf", "tbl")):
            pairs += [(together, combiner) for combiner in given or ("ahp",)]
    return [with_defaults(corpus, replace(options, members=m, combiner=c)) for m, c in pairs]


def _by_round(tagger: TrainedTagger, corpus: TaggedCorpus) -> list[float]:
    """The share of wrong items after each round of a committee."""
    assert isinstance(tagger.root, TaggerEnsemble)
    labels, truth = np.array(tagger.corpus.labels), np.array(corpus.labels)[corpus.truth]
    as_trained, vote = replace(corpus, labels=tagger.corpus.labels), Fusion.fixed("vote", [1])
    votes, errors = np.zeros((len(truth), len(labels))), []
    for member, weight in zip(tagger.root.members, tagger.root.fusion.weights, strict=True):
        votes += weight * vote([member_probabilities(member, tagger.spec, as_trained)])
        errors.append(float(np.mean(labels[votes.argmax(axis=1)] != truth)))
    return errors


def _rounds_table(name: str, errors: dict[str, list[float]]) -> Table:
    last = len(errors["test"])
    rounds = [*(count for count in SHOWN_ROUNDS if count < last), last]
    rows = [[part, *(f"{curve[n - 1]:.2%}" for n in rounds)] for part, curve in errors.items()]
    return Table(f"Error against rounds: {name}", ["data", *map(str, rounds)], rows)
