"""What others get on the same test speakers: a PyTorch LSTM with the usual recipe.

python benchmarks/speech_accuracy_peers.py [speechocean|hillenbrand]
"""

import sys

import kaldi_native_fbank as kaldi
import numpy as np
import torch

from edgecombo.speech.scoring import MEASURES, Scores
from edgecombo.speech.utterances import LabelSet, frame_truth
from speech_accuracy import corpus_of

LOOK_AHEAD, BANDS, HIDDEN = 5, 40, 128
STREAMS, PIECE = 32, 50
WARPS = np.linspace(0.88, 1.12, 9)
TRAINING_FRAMES = {"speechocean": 9_000_000, "hillenbrand": 3_000_000}


def power_spectra(recording):
    samples = recording.read(16000)
    padded = np.pad(samples, (240, -len(samples) % 160 + LOOK_AHEAD * 160))
    windows = np.lib.stride_tricks.sliding_window_view(padded, 400)[::160]
    return np.abs(np.fft.rfft(windows * np.hanning(400).astype(np.float32), 512)) ** 2


def filters(warp):
    options = kaldi.FbankOptions()
    options.mel_opts.num_bins = BANDS
    return np.array(kaldi.MelBanks(options.mel_opts, options.frame_opts, warp).get_matrix()).T


def log_mel(power, bank, gain=1.0):
    return (np.log(power[:, : len(bank)] @ bank * np.float32(gain) + 1e-7) + 5) / 4


def lstm(name, recordings, labels):
    """Two layers, warp and gain augmentation, AdamW on a one-cycle schedule."""
    torch.manual_seed(0)
    torch.set_num_threads(1)
    random, banks = np.random.default_rng(0), list(map(filters, WARPS))
    spectra, index_of = list(map(power_spectra, recordings)), dict(map(reversed, enumerate(labels)))
    targets = [
        np.r_[[-1] * LOOK_AHEAD, frame_truth(recording, len(power) - LOOK_AHEAD, index_of)]
        for recording, power in zip(recordings, spectra, strict=True)
    ]
    cells, last = torch.nn.LSTM(BANDS, HIDDEN, 2, dropout=0.1), torch.nn.Linear(HIDDEN, len(labels))
    parameters, frames = [*cells.parameters(), *last.parameters()], sum(map(len, spectra))
    epochs, steps = TRAINING_FRAMES[name] // frames, frames // (STREAMS * PIECE)
    optimiser = torch.optim.AdamW(parameters, weight_decay=0.1)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 0.006, epochs * steps, pct_start=0.1)
    for _ in range(epochs):
        order = random.permutation(len(spectra))
        gains, warps = (
            np.exp(random.normal(0, 1.2, len(order))),
            random.integers(9, size=len(order)),
        )
        x = torch.tensor(np.vstack([log_mel(spectra[i], banks[warps[i]], gains[i]) for i in order]))
        y, state = torch.tensor(np.hstack([targets[i] for i in order])), None
        for rows in torch.arange(steps * STREAMS * PIECE).view(STREAMS, steps, -1).permute(1, 2, 0):
            heard, state = cells(x[rows], state)
            kept = torch.rand(STREAMS, 1) > 0.1
            state = [part.detach() * kept for part in state]
            logits = last(heard).flatten(0, 1)
            optimiser.zero_grad()
            torch.nn.functional.cross_entropy(logits, y[rows].flatten(), ignore_index=-1).backward()
            torch.nn.utils.clip_grad_norm_(parameters, 1)
            optimiser.step()
            schedule.step()
    cells.eval()
    print(f"The LSTM has {sum(parameter.numel() for parameter in parameters):,} weights.")

    def answer(recording):
        x = torch.tensor(log_mel(power_spectra(recording), banks[len(banks) // 2]))
        return last(cells(x)[0]).softmax(-1).detach().numpy()[LOOK_AHEAD:]

    return answer


def main(name="speechocean"):
    training, test = (corpus_of(name, split).recordings for split in ("train", "test"))
    labels = LabelSet.of(training).labels
    answer, scores = lstm(name, training, labels), Scores(labels, test)
    for recording in test:
        scores.add(recording, answer(recording))
    print("LSTM", *(f"{m} {scores.accuracy(m):.2%}" for m in MEASURES), sep=", ")


if __name__ == "__main__":
    main(*sys.argv[1:])
