"""`train_speech`: from a labelled corpus to the best ensemble within a budget."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from edgecombo.budget.devices import find_device
from edgecombo.budget.limits import Budget
from edgecombo.data.corpus import Corpus, read_corpus
from edgecombo.data.recording import Tally
from edgecombo.ensemble.fusion import COMMITTEES, Fusion, check_combiner
from edgecombo.options import PRECISIONS, VTLN_MODES, WARP_SHAPES, Options, check_group_weights
from edgecombo.speech import keywords
from edgecombo.speech.adapting import build_on
from edgecombo.speech.architecture import (
    Architecture,
    check_kinds,
    choose_architecture,
    training_metadata,
)
from edgecombo.speech.augmentation import Augmentation
from edgecombo.speech.dataset import Dataset
from edgecombo.speech.holdout import Split, split_utterances
from edgecombo.speech.noises import read_noises
from edgecombo.speech.offline_vtln import OfflineWarps
from edgecombo.speech.online_vtln import fit_tracker
from edgecombo.speech.rejection import Rejection
from edgecombo.speech.result import TrainedSpeech
from edgecombo.speech.rooms import read_rooms
from edgecombo.speech.selection import Validation
from edgecombo.speech.summary import summarise
from edgecombo.speech.trainer import Trainer, training_frames
from edgecombo.speech.transcripts import time_transcripts
from edgecombo.speech.utterances import LabelSet, read_utterances
from edgecombo_export.speech.model import AcousticModel
from edgecombo_runtime.errors import InputError

EFFORTS = (0.01, 100)
# The last pass, which adds the held-out speakers, has these shares of the length and the rate.
REFIT_LENGTH, REFIT_RATE = 0.25, 0.3
# It is left out if the members have already learned from this share of the corpus.
REFIT_UNDER = 0.95

AnyPath = str | os.PathLike[str]


def train_speech(
    data: AnyPath | Sequence[AnyPath] | None = None,
    *,
    base: AnyPath | None = None,
    lexicon: AnyPath | None = None,
    noise: AnyPath | None = None,
    rooms: AnyPath | None = None,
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
    encoding: str | None = None,
    effort: float = 1.0,
    seed: int = 0,
    jobs: int = -1,
) -> TrainedSpeech:
    """Train on folders or manifests of labelled or transcribed audio, for `export`.

    The arguments are the options of `edgecombo export`. `budget` is a `Budget`, or a device's
    name or TOML file. If nothing fits it, `BudgetError` is raised before any training.
    `base` is `--from`: a file or a ready model's name, to adapt to the data or to make smaller.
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
        encoding=encoding,
        base=_path(base),
        lexicon=_path(lexicon),
        noise=_path(noise),
        rooms=_path(rooms),
        fill_budget=budget is not None,
    )
    check_options(options)
    if data is None:
        return train_on(None, options)
    corpus = read_corpus(data, tier=tier, label_map=label_map, speakers=speakers, encoding=encoding)
    return train_on(corpus, options)


def _path(given: AnyPath | None) -> Path | None:
    return None if given is None else Path(given)


def check_options(options: Options) -> None:
    check_kinds(options.members or ())
    check_combiner(options.combiner or "ahp")
    choices = {"vtln": VTLN_MODES, "warp_shape": WARP_SHAPES, "precision": PRECISIONS}
    for name, known in choices.items():
        if (given := getattr(options, name)) not in known:
            raise InputError(f"{name} is one of {', '.join(known)}, not {given!r}")
    if not EFFORTS[0] <= options.effort <= EFFORTS[1]:
        raise InputError(f"the effort lies between {EFFORTS[0]} and {EFFORTS[1]}")


def train_on(corpus: Corpus | None, options: Options) -> TrainedSpeech:
    # These products are too small to gain from BLAS threads, which would spin.
    with threadpool_limits(1):
        if options.base:
            return build_on(options.base, corpus, options)
        if corpus is None:
            raise InputError("name the data to learn from, or a base model")
        return _train_on(corpus, options)


def _train_on(corpus: Corpus, options: Options) -> TrainedSpeech:
    architecture, split, dataset, notes = prepare(corpus, options)
    training = replace(dataset, utterances=split.training)
    random = np.random.default_rng(options.seed)
    trainer = Trainer(training_frames(training, options.effort), random, options.jobs)
    rejection, segment_hops = Rejection.of(training), dataset.segment_hops
    training = rejection.added_to(training, trainer.frames, random)
    if rejection.is_of_words and (start := keywords.head_start(dataset.label_set, options, random)):
        trainer = replace(trainer, learning_rate=keywords.LEARNING_RATE)
        model, fusion = trainer.fit("Training members", start, training), None
    else:
        model, fusion = fit_model(architecture, training, trainer, options)
    if rejection.waits:
        segment_hops = max(round(keywords.SURE_SHARE * segment_hops), 1)
    metadata = {**model.metadata, **training_metadata(dataset.priors, segment_hops, options)}
    dataset = replace(training, utterances=[*training.utterances, *split.held])

    validation = Validation(model, replace(dataset, utterances=split.held), options)
    trained = TrainedSpeech(
        replace(model, metadata=metadata),
        fusion or validation.fit_fusion(model),
        dataset.calibration_rows(model.features, random),
        dataset.clips(),
        options.budget,
    )
    selection = validation.select(trained)
    trained = selection.trained
    shift = keywords.strictness(trained, split.held, rejection.words) if rejection.waits else 0
    if options.combiner not in COMMITTEES and training.frames < REFIT_UNDER * dataset.frames:
        frames, rate = int(trainer.frames * REFIT_LENGTH), trainer.learning_rate * REFIT_RATE
        refit = replace(trainer, frames=frames, learning_rate=rate)
        trained = replace(trained, model=refit.fit("Adding held-out data", trained.model, dataset))
    trained = keywords.made_stricter(trained, shift) if shift else trained
    notes += rejection.notes
    trained.summary = summarise(trained, selection, dataset, split.description, notes)
    return trained


def prepare(corpus: Corpus, options: Options) -> tuple[Architecture, Split, Dataset, list[str]]:
    """The model's shape, the held-out split, all the data, and notes on what was left out."""
    check_group_weights(options.group_weights, filter(None, (r.group for r in corpus.recordings)))
    rooms, noises, tally = read_rooms(options.rooms), read_noises(options.noise), Tally()
    if any(recording.transcripts for recording in corpus.recordings):
        # A hopeless budget is refused before the long work of aligning.
        choose_architecture(LabelSet(["", "sil"]), 1, options)
    corpus = time_transcripts(corpus, options)
    recordings, label_set = corpus.recordings, LabelSet.of(corpus.recordings)
    seconds = sum(s.end_s - s.start_s for r in recordings for s in r.segments)
    architecture = choose_architecture(label_set, seconds, options)
    utterances = read_utterances(
        recordings, label_set, rooms, seed=options.seed, jobs=options.jobs, tally=tally
    )
    split = split_utterances(utterances, options.seed)
    offline = OfflineWarps(split.training, label_set.classes, options.warp_shape)
    warps = {**offline.of_new_speakers(split.held), **offline.warps}
    dataset = Dataset(split.training + split.held, label_set, warps, Augmentation(noises=noises))
    return architecture, split, dataset, corpus.notes + tally.sentences()


def fit_model(
    architecture: Architecture, dataset: Dataset, trainer: Trainer, options: Options
) -> tuple[AcousticModel, Fusion | None]:
    """The tracker, then the encoder with its members. Only a committee has its fusion yet."""
    start = architecture.initial_model(dataset.label_set, options, trainer.random)
    if start.features.tracker:
        tracker = fit_tracker(architecture.tracker_width, options.warp_shape, dataset, trainer)
        start = replace(start, features=replace(start.features, tracker=tracker))
    model = trainer.fit("Training members", start, dataset)
    if options.combiner not in COMMITTEES:
        return model, None
    untrained = replace(model, members=start.members)
    committee = trainer.fit_committee(untrained, dataset, str(options.combiner))
    return replace(model, members=committee.members), committee.fusion("sum")
