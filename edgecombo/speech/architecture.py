"""How many members, how wide and at what precision: settled before training, by counted cost."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from edgecombo.budget.fitting import widest
from edgecombo.ensemble.backprop import MLP
from edgecombo.ensemble.fusion import COMBINERS, COMMITTEES
from edgecombo.options import Options
from edgecombo.speech.augmentation import LEAST_BANDWIDTH_HZ
from edgecombo.speech.online_vtln import initial_tracker
from edgecombo.speech.utterances import HOPS_A_SECOND, LabelSet
from edgecombo_export.draft import Draft
from edgecombo_export.layers import Layer
from edgecombo_export.speech.features import Features
from edgecombo_export.speech.lstm import Lstm
from edgecombo_export.speech.memory import Memory
from edgecombo_export.speech.model import AcousticModel, Member, Stage
from edgecombo_export.speech.quantisation import quantise
from edgecombo_export.speech.writer import draft_speech
from edgecombo_runtime.errors import BudgetError, InputError

KINDS = ("mlp", "lstm")
MAX_MEMBERS = 50
# The delays of the bands' memory. The last tap, a mean over about a second, tells of the level,
# the microphone and the voice. It is shown and not subtracted, which would erase a held sound.
DELAYS = (1, 1, 1.5, 2.5, 100)
DELAYS_WHEN_NARROW = (3, 6, 100)
NARROW = 40
# By the number of stages: each one's hidden layers as shares of the plan's width, and its delays.
ENCODERS = {
    0: (),
    1: (((1.0, 1.0), (2, 4, 8, 14)),),
    2: (((1.3,), (2, 3, 4)), ((1.3,), (3, 6, 10, 15))),
    3: (((1.4,), (2, 3)), ((1.4,), (3, 5, 8)), ((1.4,), (3, 8, 16))),
    4: (((1.2,), (1.5, 2.5)), ((1.2,), (2, 4)), ((1.2,), (3, 7)), ((1.2,), (3, 8, 16))),
}
CODES_SHARE, CODES = 0.33, (10, 96)
# MLP members take these hidden widths in turn, and so differ.
MEMBER_SHARES = (1.1, 0.85, 0.7)
LSTM_SHAPE = (1.6, 1.4, 0.45, 0.55, 2.0)
WIDTHS = (*range(8, 64), *range(64, 513, 4))
# Members, the encoder's stages, and the width below which the next row does better.
LAYOUTS = ((3, 1, 64), (2, 1, 48), (1, 1, 16), (1, 0, 0))
# Unless a size is asked for, a model stops here: the next points of accuracy cost time.
LEAN_WIDTH = 128
# These come first where a size is asked for, if the corpus is large enough to gain from them.
# There, further members gain little or nothing over the same bytes in the encoder.
DEEP_LAYOUTS = ((1, 4, 160), (1, 3, 80), (1, 2, 48))
LEAST_FRAMES_FOR_DEPTH = 100_000
LEAST_LABELLED_SECONDS = 0.5
COMMITTEE_ROUNDS = 3


@dataclass(frozen=True)
class Architecture:
    """The members' kinds, the encoder's number of stages, and a width that scales every layer."""

    kinds: tuple[str, ...]
    width: int
    stages: int

    @property
    def tracker_width(self) -> int:
        return int(np.clip(self.width // 3, 6, 48))

    def initial_model(
        self, label_set: LabelSet, options: Options, random: np.random.Generator
    ) -> AcousticModel:
        """With random weights: the model that is priced, and then trained."""

        def dense(*widths: int) -> list[Layer]:
            return MLP(widths, random).layers()

        tracker = None
        if options.vtln != "off":
            tracker = initial_tracker(self.tracker_width, options.warp_shape, random)
        delays = DELAYS_WHEN_NARROW if self.width < NARROW else DELAYS
        features = Features(delays, tracker, options.vtln == "concat")
        codes = int(np.clip(self._scaled([CODES_SHARE])[0], *CODES))
        encoder, encoded = [], features.width
        for shape, lags in ENCODERS[self.stages if "mlp" in self.kinds else 0]:
            encoder.append(Stage(dense(encoded, *self._scaled(shape), codes), Memory(codes, lags)))
            encoded = encoder[-1].memory.width
        members = []
        for index, kind in enumerate(self.kinds):
            share = MEMBER_SHARES[self.kinds[:index].count("mlp") % len(MEMBER_SHARES)]
            hidden = self._scaled(LSTM_SHAPE if kind == "lstm" else [share])
            name = f"{index + 1}: {kind} {'x'.join(map(str, hidden))}"
            if kind == "lstm":
                *first, inputs, units, last = hidden
                from_input, from_state = (dense(n, 4 * units)[0].weights.T for n in (inputs, units))
                lstm = Lstm(from_input, from_state, np.zeros(4 * units, np.float32))
                stage = Stage(dense(features.width, *first, inputs), lstm)
                members.append(Member(name, dense(units, last, label_set.classes), stage))
            else:
                members.append(Member(name, dense(encoded, *hidden, label_set.classes)))
        rule = COMBINERS.get(options.combiner or "", COMBINERS["ahp"]).rule
        labels = label_set.labels, label_set.silence_labels
        return AcousticModel(*labels, features, encoder, members, rule)

    def draft(self, label_set: LabelSet, options: Options) -> Draft:
        """A file of the size and cost that the trained one will have."""
        random = np.random.default_rng(0)
        model = self.initial_model(label_set, options, random)
        members = [replace(member, weight=random.random()) for member in model.members]
        metadata = training_metadata([0.0011] * len(model.labels), 10, options)
        model = replace(model, members=members, metadata=metadata)
        if options.precision != "float32":
            model = quantise(model, random.random((2, model.features.width)))
        return draft_speech(model)

    def _scaled(self, shape: Sequence[float]) -> tuple[int, ...]:
        # Integer kernels work four inputs at a time.
        step = 4 if self.width >= 48 else 1
        return tuple(max(round(self.width * share / step) * step, 4) for share in shape)


def check_kinds(kinds: Sequence[str]) -> None:
    if unknown := [kind for kind in kinds if kind not in KINDS]:
        raise InputError(f"a speech model's members are {' and '.join(KINDS)}, not {unknown[0]!r}")
    if len(kinds) > MAX_MEMBERS:
        raise InputError(f"a speech model has at most {MAX_MEMBERS} members, not {len(kinds)}")


def choose_architecture(label_set: LabelSet, seconds: float, options: Options) -> Architecture:
    """The first layout that the budget allows at a useful width; else `BudgetError`.

    `seconds` is the length of the labelled audio.
    """
    if seconds < LEAST_LABELLED_SECONDS:
        raise InputError(f"only {seconds:.2f} s of the audio is labelled: too little to learn from")
    frames = seconds * HOPS_A_SECOND
    # Wider members than this would only learn the corpus by heart.
    useful = max(0.6 * frames**0.5, 48)
    is_lean = not (options.fill_budget or "lstm" in (options.members or ()))
    is_deep = not is_lean and frames >= LEAST_FRAMES_FOR_DEPTH
    widths = [
        width for width in WIDTHS if width <= (min(useful, LEAN_WIDTH) if is_lean else useful)
    ]
    named = options.members or ()
    if options.combiner in COMMITTEES and len(named) == 1:
        named *= COMMITTEE_ROUNDS
    for count, stages, least in DEEP_LAYOUTS + LAYOUTS if is_deep else LAYOUTS:
        layout = Architecture(named or ("mlp",) * count, 0, stages)

        def draft_at(width: int, layout: Architecture = layout) -> Draft:
            return replace(layout, width=width).draft(label_set, options)

        try:
            wide_enough = [width for width in widths if width >= min(least, widths[-1])]
            return replace(layout, width=widest(draft_at, wide_enough, options.budget))
        except BudgetError:
            if not least:
                raise
    raise AssertionError("the last layout takes any width")


def training_metadata(
    priors: Sequence[float], segment_hops: int, options: Options
) -> dict[str, object]:
    """The part of the file's metadata that comes from the corpus and the options."""
    return {
        "combiner": options.combiner or "ahp",
        "priors": [float(f"{prior:.2g}") for prior in priors],
        "segment_hops": segment_hops,
        "min_bandwidth_hz": LEAST_BANDWIDTH_HZ,
    }
