"""`export --demo`: train on synthetic vowels, then run and profile the file."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from edgecombo.data.corpus import read_corpus
from edgecombo.data.synthetic import write_demo_corpus
from edgecombo.options import Options
from edgecombo.report.outcome import Outcome
from edgecombo.speech.evaluation import evaluate_corpus
from edgecombo.speech.training import EFFORTS
from edgecombo_runtime import SpeechModel, load
from edgecombo_runtime.profiling.measuring import measure, profile_lines
from edgecombo_runtime.speech.segments import find_segments

# Synthetic vowels are easy to learn.
EFFORT = 0.25


@contextmanager
def demo_corpus(options: Options) -> Iterator[tuple[Path, Options]]:
    with TemporaryDirectory() as folder:
        corpus = write_demo_corpus(folder, seed=options.seed)
        effort = max(EFFORT * options.effort, min(options.effort, EFFORTS[0]))
        yield corpus, replace(options, speakers=corpus / "speakers.csv", effort=effort)


def try_out(path: Path, outcome: Outcome, seed: int) -> None:
    """Add to the summary what the file makes of three new voices, and how fast."""
    model = load(path).require(SpeechModel, "--demo")
    with TemporaryDirectory() as folder:
        corpus = read_corpus(write_demo_corpus(folder, seed=seed + 1, speakers_per_group=1))
        accuracy = evaluate_corpus(model, corpus).figures["segment_accuracy"]
        recording = corpus.recordings[0]
        heard = find_segments(model, recording.read(model.sample_rate))
    said = [s.label for s in recording.segments if s.label not in model.silence_labels]
    profile = measure(str(path), {}, seconds=0.5)
    outcome.title += ". Synthetic data: the scores say nothing of real speech."
    outcome.figures |= {"new_voices_segment_accuracy": accuracy, "profile": profile}
    outcome.notes += [
        f"Run on three new synthetic voices: {accuracy:.0%} of their vowels right.",
        f"  said:  {' '.join(said)}",
        f"  heard: {' '.join(s.label for s in heard if s.label not in model.silence_labels)}",
        "Profiled here:",
        *(f"  {name}: {line}" for name, line in profile_lines(profile).items()),
    ]
