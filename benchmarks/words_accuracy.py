"""How well `choose` and `Spotter` do with their default thresholds.

    python benchmarks/words_accuracy.py [MODEL] [--split train] [--only choose|spot]

The split `train` has the held-out training speakers, on whom the settings were chosen.
"""

import argparse
from itertools import combinations

import numpy as np
from praatio.textgrid import openTextgrid

import words_data as data
from edgecombo.speech.spotting_errors import SpottingErrors, times_said
from edgecombo_runtime import Spotter, load
from edgecombo_runtime.speech.choosing import Chooser
from edgecombo_runtime.speech.phrases import Phrases
from timing import data_folder

COMMANDS = "down eight five go left no one right stop up yes zero"
# Vowels that lie next to each other, and so make the hardest pairs.
NEIGHBOURS = "iy-ih ih-eh eh-ae ae-aa aa-ao aa-ah ah-uh uh-uw uw-ow ow-ao ey-iy ey-eh er-uh"
SENSITIVITIES = (0.4, 0.5, 0.6)


class Choices:
    """A phrase's score does not depend on the others, so one search serves every sublist."""

    def __init__(self, phrases, clips):
        chooser, self.texts = Chooser(phrases), phrases.texts
        scores = [chooser.choose([frames]).scores for _, frames in clips]
        self.scores = np.array([[row[text] for text in self.texts] for row in scores])
        self.passes = self.scores >= phrases.scores(phrases.choosing_thresholds)

    def among(self, listed):
        """Each clip's likeliest of `listed`, and its answer, which is -1 for none."""
        best = np.asarray(listed)[self.scores[:, listed].argmax(axis=1)]
        return best, np.where(self.passes[np.arange(len(best)), best], best, -1)


def right(choices, truth, lists):
    best, answers = np.hstack(
        [(np.array(choices.among(each)) == truth)[:, np.isin(truth, each)] for each in lists]
    )
    return f"{answers.mean():6.1%} right ({best.mean():.1%} if it must answer)"


def commands(model, split):
    phrases = Phrases(model, COMMANDS.split())
    halves = [list(half) for half in combinations(range(12), 6)]
    for noise in None, split:
        clips = data.heard(model, data.commands(split), noise)
        truth = np.array([phrases.texts.index(clip.text) for clip, _ in clips])
        choices = Choices(phrases, clips)
        others = np.concatenate([choices.among(half)[1][~np.isin(truth, half)] for half in halves])
        print(f"commands, {len(clips)} clips" + ", noise at 10 dB" * bool(noise))
        print("  of 12             ", right(choices, truth, [range(12)]))
        print("  of any 6          ", right(choices, truth, halves))
        print(f"  the other 6        {np.mean(others < 0):6.1%} rejected")


def vowels(model, split):
    spelled = {word: f"hh {vowel} d" for word, vowel in data.HILLENBRAND_WORDS.values()}
    phrases, order = Phrases(model, spelled, spelled), [p.split()[1] for p in spelled.values()]
    clips = data.heard(model, data.vowels(split))
    truth = np.array([order.index(clip.text) for clip, _ in clips])
    children = np.array([clip.path.name[0] in "bg" for clip, _ in clips])
    choices, pairs = Choices(phrases, clips), [list(pair) for pair in combinations(range(12), 2)]
    near = [list(map(order.index, pair.split("-"))) for pair in NEIGHBOURS.split()]
    print(f"hillenbrand, {len(clips)} words")
    print("  any pair          ", right(choices, truth, pairs))
    print("  any pair, children", right(choices, np.where(children, truth, -2), pairs))
    print("  neighbouring pairs", right(choices, truth, near))
    print("  of 12             ", right(choices, truth, [range(12)]))


def errors(phrases, clips):
    counts = SpottingErrors(phrases)
    for clip, frames in clips:
        counts.add(frames, times_said(phrases.texts, [clip.text]))
    return counts


def wake_words(model, books):
    clean, noisy = (data.heard(model, data.wake_words(), noise) for noise in (None, "test"))
    phrases = Phrases(model, [clip.text for clip, _ in clean])
    print(f"wake, {len(clean)} clips: {', '.join(phrases.texts)}; all.", *phrases.notes)
    for level in SENSITIVITIES:
        own, rows = phrases.at(level), []
        for name, counts in ("missed", errors(own, clean)), ("in noise", errors(own, noisy)):
            shares = [*counts.missed / counts.said, counts.figures()["miss_rate"]]
            rows.append(" ".join([name, *(f"{share:5.1%}" for share in shares)]))
        alarms = errors(own, books)
        rates = [*alarms.false_alarms / alarms.hours, alarms.figures()["false_alarms_per_hour"]]
        print(
            f"  {level}", *rows, "alarms an hour " + " ".join(f"{r:.2f}" for r in rates), sep="  "
        )


def cut_phrases(model, books):
    """Phrases from the books' own texts are said in passing, which is harder than on purpose."""
    texts = data.cut_phrases([clip for clip, _ in books], 300, range(3, 17))
    phrases = Phrases(model, texts)
    print(f"{len(texts)} phrases from the books, by their number of sounds")
    counts = errors(phrases, books)
    groups = {"too short": phrases.too_short}
    for low, high in (3, 6), (7, 8), (9, 11), (12, 16):
        groups[f"{low}-{high}"] = (
            np.isin(phrases.lengths, range(low, high + 1)) & ~phrases.too_short
        )
    for name, chosen in groups.items():
        if chosen.any():
            row = counts.figures(chosen)
            print(
                f"  {name:10} {chosen.sum():3} phrases  missed {row['miss_rate']:5.1%}  "
                f"alarms an hour {row['false_alarms_per_hour']:.2f}"
            )


def delays(model):
    """From a phrase's end, by the Montreal Forced Aligner, to the 10 ms push that reports it."""
    paths = sorted((data_folder() / "librispeech" / "aligned").glob("*/*/*.TextGrid"))
    late_ms = []
    for path in paths[::8]:
        words = openTextgrid(str(path), includeEmptyIntervals=False).getTier("words").entries
        pairs = zip(words[::2], words[1::2], strict=False)
        ends = {f"{a.label} {b.label}": b.end for a, b in pairs if len(a.label + b.label) > 9}
        (audio,) = (each for each in path.parent.glob(f"{path.stem}.*") if each != path)
        if ends := {text: end for text, end in ends.items() if "<" not in text}:
            spotter, samples = Spotter(model, ends, warn=False), np.pad(data.read(audio), (0, 8000))
            for start in range(0, len(samples), 160):
                for found in spotter.push(samples[start : start + 160]):
                    if abs(found.end_s - ends[found.text]) < 0.5:
                        late_ms.append((start + 160) / 16 - 1000 * ends[found.text])
    middle, high, most = np.percentile(late_ms, [50, 95, 100])
    print(
        f"{len(late_ms)} detections came after the phrase's end by {middle:.0f} ms (median), "
        f"{high:.0f} (95th percentile), {most:.0f} (most); "
        f"{np.mean(np.array(late_ms) <= 300):.1%} within 300"
    )


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("model", nargs="?", default="en-phones")
    parser.add_argument("--split", choices=["train", "test"], default="test")
    parser.add_argument("--only", choices=["choose", "spot"])
    arguments = parser.parse_args()
    model, split = load(arguments.model), arguments.split
    if arguments.only != "spot":
        commands(model, split)
        vowels(model, split)
    if arguments.only != "choose":
        books = data.heard(model, data.books(split))
        print(f"librispeech, {sum(len(f.activity) for _, f in books) / 360_000:.2f} hours")
        cut_phrases(model, books)
        if split == "test":
            wake_words(model, books)
            delays(model)


if __name__ == "__main__":
    main()
