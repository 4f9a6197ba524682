"""How well scores tell right sounds from wrong ones, and how close alignments and segments lie.

    python benchmarks/practice_scores.py [--vowels MODEL] [--phones MODEL] [--split train]

Without `--vowels`, a model is first trained on hillenbrand's training speakers with defaults.
"""

import argparse
import tempfile
from collections import defaultdict
from pathlib import Path

import numpy as np
from sklearn.metrics import roc_auc_score

from edgecombo import export, train_speech
from edgecombo.data.corpus import read_corpus
from edgecombo_runtime import load
from edgecombo_runtime.speech.practice import align, classify, score
from edgecombo_runtime.speech.segments import find_segments
from timing import data_folder


def vowel_scores(model, recordings):
    """Each clip is scored against its own vowel, which is right, and each other, which is wrong."""
    for name in ("whole word", "vowel's span", "vowel cut out"):
        right, scores, named = [], [], []
        for recording in recordings:
            samples, (start_s, end_s, label) = recording.read(16000), recording.segments[0]
            if name == "vowel cut out":
                samples = samples[round(start_s * 16000) : round(end_s * 16000)]
            answer = classify(model, samples, span_s=(start_s, end_s) if "span" in name else None)
            right += [target == label for target in answer.probabilities]
            scores += answer.probabilities.values()
            named.append(answer.label == label)
        print(f"{name:14} AUC {roc_auc_score(right, scores):.4f}, named right {np.mean(named):.1%}")
    verdicts = defaultdict(list)
    for recording in recordings[::4]:
        samples, label = recording.read(16000), recording.segments[0].label
        for target in model.labels:
            if target not in model.silence_labels:
                verdicts[target == label].append(score(model, samples, target).ok)
    print(f"targets that pass: right {np.mean(verdicts[1]):.1%}, wrong {np.mean(verdicts[0]):.1%}")
    found = [[s.label for s in find_segments(model, each.read(16000))] for each in recordings]
    exact = [labels == [r.segments[0].label] for labels, r in zip(found, recordings, strict=True)]
    print(f"words decoded as their one vowel and nothing else: {np.mean(exact):.1%}")


def phone_scores(model, recordings):
    errors_s, edits, heard = defaultdict(list), [], []
    for recording in recordings:
        samples = recording.read(16000)
        given = [each for each in recording.segments if each.label != "sil"]
        labels = [each.label for each in given]
        phones = align(model, samples, labels)
        # A boundary between two phones counts once; beside a pause, each side counts.
        for index, (phone, segment) in enumerate(zip(phones, given, strict=True)):
            found = [phone.start_s - segment.start_s]
            if index + 1 == len(given) or given[index + 1].start_s > segment.end_s:
                found.append(phone.end_s - segment.end_s)
            errors_s["all"] += found
            errors_s[recording.group] += found
        heard += [phone.ok for phone in phones]
        edits.append(edit_distance(labels, [each.label for each in find_segments(model, samples)]))
    for group, errors in errors_s.items():
        within = ", ".join(
            f"{ms} ms {np.mean(np.abs(errors) <= ms / 1000 + 1e-9):.1%}" for ms in (20, 30, 50)
        )
        print(f"{group:6} {len(errors):6} boundaries within {within}")
    print(f"aligned phones that pass: {np.mean(heard):.1%}")
    print(f"phone error rate of free decoding: {sum(edits) / len(heard):.1%}")


def edit_distance(first, second):
    row = list(range(len(second) + 1))
    for i, a in enumerate(first, 1):
        above, row = row, [i]
        for j, b in enumerate(second):
            row.append(min(above[j] + (a != b), above[j + 1] + 1, row[j] + 1))
    return row[-1]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--vowels", metavar="MODEL")
    parser.add_argument("--phones", metavar="MODEL", default="en-phones")
    parser.add_argument("--split", choices=["train", "test"], default="test")
    arguments = parser.parse_args()
    data = data_folder()

    def recordings(name):
        speakers = data / name / "speakers.csv"
        return read_corpus(data / name / arguments.split, speakers=speakers).recordings

    with tempfile.TemporaryDirectory() as folder:
        path = arguments.vowels or Path(folder, "vowels.onnx")
        if not arguments.vowels:
            export(train_speech(data / "hillenbrand" / "train"), path)
        print(f"hillenbrand, {arguments.split}")
        vowel_scores(load(path), recordings("hillenbrand"))
    print(f"\nspeechocean, {arguments.split}")
    phone_scores(load(arguments.phones), recordings("speechocean"))


if __name__ == "__main__":
    main()
