"""What a model of whole words needs: a head start, and the right strictness."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np
from scipy.special import logit

from edgecombo.budget.fitting import widest
from edgecombo.ensemble.backprop import MLP
from edgecombo.options import Options
from edgecombo.speech.architecture import training_metadata
from edgecombo.speech.augmentation import Augmentation
from edgecombo.speech.graphs import FineGraph
from edgecombo.speech.hearing import READY, runs
from edgecombo.speech.madeup import random_scripts, spoken
from edgecombo.speech.pruning import BLOCK_HOPS, pruned
from edgecombo.speech.result import TrainedSpeech
from edgecombo.speech.teacher import class_graph
from edgecombo.speech.utterances import LabelSet, Utterance
from edgecombo_export.draft import Draft
from edgecombo_export.speech.features import LOOK_AHEAD_HOPS
from edgecombo_export.speech.model import AcousticModel, Member
from edgecombo_export.speech.quantisation import quantise
from edgecombo_export.speech.reader import read_speech
from edgecombo_export.speech.writer import draft_speech
from edgecombo_runtime.arrays import Array
from edgecombo_runtime.errors import BudgetError
from edgecombo_runtime.speech.segments import SHORTEST_FRAMES

# Hundredths of the ready model's width. Unless a size is asked for, a model stops short, for speed.
PERCENTS, LEAN_PERCENTS = range(12, 61), range(12, 35)
# The members' hidden widths, as shares of the encoder's.
MEMBER_SHARES = (0.55, 0.4)
# Lower than from random weights, which would wipe out the head start.
LEARNING_RATE = 0.003
SAMPLE_FRAMES = 10_000
# The model is sure of a word for about this share of its length, and decoders are told so.
SURE_SHARE = 0.23
# A model is made as strict as leaves it this share of its held-out words, right and accepted...
KEPT_SHARE = 0.935
# ...or, if it cannot name so many, as loses this share of those that it can.
LEAST_LOST_SHARE = 0.015
# Limits on that shift of none's logit. Few held-out words say little, and allow less.
SHIFTS, SHIFTS_IF_FEW, FEW_WORDS = (-1.0, 2.5), (-0.5, 0.5), 50


def head_start(
    label_set: LabelSet, options: Options, random: np.random.Generator
) -> AcousticModel | None:
    """The ready model's tracker and encoder, pruned to the budget, under untrained members.

    Knowing phones, they tell a word from its look-alikes far better than any learned from a few
    words. None if the options ask for another kind of model, or the budget is too small.
    """
    usual, ready = Options(), read_speech(READY)
    shape = options.members or None, options.combiner or "ahp", options.vtln, options.warp_shape
    if shape != (None, "ahp", usual.vtln, usual.warp_shape):
        return None
    made_up = spoken(random_scripts(SAMPLE_FRAMES, 0.5, random), Augmentation(), 0, random)
    sample = np.concatenate([utterance.fine for utterance in made_up.utterances])
    metadata = training_metadata([0.0011] * len(label_set.labels), 10, options)
    metadata |= {key: ready.metadata[key] for key in ["credit"] if key in ready.metadata}

    def model_at(percent: int, fine: Array) -> AcousticModel:
        model = pruned(ready, percent / 100, fine)
        layers, memory = model.encoder[-1]
        members = []
        for number, share in enumerate(MEMBER_SHARES, 1):
            hidden = 4 * max(round(share * len(layers[0].bias) / 4), 3)
            network = MLP([memory.width, hidden, label_set.classes], random)
            members.append(
                Member(f"{number}: mlp {hidden}", network.layers(), None, random.random())
            )
        labels = label_set.labels, label_set.silence_labels
        return AcousticModel(*labels, model.features, model.encoder, members, "sum", metadata)

    def draft_at(percent: int) -> Draft:
        model = model_at(percent, sample[:BLOCK_HOPS])
        if options.precision != "float32":
            model = quantise(model, FineGraph(model.features)(sample[:2]))
        return draft_speech(model)

    percents = PERCENTS if options.fill_budget else LEAN_PERCENTS
    try:
        model = model_at(widest(draft_at, percents, options.budget), sample)
    except BudgetError:
        return None
    return replace(model, members=[replace(member, weight=1.0) for member in model.members])


def strictness(trained: TrainedSpeech, held: Sequence[Utterance], words: Collection[int]) -> float:
    """How much to add to the logit of none, which is the model's last class."""
    graph, margins, count = class_graph(trained.exported("float32")), [], 0
    for utterance in held:
        rows = graph(utterance.fine)[LOOK_AHEAD_HOPS:].astype(np.float64)
        spans = [run for run in runs(utterance.truth) if utterance.truth[run.start] in words]
        longest = max((run.stop - run.start for run in spans), default=0)
        # A much shorter span is a piece of the word, such as the burst of a last t.
        for run in (run for run in spans if 2 * (run.stop - run.start) > longest):
            count += 1
            if rows[run, :-1].sum(axis=0).argmax() == utterance.truth[run.start]:
                # `classify` accepts a clip in which so many frames are active.
                least_none = np.sort(rows[run, -1])[:SHORTEST_FRAMES][-1]
                margins.append(-logit(least_none.clip(1e-6, 1 - 1e-6)))
    if not margins:
        return 0.0
    lost = max(1 - KEPT_SHARE * count / len(margins), LEAST_LOST_SHARE)
    limits = SHIFTS if count >= FEW_WORDS else SHIFTS_IF_FEW
    return float(np.clip(np.quantile(margins, lost), *limits))


def made_stricter(trained: TrainedSpeech, shift: float) -> TrainedSpeech:
    model, members = trained.model, []
    for member, temperature in zip(model.members, trained.fusion.temperatures, strict=True):
        *hidden, last = member.layers
        bias = last.bias + shift * temperature * (np.arange(model.classes) == model.classes - 1)
        members.append(replace(member, layers=[*hidden, replace(last, bias=bias.astype("f4"))]))
    return replace(trained, model=replace(model, members=members))
