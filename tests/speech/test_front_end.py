"""The front end and the warp, held to kaldi-native-fbank."""

import kaldi_native_fbank as kaldi
import numpy as np
import pytest

from edgecombo.speech.graphs import fine_bank
from edgecombo_export.graph import Graph
from edgecombo_export.speech import frontend, warping
from edgecombo_runtime.engines import open_engine


def kaldi_options():
    options = kaldi.FbankOptions()
    frames = options.frame_opts
    frames.dither, frames.preemph_coeff, frames.remove_dc_offset = 0, 0, False
    frames.window_type, frames.round_to_power_of_two = "hann", False
    options.mel_opts.num_bins, options.mel_opts.low_freq = frontend.BANDS, frontend.LOW_HZ
    return options


def warped_bands(fine, warp, shape="piecewise"):
    graph = Graph()
    inputs = graph.input("fine", ["n", frontend.CHANNELS]), graph.input("warp", ["n", 1])
    graph.output("bands", warping.add_warped_bands(*inputs, shape), ["n", frontend.BANDS])
    feeds = {"fine": fine, "warp": np.full((len(fine), 1), warp, np.float32)}
    return open_engine(graph.to_bytes()).run(feeds)[0]


@pytest.mark.parametrize("hops", [1, 3, 300])
def test_bands_are_kaldis(hops):
    samples = np.random.default_rng(hops).normal(0, 0.1, hops * 160).astype(np.float32)
    oracle = kaldi.OnlineFbank(kaldi_options())
    oracle.accept_waveform(16000, np.pad(samples, (240, 0)))
    expected = np.array([oracle.get_frame(index) for index in range(hops)], np.float64)
    ours = fine_bank(samples)[:hops, frontend.BAND_CHANNELS]
    np.testing.assert_allclose(ours, np.log1p(np.exp(expected) / frontend.POWER_FLOOR), atol=1e-3)


@pytest.mark.parametrize("warp", [0.76, 0.85, 0.97, 1.0, 1.12, 1.32])
def test_warped_bands_follow_kaldis_warped_filters(warp):
    """Our filters move without narrowing, so the ends, where Kaldi's are squeezed, are left out."""
    options = kaldi_options()
    filters = np.array(kaldi.MelBanks(options.mel_opts, options.frame_opts, warp).get_matrix())
    hz = np.arange(filters.shape[1]) * 40.0
    envelope = 1e3 * np.exp(2 * np.sin(frontend.mel(hz) / 110))
    distance = np.abs(frontend.mel(hz)[:, None] - frontend.CHANNEL_MELS)
    triangles = np.maximum(1 - distance / (3 * np.diff(frontend.CHANNEL_MELS)[0]), 0)
    ours = warped_bands(np.log(envelope @ triangles, dtype=np.float32)[None], warp)[0]
    # Kaldi's filters also widen or narrow a little, most at the ends of the warp's range.
    tolerance = 0.02 + 1.3 * abs(np.log(warp))
    np.testing.assert_allclose(ours[2:-5], np.log(filters @ envelope)[2:-5], atol=tolerance)
    centres = warping.piecewise(frontend.CHANNEL_HZ[frontend.BAND_CHANNELS], warp)
    np.testing.assert_allclose(centres, hz[filters.argmax(axis=1)], atol=40)


@pytest.mark.parametrize("shape", warping.SHAPES)
def test_the_graph_reads_the_channels_that_a_shape_names(shape):
    channels = np.arange(frontend.CHANNELS, dtype=np.float32)[None]
    for warp in np.linspace(0.72, 1.34, 12):
        expected = warping.band_positions(shape, warp).clip(0, frontend.CHANNELS - 1)
        np.testing.assert_allclose(warped_bands(channels, warp, shape)[0], expected, atol=0.6)
    np.testing.assert_allclose(warped_bands(channels, 1, shape), channels[:, 1::3], atol=1e-3)


def test_a_dc_offset_changes_nothing():
    samples = np.random.default_rng(0).normal(0, 0.01, 8000).astype(np.float32)
    np.testing.assert_allclose(fine_bank(samples + 0.2)[3:50], fine_bank(samples)[3:50], atol=0.01)
