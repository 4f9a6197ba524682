"""`train_speech`: from a labelled corpus to the best ensemble within a budget."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from threadpoolctl import threadpool_limits

from edgecombo.budget.devices import find_device
from edgecombo.budget.limits import Budget
from edgecombo.data.corpus import Corpus, read_corpus
from edgecombo.ensemble.fusion import COMMITTEES, check_combiner
from edgecombo.options import PRECISIONS, VTLN_MODES, WARP_SHAPES, Options, check_group_weights
from edgecombo.speech.architecture import choose_architecture
from edgecombo.speech.dataset import Dataset
from edgecombo.speech.holdout import Split, split_utterances
from edgecombo.speech.members import check_kinds
from edgecombo.speech.offline_vtln import OfflineWarps
from edgecombo.speech.result import TrainedSpeech
from edgecombo.speech.selection import Judge
from edgecombo.speech.summary import summarise
from edgecombo.speech.trainer import Learner
from edgecombo.speech.utterances import LabelSet, read_utterances
from edgecombo_export.speech.features import Features
from edgecombo_runtime.errors import InputError

EFFORTS = (0.01, 100)

AnyPath = str | os.PathLike[str]


def train_speech(
    data: AnyPath,
    *,
    members: Sequence[str] | None = None,
    combiner: str = "ahp",
    vtln: str = "realtime",
    warp_shape: str = "piecewise",
    precision: str = "auto",
    budget: Budget | AnyPath | None = None,
    speakers: AnyPath | None = None,
    group_weights: Mapping[str, float] | None = None,
    tier: str | None = None,
    label_map: AnyPath | Mapping[str, str] | None = None,
    effort: float = 1.0,
    seed: int = 0,
    jobs: int = -1,
) -> TrainedSpeech:
    """Train on a folder or manifest of labelled audio. Pass the result to `export`.

    The arguments are the options of `edgecombo export`. `budget` is a `Budget`, or a device's
    name or TOML file. If nothing fits it, `BudgetError` is raised before any training.
    """
    if isinstance(budget, str | os.PathLike):
        budget = find_device(os.fspath(budget)).budget
    options = Options(
        budget=budget or Budget(),
        members=(members,) if isinstance(members, str) else tuple(members or ()) or None,
        combiner=combiner,
        precision=precision,
        seed=seed,
        jobs=jobs,
        group_weights=dict(group_weights or {}),
        vtln=vtln,
        warp_shape=warp_shape,
        effort=effort,
        fill_budget=budget is not None,
    )
    check_options(options)
    corpus = read_corpus(Path(data), tier=tier, label_map=label_map, speakers=speakers)
    return train_on(corpus, options)


def check_options(options: Options) -> None:
    check_kinds(options.members or ())
    check_combiner(options.combiner or "ahp")
    choices = {"vtln": VTLN_MODES, "warp_shape": WARP_SHAPES, "precision": PRECISIONS}
    for name, known in choices.items():
        if (given := getattr(options, name)) not in known:
            raise InputError(f"{name} is one of {', '.join(known)}, not {given!r}")
    if not EFFORTS[0] <= options.effort <= EFFORTS[1]:
        raise InputError(f"the effort lies between {EFFORTS[0]} and {EFFORTS[1]}")


def prepare(corpus: Corpus, options: Options) -> tuple[Learner, Split, OfflineWarps]:
    """The plan, the split, and the off-line warps of the speakers that members train on."""
    recordings = corpus.recordings
    check_group_weights(options.group_weights, filter(None, (r.group for r in recordings)))
    label_set = LabelSet.of(recordings)
    plan = choose_architecture(label_set, corpus, options)
    split = split_utterances(read_utterances(recordings, label_set), options.seed)
    offline = OfflineWarps(split.training, label_set.classes, options.warp_shape)
    return (
        Learner(plan, Dataset(split.training, label_set, offline.warps), options),
        split,
        offline,
    )


def train_on(corpus: Corpus, options: Options) -> TrainedSpeech:
    # These products are too small to gain from BLAS threads, which would spin.
    with threadpool_limits(1):
        return _train_on(corpus, options)


def _train_on(corpus: Corpus, options: Options) -> TrainedSpeech:
    learner, split, offline = prepare(corpus, options)
    warps = {**offline.of_new_speakers(split.held), **offline.warps}
    whole = Dataset(split.training + split.held, learner.dataset.label_set, warps)
    judge = Judge(split.held, whole)
    trained = train_ensemble(learner, judge, whole)
    choice = judge.choose(trained)
    trained = choice.model
    if options.combiner not in COMMITTEES:
        learner.refit(trained.panel, whole)
    # A copy, so that nothing computed from the earlier weights is kept.
    trained = replace(trained)
    trained.summary = summarise(trained, choice, split.description, corpus.notes)
    return trained


def train_ensemble(learner: Learner, judge: Judge, whole: Dataset) -> TrainedSpeech:
    options = learner.options
    tracker = None if options.vtln == "off" else learner.tracker()
    panel = learner.panel(Features(learner.plan.delays, tracker, options.vtln == "concat"))
    if options.combiner not in COMMITTEES:
        return TrainedSpeech(panel, judge.fusion(panel, options), whole, options)
    committee = learner.committee(panel, str(options.combiner))
    return TrainedSpeech(panel.of(committee.members), committee.fusion("sum"), whole, options)
