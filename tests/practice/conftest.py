import numpy as np
import pytest

from edgecombo.data.synthetic import Voice
from edgecombo_runtime import load


@pytest.fixture(scope="session")
def model(speech_model):
    return load(speech_model)


@pytest.fixture
def speak():
    """A new speaker says vowels, with pauses given in seconds; gives samples and timed labels."""

    def say(script, vowel_s=0.3):
        random = np.random.default_rng(5)
        voice, parts, spoken = Voice("man", random), [], []
        for item in script:
            if isinstance(item, str):
                start_s = sum(map(len, parts)) / 16000
                spoken.append((start_s, start_s + vowel_s, item))
                parts.append(voice.vowel(item, vowel_s))
            else:
                parts.append(np.zeros(round(16000 * item)))
        samples = np.concatenate(parts)
        return np.float32(samples + random.normal(0, 0.0005, len(samples))), spoken

    return say
