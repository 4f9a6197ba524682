"""Peak memory beside a bare onnxruntime session's, and its growth over an hour of audio.

    python benchmarks/footprint.py [MODEL.onnx]

Each figure comes from a new process. The default model is the ready one, en-phones.
"""

import subprocess
import sys

from edgecombo_runtime.loader import locate

PEAK = """
def peak_mb():
    return int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0]) * 1024e-6
"""
BARE = """
import sys, numpy, onnxruntime
options = onnxruntime.SessionOptions()
options.intra_op_num_threads = 1
session = onnxruntime.InferenceSession(sys.argv[1], options)
shapes = {port.name: [1 if n == "hops" else n for n in port.shape] for port in session.get_inputs()}
for _ in range(1000):
    session.run(None, {name: numpy.zeros(shape, "float32") for name, shape in shapes.items()})
print(peak_mb())
"""
STREAMING = """
import itertools, sys
from edgecombo_runtime import load
from edgecombo_runtime.profiling.workload import workload_for
push, hops, *_ = workload_for(load(sys.argv[1], engine=sys.argv[2]))
for seconds in (10, 3600):
    for hop in itertools.islice(itertools.cycle(hops), 100 * seconds):
        push(hop)
    print(peak_mb())
"""


def peaks_mb(code, *arguments):
    printed = subprocess.check_output([sys.executable, "-c", PEAK + code, *arguments])
    return list(map(float, printed.split()))


def main(model="en-phones"):
    path = locate(model)
    (bare,) = peaks_mb(BARE, path)
    print(f"{path.name}, {path.stat().st_size / 1000:.0f} kB\nbare session  {bare:.1f} MB")
    for engine in ("onnxruntime", "numpy"):
        early, late = peaks_mb(STREAMING, path, engine)
        print(
            f"{engine:12}  {early:.1f} MB ({early * 1e6 / 2**20:.1f} MiB), {early - bare:+.1f} MB "
            f"from the bare session; an hour of audio adds {late - early:.2f} MB"
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
