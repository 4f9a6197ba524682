"""The stacks that a user could assemble around the same networks.

`NumpyStack` is a vectorised numpy front end, written apart from the graph. Its networks are
scikit-learn's own, or skl2onnx sessions with the options and pre-bound buffers that ours have.
It imports little, so that it also runs under an emulator.
"""

import math
from bisect import bisect
from functools import cache, partial

import numpy as np
from numpy import add, copyto, dot, interp, log1p, multiply
from numpy.fft import rfft
from numpy.lib.stride_tricks import sliding_window_view

from edgecombo_runtime.engines.ort import OrtEngine

HOP, WINDOW, LOOK_AHEAD = 160, 400, 5
# A whole file goes through in batches, and a batch through a memory in blocks. These lengths were
# the fastest of the powers of two.
BATCH_HOPS, BLOCK_HOPS = 256, 16


def session(onnx_bytes):
    """A network: given an input and an output array, it gives the call that fills the output."""
    general = OrtEngine(onnx_bytes)
    fixed = cache(lambda rows: OrtEngine(onnx_bytes, {"rows": rows}))
    [output] = general.outputs

    def bind(x, y):
        if general.outputs[output].shape[1:] == (1,):
            y = y.reshape(-1, 1)  # skl2onnx gives a regressor's outputs as one column
        return (fixed(len(x)) if len(x) <= BLOCK_HOPS else general).bind({"X": x}, {output: y})

    return bind


def function(predict):
    """A network that is a plain function of rows."""
    return lambda x, y: lambda: copyto(y, predict(x))


def zeros(*shape, dtype=np.float32):
    return np.zeros(shape, dtype)


class Memory:
    """Chained running means of each channel. A block of hops is one product with a table."""

    def __init__(self, channels, transition, first):
        self.channels, self.taps, self.first = channels, len(transition), first
        # The taps before a block, and then the block's inputs.
        self.known = zeros(self.taps + BLOCK_HOPS, channels)
        steps = [np.eye(self.taps, len(self.known))]
        for hop in range(BLOCK_HOPS):
            steps.append(transition.T @ steps[-1])
            steps[-1][0, self.taps + hop] = 1
        self.table = np.vstack(steps[1:]).astype(np.float32)

    def reset(self):
        self.known[: self.taps] = self.first

    def bind(self, hops):
        """Its input, the calls that run it, and its output: a row a hop, tap by tap."""
        taps, calls = self.taps, []
        x = self.known[taps : taps + hops] if hops <= BLOCK_HOPS else zeros(hops, self.channels)
        y = zeros(hops, taps * self.channels)
        for start in range(0, hops, BLOCK_HOPS):
            count = min(BLOCK_HOPS, hops - start)
            known = self.known[: taps + count]
            block = y[start : start + count].reshape(-1, self.channels)
            if hops > BLOCK_HOPS:
                calls.append(partial(known[taps:].__setitem__, ..., x[start : start + count]))
            table = self.table[: count * taps, : taps + count].copy()
            calls.append(partial(table.dot, known, block))
            calls.append(partial(known[:taps].__setitem__, ..., block[-taps:]))
        return x, calls, y


class NumpyStack:
    """`tables` are plain arrays and numbers; see `speech_estimators.front_end_tables`.

    The `networks` are the tracker, each stage of the encoder, and the members' vote.
    """

    def __init__(self, tables, networks):
        self.__dict__.update(tables)
        self.tracker, *self.networks = networks
        self.memories = [Memory(*memory) for memory in self.memories]
        self.samples = zeros(WINDOW + BATCH_HOPS * HOP)
        self.step_for = cache(self._step_for)
        self.step = self.step_for(1)
        self.past, self.hop = self.samples[: WINDOW - HOP], self.samples[WINDOW - HOP : WINDOW]
        self.next_past = self.samples[HOP:WINDOW]
        self.reset()

    def reset(self):
        self.samples.fill(0)
        self.held, self.offset, self.settled = WINDOW - HOP, 0.0, 0.0
        for memory in self.memories:
            memory.reset()

    def push(self, pcm):
        """One hop of int16 in, the probabilities of the frame LOOK_AHEAD hops ago out."""
        self.hop[...] = pcm
        rows = self.step()
        self.past[...] = self.next_past
        return rows.copy()

    def push_any(self, pcm, batched=True):
        """Up to a batch of samples on int16's scale, run together or hop by hop."""
        samples, end = self.samples, self.held + len(pcm)
        samples[self.held : end] = pcm
        hops, parts = (end - WINDOW + HOP) // HOP, []
        for count in [hops] if batched and hops else [1] * hops:
            parts.append(self.step_for(count)().copy())
            samples[: end - count * HOP] = samples[count * HOP : end]
            end -= count * HOP
        self.held = end
        return parts

    def whole_file(self, pcm):
        """Every frame's probabilities, from a new stream."""
        self.reset()
        pcm, size = np.pad(pcm, (0, -len(pcm) % HOP + LOOK_AHEAD * HOP)), BATCH_HOPS * HOP
        batches = (self.push_any(pcm[start : start + size]) for start in range(0, len(pcm), size))
        return np.concatenate([rows for [rows] in batches])[LOOK_AHEAD:]

    def _step_for(self, hops):
        """The call that runs the first `hops` hops in `samples`, on buffers of its own."""
        windows = sliding_window_view(self.samples, WINDOW)[::HOP][:hops]
        frames, spectrum = zeros(hops, WINDOW), zeros(hops, WINDOW // 2 + 1, dtype=np.complex64)
        parts, powers = spectrum.view(np.float32), zeros(*spectrum.shape)
        fine, guesses = zeros(hops, len(self.channels)), zeros(hops, 2)
        transform = partial(rfft, frames, out=spectrum)
        if hops > BLOCK_HOPS:
            import scipy.fft  # Slower to start than numpy's, but quicker on many rows.

            transform = function(scipy.fft.rfft)(frames, spectrum)
        bound = [memory.bind(hops) for memory in self.memories]
        outputs = [x for x, _, _ in bound[1:]] + [zeros(hops, self.classes)]
        calls = [
            partial(multiply, windows, self.window[None], frames),
            transform,
            partial(multiply, parts, parts, parts),
            partial(add, parts[:, ::2], parts[:, 1::2], powers),
            partial(dot, powers, self.filters, fine),
            partial(log1p, fine, fine),
            self.tracker(fine, guesses),
            partial(self._warp_many, fine, guesses, bound[0][0]),
        ]
        if hops <= 8:
            calls[-1:] = map(partial, [self._warp_one] * hops, fine, guesses, bound[0][0])
        for (_, remember, rows), network, y in zip(bound, self.networks, outputs, strict=True):
            calls += [*remember, network(rows, y)]

        def step():
            for call in calls:
                call()
            return outputs[-1]

        return step

    def _track(self, guess, doubt):
        doubt = math.exp(min(doubt, 80)) if doubt > 0 else 1.0
        settling_odds, first_odds, growth = self.odds
        rate = 1 / (1 + first_odds * math.exp(growth * self.settled) * doubt)
        self.offset += rate * (math.tanh(guess - 1 if guess > 0 else -1) - self.offset)
        self.settled += (1 - self.settled) / (1 + settling_odds * doubt)
        return 1 + self.offset

    def _warp_one(self, fine, guess, bands):
        knots = self.knots
        warp = min(max(self._track(*guess.tolist()), knots[0]), knots[-1])
        knot = bisect(knots, warp, 1, len(knots) - 1) - 1
        positions = self.positions[knot] + (warp - knots[knot]) * self.slopes[knot]
        bands[...] = interp(positions, self.channels, fine)

    def _warp_many(self, fine, guesses, bands):
        warps = np.array(list(map(self._track, *guesses.T.tolist())))
        warps = warps.clip(self.knots[0], self.knots[-1])
        knot = (np.searchsorted(self.knots, warps, "right") - 1).clip(0, len(self.knots) - 2)
        moved = (warps - np.take(self.knots, knot)).astype(np.float32)[:, None]
        positions = (self.positions[knot] + moved * self.slopes[knot]).clip(0, fine.shape[1] - 1)
        below = np.minimum(positions.astype(np.int32), fine.shape[1] - 2)
        cells = below + np.arange(len(fine), dtype=np.int32)[:, None] * fine.shape[1]
        low, high = fine.take(cells), fine.take(cells + 1)
        add(low, (high - low) * (positions - below.astype(np.float32)), bands)
