"""Speech models against the stacks that a user could assemble around the same members.

python benchmarks/speech_speed.py [wide]
"""

import io
import json
import subprocess
import sys
import time
import warnings
from collections import Counter
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import kaldi_native_fbank as kaldi
import numpy as np
import onnxruntime
import soundfile

from edgecombo.budget.counting import count_work
from edgecombo.data.corpus import read_corpus
from edgecombo.options import Options
from edgecombo.speech.architecture import Architecture, choose_architecture, sketch
from edgecombo.speech.utterances import LabelSet
from edgecombo_export.dense import add_network
from edgecombo_export.graph import Graph
from edgecombo_export.int8 import Quantised
from edgecombo_export.layers import Layer
from edgecombo_export.speech.state import zero_state
from edgecombo_runtime.engines import open_engine
from edgecombo_runtime.engines.ort import OrtEngine
from edgecombo_runtime.speech.stream import BLOCK_HOPS
from instructions import PRECISIONS, briefly_trained, check_agreement
from practice_speed import phone_loop, sphinx_segments
from speech_estimators import scikit_learn_stack, skl2onnx_stack
from speech_peers import HOP
from timing import Ratio, data_folder, interleave


def pushing(push, chunks):
    return lambda: list(map(push, chunks))


def report(title, seconds, frames, ours):
    """Each peer's time over each of ours. Of a peer's two precisions, the faster counts."""
    micros = {name: np.median(times) / frames * 1e6 for name, times in seconds.items()}
    print(f"\n{title}: " + ", ".join(f"{name} {us:.1f} us" for name, us in micros.items()))
    fastest = {}
    for name in sorted(micros.keys() - set(ours), key=micros.get):
        fastest.setdefault(name.partition(",")[0], name)
    for peer in fastest.values():
        ratios = (f"{name} {Ratio.of(seconds[peer], seconds[name])}" for name in ours)
        print(f"  against {peer}: {', '.join(ratios)}")


def floor_us(model, rows):
    """A frame's share of one bare call, plus its multiply-adds at the rate of one large product."""
    random, work = np.random.default_rng(0), count_work(model.engine.data)
    sample, layer = random.random((2, 384)), Layer(random.random((384, 384)), np.zeros(384))
    builders = {
        "bare": lambda x: x.op("Neg"),
        "float": lambda x: add_network(x, [layer]),
        "int8": lambda x: add_network(Quantised.of(x, sample), [layer]),
    }
    jobs = {}
    for name, build in builders.items():
        graph = Graph()
        graph.output("y", build(graph.input("x", [rows, 384])), [rows, 384])
        x, y = random.random((2, rows, 384), np.float32)
        call = open_engine(graph.to_bytes()).bind({"x": x}, {"y": y})
        jobs[name] = lambda call=call: [call() for _ in range(100)]
    bare, floats, int8 = (np.median(s) / 100 / rows * 1e6 for s in interleave(jobs).values())
    products = (floats - bare) * work.float_multiply_adds + (int8 - bare) * work.int8_multiply_adds
    return bare + products / 384**2


def operator_shares(model, pcm):
    """Where a whole file's time goes, by onnxruntime's own trace."""
    hops = pcm[: BLOCK_HOPS * HOP].reshape(-1, HOP) / np.float32(32768)
    with TemporaryDirectory() as folder:
        engine = OrtEngine(model.engine.data, trace=Path(folder, "trace"))
        for _ in range(100):
            engine.run({"audio": hops, **zero_state(engine)})
        events = json.loads(engine.end_trace().read_bytes())
    micros = Counter()
    for event in events:
        if event["name"].endswith("_kernel_time"):
            micros[event["args"]["op_name"]] += event["dur"]
    return ", ".join(f"{name} {us / micros.total():.0%}" for name, us in micros.most_common(6))


def same_members(trained, pcm, hops):
    models = {precision: trained.draft(precision).load() for precision in PRECISIONS}
    stacks = {
        "numpy + skl2onnx, float32": skl2onnx_stack(trained),
        "numpy + skl2onnx, int8": skl2onnx_stack(trained, pcm),
        "numpy + scikit-learn": scikit_learn_stack(trained),
    }
    pushes = {name: model.stream().push for name, model in models.items()}
    jobs = {name: pushing(push, hops) for name, push in pushes.items()}
    jobs |= {name: pushing(stack.push, hops) for name, stack in stacks.items()}
    expected = jobs["float32"]()
    check_agreement(expected, jobs["numpy + skl2onnx, float32"]())
    check_agreement(expected, jobs["numpy + scikit-learn"]())
    loop = phone_loop()
    jobs["PocketSphinx"] = lambda: sphinx_segments(loop, np.concatenate(hops))
    report("A 10 ms push", interleave(jobs, rounds=21), len(hops), PRECISIONS)
    for name, model in models.items():
        times = []
        for hop in hops * 25:
            start = time.perf_counter()
            pushes[name](hop)
            times.append(time.perf_counter() - start)
        spread = np.percentile(times, 99) / np.median(times)
        nodes = count_work(model.engine.data).nodes
        print(f"  {name}: floor {floor_us(model, 1):.1f} us, {nodes} nodes, p99 {spread:.2f} x p50")

    del stacks["numpy + scikit-learn"]
    jobs = {name: lambda m=model: m.analyse(pcm).probabilities for name, model in models.items()}
    jobs |= {name: lambda s=stack: s.whole_file(pcm) for name, stack in stacks.items()}
    answers = {name: job() for name, job in jobs.items()}
    np.testing.assert_allclose(answers["float32"], answers["numpy + skl2onnx, float32"], atol=1e-3)
    report("A whole file, a frame", interleave(jobs), len(pcm) / HOP, PRECISIONS)
    for name, model in models.items():
        floor = floor_us(model, BLOCK_HOPS)
        print(f"  {name}: floor {floor:.1f} us; {operator_shares(model, pcm)}")
    for name, rows in answers.items():
        same = np.mean(rows.argmax(axis=1) == answers["float32"].argmax(axis=1))
        print(f"  {name} gives the float file's best label on {same:.1%} of frames")


def pytorch_push(weights):
    """kaldi-native-fbank and a two-layer LSTM of that many weights, exported by PyTorch."""
    import torch

    hidden = round((np.sqrt(200**2 + 48 * weights) - 200) / 24)

    class Network(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.lstm, self.last = torch.nn.LSTM(40, hidden, 2), torch.nn.Linear(hidden, 40)

        def forward(self, frame, output, memory):
            heard, state = self.lstm(frame, (output, memory))
            return self.last(heard).softmax(-1), *state

    file, state = io.BytesIO(), [np.zeros((2, 1, hidden), np.float32)] * 2
    example = torch.zeros(1, 1, 40), *map(torch.tensor, state)
    torch.onnx.export(Network(), example, file, input_names=["x", "h", "c"], dynamo=False)
    options, bank = onnxruntime.SessionOptions(), kaldi.FbankOptions()
    options.intra_op_num_threads, bank.mel_opts.num_bins, bank.frame_opts.dither = 1, 40, 0
    session, fbank = onnxruntime.InferenceSession(file.getvalue(), options), kaldi.OnlineFbank(bank)
    fbank.accept_waveform(16000, [0.0] * 240)

    def push(pcm):
        fbank.accept_waveform(16000, pcm.tolist())
        frame = fbank.get_frame(fbank.num_frames_ready - 1)[None, None]
        probabilities, *state[:] = session.run(None, {"x": frame, "h": state[0], "c": state[1]})
        fbank.pop(1)
        return probabilities

    return push


def recurrent(hops, members):
    """The shape that these members get on `speechocean`. Weights change no time."""
    corpus = read_corpus(data_folder() / "speechocean" / "train")
    label_set, options = LabelSet.of(corpus.recordings), Options(members=members)
    plan = choose_architecture(label_set, corpus, options)
    drafts = {p: sketch(replace(plan, int8=p == "int8"), label_set, options) for p in PRECISIONS}
    jobs = {name: pushing(draft.load().stream().push, hops) for name, draft in drafts.items()}
    weights = len(drafts["float32"].to_bytes()) // 4
    jobs["kaldi-native-fbank + LSTM"] = pushing(pytorch_push(weights), hops)
    title = f"--members {' '.join(members)}, {weights:,} weights"
    report(title, interleave(jobs, rounds=21), len(hops), PRECISIONS)


def start_up(trained, pcm):
    with TemporaryDirectory() as folder:
        model, audio = Path(folder, "model.onnx"), Path(folder, "audio.wav")
        model.write_bytes(trained.draft("int8").to_bytes())
        soundfile.write(audio, pcm[:16000], 16000)
        bare = f"import numpy, onnxruntime; onnxruntime.InferenceSession({str(model)!r})"
        commands = {
            "run": [Path(sys.executable).with_name("edgecombo-runtime"), "run", model, audio],
            "bare": [sys.executable, "-c", bare],
        }
        seconds = {name: np.empty(15) for name in commands}
        for index in range(15):
            for name, command in commands.items():
                start = time.perf_counter()
                subprocess.run(command, check=True, capture_output=True, cwd=folder)
                seconds[name][index] = time.perf_counter() - start
    ours, theirs = (1000 * np.median(times) for times in seconds.values())
    ratio = Ratio.of(seconds["run"], seconds["bare"])
    print(f"\nStart to result: {ours:.0f} ms, a bare session {theirs:.0f} ms: {ratio} as long")


def wide():
    """Microseconds a frame for untrained models of other shapes, by the length of a push."""
    random = np.random.default_rng(0)
    lengths = {"10 ms": 10, "32 ms": 32, "100 ms": 100, "1 s": 1000, "1 min": 60_000}
    print("\n| classes, members, rate |", " | ".join(lengths), "| 10 min |")
    shapes = [(2, 1, 16000), (40, 3, 16000), (40, 3, 44100), (200, 3, 16000), (40, 20, 16000)]
    for classes, members, rate in shapes:
        label_set = LabelSet(["sil", *map(str, range(classes - 1))])
        model = sketch(Architecture(("mlp",) * members, 128, 1, True), label_set, Options()).load()
        cells = []
        for milliseconds in (*lengths.values(), 600_000):
            count = max(2000 // milliseconds, 1)
            chunks = list(
                random.integers(-999, 999, (count, rate * milliseconds // 1000), np.int16)
            )
            rounds = 1 if milliseconds > 1000 else 7
            seconds = interleave({"": pushing(model.stream(rate).push, chunks)}, rounds)[""]
            cells.append(f"{np.median(seconds) / (count * milliseconds / 10) * 1e6:.1f}")
        print(f"| {classes}, {members}, {rate} Hz |", " | ".join(cells), "|")


def main():
    with warnings.catch_warnings(action="ignore"):
        trained, pcm, hops = briefly_trained()
        same_members(trained, pcm, hops)
        recurrent(hops, ("lstm",))
        recurrent(hops, ("mlp", "lstm"))
        start_up(trained, pcm)


if __name__ == "__main__":
    wide() if "wide" in sys.argv[1:] else main()
