"""A speech model that hears what a test tells it to: each hop's first samples are its answer."""

import numpy as np

from edgecombo_export.draft import Draft
from edgecombo_export.graph import Graph
from edgecombo_runtime import Lexicon

PHONES = (*Lexicon.english().phones, "sil")


def scripted_draft(labels=PHONES, segment_hops=8):
    """Where `labels` has no sil, the sample after them is for background."""
    graph, has_silence = Graph(), "sil" in labels
    audio = graph.input("audio", ["hops", 160])
    chances = audio.slice(0, len(labels) + (not has_silence), axis=1).op("Abs")
    chances = chances + np.append(np.full(len(labels) - has_silence, 1e-9), 1e-5)
    chances = chances / chances.op("ReduceSum", [1])
    sounds = chances.slice(0, len(labels) - has_silence, axis=1)
    activity = sounds.op("ReduceSum", [1])
    outputs = chances if has_silence else sounds / activity, activity * 0.0 + 1.0, activity * 1.0
    for name, value in zip(("probabilities", "warp", "activity"), outputs, strict=True):
        graph.output(name, value, ["hops", len(labels) if name == "probabilities" else 1])
    metadata = {
        "kind": "speech",
        "labels": list(labels),
        "silence_labels": ["sil"] * has_silence,
        "priors": [0.3 if label == "sil" else 0.7 / len(labels) for label in labels],
        "segment_hops": segment_hops,
        "sample_rate": 16000,
        "hop_samples": 160,
        "look_ahead_hops": 0,
        "state": {},
        "precision": "float32",
    }
    return Draft(graph, metadata, lambda model: None)


def say(script, labels=PHONES, hops=8, seed=0):
    """In `script`, "sh" is that sound for `hops`, "sh:20" for 20 hops, and "sh/s" either."""
    names, rows = list(dict.fromkeys([*labels, "sil"])), []
    for item in script.split():
        sounds, _, count = item.partition(":")
        row = np.zeros(160)
        row[[names.index(sound) for sound in sounds.split("/")]] = 0.5
        rows += [row] * int(count or hops)
    audio = np.array(rows)
    audio[:, : len(names)] += np.random.default_rng(seed).uniform(0, 5e-4, (len(rows), len(names)))
    return audio.astype(np.float32).ravel()


def babble(seed, sounds, count):
    """These sounds at random, blurred by one another."""
    random = np.random.default_rng(seed)
    script = " ".join(f"{random.choice(sounds)}:{random.integers(3, 14)}" for _ in range(count))
    audio = say(script, seed=seed).reshape(-1, 160)
    columns = [PHONES.index(sound) for sound in sounds]
    audio[:, columns] += 0.1 * random.random((len(audio), len(columns))) ** 4
    return audio.ravel()
