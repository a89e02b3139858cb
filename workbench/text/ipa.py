"""Cutting IPA into phones, and cleaning what G2P tools produce."""

import unicodedata
from functools import lru_cache

import regex

from workbench.settings import G2PSettings

TONE_MARKS = "\u0300\u0301\u0302\u0304\u030b\u030c\u030f\u1dc4-\u1dc9˥-˩0-9⁰¹²³⁴-⁹ꜛꜜ"
# The marks of the IPA chart, with the cedilla of ç. Any other was left behind by a spelling.
IPA_MARKS = (
    "\u0303\u0306\u0308\u030a\u030d\u0311\u0318-\u031a\u031c-\u0320\u0324\u0325\u0327\u0329\u032a\u032c\u032f"
    "\u0330\u0334\u0339-\u033d\u0348"
)
TIES = "\u0361\u035c"
BASE = r"[\p{Ll}\p{Lo}\p{Lu}]"
PHONE = regex.compile(
    rf"[ˈˌ]?[ᵐⁿᵑᶬᶮᶯ]?(?:t[ʃɕ]|d[ʒʑ]|ʈʂ|ɖʐ|{BASE}(?:\p{{M}}*[{TIES}]{BASE})?)"
    rf"(?:(?![ˈˌ]|[ᵐⁿᵑᶬᶮᶯ]{BASE})[\p{{M}}\p{{Lm}}˞{TONE_MARKS}])*"
)
NASAL_BEFORE_VOWEL = regex.compile("(?<![bdɡgptk])[ᵐⁿᵑ](?=[aeiouɛɔ])")  # a whole nasal, in Epitran's Luganda
STRANDED = regex.compile(rf"(?![{IPA_MARKS}{TONE_MARKS}{TIES}])\p{{M}}")
NOT_IPA = regex.compile(r"[^\p{Latin}\p{Greek}\p{Common}\p{Inherited}]|\p{Lu}")
TONE = regex.compile(f"[{TONE_MARKS}]")
TYPED_FORMS = str.maketrans({"g": "ɡ", ":": "ː", "'": "ʼ", "`": "ʼ"} | dict.fromkeys(TIES + '‿.-^"?'))
ARPABET = dict(
    pair.split(":")
    for pair in [
        "AA:ɑ",
        "AE:æ",
        "AH:ʌ",
        "AO:ɔ",
        "AW:aʊ",
        "AX:ə",
        "AY:aɪ",
        "B:b",
        "CH:tʃ",
        "D:d",
        "DH:ð",
        "EH:ɛ",
        "ER:ɝ",
        "EY:eɪ",
        "F:f",
        "G:ɡ",
        "HH:h",
        "IH:ɪ",
        "IY:i",
        "JH:dʒ",
        "K:k",
        "L:l",
        "M:m",
        "N:n",
        "NG:ŋ",
        "OW:oʊ",
        "OY:ɔɪ",
        "P:p",
        "R:ɹ",
        "S:s",
        "SH:ʃ",
        "T:t",
        "TH:θ",
        "UH:ʊ",
        "UW:u",
        "V:v",
        "W:w",
        "Y:j",
        "Z:z",
        "ZH:ʒ",
    ]
)
ARPABET_STRESS = {"1": "ˈ", "2": "ˌ"}

Phones = tuple[str, ...]


def segment(ipa: str) -> list[str]:
    text = unicodedata.normalize("NFD", ipa).replace("'", "ʼ").replace(":", "ː")
    return PHONE.findall(NASAL_BEFORE_VOWEL.sub(lambda match: unicodedata.normalize("NFKC", match[0]), text))


def from_arpabet(symbols: list[str]) -> list[str] | None:
    """None unless every symbol is CMUdict's."""
    if not all(symbol.rstrip("012") in ARPABET for symbol in symbols):
        return None
    return ["ə" if s == "AH0" else ARPABET_STRESS.get(s[-1], "") + ARPABET[s.rstrip("012")] for s in symbols]


def is_mangled(ipa: str) -> bool:
    return bool(STRANDED.search(unicodedata.normalize("NFD", ipa)) or NOT_IPA.search(ipa))


def clean(phones: list[str], settings: G2PSettings) -> Phones:
    cleaned = (_clean(phone, settings.tone, settings.length, settings.stress) for phone in phones)
    return tuple(filter(None, cleaned))


@lru_cache(maxsize=4096)
def _clean(phone: str, tone: bool, length: bool, stress: bool) -> str:
    phone = STRANDED.sub("", unicodedata.normalize("NFD", phone)).translate(TYPED_FORMS)
    phone = phone if tone else TONE.sub("", phone)
    dropped = ("" if length else "ːˑ") + ("" if stress else "ˈˌ")
    return unicodedata.normalize("NFC", phone.translate(dict.fromkeys(map(ord, dropped))))
