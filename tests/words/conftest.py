import pytest

from words.scripted import scripted_draft


@pytest.fixture(scope="session")
def model():
    return scripted_draft().load()
