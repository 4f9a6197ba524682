"""How `assess` agrees with experts, and how it treats right, wrong and halting readings.

    python benchmarks/reading_scores.py [MODEL] [--split train] [--every N] [--no-scorer]

`--split train` takes the training speakers that the ready models have not heard.
"""

import argparse
import sys
from collections import defaultdict
from pathlib import Path

import numpy as np

from edgecombo_runtime import load
from edgecombo_runtime.speech.assessment import Assessor
from timing import data_folder

sys.path.append(str(Path(__file__).parents[1] / "recipes"))
from readings import native_readings, rated_readings, spelled


def against_experts(model, readings):
    phones, sentences = defaultdict(list), defaultdict(list)
    for reading in readings:
        # Each word gets a name of its own, so that it is held to the phones that were rated.
        names = [f"w{at}" for at in range(len(reading.words))]
        given = {n: " ".join(word[0]) for n, word in zip(names, reading.words, strict=True)}
        report = Assessor(model, " ".join(names), given).report(model.analyse(reading.samples()))
        found = [phone for word in report.words for phone in word.phones]
        ratings = np.concatenate(reading.phone_ratings)
        for group in ("all", reading.group):
            phones[group] += [(r, p.score, not p.ok) for r, p in zip(ratings, found, strict=True)]
            sentences[group].append((reading.rating, report.score))
    print("speakers  phones  correlation: phones, sentences  failed if rated 2, under 0.5, under 1")
    for group in sorted(phones):
        ratings, scores, failed = np.array(phones[group]).T
        shares = [failed[rows].mean() for rows in (ratings == 1, ratings < 0.25, ratings < 0.5)]
        print(
            f"{group:8} {len(ratings):7,} {np.corrcoef(ratings, scores)[0, 1]:20.3f}",
            f"{np.corrcoef(np.array(sentences[group]).T)[0, 1]:10.3f}        ",
            *(f"{share:10.1%}" for share in shares),
        )


class Neighbours:
    """Words that differ in one sound, and share no pronunciation."""

    def __init__(self, texts):
        words = sorted({word for text in texts for word in text.split() if word.isalpha()})
        self._phones = {word: spelled(word)[0] for word in words}
        self._words = defaultdict(list)
        for word, (phones, *_) in self._phones.items():
            for kind, pattern in self._patterns(phones):
                self._words[kind, pattern].append(word)

    @staticmethod
    def _patterns(phones):
        yield "whole", phones
        for at in range(len(phones)):
            yield "blank", (*phones[:at], None, *phones[at + 1 :])
            yield "less", (*phones[:at], *phones[at + 1 :])

    def of(self, word):
        """Pairs of how the neighbour's sounds differ, and the neighbour."""
        own = self._phones.get(word, [()])
        changes = {"blank": ("replaced", "blank"), "whole": ("added", "less")}
        changes["less"] = ("left out", "whole")
        return [
            (changes[kind][0], other)
            for kind, pattern in self._patterns(own[0])
            for other in self._words[changes[kind][1], pattern]
            if not set(self._phones[other]) & set(own)
        ]


def native_speech(model, readings, neighbours):
    random, found = np.random.default_rng(0), defaultdict(list)
    for number, reading in enumerate(readings):
        samples, words = reading.samples(), reading.text.split()
        frames = model.analyse(samples)
        report = Assessor(model, reading.text).report(frames)
        found["own text: words that pass"] += [word.ok for word in report.words]
        found["own text: score"].append(report.score)
        if len(words) != len(report.words):
            continue
        if places := [at for at, word in enumerate(words) if neighbours.of(word)]:
            at = random.choice(places)
            change, other = random.choice(neighbours.of(words[at]))
            text = " ".join([*words[:at], other, *words[at + 1 :]])
            caught = not Assessor(model, text).report(frames).words[at].ok
            found["a neighbour in the text: caught"].append(caught)
            found[f"a neighbour in the text: caught, with a sound {change}"].append(caught)
        if number % 8 == 0 and len(words) >= 8:
            other = readings[number - len(readings) // 2].text.split()
            for name, values in halting(model, samples, frames, report, other, random):
                found[name] += values
    for name, values in sorted(found.items()):
        print(f"{name:58} {np.mean(values):6.1%} of {len(values):,}")


def halting(model, samples, frames, report, other, random):
    """A reader's slips, made by changing the text or cutting the audio at the words' edges."""
    words = [word.text for word in report.words]
    at = int(random.integers(3, len(words) - 2))
    for name, place, extra in (
        ("a word skipped", at, other[-1:]),
        ("a line skipped", at, other[:8]),
        ("stopping early", len(words), other),
    ):
        text = " ".join([*words[:place], *extra, *words[place:]])
        passed = [word.ok for word in Assessor(model, text).report(frames).words]
        yield f"{name}: words not said that pass", passed[place : place + len(extra)]
        yield f"{name}: other words that pass", passed[:place] + passed[place + len(extra) :]
    start, cut = (round(16000 * report.words[each].start_s) for each in (at - 3, at))
    for name, extra in (
        ("three words repeated", samples[start:cut]),
        ("a pause of 3 s", random.normal(0, 0.001, 48000).astype(np.float32)),
    ):
        spliced = model.analyse(np.concatenate([samples[:cut], extra, samples[cut:]]))
        again = Assessor(model, " ".join(words)).report(spliced)
        yield f"{name}: words that pass", [word.ok for word in again.words]
    unrelated = Assessor(model, " ".join(other)).report(frames)
    yield "another text: words that pass", [word.ok for word in unrelated.words]
    yield "another text: score", [unrelated.score]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("model", metavar="MODEL", nargs="?", default="en-phones")
    parser.add_argument("--split", choices=["train", "test"], default="test")
    parser.add_argument("--every", type=int, default=1, metavar="N", help="take every Nth sentence")
    parser.add_argument("--no-scorer", action="store_true", help="as for a user's own model")
    arguments = parser.parse_args()
    data, model = data_folder(), load(arguments.model)
    if arguments.no_scorer:
        model.metadata.pop("scorer", None)

    def chosen(readings):
        unheard = [each for each in readings if arguments.split == "test" or each.is_held_out]
        return unheard[:: arguments.every]

    print(f"speechocean/ratings, {arguments.split}")
    against_experts(model, chosen(rated_readings(data, arguments.split)))
    print(f"\nlibrispeech/{arguments.split}")
    native = list(native_readings(data, arguments.split))
    native_speech(model, chosen(native), Neighbours(each.text for each in native))


if __name__ == "__main__":
    main()
