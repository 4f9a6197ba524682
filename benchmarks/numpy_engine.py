"""A 10 ms push on the numpy engine, against numpy + scikit-learn with the same members.

    python benchmarks/numpy_engine.py

The speechocean model has the default size but is trained briefly: weights change no time.
"""

import numpy as np

from edgecombo_runtime.loader import load_bytes
from instructions import briefly_trained, check_agreement
from speech_estimators import scikit_learn_stack
from timing import Ratio, interleave

PEER = "numpy + scikit-learn"


def main():
    trained, _, hops = briefly_trained()
    pushes = {PEER: scikit_learn_stack(trained).push}
    for precision in ("float32", "int8"):
        model = load_bytes(trained.draft(precision).to_bytes(), engine="numpy")
        pushes[precision] = model.stream().push
    jobs = {name: lambda push=push: list(map(push, hops)) for name, push in pushes.items()}
    check_agreement(jobs["float32"](), jobs[PEER]())
    seconds = interleave(jobs, rounds=21)
    for name, times in seconds.items():
        micros = np.median(times) / len(hops) * 1e6
        print(f"{name:21} {micros:4.0f} us a push  {Ratio.of(seconds[PEER], times)}")


if __name__ == "__main__":
    main()
