"""From PCM to a fine log-mel bank. Training runs this same graph, so it is defined only here.

The fine bank has Kaldi's triangular mel filters at `OVERSAMPLING` times the usual density. Every
third one is an ordinary filter; the rest let a warp move the filters by interpolation.

The tables would take 200 kB, so the file holds their formulas and engines compute them at load.
"""

import numpy as np
from numpy.typing import ArrayLike

from edgecombo_export.graph import Graph, Value
from edgecombo_export.speech.state import state_input, state_output
from edgecombo_runtime.arrays import Array

SAMPLE_RATE = 16_000
HOP = 160
WINDOW = 400
# A window is transformed as a matrix. Rows of 16 fill a processor's vectors exactly.
ROWS, COLUMNS = 25, 16
# The window keeps a DC offset within the two lowest bins, and no filter reaches down to those.
LOW_HZ, HIGH_HZ = 60.0, 8000.0
BANDS = 32
OVERSAMPLING = 3
CHANNELS = BANDS * OVERSAMPLING
# A channel is log(1 + power / POWER_FLOOR): digital silence is 0, like a stream's first state.
# The floor is about the power of 16-bit rounding noise.
POWER_FLOOR = 1e-7


def mel(hz: ArrayLike) -> Array:
    return np.asarray(1127 * np.log1p(np.asarray(hz) / 700))


_BAND_MELS = float(mel(HIGH_HZ) - mel(LOW_HZ)) / (BANDS + 1)
CHANNEL_MELS = mel(LOW_HZ) + _BAND_MELS * (1 + (np.arange(CHANNELS) - 1) / OVERSAMPLING)
CHANNEL_HZ = 700 * np.expm1(CHANNEL_MELS / 1127)
BAND_CHANNELS = slice(1, None, OVERSAMPLING)


def channel_of(hz: ArrayLike) -> Array:
    """Where a frequency lies in the fine bank, as a fractional channel."""
    return np.asarray((mel(hz) - CHANNEL_MELS[0]) * OVERSAMPLING / _BAND_MELS)


def add_front_end(audio: Value) -> Value:
    """From (hops, HOP) samples to (hops, CHANNELS). A hop's window is the last WINDOW samples."""
    powers, bins = _power_spectrum(_windows(audio) * _hann(audio.graph))
    bank = _filters(audio.graph, bins)
    return powers.op("Gemm", bank, [1.0], alpha=1 / POWER_FLOOR).op("Log")


def _windows(audio: Value) -> Value:
    """(hops, ROWS, COLUMNS). The samples that the next call needs are carried over as state."""
    graph, rows = audio.graph, audio.reshape(-1, COLUMNS)
    shape = [(WINDOW - HOP) // COLUMNS, COLUMNS]
    known = state_input(graph, "audio", shape).op("Concat", rows, axis=0)
    state_output(known.op("Gather", np.arange(-shape[0], 0)), "audio", shape)
    # Shape arithmetic: an engine that is told the number of hops does it once, at load.
    starts = graph.op("Range", 0, rows.op("Shape", end=1).op("Squeeze"), HOP // COLUMNS)
    return known.op("Gather", starts.reshape(-1, 1) + np.arange(ROWS))


def _hann(graph: Graph) -> Value:
    index = graph.op("Range", 0.0, float(WINDOW), 1.0).reshape(ROWS, COLUMNS)
    return 0.5 - (index * (2 * np.pi / WINDOW)).op("Cos") * 0.5


def _power_spectrum(frames: Value) -> tuple[Value, Array]:
    """The powers of the DFT, and the bin that each belongs to.

    Sample 16a + b adds to bin j + 25k with a phase of aj/25 + bj/400 + bk/16 turns, so two small
    products with a twiddle between them do the work of one three times as large. The input is
    real, so j stops at 12. A quarter turn makes a cosine a sine.
    """
    graph, count = frames.graph, ROWS // 2 + 1
    a, columns, quarter = np.arange(ROWS), np.arange(COLUMNS), WINDOW // 4
    # For each j, four rows: re x cos, im x sin, re x sin, im x cos.
    j = np.repeat(np.arange(count), 4)
    first = _cosines(graph, COLUMNS * j, a, np.tile([0, quarter, 0, quarter], count)[:, None])
    twiddle = _cosines(graph, j, columns, np.tile([0, -quarter, quarter, 0], count)[:, None])
    # The first two rows of four add up to a real part, and the last two to an imaginary one.
    b, k = np.tile(columns, 4), np.tile(columns, 2)
    sines = _small_integers(graph, np.repeat([0, quarter], COLUMNS))
    imaginary = _small_integers(graph, np.repeat([0, quarter], 2 * COLUMNS)[:, None])
    second = _cosines(graph, ROWS * b, k, sines - imaginary)
    parts = ((first @ frames) * twiddle).reshape(-1, 4 * COLUMNS).op("Gemm", second)
    real_plus_imaginary = graph.op("Equal", k[:, None].astype(np.int32), columns.astype(np.int32))
    powers = (parts * parts).op("Gemm", real_plus_imaginary.cast(np.float32))
    return powers.reshape(-1, count * COLUMNS), (np.arange(count)[:, None] + ROWS * columns).ravel()


def _cosines(graph: Graph, rows: Array, columns: Array, phase: Value | Array) -> Value:
    """cos(2 pi (row * column + phase) / WINDOW), reduced while it is still a whole number."""
    if not isinstance(phase, Value):
        phase = _small_integers(graph, phase)
    steps = _small_integers(graph, rows[:, None]) * _small_integers(graph, columns) + phase
    return (steps.op("Mod", float(WINDOW), fmod=1) * (2 * np.pi / WINDOW)).op("Cos")


def _small_integers(graph: Graph, values: Array) -> Value:
    return graph.constant(values, np.int16).cast(np.float32)


def _filters(graph: Graph, bins: Array) -> Value:
    """Triangles over `bins`, where a bin above the middle stands for its mirror image."""
    mirrored = np.minimum(bins, WINDOW - bins)
    # Where j is 0, a bin and its mirror image are both computed: only one may count.
    is_repeat = (bins > WINDOW // 2) & (bins % ROWS == 0)
    hz = _small_integers(graph, np.where(is_repeat, 0, mirrored)[:, None]) * (SAMPLE_RATE / WINDOW)
    bands = (hz / 700.0 + 1.0).op("Log") * (1127 / _BAND_MELS)
    distances: Value = bands - CHANNEL_MELS / _BAND_MELS
    return (1.0 - distances.op("Abs")).op("Relu")
