"""Letter-to-sound back ends, and which of them suit a language."""

import importlib.util
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import regex

from workbench.errors import WorkbenchError, suggestion
from workbench.settings import G2PSettings
from workbench.tables import read_columns
from workbench.text import espeak, ipa
from workbench.text.normalise import Normaliser, nfc

RULES_FILE = "g2p.tsv"
# Epitran's maps for these want a dictionary, or romanised text.
NOT_BY_RULE = ("cmn-", "yue-", "jpn-", "eng-")


@dataclass(frozen=True)
class Guess:
    phones: ipa.Phones
    fault: str = ""  # why it is not to be trusted


Converter = Callable[[list[str]], list[Guess]]


def rules_converter(path: Path, settings: G2PSettings, normalise: Normaliser) -> Converter:
    """Rows of letters, phones and an optional context. The longest letters win, then the first row."""
    rules = []
    for number, (letters, phones, context, *_) in read_columns(path, ("letters?", "phones?", "context")):
        before, mark, after = context.partition("_")
        if not letters or " " in letters or "_" in phones or (context and not mark):
            raise WorkbenchError(
                f"{path}, line {number}: expected letters, a tab, phones, and perhaps a tab and a context with _."
            )
        letters = nfc(letters if normalise.rules.case == "keep" else letters.lower())
        pattern = f"(?<={before.replace('#', '^')}){regex.escape(letters)}(?={after.replace('#', '$')})"
        try:
            rules.append((letters, regex.compile(nfc(pattern)).pattern, ipa.clean(phones.split(), settings)))
        except regex.error as error:
            raise WorkbenchError(f"{path}, line {number}: the context {context!r} is not valid ({error}).") from None
    rules.sort(key=lambda rule: -len(rule[0]))
    scanner = regex.compile("|".join([*(f"(?P<r{index}>{rule[1]})" for index, rule in enumerate(rules)), "."]))

    def convert(word: str) -> Guess:
        phones: list[str] = []
        unknown = ""
        for match in scanner.finditer(word):
            phones += rules[int(match.lastgroup[1:])][2] if match.lastgroup else match[0]
            unknown += "" if match.lastgroup else match[0]
        return Guess(tuple(phones), unknown and f"no rule for {unknown}")

    return lambda words: [convert(word) for word in words]


def epitran_codes() -> list[str]:
    # Found without importing Epitran, which takes seconds.
    spec = importlib.util.find_spec("epitran")
    maps = Path(spec.origin or "").parent.glob("data/map/*-*.csv") if spec else ()
    return sorted(file.stem for file in maps if not file.stem.startswith(NOT_BY_RULE))


def epitran_converter(code: str, settings: G2PSettings) -> Converter:
    if code not in (codes := epitran_codes()):
        raise WorkbenchError(f"g2p.epitran = {code!r}: Epitran has no such map. {suggestion(code, codes)}")
    # The simple class is the one that never downloads anything.
    from epitran.simple import SimpleEpitran

    engine = SimpleEpitran(code, tones=settings.tone)
    # Rules that run before the map write sounds that it then passes through, rightly.
    produced = {letter for outputs in engine.g2p.values() for letter in outputs[0]}

    def convert(word: str) -> Guess:
        unmapped: list[str] = []

        def note(piece: tuple[str, bool]) -> bool:
            letter, mapped = piece
            if not mapped and letter.isalnum() and letter in word:
                unmapped.append(letter)
            return True

        # Only `transliterate` takes Hangul apart, and only `general_trans` tells what it could not map.
        hangul = engine.contains_korean_syllables(word)
        text = engine.transliterate(word) if hangul else engine.general_trans(word, note)
        passed = "".join(letter for letter in unmapped if letter in text and letter not in produced)
        fault = f"passed through {passed}" if passed else "stranded marks" * ipa.is_mangled(text)
        return Guess(ipa.clean(ipa.segment(text), settings), fault)

    return lambda words: [convert(word) for word in words]


def espeak_converter(voice: str, settings: G2PSettings) -> Converter:
    engine = espeak.Espeak(voice)
    return lambda words: [
        Guess(ipa.clean(phones, settings), "read as another language" * switched) for phones, switched in engine(words)
    ]


def suggest_backends(iso: str, script: str) -> dict[str, str]:
    """G2P settings for an ISO 639-3 code and a script, given as the first word of its Unicode names."""
    import pycountry

    found = {}
    codes = {f"{iso}-{entry.alpha_4}" for entry in pycountry.scripts if entry.name.upper().split()[0] == script}
    if maps := codes.intersection(epitran_codes()):
        found["epitran"] = min(maps)
    names = (iso, getattr(pycountry.languages.get(alpha_3=iso), "alpha_2", iso))
    options = [voice for voice in espeak.voices() if voice.partition("-")[0] in names]
    if options:
        found["espeak"] = min(options, key=lambda voice: (voice not in (*names, "en-us", "fr-fr"), voice))
    return found
