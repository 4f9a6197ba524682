"""CPU time of each speech command, on synthetic corpora and on ten times their speakers.

python benchmarks/speech_interfaces.py
"""

import csv
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import soundfile
from threadpoolctl import threadpool_limits

from edgecombo.data.corpus import read_corpus
from edgecombo.data.synthetic import write_demo_corpus
from table_data import print_table
from table_interfaces import milliseconds, quietly

# Classes and members.
SHAPES = [(2, 1), (200, 20)]
SPEAKERS_A_GROUP = (2, 20)
COLUMNS = ["reading labels", "export", "evaluate", "compare", "run", "run --probabilities"]


def write_manifest(recordings, classes, path):
    """The corpus's sounds under made-up labels: how well they are learned changes no time."""
    spans = [(r, s) for r in recordings for s in r.segments]
    with path.open("w", newline="") as file:
        rows = csv.writer(file)
        rows.writerow(["path", "speaker", "start", "end", "label"])
        for index, (recording, (start_s, end_s, _)) in enumerate(spans):
            place = recording.audio.path
            rows.writerow([place, recording.speaker, start_s, end_s, index % classes])


def measure(manifest, audio, members):
    model, answers = manifest.with_name("model.onnx"), manifest.with_name("answers.csv")
    training = ["--effort", 0.01, "--jobs", 1, "--members", *["mlp"] * members]
    return [
        milliseconds(read_corpus, manifest),
        milliseconds(quietly, "export", manifest, "-o", model, *training),
        milliseconds(quietly, "evaluate", model, manifest),
        milliseconds(quietly, "compare", manifest, "--test", manifest, "--combiner=ahp", *training),
        milliseconds(quietly, "run", model, audio, "-o", answers),
        milliseconds(quietly, "run", model, audio, "--probabilities", "-o", answers),
    ]


def over_shapes(folder):
    manifest, audio = folder / "manifest.csv", folder / "all.wav"
    for speakers in SPEAKERS_A_GROUP:
        corpus = read_corpus(write_demo_corpus(folder / str(speakers), speakers_per_group=speakers))
        samples = np.concatenate([recording.read(16000) for recording in corpus.recordings])
        soundfile.write(audio, samples, 16000)
        for classes, members in SHAPES:
            write_manifest(corpus.recordings, classes, manifest)
            if (speakers, classes) == (SPEAKERS_A_GROUP[0], SHAPES[0][0]):
                measure(manifest, audio, members)  # so that imports are not timed
            minutes = f"{len(samples) / 16000 / 60:.1f}"
            yield [classes, members, minutes, *measure(manifest, audio, members)]


if __name__ == "__main__":
    with TemporaryDirectory() as folder, threadpool_limits(1):
        columns = ["classes", "members", "minutes", *COLUMNS]
        print_table("CPU milliseconds", columns, over_shapes(Path(folder)))
