"""The thesis's first study: ANN, SVM and kNN on one vector a segment, under each rule."""

from collections.abc import Sequence

import numpy as np
from scipy.fft import dct
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from edgecombo.data.corpus import Recording
from edgecombo.data.recording import is_silence
from edgecombo.ensemble.classifier import EnsembleClassifier
from edgecombo.ensemble.fusion import Fusion
from edgecombo.ensemble.network import AnnealedMLP
from edgecombo.ensemble.rules import RULES
from edgecombo.report.errorrate import ErrorRate
from edgecombo.speech.graphs import fine_bank
from edgecombo.speech.utterances import segment_frames
from edgecombo_export.speech.features import LOOK_AHEAD_HOPS
from edgecombo_export.speech.frontend import BAND_CHANNELS, SAMPLE_RATE
from edgecombo_runtime.arrays import Array

CEPSTRA = 13
# An SVM's time grows with the square of its rows.
MAX_SEGMENTS = 10_000


def segment_vectors(recordings: Sequence[Recording]) -> tuple[Array, Array, Array]:
    """For each sound: cepstra of its thirds and its edges with its log duration; label; speaker."""
    vectors, labels, speakers = [], [], []
    for recording in recordings:
        bands = fine_bank(recording.read(SAMPLE_RATE))[1:, BAND_CHANNELS]
        cepstra = dct(bands, norm="ortho")[:, :CEPSTRA]
        for span, label in segment_frames(recording, len(bands) + 1 - LOOK_AHEAD_HOPS):
            if not is_silence(label):
                own = cepstra[span]
                thirds = np.array_split(np.repeat(own, 3, axis=0), 3)
                edges = [cepstra[max(at - 1, 0) : at + 1] for at in (span.start, span.stop)]
                means = [part.mean(axis=0) for part in (*thirds, *edges)]
                vectors.append(np.hstack([*means, np.log(len(own))]))
                labels.append(label)
                speakers.append(recording.speaker or recording.name)
    return np.array(vectors), np.array(labels), np.array(speakers)


def study_segments(
    training: Sequence[Recording], test: Sequence[Recording], seed: int
) -> dict[str, ErrorRate]:
    rows, labels, speakers = segment_vectors(training)
    kept = np.random.default_rng(seed).permutation(len(rows))[:MAX_SEGMENTS]
    scaler = StandardScaler().fit(rows)
    members = [
        ("ANN", AnnealedMLP((64,), steps=2000, noise=0.4, random_state=seed)),
        ("SVM", SVC(C=3)),
        ("kNN", KNeighborsClassifier(int(np.clip(len(kept) // 20, 1, 15)), weights="distance")),
    ]
    ensemble = EnsembleClassifier(members, random_state=seed)
    ensemble.fit(scaler.transform(rows[kept]), labels[kept], groups=speakers[kept])
    rows, truth, _ = segment_vectors(test)
    probabilities = ensemble.member_probabilities(scaler.transform(rows))
    ahp = ensemble.fusion_
    fusions = {rule: Fusion(rule, np.full(3, 1 / 3), ahp.temperatures) for rule in RULES}
    answers = {name: rows for (name, _), rows in zip(members, probabilities, strict=True)}
    answers |= {name: fusion(probabilities) for name, fusion in (fusions | {"ahp": ahp}).items()}
    return {
        name: ErrorRate.of(ensemble.classes_[rows.argmax(axis=1)] != truth)
        for name, rows in answers.items()
    }
