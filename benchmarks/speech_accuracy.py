"""Trains speech models and scores their files on the test speakers.

python benchmarks/speech_accuracy.py [ROW ...] [--keep FOLDER]
"""

import argparse
import resource
import time
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from edgecombo import export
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
    "speechocean-recurrent": {"members": ("mlp", "lstm")},
}


def corpus_of(name, split):
    folder = data_folder() / name
    return read_corpus(folder / split, speakers=folder / "speakers.csv")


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
        architecture, split, dataset, _ = prepare(corpus, options)
        dataset = replace(dataset, utterances=split.training)
        hits = offline_result(architecture, dataset, options, corpus_of(name, "test")).hits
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
