"""The 39 phones of American English, as CMUdict and `en-phones` name them."""

VOWELS = tuple("aa ae ah ao aw ay eh er ey ih iy ow oy uh uw".split())  # noqa: SIM905
CONSONANTS = tuple("b ch d dh f g hh jh k l m n ng p r s sh t th v w y z zh".split())  # noqa: SIM905
PHONES = tuple(sorted(VOWELS + CONSONANTS))

_SPELLINGS = {phone: phone for phone in PHONES} | {
    vowel + stress: vowel for vowel in VOWELS for stress in "012"
}


def normalize(phone: str) -> str:
    """An ARPAbet phone loses its capitals and stress digit. Any other stays as it is."""
    return _SPELLINGS.get(phone.lower(), phone)
