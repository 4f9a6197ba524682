"""A stream changes over to a graph fixed at its count of hops, and nothing else shows it."""

import subprocess
import sys
import threading

import numpy as np
import pytest

from edgecombo_runtime import load
from edgecombo_runtime.profiling.workload import speech_like
from edgecombo_runtime.speech.fixed import CALLS_BEFORE_FIXING, MOST_COUNTS


def settle(earlier_threads):
    for thread in set(threading.enumerate()) - earlier_threads:
        thread.join()


def fixed_counts(model):
    return set(model.fixed_engines._ready)


@pytest.mark.parametrize(
    ("rate", "size", "counts"),
    [(16000, 512, {3, 4}), (48000, 3072, {6})],
)
def test_answers_keep_their_bits_across_the_change(rate, size, counts):
    pushes = CALLS_BEFORE_FIXING * (7 if size == 512 else 2)
    pcm = np.resize(speech_like(rate), pushes * size)
    expected = load("en-phones", engine="onnxruntime").analyse(pcm, rate).probabilities
    model, threads = load("en-phones", engine="onnxruntime"), set(threading.enumerate())
    stream, rows = model.stream(rate), []
    for chunk in pcm.reshape(-1, size):
        rows.append(stream.push(chunk))
        settle(threads)
    assert fixed_counts(model) == counts
    np.testing.assert_array_equal(np.vstack([*rows, stream.flush()]), expected)


def test_irregular_chunks_fix_only_a_few_counts_and_flushes_fix_none():
    model, threads = load("en-phones-tiny", engine="onnxruntime"), set(threading.enumerate())
    stream = model.stream()
    for _ in range(2 * CALLS_BEFORE_FIXING):
        stream.push(np.zeros(160, np.int16))
        stream.flush()
    settle(threads)
    assert not fixed_counts(model)
    for hops in np.random.default_rng(0).integers(2, 8, 12 * CALLS_BEFORE_FIXING):
        stream.push(np.zeros(160 * hops, np.int16))
    settle(threads)
    assert len(fixed_counts(model)) == MOST_COUNTS


@pytest.mark.skipif(sys.platform == "win32", reason="Windows cannot fork")
def test_a_program_may_fork_or_end_while_a_count_is_being_fixed():
    code = f"""
import os, numpy, edgecombo_runtime
model = edgecombo_runtime.load("en-phones", engine="onnxruntime")
def use(hops):
    stream = model.stream()
    for _ in range({CALLS_BEFORE_FIXING + 1}):
        stream.push(numpy.zeros(160 * hops, "i2"))
use(2)
child = os.fork()
use(3)
assert not child or os.waitpid(child, 0)[1] == 0
"""
    subprocess.run([sys.executable, "-c", code], check=True, timeout=60)


@pytest.mark.parametrize("rate", [16000, 44100])
@pytest.mark.parametrize("seconds", [0, 0.004, 1, 2.56, 5.5])
def test_a_whole_clip_is_a_push_and_a_flush(rate, seconds):
    pcm, model = np.resize(speech_like(rate), round(rate * seconds)), load("en-phones-tiny")
    stream = model.stream(rate)
    expected = zip(stream.push_frames(pcm), stream.flush_frames(), strict=True)
    for given, parts in zip(model.analyse(pcm, rate), expected, strict=True):
        np.testing.assert_array_equal(given, np.concatenate(parts), strict=True)
