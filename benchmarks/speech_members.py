"""Whether further members earn their bytes: ensembles and one member, at the same total size.

python benchmarks/speech_members.py CORPUS [--speakers FILE] [--noise FOLDER] [--rooms FOLDER]

Half of the held-out utterances set AHP's weights, by condition, and the other half are scored.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from edgecombo.data.corpus import read_corpus
from edgecombo.ensemble.fusion import fit_fusion
from edgecombo.options import Options
from edgecombo.speech.architecture import Architecture
from edgecombo.speech.augmentation import UNCHANGED, conditions
from edgecombo.speech.graphs import FineGraph
from edgecombo.speech.network import SpeechNetwork
from edgecombo.speech.online_vtln import fit_tracker
from edgecombo.speech.trainer import Trainer
from edgecombo.speech.training import prepare

FRAMES = 4_000_000
NO_PLACE = {"room_share": 0, "narrow_share": 0, "steady_share": 0, "other_share": 0}
SPECIALTIES = [NO_PLACE, NO_PLACE | {"room_share": 0.7, "narrow_share": 0.4}, {"other_share": 0.9}]


def candidates(dataset):
    """Each is a list of models, all of whose members are fused."""
    random = np.random.default_rng(0)
    trainer = Trainer(FRAMES, random, jobs=1)
    tracker = fit_tracker(32, "piecewise", dataset, trainer)

    def trained(members, width, data=dataset, slower=1):
        architecture = Architecture(("mlp",) * members, width, 3)
        model = architecture.initial_model(dataset.label_set, Options(), random)
        encoder = [
            stage._replace(
                memory=replace(stage.memory, delays=tuple(slower * d for d in stage.memory.delays))
            )
            for stage in model.encoder
        ]
        model = replace(model, features=replace(model.features, tracker=tracker), encoder=encoder)
        return trainer.fit("", model, data)

    def in_condition(changes):
        return replace(dataset, augmentation=replace(dataset.augmentation, **changes))

    yield "One member", [trained(1, 96)]
    shared = trained(3, 84)
    yield "Three on one encoder", [shared]
    brief = replace(trainer, frames=FRAMES // 8, learning_rate=0.002)
    yield (
        "... each then taught one condition",
        [
            brief.fit("", replace(shared, members=[member]), in_condition(own), train_encoder=False)
            for member, own in zip(shared.members, SPECIALTIES, strict=True)
        ],
    )
    yield (
        "Two with their own encoders, time scales and conditions",
        [
            trained(1, 64, in_condition({"other_share": 0.1}), slower=0.6),
            trained(1, 64, in_condition({"other_share": 0.7}), slower=1.5),
        ],
    )


def weight_count(models):
    networks = {}
    for model in models:
        model.with_networks(lambda _, layers: networks.setdefault(id(layers), layers))
    return sum(layer.weights.size for layers in networks.values() for layer in layers)


def answers(models, examples):
    """(members, frames, classes)."""
    features, networks = FineGraph(models[0].features), list(map(SpeechNetwork, models))
    rows = (features(example.fine) for example in examples)
    return np.hstack([np.vstack([n.probabilities(each) for n in networks]) for each in rows])


def compare(split, dataset):
    random, places = np.random.default_rng(0), conditions(dataset.augmentation.noises)
    places = {"as recorded": UNCHANGED, **places}
    examples, place_of, is_scored = [], [], []
    for place, change in places.items():
        for index, utterance in enumerate(split.held):
            examples.append(change.played(utterance, np.arange(len(utterance.truth)), random))
            place_of += [place] * len(utterance.truth)
            is_scored += [index % 2] * len(utterance.truth)
    place_of, is_scored = np.array(place_of), np.array(is_scored, bool)
    truth = np.concatenate([example.truth for example in examples])
    is_speech = np.concatenate([example.sounding for example in examples])
    weighs = ~is_scored & (truth >= 0)
    print("| Speech frames right | Weights |", " | ".join(places), "| Mean |")
    for name, models in candidates(replace(dataset, utterances=split.training)):
        members = answers(models, examples)
        fusion = fit_fusion(members[:, weighs], truth[weighs], groups=place_of[weighs])
        right = fusion(members).argmax(axis=1) == truth
        shares = [100 * right[is_scored & is_speech & (place_of == p)].mean() for p in places]
        cells = " | ".join(f"{share:.1f}" for share in (*shares, np.mean(shares)))
        print(f"| {name} | {weight_count(models):,} | {cells} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("corpus", "--speakers", "--noise", "--rooms"):
        parser.add_argument(name, type=Path)
    given = parser.parse_args()
    corpus = read_corpus(given.corpus, speakers=given.speakers)
    with threadpool_limits(1):
        _, split, dataset, _ = prepare(corpus, Options(noise=given.noise, rooms=given.rooms))
        compare(split, dataset)


if __name__ == "__main__":
    main()
