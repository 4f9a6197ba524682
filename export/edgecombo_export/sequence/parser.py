"""Pattern parsers as a graph: from the patterns that matched a span to its fused probability."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from edgecombo_export.fusion import FittedFusion, add_rule
from edgecombo_export.graph import Graph
from edgecombo_runtime.arrays import Array
from edgecombo_runtime.sequence.patterns import Grammar

LEVELS = 256


@dataclass(frozen=True)
class Patterns:
    """One parser, as `PatternTrees` reads it. `levels` is each pattern's probability, a byte."""

    ids: Array
    questions: Array
    levels: Array

    @property
    def probabilities(self) -> Array:
        return np.asarray((self.levels + 0.5) / LEVELS)


def parser_graph(grammar: Grammar, members: Sequence[Patterns], fusion: FittedFusion) -> Graph:
    """Its output is "probabilities" (spans, 2): that a span is no phrase, and that it is one."""
    graph = Graph()
    for name, value in grammar._asdict().items():
        graph.store(name, value)
    sizes = [len(member.ids) for member in members]
    graph.store("pattern_starts", np.cumsum([0, *sizes[:-1]]))
    graph.store("ids", np.concatenate([member.ids for member in members]))
    graph.store("questions", np.concatenate([member.questions for member in members]))
    matched = graph.input("patterns", ["spans", len(members)], np.int32)
    with graph.stage("members"):
        levels = graph.constant(np.concatenate([member.levels for member in members]))
        yes = ((levels.cast(np.float32) + 0.5) / float(LEVELS)).reshape(-1, 1)
        scores = (1.0 - yes).op("Concat", yes, axis=1).op("Gather", matched)
    with graph.stage("fusion"):
        fused = add_rule(scores, fusion.rule, fusion.weights, 2)
    graph.output("probabilities", fused, ["spans", 2])
    return graph
