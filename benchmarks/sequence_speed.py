"""Tagging and training time against python-crfsuite. Run: python benchmarks/sequence_speed.py"""

import tempfile
import time
from pathlib import Path

import numpy as np

from edgecombo.options import Options
from edgecombo.sequence.training import fit
from edgecombo_runtime.sequence.atoms import records_for
from sequence_peer import DATA_SETS, read_parts, train_peer
from timing import Ratio, interleave


def cpu_seconds(call):
    start = time.process_time()
    return call(), time.process_time() - start


def cold(call):
    """Without the tokens that an earlier round left in the runtime's cache."""
    return lambda: (records_for.cache_clear(), call())


def measure(name, folder):
    train, test = read_parts(name)
    peer, peer_seconds = cpu_seconds(lambda: train_peer(name, train, folder / name))
    one, our_seconds = cpu_seconds(lambda: fit(train, Options(members=("crf",))))
    one, ensemble = one.draft().load(), fit(train, Options(members=("crf-mixture",))).draft().load()
    print(
        f"{name}: one CRF trains in {our_seconds:.1f} s, CRFsuite in {peer_seconds:.1f} s "
        f"({our_seconds / peer_seconds:.2f} of its time)"
    )
    members, inputs = len(ensemble.metadata["members"]), test.inputs
    seconds = interleave(
        {
            "python-crfsuite": lambda: [peer(sequence) for sequence in inputs],
            "one CRF, the corpus in a call": cold(lambda: one.tag_many(inputs)),
            f"mixture of {members}, the corpus in a call": cold(lambda: ensemble.tag_many(inputs)),
            "one CRF, a sequence a call": cold(lambda: list(map(one.tag, inputs))),
            "the same, with every token cached": lambda: list(map(one.tag, inputs)),
            "mixture, a sequence a call": cold(lambda: list(map(ensemble.tag, inputs))),
        },
        rounds=11,
    )
    for job, times in seconds.items():
        rate = len(test.truth) / np.median(times)
        print(f"  {job:38}{rate:11,.0f} items/s  {Ratio.of(seconds['python-crfsuite'], times)}")


def main():
    with tempfile.TemporaryDirectory() as folder:
        for name in DATA_SETS:
            measure(name, Path(folder))


if __name__ == "__main__":
    main()
