"""Changes to a trained model's weights that need no training."""

from dataclasses import replace

import numpy as np

from edgecombo.speech.dataset import Dataset
from edgecombo.speech.teacher import class_graph, columns_in
from edgecombo_export.layers import Layer, Network
from edgecombo_export.speech.features import LOOK_AHEAD_HOPS
from edgecombo_export.speech.model import AcousticModel
from edgecombo_runtime.arrays import Array


def with_new_labels(base: AcousticModel, clips: Dataset) -> AcousticModel:
    """A new label starts as a blend of the classes that the model hears in it, a little behind."""
    label_set, graph = clips.label_set, class_graph(base)
    new = range(len(base.labels), len(label_set.labels))
    if not new:
        return base
    blend = np.zeros((base.classes, label_set.classes))
    for utterance in clips.utterances:
        if (is_new := np.isin(utterance.truth, new)).any():
            heard = graph(utterance.fine)[LOOK_AHEAD_HOPS:]
            np.add.at(blend.T, utterance.truth[is_new], heard[is_new])
    blend /= blend.sum(axis=0) + 1e-9
    columns, behind = columns_in(label_set, base), np.ones(label_set.classes)
    blend[:, columns], behind[columns] = np.eye(base.classes), 0
    members = []
    for member in base.members:
        *hidden, last = member.layers
        last = Layer((last.weights @ blend).astype("f4"), (last.bias @ blend - behind).astype("f4"))
        members.append(replace(member, layers=[*hidden, last]))
    priors = base.metadata["priors"]
    priors = [*priors, *[float(f"{np.median(priors):.2g}")] * len(new)]
    return replace(
        base,
        labels=label_set.labels,
        silence_labels=label_set.silence_labels,
        members=members,
        metadata={**base.metadata, "priors": priors},
    )


def blended(learned: AcousticModel, before: AcousticModel, share: float) -> AcousticModel:
    """With dense layers that lie this share of the way from `before` to `learned`."""
    networks: dict[str, Network] = {}
    before.with_networks(networks.setdefault)

    def mixed(new: Array, old: Array) -> Array:
        return np.asarray(old + share * (new - old))

    def blend(name: str, network: Network) -> Network:
        return [
            Layer(mixed(new.weights, old.weights), mixed(new.bias, old.bias), new.activation)
            for new, old in zip(network, networks[name], strict=True)
        ]

    return learned.with_networks(blend)
