"""Trains speech models and scores their files on the test speakers.

python benchmarks/speech_accuracy.py [ROW ...] [--keep FOLDER]
"""

import argparse
import resource
import time
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from edgecombo import export
from edgecombo.budget.limits import Budget
from edgecombo.data.corpus import read_corpus
from edgecombo.options import Options
from edgecombo.speech.evaluation import evaluate_corpus
from edgecombo.speech.studies.comparison import offline_result
from edgecombo.speech.training import prepare, train_on
from edgecombo_runtime import load
from timing import data_folder

ROWS = {
    "hillenbrand": {},
    "hillenbrand-off": {"vtln": "off"},
    "hillenbrand-offline": {},
    "hillenbrand-adults": {},
    "hillenbrand-adults-off": {"vtln": "off"},
    "speechocean": {},
    "speechocean-off": {"vtln": "off"},
    "speechocean-offline": {},
    "speechocean-recurrent": {"members": ("mlp", "lstm")},
    **{
        f"speechocean-{size}kB": {"budget": Budget(max_size_bytes=1000 * size), "fill_budget": True}
        for size in (20, 50, 100, 200, 400)
    },
}


def corpus_of(name, split):
    folder = data_folder() / name
    return read_corpus(folder / split, speakers=folder / "speakers.csv")


def with_pink_noise(samples, snr_db=20):
    """The signal's power is that of the whole file."""
    spectrum = np.fft.rfft(np.random.default_rng(len(samples)).normal(size=len(samples)))
    hz = np.fft.rfftfreq(len(samples), 1 / 16000)
    noise = np.fft.irfft(spectrum * (hz >= 20) / np.sqrt(np.maximum(hz, 20)), len(samples))
    return samples + noise * samples.std() / noise.std() * 10 ** (-snr_db / 20)


ROOMS = {
    "20 dB quieter": lambda samples: np.rint(samples * 3276.7).astype(np.int16),
    "pink noise at 20 dB": with_pink_noise,
    "DC offset of 0.05": lambda samples: samples + 0.05,
    "tilt, 1 - 0.5/z": lambda samples: samples - 0.5 * np.roll(samples, 1),
}


def show(name, figures):
    measures = ("frame", "speech_frame", "segment")
    cells = [f"{100 * figures[f'{measure}_accuracy']:.2f}" for measure in measures]
    child = figures["groups"]["child"]
    cells += [f"{100 * child[f'{measure}_accuracy']:.2f}" for measure in measures[:2]]
    warps = {group: round(warp, 2) for group, warp in figures.get("median_warps", {}).items()}
    print(f"| {name} | {' | '.join(cells)} | {warps}", flush=True)


def run_row(row, folder):
    name, _, variant = row.partition("-")
    start, cpu_start = time.perf_counter(), time.process_time()
    corpus, options = corpus_of(name, "train"), Options(**ROWS[row])
    if variant == "offline":
        learner, _, offline = prepare(corpus, options)
        hits = offline_result(learner, offline, corpus_of(name, "test")).hits
        print(f"| {row} |", " | ".join(f"{100 * right.mean():.2f}" for right in hits), flush=True)
        return
    if "adults" in variant:
        corpus = replace(corpus, recordings=[r for r in corpus.recordings if r.group != "child"])
    trained = train_on(corpus, options)
    model = load(export(trained, folder / f"{row}.onnx"))
    print(
        f"{row}: {model.size_bytes / 1000:.1f} kB, {model.metadata['precision']}, "
        f"{model.metadata['members']}; "
        f"held out {trained.summary.figures['held_out_accuracy']:.2%}; "
        f"{time.perf_counter() - start:.0f} s, {time.process_time() - cpu_start:.0f} s of CPU, "
        f"peak so far {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000:.0f} MB"
    )
    test = corpus_of(name, "test")
    show(row, evaluate_corpus(model, test).figures)
    if variant in ("", "adults", "recurrent"):
        show("  warp carried", evaluate_corpus(model, test, carry_warp=True).figures)
    for room, alter in ROOMS.items() if variant in ("", "recurrent", "400kB") else ():
        show(f"  {room}", evaluate_corpus(model, test, alter=alter).figures)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=", ".join(ROWS))
    parser.add_argument("--keep", type=Path, help="a folder to leave the models in")
    arguments = parser.parse_args()
    print("| model | frames | speech frames | segments | children's frames | ... speech | warps")
    with TemporaryDirectory() as folder:
        for row in arguments.rows or ROWS:
            run_row(row, arguments.keep or Path(folder))


if __name__ == "__main__":
    main()
