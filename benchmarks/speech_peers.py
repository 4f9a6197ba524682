"""The stacks that a user could assemble around the same trained networks.

`NumpyStack` is a vectorised numpy front end, written apart from the graph. Its networks are any
callables: scikit-learn's own, or skl2onnx sessions. Running it needs only numpy, and
onnxruntime for sessions, so that it also runs under an emulator.
"""

import math
from bisect import bisect

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

HOP, WINDOW, LOOK_AHEAD = 160, 400, 5
# A whole file goes through in batches. This was the fastest length of those from 64 to 1,024.
BATCH_FRAMES = 512
BLOCK_HOPS = 64


class Session:
    """A tuned onnxruntime session with one input, whose last output is wanted."""

    def __init__(self, onnx_bytes):
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.log_severity_level = 3
        self._session = onnxruntime.InferenceSession(onnx_bytes, options, ["CPUExecutionProvider"])
        self._input = self._session.get_inputs()[0].name
        self._output = [self._session.get_outputs()[-1].name]

    def __call__(self, rows):
        return self._session.run(self._output, {self._input: rows})[0]


class Memory:
    """Chained running means of each channel: a small product for a hop, and blocks for a batch."""

    def __init__(self, channels, transition):
        self.transition, taps = transition, len(transition)
        self.taps = np.zeros((channels, taps), np.float32)
        # From a block's inputs, and from the taps before it, to the taps after each of its hops.
        powers = [np.linalg.matrix_power(transition, n) for n in range(BLOCK_HOPS + 1)]
        self.from_inputs = np.zeros((BLOCK_HOPS, BLOCK_HOPS, taps), np.float32)
        for hop in range(BLOCK_HOPS):
            self.from_inputs[hop, hop:] = [power[0] for power in powers[: BLOCK_HOPS - hop]]
        self.from_taps = np.stack(powers[1:], axis=1)

    def push(self, inputs):
        self.taps = self.taps.dot(self.transition)
        self.taps[:, 0] = inputs
        return self.taps.reshape(1, -1)

    def batch(self, inputs):
        blocks = []
        for start in range(0, len(inputs), BLOCK_HOPS):
            block = inputs[start : start + BLOCK_HOPS]
            hops = len(block)
            taps = block.T @ self.from_inputs[:hops, :hops].reshape(hops, -1)
            taps += self.taps @ self.from_taps[:, :hops].reshape(len(self.transition), -1)
            blocks.append(taps.reshape(len(taps), hops, -1).transpose(1, 0, 2))
            self.taps = blocks[-1][-1]
        return np.concatenate(blocks).reshape(len(inputs), -1)


class NumpyStack:
    """`tables` are plain arrays and numbers; see `speech_estimators.front_end_tables`."""

    def __init__(self, tables, regressor, gate, encoder, ensemble):
        self.__dict__.update(tables)
        self.regressor, self.gate, self.encoder, self.ensemble = regressor, gate, encoder, ensemble
        self.bands, self.codes = (Memory(*memory) for memory in self.memories)
        self.reset()

    def reset(self):
        self.samples = np.zeros(WINDOW, np.float32)
        self.offset = self.settled = 0.0
        self.bands.taps[...], self.codes.taps[...] = self.band_mean, 0

    def push(self, pcm):
        """One hop of int16 in, the probabilities of the frame LOOK_AHEAD hops ago out."""
        samples = self.samples
        samples[:-HOP] = samples[HOP:]
        samples[-HOP:] = pcm
        spectrum = np.fft.rfft(samples * self.window).view(np.float32)
        fine = np.log1p((spectrum * spectrum) @ self.filters)
        row = fine[None]
        warp = self._track(self.regressor(row).item(), self.gate(row)[0, 1].item())
        knot = min(max(bisect(self.knots, warp) - 1, 0), len(self.knots) - 2)
        moved = min(max(warp, self.knots[0]), self.knots[-1]) - self.knots[knot]
        bands = np.interp(self.positions[knot] + moved * self.slopes[knot], self.channels, fine)
        codes = self.encoder(self.bands.push(bands))
        return self.ensemble(self.codes.push(np.maximum(codes, 0).ravel()))

    def whole_file(self, pcm):
        """Every frame's probabilities, from a new stream."""
        from scipy.fft import rfft

        self.reset()
        padding = WINDOW - HOP, -len(pcm) % HOP + LOOK_AHEAD * HOP
        windows = sliding_window_view(np.pad(pcm, padding).astype(np.float32), WINDOW)[::HOP]
        results = []
        for start in range(0, len(windows), BATCH_FRAMES):
            spectrum = rfft(windows[start : start + BATCH_FRAMES] * self.window).view(np.float32)
            fine = np.log1p((spectrum * spectrum) @ self.filters)
            guesses = zip(
                self.regressor(fine).ravel().tolist(), self.gate(fine)[:, 1].tolist(), strict=True
            )
            bands = self._warped(fine, np.array([self._track(*guess) for guess in guesses]))
            codes = self.encoder(self.bands.batch(bands)).reshape(len(bands), -1)
            results.append(self.ensemble(self.codes.batch(np.maximum(codes, 0))))
        return np.concatenate(results)[LOOK_AHEAD:]

    def _track(self, guess, voiced):
        doubt = 1.0 if voiced >= 0.5 else (1 / max(voiced, 1e-9) - 1) ** self.gate_slope
        settling_odds, first_odds, growth = self.odds
        rate = 1 / (1 + first_odds * math.exp(growth * self.settled) * doubt)
        self.offset += rate * (math.tanh(max(guess, 0) - 1) - self.offset)
        self.settled += (1 - self.settled) / (1 + settling_odds * doubt)
        return 1 + self.offset

    def _warped(self, fine, warps):
        warps = warps.clip(self.knots[0], self.knots[-1])
        knot = (np.searchsorted(self.knots, warps, "right") - 1).clip(0, len(self.knots) - 2)
        moved = (warps - np.take(self.knots, knot)).astype(np.float32)[:, None]
        positions = (self.positions[knot] + moved * self.slopes[knot]).clip(0, fine.shape[1] - 1)
        below = np.minimum(positions.astype(np.int32), fine.shape[1] - 2)
        cells = below + np.arange(len(fine), dtype=np.int32)[:, None] * fine.shape[1]
        low, high = fine.take(cells), fine.take(cells + 1)
        return low + (high - low) * (positions - below.astype(np.float32))
