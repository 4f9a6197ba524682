"""What each ingredient adds, on held-out training speakers; and the cost of a larger corpus.

python benchmarks/speech_ingredients.py [scale]
"""

import resource
import sys
import time
from dataclasses import replace

import numpy as np

from edgecombo.options import Options
from edgecombo.speech.augmentation import Augmentation
from edgecombo.speech.training import prepare, train_on
from edgecombo_export.speech.features import Features
from speech_accuracy import corpus_of

PLAIN = Augmentation(0, 0, 0, (0, 0), 0, 0, 0, holds_a_minute=0, cut_share=0, noises_a_minute=0)


def ingredients():
    """One member, with one thing left out at a time."""
    options = Options(jobs=1)
    learner, split, _ = prepare(corpus_of("speechocean", "train"), options)
    learner = replace(learner, plan=replace(learner.plan, kinds=("mlp",)))
    plan, tracker = learner.plan, learner.tracker()
    whole = Features(plan.delays, tracker)
    no_encoder = replace(learner, plan=replace(plan, stages=0))
    plain = replace(learner, dataset=replace(learner.dataset, augmentation=PLAIN))
    trials = {
        "everything": (learner, whole),
        "no encoder": (no_encoder, Features((1.5, 2, 3, 4, 6, 8, 100), tracker)),
        "no RT-VTLN": (learner, Features(plan.delays)),
        "no running mean": (learner, Features(plan.delays[:-1], tracker)),
        "no augmentation": (plain, whole),
    }
    print(f"| on {split.description} | frames | speech frames |")
    for name, (own, features) in trials.items():
        answers, truth = own.panel(features).labelled(split.held, own.dataset)
        right = answers[0].argmax(axis=1) == truth
        speech = right[truth != own.dataset.label_set.background]
        print(f"| {name} | {100 * np.mean(right):.1f} | {100 * np.mean(speech):.1f} |", flush=True)


def scale():
    """Ten copies of `speechocean`, each with speakers of its own, at a tenth of the effort."""
    corpus = corpus_of("speechocean", "train")
    for copies in (1, 10):
        recordings = [
            replace(recording, speaker=f"{recording.speaker}-{copy}")
            for copy in range(copies)
            for recording in corpus.recordings
        ]
        start = time.process_time()
        train_on(replace(corpus, recordings=recordings), Options(effort=0.1))
        peak_mb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000
        print(f"{copies} x: {time.process_time() - start:.0f} s of CPU, peak {peak_mb:.0f} MB")


if __name__ == "__main__":
    scale() if "scale" in sys.argv[1:] else ingredients()
