"""A 10 ms push on the numpy engine, against numpy + scikit-learn with the same members.

python benchmarks/numpy_engine.py
"""

import numpy as np

from edgecombo_runtime.loader import load_bytes
from speech_estimators import scikit_learn_stack
from speech_models import audio, check_agreement, chunks, default
from timing import Ratio, interleave

PEER = "numpy + scikit-learn"


def main():
    (model, files), hops = default(), chunks(audio(1))
    pushes = {PEER: scikit_learn_stack(model).push}
    for precision, data in files.items():
        pushes[precision] = load_bytes(data, engine="numpy").stream().push
    jobs = {name: lambda push=push: list(map(push, hops)) for name, push in pushes.items()}
    check_agreement(jobs["float32"](), jobs[PEER]())
    seconds = interleave(jobs, rounds=21)
    for name, times in seconds.items():
        micros = np.median(times) / len(hops) * 1e6
        print(f"{name:21} {micros:4.0f} us a push  {Ratio.of(seconds[PEER], times)}")


if __name__ == "__main__":
    main()
