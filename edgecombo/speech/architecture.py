"""How many members, how wide and at what precision: settled before training, by counted cost."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from edgecombo.budget.fitting import widest
from edgecombo.data.corpus import Corpus
from edgecombo.ensemble.fusion import COMBINERS, COMMITTEES, Fusion
from edgecombo.options import Options
from edgecombo.speech.online_vtln import gate_width
from edgecombo.speech.utterances import HOPS_A_SECOND, LabelSet
from edgecombo_export.draft import Draft
from edgecombo_export.layers import Layer
from edgecombo_export.speech.features import Features
from edgecombo_export.speech.frontend import CHANNELS
from edgecombo_export.speech.lstm import Cell, Recurrent, Stage
from edgecombo_export.speech.memory import Memory
from edgecombo_export.speech.tracker import Tracker
from edgecombo_export.speech.writer import SpeechSystem, draft_speech
from edgecombo_runtime.errors import BudgetError, InputError

# The delays of the bands' memory. The last tap, a mean over about a second, tells of the level,
# the microphone and the voice. It is shown and not subtracted, which would erase a held sound.
DELAYS = (1.5, 2, 3, 4, 100)
DELAYS_WHEN_NARROW = (3, 6, 100)
NARROW = 40
# By the number of stages: each one's hidden layers as shares of the plan's width, and its delays.
ENCODERS = {
    0: (),
    1: (((1.0, 1.0), (2, 4, 8, 14)),),
    2: (((1.3,), (2, 3, 4)), ((1.3,), (3, 6, 10, 15))),
    3: (((1.4,), (2, 3)), ((1.4,), (3, 5, 8)), ((1.4,), (3, 8, 16))),
}
CODES_SHARE, CODES = 0.31, (10, 56)
# MLP members take these hidden widths in turn, and so differ.
MEMBER_SHARES = (0.9, 1.0, 0.75)
LSTM_SHAPE = (1.6, 1.4, 0.45, 0.55, 2.0)
WIDTHS = (*range(8, 64), *range(64, 513, 4))
# Members, the encoder's stages, and the width below which the next row does better.
LAYOUTS = ((3, 1, 64), (2, 1, 48), (1, 1, 16), (1, 0, 0))
# Unless a size is asked for, a model stops here: the next points of accuracy cost time.
LEAN_WIDTH = 128
# These come first where a size is asked for, if the corpus is large enough to gain from them.
DEEP_LAYOUTS = ((3, 3, 128), (2, 2, 96), (1, 2, 48))
LEAST_FRAMES_FOR_DEPTH = 100_000
LEAST_LABELLED_SECONDS = 0.5
COMMITTEE_ROUNDS = 3


@dataclass(frozen=True)
class Architecture:
    kinds: tuple[str, ...]
    width: int
    stages: int
    int8: bool

    @property
    def delays(self) -> tuple[float, ...]:
        return DELAYS_WHEN_NARROW if self.width < NARROW else DELAYS

    @property
    def tracker_width(self) -> int:
        return int(np.clip(self.width // 3, 6, 48))

    @property
    def encoder(self) -> list[tuple[tuple[int, ...], Memory]]:
        codes = int(np.clip(self._scaled([CODES_SHARE])[0], *CODES))
        stages = ENCODERS[self.stages if "mlp" in self.kinds else 0]
        return [(self._scaled(shape), Memory(codes, delays)) for shape, delays in stages]

    def hidden(self, index: int) -> tuple[int, ...]:
        if self.kinds[index] == "lstm":
            return self._scaled(LSTM_SHAPE)
        return self._scaled([MEMBER_SHARES[self.kinds[:index].count("mlp") % len(MEMBER_SHARES)]])

    def name(self, index: int) -> str:
        return f"{index + 1}: {self.kinds[index]} {'x'.join(map(str, self.hidden(index)))}"

    def _scaled(self, shape: Sequence[float]) -> tuple[int, ...]:
        # Integer kernels work four inputs at a time.
        step = 4 if self.width >= 48 else 1
        return tuple(max(round(self.width * share / step) * step, 4) for share in shape)


def choose_architecture(label_set: LabelSet, corpus: Corpus, options: Options) -> Architecture:
    """The first layout that the budget allows at a useful width; else `BudgetError`."""
    seconds = sum(s.end_s - s.start_s for r in corpus.recordings for s in r.segments)
    if seconds < LEAST_LABELLED_SECONDS:
        raise InputError(f"only {seconds:.2f} s of the audio is labelled: too little to learn from")
    labelled_frames = seconds * HOPS_A_SECOND
    # Wider members than this would only learn the corpus by heart.
    useful = max(0.6 * labelled_frames**0.5, 48)
    is_lean = not (options.fill_budget or "lstm" in (options.members or ()))
    is_deep = not is_lean and labelled_frames >= LEAST_FRAMES_FOR_DEPTH
    widths = [
        width for width in WIDTHS if width <= (min(useful, LEAN_WIDTH) if is_lean else useful)
    ]
    named = options.members or ()
    if options.combiner in COMMITTEES and len(named) == 1:
        named *= COMMITTEE_ROUNDS
    for count, stages, least in DEEP_LAYOUTS + LAYOUTS if is_deep else LAYOUTS:
        plan = Architecture(named or ("mlp",) * count, 0, stages, options.precision != "float32")

        def sketch_at(width: int, plan: Architecture = plan) -> Draft:
            return sketch(replace(plan, width=width), label_set, options)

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


def sketch(plan: Architecture, label_set: LabelSet, options: Options) -> Draft:
    """The file that the plan would give, with random weights."""
    random = np.random.default_rng(0)

    def layers(*widths: int) -> list[Layer]:
        made = [Layer(random.random((a, b)), random.random(b), "relu") for a, b in pairwise(widths)]
        return [*made[:-1], replace(made[-1], activation="identity")]

    features = Features(plan.delays, concat=options.vtln == "concat")
    if options.vtln != "off":
        regressor, gate = (
            layers(CHANNELS, width, 1)
            for width in (plan.tracker_width, gate_width(plan.tracker_width))
        )
        features = replace(features, tracker=Tracker(regressor, gate, options.warp_shape))
    encoder, encoded = [], features.width
    for hidden, memory in plan.encoder:
        encoder.append(Stage(layers(encoded, *hidden, memory.channels), memory))
        encoded = memory.width
    members: list[list[Layer] | Recurrent] = []
    for index, kind in enumerate(plan.kinds):
        if kind == "lstm":
            *first, inputs, units, last = plan.hidden(index)
            cell = Cell(*(random.random((4 * units, *rest)) for rest in ([inputs], [units], [])))
            stage = Stage(layers(features.width, *first, inputs), cell)
            members.append(Recurrent(stage, layers(units, last, label_set.classes)))
        else:
            members.append(layers(encoded, *plan.hidden(index), label_set.classes))
    rule = COMBINERS.get(options.combiner or "", COMBINERS["ahp"]).rule
    fusion = Fusion.fixed(rule, random.random(len(members)))
    system = SpeechSystem(
        label_set.labels, label_set.silence_labels, features, encoder, members, fusion
    )
    names = [plan.name(index) for index in range(len(members))]
    metadata = describe(names, fusion, [0.0011] * len(label_set.labels), 10, options)
    sample = random.random((2, features.width)) if plan.int8 else None
    return draft_speech(system, sample, metadata, list)
