"""The characters of a corpus, and those among them that are probably mistakes."""

import unicodedata
from collections import Counter
from collections.abc import Iterable

import regex

RARE_COUNT = 5
RARE_SHARE = 1e-4
# Letters that keyboards and fonts swap for one another.
LOOK_ALIKES = (
    "aаɑα eе oоο pрρ cс xхχ yу iіıι sѕ jј gɡ kкκ vν əǝә ɛεєԑ ɔͻ ɣγ ŋƞη ɓб ƙҡ şș ţț đð ɨᵻ өɵѳ يیى كک ةۀ ː꞉ː ʔɂ ˈꞌ"
).split()
NEUTRAL = regex.compile(r"[\p{Common}\p{Inherited}\p{Co}]")
SAME_WRITING = {"HIRAGANA": "CJK", "KATAKANA": "CJK", "IDEOGRAPHIC": "CJK", "BOPOMOFO": "CJK"}


def describe(character: str) -> str:
    return f"U+{ord(character):04X} {unicodedata.name(character, 'UNNAMED')}"


def script(character: str) -> str:
    first = "" if NEUTRAL.match(character) else unicodedata.name(character, "").partition(" ")[0]
    return SAME_WRITING.get(first, first)


def main_script(counts: Counter[str]) -> str:
    """The first word of the Unicode names of most letters: LATIN, CYRILLIC, CJK and so on."""
    totals: Counter[str] = Counter()
    for character, count in counts.items():
        totals[script(character)] += count
    del totals[""]
    return max(totals, key=totals.__getitem__, default="")


def count_characters(texts: Iterable[str]) -> Counter[str]:
    counts: Counter[str] = Counter()
    for text in texts:
        counts.update(text)
    del counts[" "]
    return counts


def suspect_characters(counts: Counter[str]) -> dict[str, tuple[str, str]]:
    """For each doubtful character, the kind of problem and its detail."""
    writing, total = main_script(counts), counts.total()
    suspects = {}
    for character, count in counts.items():
        label = f"{character} ({describe(character)}, {count} times)"
        twins = [twin for group in LOOK_ALIKES if character in group for twin in group if counts[twin] > count]
        if character.isdigit():
            suspects[character] = ("digits", "")
        elif twins:
            suspects[character] = ("look-alike character", f"{label} looks like {describe(twins[0])}")
        elif script(character) not in ("", writing):
            suspects[character] = ("wrong script", label)
        # In a script of thousands of characters, most are rare.
        elif count < RARE_COUNT and count < RARE_SHARE * total and writing not in ("CJK", "HANGUL"):
            suspects[character] = ("rare character", label)
    return suspects
