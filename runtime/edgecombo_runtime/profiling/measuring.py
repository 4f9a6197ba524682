"""One profile of a model on this machine, judged against its budget."""

import platform
from collections.abc import Mapping
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from edgecombo_runtime.arrays import Array
from edgecombo_runtime.errors import InputError
from edgecombo_runtime.loader import load, locate
from edgecombo_runtime.profiling.fresh_process import measure_fresh_process
from edgecombo_runtime.profiling.latency import time_calls
from edgecombo_runtime.profiling.limits import limits_text, misses
from edgecombo_runtime.profiling.stages import stage_shares
from edgecombo_runtime.profiling.units import size_text, time_text
from edgecombo_runtime.profiling.workload import speech_workload, workload_for
from edgecombo_runtime.speech.audiofile import AudioFile
from edgecombo_runtime.speech.model import SpeechModel
from edgecombo_runtime.speech.samples import open_resampler

MAX_SECONDS = 600
AUDIO_BLOCKS = 16
_STAGE_NAMES = {"front": "front end", "vtln": "VTLN"}


def measure(
    source: str,
    limits: Mapping[str, float],
    *,
    engine: str | None = None,
    audio: Path | None = None,
    seconds: float = 2,
    paced: bool = False,
) -> dict[str, Any]:
    """What `profile --json` prints. `limits` take the place of those in the model's budget."""
    if not 0 < seconds <= MAX_SECONDS:
        raise InputError(f"--seconds must be above 0 and at most {MAX_SECONDS}, not {seconds:g}")
    model = load(source, engine=engine)
    if audio:
        speech = model.require(SpeechModel, "--audio")
        workload = speech_workload(speech, _samples(audio, speech))
    else:
        workload = workload_for(model)
    profile = {
        "kind": model.kind,
        "engine": model.engine.name,
        "machine": platform.machine(),
        "input": "recorded" if audio else "synthetic",
        "size_bytes": model.size_bytes,
        **time_calls(workload, seconds, paced),
        **measure_fresh_process(str(locate(source)), model.engine.name),
        "stage_shares": stage_shares(model.engine),
        "counted": model.metadata.get("counted"),
        "budget": model.metadata.get("budget", {}) | limits,
    }
    figures = {
        "max_size_bytes": model.size_bytes,
        "max_latency_us": profile["latency_us"]["p99"],
        "max_memory_bytes": profile["peak_memory_bytes"],
    }
    missed = misses(figures, profile["budget"])
    return profile | {"missed": missed, "within_budget": not missed}


def profile_lines(profile: Mapping[str, Any]) -> dict[str, str]:
    times = ", ".join(f"{name} {time_text(us)}" for name, us in profile["latency_us"].items())
    lines = {
        "engine": f"{profile['engine']} on {profile['machine']}",
        "input": f"{profile['calls']:,} calls on {profile['input']} input",
        f"time a {profile['unit']}": times,
    }
    if factor := profile["real_time_factor"]:
        lines["real-time factor"] = f"{factor:.4f} ({1 / factor:.1f} times as fast as the audio)"
    if paced := profile["paced"]:
        lines["paced at 10 ms"] = (
            f"{paced['missed_deadlines']} deadlines missed, {paced['cpu_share']:.1%} of one core"
        )
    if shares := profile["stage_shares"]:
        named = (f"{_STAGE_NAMES.get(stage, stage)} {share:.0%}" for stage, share in shares.items())
        lines["time in the graph"] = ", ".join(named)
    lines["load time"] = f"{time_text(1e3 * profile['load_ms'])}, with the engine's import"
    lines["cold start"] = f"{time_text(1e3 * profile['cold_start_ms'])} from launch to first result"
    lines["peak memory"] = "not measured on this system, and so not judged"
    if peak := profile["peak_memory_bytes"]:
        net = size_text(profile["net_memory_bytes"])
        lines["peak memory"] = f"{size_text(peak)} in total, {net} net of the interpreter"
    lines["file size"] = size_text(profile["size_bytes"])
    return lines | budget_lines(profile["budget"], profile["missed"])


def budget_lines(budget: Mapping[str, Any], missed: list[str]) -> dict[str, str]:
    if not budget:
        return {"budget": "none in the file; --max-size, --max-latency and --max-memory set one"}
    device = f"{budget['device']}: " if budget.get("device") else ""
    verdict = f"OVER BUDGET: {'; '.join(missed)}" if missed else "within budget"
    return {"budget": device + limits_text(budget), "result": verdict}


def _samples(audio: Path, model: SpeechModel) -> Array:
    """The recording's start, at the model's rate."""
    file = AudioFile(audio)
    blocks = list(islice(file.blocks(), AUDIO_BLOCKS))
    if not blocks:
        raise InputError(f"{audio} holds no audio")
    samples = np.concatenate(blocks)
    resampler = open_resampler(file.sample_rate, model.sample_rate)
    return resampler.resample_chunk(samples, last=True) if resampler else samples
