"""The text rules. Training, language models and scoring all go through them."""

import unicodedata
from collections.abc import Callable, Iterable

import regex

from workbench.errors import WorkbenchError
from workbench.settings import TextSettings

APOSTROPHES = "'’‘`´ʼʻʹ′＇"
JOINERS = "\u200c\u200d"
# Soft hyphens, direction marks, variation selectors and tatweel are typography, not spelling.
INVISIBLE = regex.compile(rf"[[\p{{Cf}}\p{{Variation_Selector}}\u0640]--[{JOINERS}\u200b]]", regex.V1)
PRESENTATION_FORMS = regex.compile("[\ufb00-\ufdff\ufe70-\ufefc\uff01-\uff9f]+")
STRAY_JOINERS = regex.compile(rf"(?<![\p{{L}}\p{{M}}])[{JOINERS}]+|\u200c+(?![\p{{L}}\p{{M}}])")
QUOTED = regex.compile(r"(?<!\S)'(\S(?:(?! ').){0,300}?)'(?!\S)")
LONE_APOSTROPHES = regex.compile(r"(?<![\p{L}\p{M}'])'+(?![\p{L}'])|''+")
EDGE_APOSTROPHES = regex.compile(r"(?<![\p{L}\p{M}])'|'(?!\p{L})")
NUMBER = regex.compile(r"(?<!\d[.,]?)(?:\d{1,3}(?:[,.\u202f\u00a0]\d{3})+|\d{1,15})(?![.,]?\d)")
SENTENCE_END = regex.compile(r"(?<=\p{Sentence_Terminal})\s+|(?<=[。！？])")
CLUSTER = regex.compile(r"\X")
UNSPACED_SCRIPTS = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}]")


def nfc(text: str) -> str:
    return unicodedata.normalize("NFC", text)


def any_of(strings: Iterable[str]) -> str:
    """A pattern for the longest of some literal strings."""
    return "|".join(regex.escape(string) for string in sorted(strings, key=len, reverse=True) if string)


class Normaliser:
    """Applies a language's text rules; call it with a string."""

    def __init__(self, rules: TextSettings) -> None:
        self.rules = rules
        self._noise = regex.compile("|".join(rules.noise) or "(?!)")
        self._apostrophes = str.maketrans({mark: "'" for mark in APOSTROPHES if mark not in rules.letters})
        self._replacements = {self._fold(old): self._fold(new) for old, new in rules.replace.items()}
        self._replaced = regex.compile(any_of(self._replacements) or "(?!)")
        self._removed = dict.fromkeys(map(ord, unicodedata.normalize("NFD", rules.remove)))
        letters = "".join(f"\\U{ord(letter):08x}" for letter in rules.letters + "".join(rules.graphemes))
        self._punctuation = regex.compile(rf"[^\p{{L}}\p{{M}}\p{{N}}\p{{Co}}'{JOINERS}{letters}]+")
        self._graphemes = regex.compile(f"{any_of(map(self._fold, rules.graphemes)) or '(?!)'}|.")
        self._spell_out = _number_speller(rules.numbers) if rules.numbers else None

    def __call__(self, text: str) -> str:
        text = self._fold(self._noise.sub(" ", text))
        if self._replacements:
            text = self._replaced.sub(lambda match: self._replacements[match[0]], text)
        if self._spell_out or self.rules.number_words:
            text = NUMBER.sub(self._number_in_words, text)
        if self._removed:
            text = unicodedata.normalize("NFD", text).translate(self._removed)
        text = self._punctuation.sub(" ", text)
        if "'" in text and "'" not in self.rules.letters:
            text = self._drop_quotes(text)
        if not text.isascii():
            text = STRAY_JOINERS.sub("", text)
        return nfc(self.join(text.split()))

    def words(self, normalised: str) -> list[str]:
        """In a language written without spaces, each written character counts as a word."""
        return normalised.split() if self.rules.spaces else CLUSTER.findall(normalised)

    def join(self, words: Iterable[str]) -> str:
        return (" " if self.rules.spaces else "").join(words)

    def graphemes(self, word: str) -> list[str]:
        return self._graphemes.findall(word) if self.rules.graphemes else list(word)

    def _fold(self, text: str) -> str:
        text = text.translate(self._apostrophes)
        if not text.isascii():
            text = PRESENTATION_FORMS.sub(lambda match: unicodedata.normalize("NFKC", match[0]), text)
            text = nfc(INVISIBLE.sub("", text))
        if self.rules.case == "keep":
            return text
        if self.rules.case == "turkic":
            text = text.replace("I", "ı")
        # Python lowers İ to an i with a second dot.
        return nfc(text.replace("İ", "i").lower())

    def _drop_quotes(self, text: str) -> str:
        if self.rules.apostrophes == "punctuation":
            return text.replace("'", "")
        if self.rules.apostrophes == "inside":
            return EDGE_APOSTROPHES.sub("", text)
        return QUOTED.sub(r"\1", LONE_APOSTROPHES.sub(" ", text))

    def _number_in_words(self, match: regex.Match) -> str:
        number = int("".join(filter(str.isdigit, match[0][:40])))
        if number in self.rules.number_words:
            return f" {self._fold(self.rules.number_words[number])} "
        return f" {self._fold(self._spell_out(number))} " if self._spell_out else match[0]


def _number_speller(locale: str) -> Callable[[int], str]:
    from unicode_rbnf import RbnfEngine

    if locale not in RbnfEngine.get_supported_languages():
        raise WorkbenchError(
            f"text.numbers = {locale!r}: unicode-rbnf has no such locale. List the numbers under "
            f"[text.number_words], or pick one of: {' '.join(RbnfEngine.get_supported_languages())}"
        )
    engine = RbnfEngine.for_language(locale)
    return lambda number: engine.format_number(number).text


def is_written_without_spaces(sample: str) -> bool:
    return 2 * len(UNSPACED_SCRIPTS.findall(sample)) > len(regex.findall(r"[\p{L}\p{M}]", sample))
