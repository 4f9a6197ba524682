"""`export --from`: a trained model taught a user's clips, or made smaller, or both.

While it learns the clips, it rehearses its own answers to made-up speech, and so keeps the sounds
and voices that the clips lack.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from edgecombo.budget.cost import price
from edgecombo.budget.fitting import require_fit
from edgecombo.budget.tradeoff import add_cost
from edgecombo.data.corpus import Corpus
from edgecombo.data.labelmaps import labels_of, with_labels
from edgecombo.data.recording import Tally, is_silence
from edgecombo.data.synthetic import FORMANTS_HZ, PITCH_AND_F4_HZ, Voice
from edgecombo.ensemble.fusion import Fusion
from edgecombo.options import Options
from edgecombo.report.outcome import Outcome, Table, counted
from edgecombo.speech.augmentation import Augmentation
from edgecombo.speech.dataset import Dataset, Extra
from edgecombo.speech.editing import blended, with_new_labels
from edgecombo.speech.graphs import FineGraph
from edgecombo.speech.hearing import hear
from edgecombo.speech.holdout import Split, split_utterances
from edgecombo.speech.madeup import pool_frames
from edgecombo.speech.noises import read_noises
from edgecombo.speech.pruning import as_float
from edgecombo.speech.result import TrainedSpeech
from edgecombo.speech.rooms import read_rooms
from edgecombo.speech.shrinking import narrowed, plan
from edgecombo.speech.teacher import Teacher, fine_tune, rehearsal
from edgecombo.speech.trainer import Trainer
from edgecombo.speech.transcripts import time_transcripts
from edgecombo.speech.utterances import LabelSet, Utterance, read_utterances
from edgecombo.speech.words import budget_for
from edgecombo_export.speech.features import LOOK_AHEAD_HOPS
from edgecombo_export.speech.model import AcousticModel
from edgecombo_export.speech.reader import read_speech
from edgecombo_runtime.arrays import Array
from edgecombo_runtime.errors import InputError

CARRIED_METADATA = ("combiner", "priors", "segment_hops", "min_bandwidth_hz", "scorer", "credit")
# Settled when a model is first trained.
FIXED_OPTIONS = ("members", "combiner", "vtln", "warp_shape", "group_weights")


class Course(NamedTuple):
    """How to train. The first share of the frames comes before the held-out clips are added."""

    least_frames: int
    first_share: float
    rehearsed_share: float
    learning_rate: float
    hops: int


ADAPTING = Course(300_000, 0.35, 0.5, 0.001, 32)
SHRINKING = Course(3_000_000, 0.7, 0.7, 0.002, 64)
# A larger corpus gets this many frames for each of its own, up to a limit, and then the fewest.
PASSES, USUAL_FRAMES, FEWEST_PASSES = 40, 3_000_000, 6
# Weights are then taken back a little, which keeps more than it loses (Wortsman et al. 2022).
LEARNED_SHARE = 0.85
# A frame of the clips counts this much against one that is rehearsed.
CLIP_WEIGHT = 0.5
# Clips hold each sound about equally often, and speech does not. Their labels are weighed part of
# the way to the model's priors, which `classify` divides out again.
PRIOR_POWER = 0.35
# The clips show the user's own place, and rehearsal keeps what the model knows of harder ones.
CLIP_AUGMENTATION = Augmentation(
    formant_spread_channels=0.8,
    tempo_spread=0.1,
    ripple_spread_db=1.0,
    room_share=0.1,
    narrow_share=0.05,
    steady_share=0.15,
    other_share=0.1,
    holds_a_minute=0,
    backgrounds_a_minute=0,
)
# Made-up speech that is not trained on: for pruning, int8's ranges and the summary.
SAMPLE_FRAMES, SAMPLE_EXAMPLES = 12_000, 80


def build_on(source: Path, corpus: Corpus | None, options: Options) -> TrainedSpeech:
    base, outcome = _read_base(source, options)
    random, noises = np.random.default_rng(options.seed), read_noises(options.noise)
    clips, split = Dataset([], LabelSet(list(base.labels))), None
    if corpus:
        clips, split = _read_clips(corpus, clips.label_set, noises, options, outcome)
    label_set, model = clips.label_set, with_new_labels(as_float(base), clips)
    new = range(len(base.labels), len(label_set.labels))
    heard = {k: v for k, v in hear(clips.utterances, label_set).items() if k in new} if new else {}
    teacher = Teacher(base, label_set, _class_weights(model, clips))

    def with_rehearsal(frames: int, share: float) -> Dataset:
        made_up = rehearsal(base, label_set, heard, frames, Augmentation(noises=noises), random)
        return replace(clips, extras=[Extra(made_up, share)], teacher=teacher)

    dataset = with_rehearsal(SAMPLE_FRAMES, SHRINKING.rehearsed_share)
    examples = islice(dataset.mixed_examples(random), SAMPLE_EXAMPLES)
    fine = np.concatenate([example.fine for example, _ in examples])
    width, int8 = plan(model, base.is_int8, fine, options)
    if corpus or width < 1:
        course = SHRINKING if width < 1 else ADAPTING
        usual = min(PASSES * clips.frames, USUAL_FRAMES)
        frames = options.effort * max(course.least_frames, usual, FEWEST_PASSES * clips.frames)
        lessons = with_rehearsal(
            pool_frames(frames * course.rehearsed_share), course.rehearsed_share
        )
        untrained, trainer = model, Trainer(int(frames), random, options.jobs, course.learning_rate)
        model = _train(
            narrowed(model, width, fine), model, lessons, split, course, trainer, outcome
        )
        model = blended(model, untrained, LEARNED_SHARE) if width == 1 else model
    elif int8:
        model = base

    trained = TrainedSpeech(
        model,
        Fusion.fixed(model.rule, [member.weight for member in model.members]),
        dataset.calibration_rows(model.features, random),
        clips.clips() if corpus else _vowels(random),
        options.budget,
        int8,
        outcome,
    )
    trained.budget = budget_for(trained.draft(), options)
    agreement = teacher.agreement(trained.exported(), dataset.extras[0].examples(random))
    _summarise(trained, base, width, agreement)
    return trained


def _read_base(source: Path, options: Options) -> tuple[AcousticModel, Outcome]:
    for name in FIXED_OPTIONS:
        if (getattr(options, name) or None) not in (getattr(Options(), name), "ahp"):
            flag = name.replace("_", "-")
            raise InputError(f"--{flag} does not apply with --from, which keeps the model's own")
    base, outcome = read_speech(source), Outcome(f"Speech model from {source.name}")
    if "words" in base.metadata and options.words is None:
        outcome.notes.append("The model's phrases are not kept: name them again with --words.")
    kept = {key: base.metadata[key] for key in CARRIED_METADATA if key in base.metadata}
    return replace(base, metadata=kept), outcome


def _read_clips(
    corpus: Corpus, known: LabelSet, noises: Sequence[Array], options: Options, outcome: Outcome
) -> tuple[Dataset, Split]:
    """Their labels are spelled as the model's are, and new ones come after those."""
    rooms, tally = read_rooms(options.rooms), Tally()
    corpus = time_transcripts(corpus, options)
    recordings = with_labels(corpus.recordings, known.labels)
    if all(map(is_silence, labels_of(recordings))):
        raise InputError("the clips have no label but silence: they need a sound to learn")
    label_set = LabelSet.checked([*known.labels, *sorted(labels_of(recordings) - {*known.labels})])
    utterances = read_utterances(
        recordings, label_set, rooms, seed=options.seed, jobs=options.jobs, tally=tally
    )
    outcome.notes += corpus.notes + tally.sentences()
    augmentation = Augmentation(noises=noises) if noises or rooms else CLIP_AUGMENTATION
    dataset = Dataset(utterances, label_set, augmentation=augmentation)
    return dataset, split_utterances(utterances, options.seed)


def _class_weights(model: AcousticModel, clips: Dataset) -> Array:
    weights = np.ones(model.classes)
    if clips.utterances:
        sounds = np.concatenate([u.truth[u.sounding] for u in clips.utterances])
        present, counts = np.unique(sounds, return_counts=True)
        ratios = (np.take(model.metadata["priors"], present) / counts) ** PRIOR_POWER
        weights[present] = CLIP_WEIGHT * ratios / np.average(ratios, weights=counts)
    return weights


def _train(
    model: AcousticModel,
    before: AcousticModel,
    dataset: Dataset,
    split: Split | None,
    course: Course,
    trainer: Trainer,
    outcome: Outcome,
) -> AcousticModel:
    if split and split.held and split.training:
        first = replace(trainer, frames=int(trainer.frames * course.first_share))
        training = replace(dataset, utterances=split.training)
        model = fine_tune("Learning", model, training, first, course.hops)
        trainer = replace(trainer, frames=trainer.frames - first.frames)
        scores = {"before": _accuracy(before, split.held), "after": _accuracy(model, split.held)}
        rows = [[name, f"{share:.2%}"] for name, share in scores.items()]
        title = f"Scores on {split.description}, which the model then learned from too"
        outcome.tables.append(Table(title, ["model", "frames of sounds"], rows))
        outcome.figures |= {
            "held_out": split.description,
            "held_out_accuracy": scores["after"],
            "held_out_accuracy_before": scores["before"],
        }
    title = "Learning from all the clips" if split else "Learning from the larger model"
    return fine_tune(title, model, dataset, trainer, course.hops)


def _accuracy(model: AcousticModel, utterances: Sequence[Utterance]) -> float:
    graph = FineGraph(model)
    right = [
        (graph(u.fine)[LOOK_AHEAD_HOPS:].argmax(axis=1) == u.truth)[u.sounding] for u in utterances
    ]
    return float(np.concatenate(right).sum() / max(sum(map(len, right)), 1))


def _vowels(random: np.random.Generator) -> list[Array]:
    """Audio to verify a file on, where the user gave none."""
    voices = (Voice(group, random) for group in PITCH_AND_F4_HZ)
    return [voice.utterance(list(FORMANTS_HZ))[0].astype(np.float32) for voice in voices]


def _summarise(trained: TrainedSpeech, base: AcousticModel, width: float, agreement: float) -> None:
    outcome, draft = trained.summary, trained.draft()
    if new := trained.labels[len(base.labels) :]:
        outcome.notes.append(f"Added {counted(len(new), 'label')}: {', '.join(new[:20])}.")
    if width < 1:
        outcome.notes.append(f"To fit the budget, its layers keep {width:.0%} of their units.")
    if "scorer" in base.metadata and "scorer" not in draft.metadata:
        outcome.notes.append("The learned scorer does not suit so small a model, and is left out.")
    outcome.notes.append(
        f"On made-up speech, it names {agreement:.0%} of the frames of sounds as before."
    )
    cost = price(draft, trained.budget)
    require_fit(cost, trained.budget, "the trained model")
    add_cost(outcome, cost, trained.budget)
    outcome.member_weights = {m["name"]: m["weight"] for m in draft.metadata["members"]}
    outcome.figures |= {
        "labels": trained.labels,
        "new_labels": new,
        "precision": draft.metadata["precision"],
        "agreement_with_base": agreement,
    }
