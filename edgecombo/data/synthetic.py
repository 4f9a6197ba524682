"""The demo corpus: vowels made by passing a glottal source through four formant resonators."""

import os
from pathlib import Path

import numpy as np
import soundfile
from scipy import signal

from edgecombo_runtime.arrays import Array

RATE = 16000
HOP = 160
RECORDINGS_PER_SPEAKER = 4

# Mean F1, F2 and F3 of men, women and children, rounded to 10 Hz, from Hillenbrand, Getty, Clark
# and Wheeler (1995), "Acoustic characteristics of American English vowels", JASA 97(5).
FORMANTS_HZ = {
    "iy": ((340, 2320, 3000), (440, 2760, 3370), (450, 3080, 3700)),
    "ih": ((430, 2030, 2690), (480, 2370, 3060), (510, 2560, 3410)),
    "eh": ((590, 1800, 2600), (730, 2060, 2950), (740, 2280, 3300)),
    "aa": ((760, 1310, 2530), (920, 1530, 2830), (990, 1690, 2940)),
    "ao": ((660, 1020, 2520), (800, 1190, 2820), (840, 1300, 2950)),
    "uh": ((470, 1120, 2430), (520, 1230, 2830), (570, 1510, 3080)),
    "uw": ((380, 990, 2360), (460, 1110, 2740), (490, 1400, 2990)),
    "er": ((470, 1380, 1710), (520, 1590, 1930), (590, 1720, 2150)),
}
PITCH_AND_F4_HZ = {"man": (130, 3550), "woman": (220, 4180), "child": (240, 4320)}
BANDWIDTHS_HZ = np.array([80, 100, 150, 220])


def write_demo_corpus(
    folder: str | os.PathLike[str], *, seed: int = 0, speakers_per_group: int = 8
) -> Path:
    """Write `SPEAKER/N.wav`, `SPEAKER/N.phn` and `speakers.csv` into `folder`, and return it.

    Each speaker says each vowel twice. The pauses hold room noise and are labelled `sil`.
    """
    root = Path(folder)
    random = np.random.default_rng(seed)
    speakers = ["speaker,group"]
    for group in PITCH_AND_F4_HZ:
        for number in range(1, speakers_per_group + 1):
            speaker, voice = f"{group}{number:02}", Voice(group, random)
            speakers.append(f"{speaker},{group}")
            (root / speaker).mkdir(parents=True, exist_ok=True)
            vowels = np.concatenate([random.permutation(list(FORMANTS_HZ)) for _ in range(2)])
            for index, part in enumerate(np.split(vowels, RECORDINGS_PER_SPEAKER), 1):
                samples, lines = voice.utterance(part.tolist())
                soundfile.write(root / speaker / f"{index}.wav", samples, RATE, "PCM_16")
                (root / speaker / f"{index}.phn").write_text("\n".join(lines) + "\n")
    (root / "speakers.csv").write_text("\n".join(speakers) + "\n")
    return root


class Voice:
    """One made-up speaker: a vocal tract length, a pitch, a voice quality and a room."""

    def __init__(self, group: str, random: np.random.Generator) -> None:
        self.random = random
        self.column = list(PITCH_AND_F4_HZ).index(group)
        pitch_hz, self.f4_hz = PITCH_AND_F4_HZ[group]
        self.pitch_hz = pitch_hz * random.lognormal(0, 0.11)
        self.formant_scale = random.lognormal(0, 0.04)
        self.tilt = random.uniform(0.85, 0.97)
        self.breathiness = random.uniform(0.01, 0.04)
        self.level = 10 ** (random.uniform(-30, -20) / 20)
        self.room_level = self.level * 10 ** (random.uniform(-48, -32) / 20)

    def utterance(self, vowels: list[str]) -> tuple[Array, list[str]]:
        """The vowels between pauses, and the lines of their `.phn` file."""
        parts = [("sil", self._pause())]
        for vowel in vowels:
            parts += [(vowel, self.vowel(vowel)), ("sil", self._pause())]
        edges = np.cumsum([0, *(len(part) for _, part in parts)])
        lines = [f"{edges[i]} {edges[i + 1]} {label}" for i, (label, _) in enumerate(parts)]
        room = signal.lfilter([0.6], [1, -0.8], self.random.normal(0, self.room_level, edges[-1]))
        return np.clip(np.concatenate([part for _, part in parts]) + room, -1, 1), lines

    def vowel(self, label: str, duration_s: float | None = None) -> Array:
        formants_hz = self.formant_scale * np.array([*FORMANTS_HZ[label][self.column], self.f4_hz])
        return self.sound(formants_hz, duration_s or self.random.uniform(0.2, 0.38))

    def sound(self, formants_hz: Array, duration_s: float) -> Array:
        """A vowel with about these four formants."""
        random, hops = self.random, round(100 * duration_s)
        samples, target = self._source(hops * HOP), formants_hz.copy()
        target *= random.lognormal(0, [0.035, 0.025, 0.02, 0.03])
        glide = np.outer(np.linspace(-1, 1, hops), random.normal(0, 0.02, 4))
        radii = np.exp(-np.pi * BANDWIDTHS_HZ * random.lognormal(0, 0.15, 4) / RATE)
        sections = np.zeros((hops, 4, 6))
        sections[..., 3] = 1
        sections[..., 4] = -2 * radii * np.cos(2 * np.pi * target * (1 + glide) / RATE)
        sections[..., 5] = radii**2
        sections[..., 0] = sections[..., 3:].sum(axis=-1)  # unit gain at 0 Hz
        state = np.zeros((4, 2))
        for hop, filters in zip(samples.reshape(hops, HOP), sections, strict=True):
            hop[:], state = signal.sosfilt(filters, hop, zi=state)
        envelope = signal.windows.tukey(len(samples), 4 / hops) * np.linspace(1, 0.7, len(samples))
        shaped: Array = samples * envelope * self.level * random.lognormal(0, 0.2) / samples.std()
        return shaped

    def _source(self, length: int) -> Array:
        """Band-limited pulses with a falling, slightly unsteady pitch, and breath noise."""
        random = self.random
        knots = np.linspace(0, length, length // 800 + 2)
        contour = np.linspace(1.04, 0.94, len(knots)) * random.lognormal(0, 0.008, len(knots))
        pitch_hz = self.pitch_hz * random.lognormal(0, 0.05) * contour
        phase = np.cumsum(np.interp(np.arange(length), knots, pitch_hz)) * 2 * np.pi / RATE
        harmonics = int(RATE / 2 / pitch_hz.max())
        pulses = np.sin((harmonics + 0.5) * phase) / (2 * np.sin(phase / 2)) - 0.5
        voiced: Array = signal.lfilter([1], [1, -self.tilt], pulses)
        voiced += random.normal(0, self.breathiness * voiced.std(), length)
        return voiced

    def _pause(self) -> Array:
        return np.zeros(HOP * self.random.integers(10, 30))
