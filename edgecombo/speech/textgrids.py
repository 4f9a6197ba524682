"""Word and phone TextGrids for a corpus of transcribed recordings."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import chain, groupby
from pathlib import Path
from typing import NamedTuple

import numpy as np
from joblib import Parallel, delayed

from edgecombo.data.corpus import read_corpus
from edgecombo.data.recording import Recording, TimedLabel
from edgecombo.report.terminal import progress
from edgecombo_runtime import InputError, Lexicon, SpeechModel, Word
from edgecombo_runtime.arrays import Array
from edgecombo_runtime.files import write_atomically
from edgecombo_runtime.loader import load_bytes
from edgecombo_runtime.speech.alignment import Alignment
from edgecombo_runtime.speech.formats import textgrid
from edgecombo_runtime.speech.reading import align_readings, columns_of
from edgecombo_runtime.speech.scorer import Curve
from edgecombo_runtime.speech.segments import FRAMES_PER_S
from edgecombo_runtime.speech.wordgraph import Pronunciations

# One task holds about this much audio: enough to search its sentences together.
TASK_SECONDS = 300
# Below this `Alignment.fit`, a text is unlikely to be what was said.
LEAST_FIT = -1.5


class AlignedCorpus(NamedTuple):
    """`problems` has a line for each text that was left out or is doubtful."""

    written: list[Path]
    problems: list[str]
    notes: list[str]


class _Stretch(NamedTuple):
    """One transcript of a recording, ready to align."""

    recording: Recording
    first_frame: int
    words: list[Word]
    reading: tuple[Array, list[Pronunciations]]


def align_corpus(
    model: SpeechModel,
    data: str | os.PathLike[str],
    folder: str | os.PathLike[str],
    *,
    lexicon: Lexicon | None = None,
    encoding: str | None = None,
    jobs: int = -1,
) -> AlignedCorpus:
    """Write a TextGrid for each transcribed audio file, in the corpus's own layout of folders.

    The work goes through joblib, so `joblib.parallel_config("dask")` spreads it over a cluster
    whose machines can read the audio. Only this process writes.
    """
    corpus = read_corpus(data, encoding=encoding, prefer_text=True)
    files: dict[Path, list[Recording]] = {}
    for recording in corpus.recordings:
        if recording.transcripts:
            files.setdefault(recording.audio.path, []).append(recording)
    if not files:
        raise InputError(f"no audio in {data} has a transcript, such as a .txt of the same name")
    paths = _output_paths(list(files), Path(data), Path(folder), corpus.files)
    tasks = list(_tasks(list(files.values())))
    results = Parallel(1 if len(tasks) == 1 else jobs, return_as="generator")(
        delayed(_align_files)(model.engine.data, lexicon or Lexicon.english(), task)
        for task in tasks
    )
    written, problems = [], []
    with progress("Aligning", len(files)) as advance:
        for path, (grid, own) in zip(paths, chain.from_iterable(results), strict=True):
            problems += own
            if grid:
                _make_folder(path.parent)
                write_atomically(path, grid.encode())
                written.append(path)
            advance()
    untranscribed = sum(not recording.transcripts for recording in corpus.recordings)
    notes = [f"Recordings skipped for having no text: {untranscribed:,}."] * bool(untranscribed)
    return AlignedCorpus(written, problems, corpus.notes + notes)


def _output_paths(audio: list[Path], data: Path, folder: Path, inputs: list[Path]) -> list[Path]:
    if folder.exists() and not folder.is_dir():
        raise InputError(f"cannot write into {folder}: it is not a folder")
    sources = [Path(os.path.normpath(path.absolute())) for path in audio]
    root = Path(os.path.normpath((data if data.is_dir() else data.parent).absolute()))
    if not all(root in path.parents for path in sources):
        root = Path(os.path.commonpath([path.parent for path in sources]))
    stems = Counter(path.with_suffix("") for path in sources)
    names = [path if stems[path.with_suffix("")] > 1 else path.with_suffix("") for path in sources]
    paths = [folder / f"{name.relative_to(root)}.TextGrid" for name in names]
    # A TextGrid beside its audio may have been corrected by hand.
    kept = {path.resolve() for path in [*inputs, *(Path(f"{name}.TextGrid") for name in names)]}
    if clash := next((path for path in paths if path.exists() and path.resolve() in kept), None):
        raise InputError(f"will not overwrite {clash}: it is part of the corpus; give another -o")
    return paths


def _make_folder(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot make the folder {folder}: {error.strerror}") from error


def _tasks(files: list[list[Recording]]) -> Iterator[list[list[Recording]]]:
    task, seconds = [], 0.0
    for recordings in files:
        task.append(recordings)
        seconds += recordings[0].duration_s
        if seconds >= TASK_SECONDS or recordings is files[-1]:
            yield task
            task, seconds = [], 0.0


@lru_cache(1)
def _opened(model_bytes: bytes) -> SpeechModel:
    return load_bytes(model_bytes).require(SpeechModel, "align")


def _align_files(
    model_bytes: bytes, lexicon: Lexicon, files: list[list[Recording]]
) -> list[tuple[str | None, list[str]]]:
    """Each audio file's TextGrid, unless nothing in it could be aligned, and its problems."""
    model = _opened(model_bytes)
    problems: dict[Path, list[str]] = {recordings[0].audio.path: [] for recordings in files}
    tiers: dict[Path, dict[str, list[TimedLabel]]] = {path: {} for path in problems}
    shared = {each[0].audio.path for each in files if len({r.speaker for r in each}) > 1}
    stretches = [
        stretch
        for recording in chain.from_iterable(files)
        for stretch in _stretches(model, lexicon, recording, problems[recording.audio.path])
    ]
    alignments = align_readings([stretch.reading for stretch in stretches], may_skip=False)
    for stretch, alignment in zip(stretches, alignments, strict=True):
        path = stretch.recording.audio.path
        place = _place(stretch.recording, stretch.first_frame / FRAMES_PER_S)
        if alignment is None:
            problems[path].append(f"{place}: left out, as the audio is too short for its text")
            continue
        if alignment.fit < LEAST_FIT:
            problems[path].append(f"{place}: aligned, but the text may not be what was said")
        # The Montreal Forced Aligner's names for the tiers of several speakers.
        prefix = f"{stretch.recording.speaker} - " if path in shared else ""
        for name, segments in _tiers(model.labels, stretch, alignment).items():
            tiers[path].setdefault(prefix + name, []).extend(segments)
    results = []
    for first, *_ in files:
        own = {name: sorted(segments) for name, segments in tiers[first.audio.path].items()}
        grid = "".join(textgrid(own, first.duration_s)) if own else None
        results.append((grid, problems[first.audio.path]))
    return results


def _stretches(
    model: SpeechModel, lexicon: Lexicon, recording: Recording, problems: list[str]
) -> Iterator[_Stretch]:
    curve, stream = Curve(model), model.stream(recording.audio.sample_rate, live=False)
    try:
        blocks = map(stream.push_frames, recording.audio.blocks(recording.channel))
        shortfalls = np.concatenate(
            [*map(curve.shortfalls, blocks), curve.shortfalls(stream.flush_frames())]
        )
    except InputError as error:
        problems.append(f"{recording.name}: left out, as {error}")
        return
    for start_s, end_s, text in recording.transcripts:
        try:
            words = lexicon.transcribe(text)
            columns = columns_of(model, words)
        except InputError as error:
            problems.append(f"{_place(recording, start_s)}: left out, as {error}")
            continue
        first, end = round(start_s * FRAMES_PER_S), round(end_s * FRAMES_PER_S)
        yield _Stretch(recording, first, words, (shortfalls[first:end], columns))


def _place(recording: Recording, start_s: float) -> str:
    return recording.name + (f" at {start_s:.2f} s" if len(recording.transcripts) > 1 else "")


def _tiers(
    labels: Sequence[str], stretch: _Stretch, alignment: Alignment
) -> dict[str, list[TimedLabel]]:
    starts, ends = (
        ((stretch.first_frame + frames) / FRAMES_PER_S).tolist()
        for frames in (alignment.starts, alignment.ends)
    )
    phones = list(
        map(TimedLabel, starts, ends, [labels[column] for column in alignment.columns], strict=True)
    )
    words = []
    for word, group in groupby(range(len(phones)), alignment.words.item):
        own = list(group)
        words.append(TimedLabel(starts[own[0]], ends[own[-1]], stretch.words[word].text))
    return {"words": words, "phones": phones}
