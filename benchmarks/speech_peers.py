"""The stacks that a user could assemble around the same trained estimators.

`NumpyStack` is a vectorised numpy front end, written apart from the graph. Its networks are any
callables: scikit-learn's own, or skl2onnx sessions. Running it needs only numpy, and
onnxruntime for sessions, so that it also runs under an emulator.
"""

import math
from bisect import bisect

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

HOP, WINDOW, LOOK_AHEAD = 160, 400, 5
# A whole file goes through in batches that stay in the cache, as long as our own.
BATCH_FRAMES = 256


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


class NumpyStack:
    """`tables` are plain arrays and numbers; see `speech_estimators.front_end_tables`."""

    def __init__(self, tables, regressor, gate, scout, ensemble):
        self.__dict__.update(tables)
        self.regressor, self.gate, self.scout, self.ensemble = regressor, gate, scout, ensemble
        self.reset()

    def reset(self):
        self.samples = np.zeros(WINDOW, np.float32)
        self.offset = self.settled = 0.0
        self.bands = np.zeros((self.ages.max() + 1, self.positions.shape[1]), np.float32)
        self.mean = np.zeros(len(self.cepstra), np.float32)
        self.heard = np.zeros((self.spans.shape[1], self.classes), np.float32)

    def push(self, pcm):
        """One hop of int16 in, the probabilities of the frame LOOK_AHEAD hops ago out."""
        samples, bands, heard = self.samples, self.bands, self.heard
        samples[:-HOP] = samples[HOP:]
        samples[-HOP:] = pcm
        spectrum = np.fft.rfft(samples * self.window).view(np.float32)
        fine = np.log1p((spectrum * spectrum) @ self.filters)
        row = fine[None]
        warp = self._track(self.regressor(row).item(), self.gate(row)[0, 1].item())
        knot = min(max(bisect(self.knots, warp) - 1, 0), len(self.knots) - 2)
        moved = min(max(warp, self.knots[0]), self.knots[-1]) - self.knots[knot]
        bands[1:] = bands[:-1]
        bands[0] = np.interp(self.positions[knot] + moved * self.slopes[knot], self.channels, fine)
        self.mean *= self.keep
        self.mean += self.cepstra @ bands[0] + self.cepstra_bias
        local = np.concatenate([bands.take(self.ages, axis=0).ravel(), self.mean])
        heard[1:] = heard[:-1]
        heard[0] = self.scout(local[None])
        return self.ensemble(np.concatenate([local, np.sqrt(self.spans @ heard).ravel()])[None])

    def whole_file(self, pcm):
        """Every frame's probabilities, from a new stream."""
        from scipy.fft import rfft
        from scipy.signal import lfilter

        self.reset()
        padding = WINDOW - HOP, -len(pcm) % HOP + LOOK_AHEAD * HOP
        windows = sliding_window_view(np.pad(pcm, padding).astype(np.float32), WINDOW)[::HOP]
        bands, heard, mean, results = self.bands[1:], self.heard[1:], self.mean[None], []
        decay = np.float32([1]), np.float32([1, -self.keep])
        for start in range(0, len(windows), BATCH_FRAMES):
            spectrum = rfft(windows[start : start + BATCH_FRAMES] * self.window).view(np.float32)
            fine = np.log1p((spectrum * spectrum) @ self.filters)
            guesses = zip(
                self.regressor(fine).ravel().tolist(), self.gate(fine)[:, 1].tolist(), strict=True
            )
            new = self._warped(fine, np.array([self._track(*guess) for guess in guesses]))
            means, mean = lfilter(*decay, new @ self.cepstra.T + self.cepstra_bias, 0, mean)
            bands = np.concatenate([bands[1 - len(self.bands) :], new])
            context = bands[np.arange(len(bands) - len(new), len(bands))[:, None] - self.ages]
            local = np.hstack([context.reshape(len(new), -1), means])
            heard = np.concatenate([heard[1 - len(self.heard) :], self.scout(local)])
            recent = sliding_window_view(heard, len(self.heard), axis=0).transpose(0, 2, 1)
            spans = np.sqrt(self.spans_oldest_first @ recent).reshape(len(new), -1)
            results.append(self.ensemble(np.hstack([local, spans])))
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
