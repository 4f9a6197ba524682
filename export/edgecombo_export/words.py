"""A speech file that also spots phrases, chooses among them, and scores their sounds."""

from typing import Any

import numpy as np
import onnx

from edgecombo_export.draft import Draft
from edgecombo_export.graph import Graph, Value
from edgecombo_export.phrase_search import GraphNumpy, Loop, SearchStep, add_columns, take
from edgecombo_export.speech.state import state_ports
from edgecombo_runtime.errors import ExportError, InputError
from edgecombo_runtime.loader import load_bytes
from edgecombo_runtime.speech.model import SpeechModel
from edgecombo_runtime.speech.peaks import SETTLE_FRAMES, Peaks, due, track, unbeaten
from edgecombo_runtime.speech.phrasegraph import Chain, Rules, build_graph
from edgecombo_runtime.speech.phrases import Phrases, Texts
from edgecombo_runtime.speech.phrasesearch import PhraseSearch, unpacked
from edgecombo_runtime.speech.reading import Pronouncing
from edgecombo_runtime.speech.scorer import PASS_MARK
from edgecombo_runtime.speech.segments import SHORTEST_FRAMES
from edgecombo_runtime.speech.stream import Frames
from edgecombo_runtime.speech.wordsfile import STAGE, names_read, without_words

OUTPUTS = ("spotted", "spotted_hops", "phrase_scores", "choice_scores", "sound_scores")
# A plain alignment, in which every frame belongs to one sound and counts the same.
SOUNDS = Rules(SHORTEST_FRAMES, 1.0, 1.0, outside=1.0, most_outside=200.0, blurred=False)
MAX_PHRASES, MAX_STATE_CELLS = 500, 4_000_000
TOLERANCE_NATS = 0.02


class Opened(Graph):
    """A file's graph, to which more may be added."""

    def __init__(self, data: bytes) -> None:
        super().__init__()
        graph = onnx.load_model_from_string(data).graph
        read = names_read(graph.node)
        self._taken = read.union(*(node.output for node in graph.node))
        self.nodes, self.inputs, self._outputs = [*graph.node], [*graph.input], [*graph.output]
        self.constants = {each.name: each for each in graph.initializer if each.name in read}
        self._stored = [each for each in graph.initializer if each.name not in read]

    def fresh_name(self) -> str:
        while (name := super().fresh_name()) in self._taken:
            pass
        return name


def add_words(
    model_bytes: bytes,
    phrases: Texts,
    *,
    pronunciations: Pronouncing = None,
    sensitivity: float | None = None,
) -> Draft[SpeechModel]:
    """The speech model of `model_bytes`, with the outputs that docs/words.md describes.

    They replace any phrases that it has. The draft's `metadata["words"]["notes"]` names those
    that are too short to be safe.
    """
    model = load_bytes(model_bytes)
    if not isinstance(model, SpeechModel):
        raise InputError(f"phrases need a speech model, not a {model.kind} model")
    known = Phrases(model, phrases, pronunciations, sensitivity)
    if len(known.texts) > MAX_PHRASES:
        raise InputError(f"a file may listen for {MAX_PHRASES} phrases, not {len(known.texts):,}")
    plain = without_words(model)
    graph = Opened(plain.engine.data)
    with graph.stage(STAGE):
        _add_outputs(graph, known)
    description = known.description()
    description |= {
        "thresholds": known.scores(known.spotting_thresholds).tolist(),
        "choice_thresholds": known.scores(known.choosing_thresholds).tolist(),
        "sounds": [
            [label for word in words for phones in word for label in phones]
            for words in description["pronunciations"]
        ],
        "pass_mark": PASS_MARK,
        "settle_hops": SETTLE_FRAMES,
        "notes": known.notes,
        "outputs": list(OUTPUTS),
    }
    states = state_ports(graph) | plain.metadata["state"]
    metadata: dict[str, Any] = model.metadata | {"state": states, "words": description}
    return Draft(graph, metadata, _verify, version=2)


def _add_outputs(graph: Graph, phrases: Phrases) -> None:
    curve, count = phrases.curve, len(phrases.texts)
    labels = len(curve.offsets)
    sounds_graph = build_graph(list(map(Chain, phrases.words)), SOUNDS, labels)
    widest = sounds_graph.sounds.max() + 1
    if SOUNDS.span * len(sounds_graph.first_row) * widest > MAX_STATE_CELLS:
        raise InputError("these phrases are too many and too long for one file")

    loop = Loop(graph)
    frames = add_columns(Value(graph, "probabilities"), Value(graph, "activity"), curve)
    columns, doubt = map(loop.row_of, frames)
    spotting, choosing, aligning = (
        SearchStep(loop, name, searched, columns, doubt, labels + 3)
        for name, searched in (
            ("spot", phrases.spotting_graph()),
            ("choice", phrases.choosing_graph()),
            ("sound", sounds_graph),
        )
    )
    spotted, hops = _add_peaks(loop, spotting, phrases)
    sounds = [[c for word in words for phones in word for c in phones] for words in phrases.words]
    places = [row * widest + place for row, own in enumerate(sounds) for place in range(len(own))]
    means = take(aligning.mean_shortfalls().reshape(-1), places)
    spotted, hops, running, choice, means = loop.close(
        [spotted, hops, spotting.totals, choosing.totals, means]
    )

    def score(totals: Value) -> Value:
        return (totals / phrases.lengths.astype(np.float32)).op("Exp")

    best = score(spotted + (phrases.spotting_thresholds - 1))
    own = np.concatenate(sounds)
    judged = ((means + (1 - curve.passes[own])) * curve.slopes[own]).op("Sigmoid")
    rows = [
        spotted.op("Greater", 0.0).op("Where", best, 0.0),
        hops,
        score(running),
        score(choice),
        means.op("Less", 0.0).op("Where", judged, -1.0),
    ]
    for name, value, size in zip(OUTPUTS, rows, [count] * 4 + [len(own)], strict=True):
        graph.output(name, value, ["hops", size])


def _add_peaks(loop: Loop, spotting: SearchStep, phrases: Phrases) -> tuple[Value, Value]:
    """The height and the length of each phrase that is reported at this hop, or 0."""
    xp, names = GraphNumpy(loop), [f"peak_{field}" for field in Peaks._fields]
    peaks = Peaks(*(loop.state(name, len(phrases.texts)) for name in names))
    heights = spotting.totals + (1 - phrases.spotting_thresholds)
    peaks = track(xp, peaks, heights, spotting.lengths())
    for name, value in zip(names, peaks, strict=True):
        loop.keep(name, value)
    reported = xp.logical_and(due(xp, peaks), unbeaten(xp, peaks, phrases.lifts))
    return xp.where(reported, peaks.height, 0.0), xp.where(reported, peaks.start - peaks.end, 0.0)


def _verify(model: SpeechModel) -> None:
    """The file's search must agree with the runtime's, on whatever it hears in changing noise."""
    random = np.random.default_rng(0)
    tones = np.sin(np.cumsum(np.repeat(random.uniform(0.03, 0.6, (3, 20)), 1600, 1), 1)).sum(0)
    audio = 0.1 * (tones + random.normal(0, 0.3, len(tones))).astype(np.float32)
    feeds = {name: port.zeros() for name, port in model.engine.inputs.items()}
    feeds["audio"] = audio.reshape(-1, model.hop_samples)
    given = dict(zip(model.engine.outputs, model.engine.run(feeds), strict=True))
    phrases = Phrases(model)
    frames = Frames(given["probabilities"], given["warp"][:, 0], given["activity"][:, 0])
    for name, graph in (
        ("phrase_scores", phrases.spotting_graph()),
        ("choice_scores", phrases.choosing_graph()),
    ):
        totals, _ = unpacked(PhraseSearch(graph).advance(phrases.curve.shortfalls(frames)))
        if not np.allclose(given[name], phrases.scores(totals), TOLERANCE_NATS, 1e-12):
            raise ExportError(f"the file's {name} differ from those of the runtime's search")
