"""Fresh training rows, made by the graph that the device will run."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from edgecombo.speech.augmentation import Augmentation, Example
from edgecombo.speech.shards import Shard
from edgecombo.speech.utterances import (
    HOPS_A_SECOND,
    UNLABELLED,
    LabelSet,
    Utterance,
    is_silence,
)
from edgecombo_export.graph import Graph
from edgecombo_export.speech.features import LOOK_AHEAD_HOPS, Features, add_features
from edgecombo_export.speech.frontend import CHANNELS
from edgecombo_export.speech.state import zero_state
from edgecombo_runtime.arrays import Array
from edgecombo_runtime.engines import open_engine
from edgecombo_runtime.speech.stream import SPEAKER_STATE

# A shard is shuffled as a whole. This bounds memory, whatever the size of the corpus.
SHARD_BYTES = 64_000_000
# Of training utterances, this share start from a warp carried over, which is this far off.
CARRIED_SHARE, CARRIED_SPREAD = 0.3, 0.04


@dataclass(frozen=True)
class Dataset:
    """What is learned from. `warps` are the off-line warps of the speakers who have one."""

    utterances: Sequence[Utterance]
    label_set: LabelSet
    warps: Mapping[str, float] = field(default_factory=dict)
    augmentation: Augmentation = field(default_factory=Augmentation)

    @property
    def frames(self) -> int:
        return sum(len(utterance.truth) for utterance in self.utterances)

    @cached_property
    def priors(self) -> list[float]:
        """Each label's share of the labelled frames."""
        truth = np.concatenate([utterance.truth for utterance in self.utterances])
        labels = len(self.label_set.labels)
        counts = np.bincount(truth[truth != UNLABELLED], minlength=labels)[:labels] + 1
        return list(counts / counts.sum())

    @cached_property
    def segment_hops(self) -> int:
        """The median length of a labelled sound, which the segment decoder goes by."""
        recordings = {id(u.recording): u.recording for u in self.utterances}.values()
        segments = (s for recording in recordings for s in recording.segments)
        seconds = [s.end_s - s.start_s for s in segments if not is_silence(s.label)]
        return max(round(HOPS_A_SECOND * float(np.median(seconds))), 1)

    def warp_of(self, utterance: Utterance) -> float:
        return self.warps.get(utterance.speaker or "", 1.0)

    def examples(self, random: np.random.Generator) -> Iterator[tuple[Example, float]]:
        """Endless augmented utterances, each with its ideal warp, and some steady noise."""
        while True:
            for index in random.permutation(len(self.utterances)):
                utterance = self.utterances[index]
                example = self.augmentation(utterance, self.priors, random)
                yield example, self.warp_of(utterance) / example.scale
                minutes = len(utterance.truth) / (60 * HOPS_A_SECOND)
                for _ in range(random.poisson(self.augmentation.noises_a_minute * minutes)):
                    yield self.augmentation.background(self.label_set.background, random), 1.0


class FineGraph:
    """A graph that starts at the fine bank, run on one utterance at a time."""

    def __init__(self) -> None:
        self.graph = Graph()
        self.fine = self.graph.input("fine", ["hops", CHANNELS])

    def open(self) -> None:
        self._engine = open_engine(self.graph.to_bytes())
        self._zeros = zero_state(self._engine)

    def run(self, fine: Array, warp: float = 1.0, carried: bool = False) -> dict[str, Array]:
        """`warp` is used if it is `carried` over to the tracker, or if the graph is given warps."""
        feeds = {"fine": fine, **self._zeros}
        if "given_warp" in self._engine.inputs:
            feeds["given_warp"] = np.full((len(fine), 1), warp, np.float32)
        if carried and SPEAKER_STATE in feeds:
            feeds[SPEAKER_STATE] = np.array([[[warp - 1, 1]]], np.float32)
        return dict(zip(self._engine.outputs, self._engine.run(feeds), strict=True))


class Feeder(FineGraph):
    """The rows that `features` describes."""

    def __init__(self, features: Features) -> None:
        super().__init__()
        self._width = features.width
        self.graph.output("rows", add_features(self.fine, features).rows, ["hops", features.width])
        self.open()

    def shards(self, dataset: Dataset, frames: int, random: np.random.Generator) -> Iterator[Shard]:
        """`frames` frames in all. A row's target is the class of the frame LOOK_AHEAD_HOPS ago."""
        examples = dataset.examples(random)
        capacity = SHARD_BYTES // (4 * self._width)
        count = max(-(-frames // capacity), 20)
        for index in range(count):
            parts, taken = [], 0
            while taken < frames / count:
                example, warp = next(examples)
                carried = random.random() < CARRIED_SHARE
                warp *= np.exp(random.normal(0, CARRIED_SPREAD))
                rows = self.run(example.fine, warp, carried)["rows"]
                truth = np.full(len(rows), UNLABELLED, np.int16)
                truth[LOOK_AHEAD_HOPS:] = example.truth
                parts.append((rows, truth, np.arange(len(rows)) == 0))
                taken += len(example.truth)
            rows, targets, firsts = map(np.concatenate, zip(*parts, strict=True))
            yield Shard(rows, targets, firsts, index / count, (index + 1) / count)
