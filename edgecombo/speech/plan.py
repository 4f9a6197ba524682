"""How many members, how wide and at what precision: settled before training, by counted cost."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from edgecombo.budget.fitting import widest
from edgecombo.data.corpus import Corpus
from edgecombo.ensemble.fusion import COMBINERS, Fusion
from edgecombo.options import Options
from edgecombo.speech.tracking import gate_width
from edgecombo.speech.utterances import HOPS_A_SECOND, Inventory
from edgecombo_export.dense import Layer
from edgecombo_export.draft import Draft
from edgecombo_export.speech.features import Features
from edgecombo_export.speech.frontend import CHANNELS
from edgecombo_export.speech.recurrent import Cell, Recurrent
from edgecombo_export.speech.system import SpeechSystem, draft_speech
from edgecombo_export.speech.tracker import Tracker
from edgecombo_runtime.errors import BudgetError, InputError

# Frames of context, in hops before the newest. The frame to be named is 4 hops old.
AGES_WITH_SCOUT = (0, 2, 4, 6, 9)
AGES_WITHOUT_SCOUT = (0, 2, 4, 6, 9, 13, 18, 24)
AGES_WHEN_NARROW = (0, 3, 6, 11)
NARROW = 40
# Hidden layers as shares of the plan's width. Members take them in turn, and so differ.
# Behind a scout, a second layer adds nothing.
SHAPES_WITH_SCOUT = ((1.0,), (1.2,), (0.8,))
SHAPES_WITHOUT_SCOUT = ((1.0, 0.7), (1.1, 0.5), (0.85, 1.0), (1.2, 0.8))
SCOUT_SHAPE = (1.4, 0.9)
LSTM_SHAPE = (0.75, 1.0, 1.0)
WIDTHS = (*range(8, 64), *range(64, 513, 4))
# Members, whether they have a scout, and the width below which the next row does better.
LAYOUTS_WITH_SCOUT = ((3, True, 96), (2, True, 64), (1, True, 24), (1, False, 0))
LAYOUTS_WITHOUT_SCOUT = ((4, False, 72), (3, False, 56), (2, False, 40), (1, False, 0))
# A scout learns a smaller corpus by heart, and members then only repeat what it says.
LEAST_FRAMES_FOR_SCOUT = 100_000
LEAST_LABELLED_SECONDS = 0.5


@dataclass(frozen=True)
class Plan:
    kinds: tuple[str, ...]
    width: int
    scout: bool
    int8: bool

    @property
    def ages(self) -> tuple[int, ...]:
        if self.scout:
            return AGES_WITH_SCOUT
        return AGES_WHEN_NARROW if self.width < NARROW else AGES_WITHOUT_SCOUT

    @property
    def tracker_width(self) -> int:
        return int(np.clip(self.width // 3, 6, 48))

    @property
    def scout_hidden(self) -> tuple[int, ...]:
        return self._scaled(SCOUT_SHAPE)

    def hidden(self, index: int) -> tuple[int, ...]:
        if self.kinds[index] == "lstm":
            return self._scaled(LSTM_SHAPE)
        shapes = SHAPES_WITH_SCOUT if self.scout else SHAPES_WITHOUT_SCOUT
        return self._scaled(shapes[self.kinds[:index].count("mlp") % len(shapes)])

    def name(self, index: int) -> str:
        return f"{index + 1}: {self.kinds[index]} {'x'.join(map(str, self.hidden(index)))}"

    def _scaled(self, shape: Sequence[float]) -> tuple[int, ...]:
        # Integer kernels work four inputs at a time.
        step = 4 if self.width >= 48 else 1
        return tuple(max(round(self.width * share / step) * step, 4) for share in shape)


def choose_plan(inventory: Inventory, corpus: Corpus, options: Options) -> Plan:
    """The first layout that the budget allows at a useful width; else `BudgetError`."""
    seconds = sum(s.end_s - s.start_s for r in corpus.recordings for s in r.segments)
    if seconds < LEAST_LABELLED_SECONDS:
        raise InputError(f"only {seconds:.2f} s of the audio is labelled: too little to learn from")
    labelled_frames = seconds * HOPS_A_SECOND
    # Wider members than this would only learn the corpus by heart.
    useful = max(0.6 * labelled_frames**0.5, 48)
    widths = [width for width in WIDTHS if width <= useful]
    with_scout = labelled_frames >= LEAST_FRAMES_FOR_SCOUT and "mlp" in (options.members or ["mlp"])
    table = LAYOUTS_WITH_SCOUT if with_scout else LAYOUTS_WITHOUT_SCOUT
    layouts = [
        (options.members or ("mlp",) * count, scout, least)
        for count, scout, least in table
        if count == 1 or not options.members
    ]
    for kinds, scout, least in layouts:
        plan = Plan(kinds, 0, scout, options.precision != "float32")

        def sketch_at(width: int, plan: Plan = plan) -> Draft:
            return sketch(replace(plan, width=width), inventory, options)

        try:
            wide_enough = [width for width in widths if width >= min(least, widths[-1])]
            return replace(plan, width=widest(sketch_at, wide_enough, options.budget))
        except BudgetError:
            if not least:
                raise
    raise AssertionError("the last layout takes any width")


def describe(
    names: Sequence[str],
    fusion: Fusion,
    priors: Sequence[float],
    segment_hops: int,
    options: Options,
) -> dict[str, object]:
    """The part of the file's metadata that says how it was trained."""
    weights = (round(float(weight), 4) for weight in fusion.weights)
    return {
        "members": [{"name": n, "weight": w} for n, w in zip(names, weights, strict=True)],
        "combiner": options.combiner or "ahp",
        "vtln": options.vtln,
        "warp_shape": options.warp_shape,
        "priors": [float(f"{prior:.2g}") for prior in priors],
        "segment_hops": segment_hops,
    }


def sketch(plan: Plan, inventory: Inventory, options: Options) -> Draft:
    """The file that the plan would give, with random weights."""
    random = np.random.default_rng(0)

    def layers(*widths: int) -> list[Layer]:
        made = [Layer(random.random((a, b)), random.random(b), "relu") for a, b in pairwise(widths)]
        return [*made[:-1], replace(made[-1], activation="identity")]

    features = Features(plan.ages, concat=options.vtln == "concat")
    if options.vtln != "off":
        regressor, gate = (
            layers(CHANNELS, width, 1)
            for width in (plan.tracker_width, gate_width(plan.tracker_width))
        )
        features = replace(features, tracker=Tracker(regressor, gate, options.warp_shape))
    if plan.scout:
        scout = layers(features.width, *plan.scout_hidden, inventory.classes)
        features = replace(features, scout=scout)
    members: list[list[Layer] | Recurrent] = []
    for index, kind in enumerate(plan.kinds):
        hidden = plan.hidden(index)
        if kind == "lstm":
            cells = [
                Cell(random.random((4 * b, a)), random.random((4 * b, b)), random.random(4 * b))
                for a, b in pairwise(hidden)
            ]
            first, *_, last = layers(features.local_width, *hidden, inventory.classes)
            members.append(Recurrent(first, cells, last))
        else:
            members.append(layers(features.width, *hidden, inventory.classes))
    rule = COMBINERS.get(options.combiner or "", COMBINERS["ahp"]).rule
    fusion = Fusion.fixed(rule, random.random(len(members)))
    system = SpeechSystem(inventory.labels, inventory.silence_labels, features, members, fusion)
    names = [plan.name(index) for index in range(len(members))]
    metadata = describe(names, fusion, [0.0011] * len(inventory.labels), 10, options)
    sample = random.random((2, features.width)) if plan.int8 else None
    return draft_speech(system, sample, metadata, list)
