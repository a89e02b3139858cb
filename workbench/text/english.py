"""The English letters and sounds nearest to another language's."""

from functools import cache
from typing import Any

import numpy as np

from workbench.text.ipa import ARPABET

# Each English phone, and the letters that an English model most often writes for it.
SPELLINGS = dict(
    pair.split(":")
    for pair in "p:p b:b t:t d:d k:kc ɡ:g m:m n:n ŋ:ng f:f v:v θ:th ð:th s:s z:z ʃ:sh ʒ:sj h:h t͡ʃ:ch d͡ʒ:j l:l ɹ:r "
    "w:w j:y i:ie ɪ:i e:ea ɛ:e æ:a a:a ɑ:ao ɔ:o o:o ʊ:uo u:uo ʌ:u ə:ea".split()
)
# Where counting features misleads: it puts trills and taps beside l, and the glottal stop beside j.
KNOWN_NEAREST = dict.fromkeys("rɾʀʁɽɻ", "ɹ") | {"ʔ": "t", "ɲ": "n", "x": "h", "χ": "h"}
ENGLISH_PHONES = frozenset([*ARPABET.values(), "a", "e", "o"])  # those three open its diphthongs


@cache
def _features() -> Any:
    import panphon

    return panphon.FeatureTable()


@cache
def _romaniser() -> Any:
    import uroman

    return uroman.Uroman()


def _vector(phone: str) -> np.ndarray | None:
    tied = f"{phone[0]}\u0361{phone[1:]}" if phone[:1] in "tdʈɖ" and phone[1:2] in tuple("sʃʒzɕʑʂʐ") else phone
    vectors = _features().word_to_vector_list(tied.replace("g", "ɡ"), numeric=True)
    return np.array(vectors[0]) if vectors else None


@cache
def nearest_phone(phone: str) -> str:
    """Empty if `phone` is not IPA."""
    if phone[:1] in KNOWN_NEAREST:
        return KNOWN_NEAREST[phone[0]]
    if (vector := _vector(phone)) is None:
        return ""
    weights = np.pad(_features().weights, (0, len(vector)))[: len(vector)] + 0.1
    return min(SPELLINGS, key=lambda english: float(np.abs(vector - _vector(english)) @ weights))


def nearest_letters(unit: str, is_phone: bool) -> str:
    if is_phone and (phone := nearest_phone(unit)):
        return SPELLINGS[phone]
    return unit.lower() if unit.isascii() else _romaniser().romanize_string(unit).lower()
