"""A 10 ms push against scikit-learn, PocketSphinx and an LSTM from PyTorch; and start-up time.

python benchmarks/speech_rivals.py
"""

import io
import subprocess
import sys
import time
import warnings
from pathlib import Path
from tempfile import TemporaryDirectory

import kaldi_native_fbank as kaldi
import numpy as np
import onnxruntime
import pocketsphinx
import soundfile

from edgecombo.options import Options
from edgecombo.speech.architecture import Architecture
from edgecombo_runtime.loader import load_bytes
from speech_estimators import scikit_learn_stack
from speech_models import LABELS, audio, chunks, default, pushing
from timing import Ratio, interleave

LSTM_WIDTH = 128


def report(title, data, peer, hops):
    ours = pushing(load_bytes(data).stream().push, hops)
    ours, theirs = interleave({"ours": ours, "peer": peer}, 7).values()
    our_us, their_us = (np.median(seconds) / len(hops) * 1e6 for seconds in (ours, theirs))
    print(f"| {title} | {our_us:.1f} | {their_us:.1f} | {Ratio.of(theirs, ours)} |")


def phone_loop(pcm):
    """Without a language model, which is PocketSphinx's fastest way to phones."""
    decoder = pocketsphinx.Decoder(lm=None, loglevel="FATAL")
    decoder.add_allphone_file("phones", None)
    decoder.activate_search("phones")
    return lambda: (decoder.start_utt(), decoder.process_raw(pcm.tobytes()), decoder.end_utt())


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


def start_up(data, pcm):
    with TemporaryDirectory() as folder:
        model, clip = Path(folder, "model.onnx"), Path(folder, "audio.wav")
        model.write_bytes(data)
        soundfile.write(clip, pcm[:16000], 16000)
        bare = f"import numpy, onnxruntime; onnxruntime.InferenceSession({str(model)!r})"
        commands = {
            "run": [Path(sys.executable).with_name("edgecombo-runtime"), "run", model, clip],
            "bare": [sys.executable, "-c", bare],
        }
        seconds = {name: np.empty(7) for name in commands}
        for index in range(7):
            for name, command in commands.items():
                start = time.perf_counter()
                subprocess.run(command, check=True, capture_output=True, cwd=folder)
                seconds[name][index] = time.perf_counter() - start
    ours, theirs = (1000 * np.median(times) for times in seconds.values())
    ratio = Ratio.of(seconds["run"], seconds["bare"])
    print(f"\nStart to result: {ours:.0f} ms, a bare session {theirs:.0f} ms: {ratio} as long")


def main():
    (model, files), pcm = default(), audio(2)
    hops = chunks(pcm)
    print("| Peer | Ours, us | Peer, us | Ratio |\n|---|---|---|---|")
    report(
        "numpy + scikit-learn", files["int8"], pushing(scikit_learn_stack(model).push, hops), hops
    )
    report("PocketSphinx", files["int8"], phone_loop(pcm), hops)
    for kinds in (("lstm",), ("mlp", "lstm")):
        plan = Architecture(kinds, LSTM_WIDTH, 1)
        int8, floats = (
            plan.draft(LABELS, Options(precision=each)).to_bytes() for each in ("int8", "float32")
        )
        weights = len(floats) // 4
        with warnings.catch_warnings(action="ignore"):
            peer = pushing(pytorch_push(weights), hops)
        report(f"An LSTM of {weights:,} weights, against {' '.join(kinds)}", int8, peer, hops)
    start_up(files["int8"], pcm)


if __name__ == "__main__":
    main()
