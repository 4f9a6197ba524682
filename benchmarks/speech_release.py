"""Times an earlier release in a process of its own, a round at a time, between our own rounds."""

import os
import pickle
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def release(folder):
    """`folder` holds 0.2.0's source. Gives a function from a request to its CPU seconds."""
    paths = os.pathsep.join(
        str(Path(folder, part).resolve()) for part in (".", "export", "runtime")
    )
    with subprocess.Popen(
        [sys.executable, __file__],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env=os.environ | {"PYTHONPATH": paths},
    ) as process:

        def seconds(*request):
            pickle.dump(request, process.stdin)
            process.stdin.flush()
            return pickle.load(process.stdout)

        yield seconds


def serve():
    """With 0.2.0's names. A model is a file, or the fields of a `Plan` for 0.2.0 to write one."""
    from functools import cache

    from edgecombo.speech.plan import Plan, sketch

    from edgecombo.options import Options
    from edgecombo.speech.utterances import Inventory
    from edgecombo_runtime.loader import load_bytes

    @cache
    def model(shape, labels):
        if isinstance(shape, bytes):
            return load_bytes(shape)
        return sketch(Plan(*shape), Inventory(list(labels)), Options()).load()

    @cache
    def stream(shape, labels, rate):
        return model(shape, labels).stream(rate)

    while sys.stdin.buffer.peek(1):
        shape, labels, rate, chunks = pickle.load(sys.stdin.buffer)
        # An unpickled dtype is a copy, and would keep a push from its quickest path.
        chunks = [chunk.view("int16") for chunk in chunks]
        call = stream(shape, labels, rate).push if chunks[1:] else model(shape, labels).analyse
        for _ in range(2):  # The first pass warms the caches.
            start = time.thread_time()
            for chunk in chunks:
                call(chunk)
            seconds = time.thread_time() - start
        pickle.dump(seconds, sys.stdout.buffer)
        sys.stdout.flush()


if __name__ == "__main__":
    serve()
