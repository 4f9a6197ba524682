"""What a file that listens for phrases adds to a speech model, and the model without it."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

from edgecombo_runtime.engines import ENGINES, open_engine

if TYPE_CHECKING:
    from edgecombo_runtime.speech.model import SpeechModel

STAGE, STATE_PREFIX = "words", "state_words"

_PLAIN: "WeakKeyDictionary[SpeechModel, SpeechModel]" = WeakKeyDictionary()


def without_words(model: "SpeechModel") -> "SpeechModel":
    """The model less its search, which Python does in a tenth of the graph's time."""
    if "words" not in model.metadata or model.engine.name not in ENGINES:
        return model
    if model not in _PLAIN:
        from edgecombo_runtime.engines.schema import parse_model

        parsed, metadata = parse_model(model.engine.data), dict(model.metadata)
        graph = parsed.graph
        added = {n for node in graph.node if node.name.startswith(f"{STAGE}_") for n in node.output}
        nodes = [node for node in graph.node if added.isdisjoint(node.output)]
        unread = names_read(graph.node) - names_read(nodes)
        for items, kept in (
            (graph.node, nodes),
            (graph.initializer, [t for t in graph.initializer if t.name not in unread]),
            (graph.input, [port for port in graph.input if STATE_PREFIX not in port.name]),
            (graph.output, [port for port in graph.output if port.name not in added]),
        ):
            del items[:]
            items.extend(kept)
        del metadata["words"]
        metadata["state"] = {n: s for n, s in metadata["state"].items() if STATE_PREFIX not in n}
        engine = open_engine(parsed.SerializeToString(), model.engine.name)
        _PLAIN[model] = type(model)(engine, metadata)
    return _PLAIN[model]


def names_read(nodes: Iterable[Any]) -> set[str]:
    """The names that these nodes read, those in their bodies too."""
    names = {name for node in nodes for name in node.input}
    return names.union(*(names_read(part.g.node) for node in nodes for part in node.attribute))
