"""`train_speech`: from a labelled corpus to the best ensemble within a budget."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np
from threadpoolctl import threadpool_limits

from edgecombo.budget.limits import Budget
from edgecombo.data.corpus import Corpus, Recording, read_corpus
from edgecombo.data.recording import Tally
from edgecombo.ensemble.fusion import COMMITTEES, Fusion, check_combiner
from edgecombo.options import (
    AnyPath,
    Options,
    check_group_weights,
    make_options,
)
from edgecombo.pipeline import Selection, TrainingPipeline
from edgecombo.report.outcome import Outcome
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
from edgecombo.speech.editing import blended
from edgecombo.speech.holdout import Split, split_utterances
from edgecombo.speech.noises import read_noises
from edgecombo.speech.offline_vtln import OfflineWarps
from edgecombo.speech.online_vtln import fit_tracker
from edgecombo.speech.rejection import Rejection
from edgecombo.speech.result import TrainedSpeech
from edgecombo.speech.rooms import read_rooms
from edgecombo.speech.selection import SpeechCandidate, Validation
from edgecombo.speech.summary import summarise
from edgecombo.speech.trainer import Trainer, training_frames
from edgecombo.speech.transcripts import time_transcripts
from edgecombo.speech.utterances import LabelSet, read_utterances
from edgecombo_export.speech.model import AcousticModel
from edgecombo_runtime.errors import InputError

EFFORTS = (0.01, 100)
# The last pass, which adds the held-out speakers, has these shares of the length and the rate.
REFIT_LENGTH, REFIT_RATE = 0.25, 0.3
# Where the members have already learned from this share of the corpus, that pass is shorter, and
# is mainly for the exercises.
LARGE_SHARE, LARGE_REFIT_LENGTH = 0.95, 0.1

SpeechSelection = Selection[TrainedSpeech, SpeechCandidate]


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
    options = make_options(locals())
    check_options(options)
    return train_on(None if data is None else open_corpus(data, options), options)


def open_corpus(data: AnyPath | Sequence[AnyPath], options: Options) -> Corpus:
    return read_corpus(
        data,
        tier=options.tier,
        label_map=options.label_map,
        speakers=options.speakers,
        encoding=options.encoding,
    )


def check_options(options: Options) -> None:
    check_kinds(options.members or ())
    check_combiner(options.combiner or "ahp")
    if not EFFORTS[0] <= options.effort <= EFFORTS[1]:
        raise InputError(f"the effort lies between {EFFORTS[0]} and {EFFORTS[1]}")


def train_on(corpus: Corpus | None, options: Options) -> TrainedSpeech:
    if options.base:
        # These products are too small to gain from BLAS threads, which would spin.
        with threadpool_limits(1):
            return build_on(options.base, corpus, options)
    if corpus is None:
        raise InputError("name the data to learn from, or a base model")
    return SpeechPipeline(corpus, options).run()[0]


class SpeechPipeline(TrainingPipeline[TrainedSpeech, SpeechCandidate, TrainedSpeech]):
    """`fit` also reads the audio, once it has sized the model: a hopeless budget fails early."""

    def __init__(self, corpus: Corpus, options: Options) -> None:
        super().__init__(options)
        self._corpus = corpus

    def fit(self, precision: str) -> TrainedSpeech:
        architecture, self._split, labelled, self._notes = prepare(self._corpus, self.options)
        options, held = self.options, self._split.held
        training = replace(labelled, utterances=self._split.training)
        random = np.random.default_rng(options.seed)
        trainer = Trainer(training_frames(training, options.effort), random, options.jobs)
        rejection, segment_hops = Rejection.of(training), labelled.segment_hops
        training = rejection.added_to(training, trainer.frames, random)
        start = rejection.is_of_words and keywords.head_start(labelled.label_set, options, random)
        if start:
            trainer = replace(trainer, learning_rate=keywords.LEARNING_RATE)
            model, fusion = trainer.fit("Training members", start, training), None
        else:
            model, fusion = fit_model(architecture, training, trainer, options)
        if rejection.waits:
            segment_hops = max(round(keywords.SURE_SHARE * segment_hops), 1)
        metadata = {**model.metadata, **training_metadata(labelled.priors, segment_hops, options)}
        self._training, self._trainer, self._rejection = training, trainer, rejection
        self._dataset = replace(training, utterances=[*training.utterances, *held])
        self._validation = Validation(model, replace(training, utterances=held), options)
        return TrainedSpeech(
            replace(model, metadata=metadata),
            fusion or self._validation.fit_fusion(model),
            self._dataset.calibration_rows(model.features, random),
            self._dataset.clips(),
            self.budget,
        )

    def without_weakest(self, ensemble: TrainedSpeech) -> TrainedSpeech | None:
        if self.combiner in COMMITTEES or len(members := list(ensemble.model.members)) < 2:
            return None
        del members[ensemble.fusion.weights.argmin()]
        model = replace(ensemble.model, members=members)
        return replace(ensemble, model=model, fusion=self._validation.fit_fusion(model))

    def is_as_good(self, fewer: TrainedSpeech, before: TrainedSpeech, whole: TrainedSpeech) -> bool:
        """Accuracy is too noisy to show it, so it goes by the member's weight and the log loss."""
        weights, loss = before.fusion.weights, self._validation.log_loss
        return bool(weights.min() < weights.mean() / 2 and loss(fewer) <= loss(whole))

    def evaluate(self, ensemble: TrainedSpeech, precision: str) -> SpeechCandidate:
        return self._validation.score_file(ensemble, precision)

    def refit(self, selection: SpeechSelection) -> TrainedSpeech:
        trained, rejection = selection.chosen.trained, self._rejection
        # This needs speakers whom the model has not heard, so it comes before the last pass.
        shift = rejection.waits and keywords.strictness(trained, self._split.held, rejection.words)
        if self.combiner not in COMMITTEES:
            trained = replace(trained, model=self._last_pass(trained.model))
        return keywords.made_stricter(trained, shift) if shift else trained

    def _last_pass(self, model: AcousticModel) -> AcousticModel:
        first, dataset = self._trainer, self._dataset
        is_large = self._training.frames >= LARGE_SHARE * dataset.frames
        frames = int(first.frames * (LARGE_REFIT_LENGTH if is_large else REFIT_LENGTH))
        last = replace(first, frames=frames, learning_rate=first.learning_rate * REFIT_RATE)
        if not is_large or any(member.recurrent for member in model.members):
            return last.fit("Adding held-out data", model, dataset)
        dataset = replace(dataset, augmentation=dataset.augmentation.with_more_exercises())
        # Halfway back, a model keeps most of what it gained and all of its accuracy on sentences.
        return blended(last.fit("Adding exercises", model, dataset), model, 0.5)

    def summarise(self, trained: TrainedSpeech, selection: SpeechSelection) -> Outcome:
        held_out, notes = self._split.description, self._notes + self._rejection.notes
        trained.summary = summarise(
            trained, selection, self._validation, self._dataset, held_out, notes
        )
        return trained.summary


def prepare(corpus: Corpus, options: Options) -> tuple[Architecture, Split, Dataset, list[str]]:
    """The model's shape, the held-out split, all the data, and notes on what was left out."""
    check_group_weights(options.group_weights, filter(None, (r.group for r in corpus.recordings)))
    rooms, noises, tally = read_rooms(options.rooms), read_noises(options.noise), Tally()
    if any(recording.transcripts for recording in corpus.recordings):
        # A hopeless budget is refused before the long work of aligning.
        choose_architecture(LabelSet(["", "sil"]), 1, options)
    corpus = time_transcripts(corpus, options)
    recordings, label_set = corpus.recordings, LabelSet.of(corpus.recordings)
    architecture = choose_architecture(label_set, labelled_seconds(recordings), options)
    utterances = read_utterances(
        recordings, label_set, rooms, seed=options.seed, jobs=options.jobs, tally=tally
    )
    split = split_utterances(utterances, options.seed)
    offline = OfflineWarps(split.training, label_set.classes, options.warp_shape)
    warps = {**offline.of_new_speakers(split.held), **offline.warps}
    dataset = Dataset(split.training + split.held, label_set, warps, Augmentation(noises=noises))
    return architecture, split, dataset, corpus.notes + tally.sentences()


def labelled_seconds(recordings: Iterable[Recording]) -> float:
    return sum(s.end_s - s.start_s for recording in recordings for s in recording.segments)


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
