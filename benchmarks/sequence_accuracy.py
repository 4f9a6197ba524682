"""Every tagger family beside python-crfsuite, on the test parts.

Run: python benchmarks/sequence_accuracy.py [DATA_SET ...]
"""

import sys
import tempfile
from pathlib import Path

from edgecombo.options import Options
from edgecombo.sequence.comparison import compare
from edgecombo.sequence.families import GREEDY, MOST_STAGES
from edgecombo.sequence.greedy import train_greedy
from edgecombo.sequence.scoring import score, score_model
from edgecombo.sequence.sizing import frame_spec
from edgecombo.sequence.tagger import TrainedTagger
from sequence_peer import DATA_SETS, paths_of, read_parts, train_peer


def show(name, figures, size_bytes):
    text = f"accuracy {figures['accuracy']:.2%}"
    if "f1" in figures:
        text = f"F1 {figures['f1']:.2%}, NP {figures['f1_by_type']['NP']:.2%}"
    members = figures.get("members", 1)
    print(f"  {name:32}{text}  {size_bytes / 1000:7,.0f} kB  {members} members", flush=True)


def linear_members(train, test):
    """Kim's own setting: CRFs that are linear in the pixels."""
    spec, (part, held_out) = frame_spec(train, hidden=0), train.split(0)
    roots = {"crf": spec.train(train, 0)}
    for name, method in GREEDY.items():
        steps = train_greedy(method, spec, part, MOST_STAGES, 0, held_out).steps
        roots[name] = train_greedy(method, spec, train, MOST_STAGES, 0, steps=steps)
    for name, root in roots.items():
        model = TrainedTagger(train, spec, root, [name]).draft().load()
        figures = score_model(model, test).figures() | {"members": len(model.metadata["members"])}
        show(f"{name}, no hidden layer", figures, model.size_bytes)


def main(names=()):
    for name in names or DATA_SETS:
        train, test = read_parts(name)
        print(name)
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "peer")
            predicted = list(map(train_peer(name, train, path), test.inputs))
            show("python-crfsuite", score(test, predicted).figures(), path.stat().st_size)
        outcome = compare(*paths_of(name), Options(sequence=DATA_SETS[name].sequence))
        for model, figures in outcome.figures["models"].items():
            show(model, figures, figures["size_bytes"])
        if train.has_frames:
            linear_members(train, test)


if __name__ == "__main__":
    main(sys.argv[1:])
