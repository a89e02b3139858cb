"""Pronunciations: the user's first, then each G2P back end in turn."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import regex

from workbench.display import Displayable, Table
from workbench.errors import WorkbenchError
from workbench.files import read_lines
from workbench.progress import notice, some
from workbench.scoring.rates import edit_counts, total
from workbench.settings import G2PSettings
from workbench.tables import read_columns
from workbench.text import g2p, ipa
from workbench.text.normalise import Normaliser

LEXICON_FILE = "lexicon.tsv"
VARIANT_NUMBER = regex.compile(r"\(\d+\)$")
PROBABILITIES = regex.compile(r"^(?:(?:\d*\.\d+|1)(?:\s+|$))+")
COLUMNS = ("words?|spelling|orthography", "pronunciations?|phones|phonemes|ipa")

Entries = dict[str, list[ipa.Phones]]


def read_lexicon(path: Path, settings: G2PSettings, normalise: Normaliser) -> Entries:
    """WikiPron, Kaldi or CMUdict lines. Words go through the text rules."""
    rows = []
    for number, (word, *cells) in read_columns(path, COLUMNS, comments=("#", ";;;")):
        # Kaldi's lexicons have probabilities before the phones, and CMUdict's have remarks after.
        options = (PROBABILITIES.sub("", cell).partition(" #")[0].strip("/[] ").split() for cell in cells)
        if not (symbols := next(filter(None, options), None)):
            raise WorkbenchError(
                f"{path}, line {number}: expected a word, a tab and its phones. A title needs a # before it."
            )
        rows.append((VARIANT_NUMBER.sub("", word), symbols))
    spaced = any(len(symbols) > 1 for _, symbols in rows)
    arpabet = all(ipa.from_arpabet(symbols) for word, symbols in rows if word[:1].isalpha())
    entries: Entries = defaultdict(list)
    unusable = []
    for written, symbols in rows:
        symbols = (arpabet and ipa.from_arpabet(symbols)) or (symbols if spaced else ipa.segment(symbols[0]))
        word, phones = normalise(written), ipa.clean(symbols, settings)
        if not word or " " in word or not phones:
            unusable.append(written)
        elif phones not in entries[word]:
            entries[word].append(phones)
    if len(unusable) > len(entries):
        raise WorkbenchError(f"{path}: the first column must hold single words, not {some(map(repr, unusable))}.")
    if unusable:
        notice(f"{path}: {len(unusable)} entries are not single words under the text rules: {some(unusable)}.")
    return dict(entries)


def lexicon_text(entries: Mapping[str, list[ipa.Phones]]) -> str:
    return "".join(f"{word}\t{' '.join(phones)}\n" for word in sorted(entries) for phones in entries[word])


@dataclass(frozen=True)
class Lexicon(Displayable):
    entries: Entries
    sources: dict[str, int]  # words by where their pronunciation came from
    mangled: dict[str, str]
    reference_per: dict[str, float]

    @property
    def inventory(self) -> dict[str, int]:
        counts = Counter(phone for variants in self.entries.values() for phones in variants for phone in phones)
        return dict(counts.most_common())

    @property
    def text(self) -> str:
        """A line a pronunciation: the word, a tab, and phones with spaces between."""
        return lexicon_text(self.entries)

    def to_dict(self) -> dict[str, Any]:
        report = {"words": len(self.entries), "sources": self.sources, "phones": self.inventory}
        return report | {"mangled": self.mangled, "reference_per": self.reference_per}

    def tables(self) -> Iterator[Table]:
        rows = [[name, count, 100 * count / len(self.entries)] for name, count in self.sources.items()]
        yield Table(f"{len(self.entries):,} words", ["source", "words", "%"], rows)
        inventory = [f"{phone} {count}" for phone, count in self.inventory.items()]
        yield Table(
            f"{len(inventory)} phones", [], [[", ".join(inventory[i : i + 10])] for i in range(0, len(inventory), 10)]
        )
        if self.mangled:
            rows = [[word, " ".join(self.entries[word][0]), fault] for word, fault in self.mangled.items()]
            yield Table(f"{len(rows):,} words that G2P mangled. Correct them in {LEXICON_FILE}.", [], rows, limit=15)
        if self.reference_per:
            yield Table("Against the reference", ["back end", "PER"], list(self.reference_per.items()))


class Pronouncer:
    """`folder` may hold `lexicon.tsv` and `g2p.tsv`. Back ends start only when a word needs them.

    A `stored` lexicon is one that a run wrote, and is taken exactly as it stands.
    """

    def __init__(self, folder: Path, settings: G2PSettings, normalise: Normaliser, stored: bool = False) -> None:
        self.folder, self.settings, self.normalise, self.stored = folder, settings, normalise, stored
        self._sources: dict[str, str] = {}
        self._faults: dict[str, str] = {}
        self._converters: dict[str, g2p.Converter] = {}

    @cached_property
    def entries(self) -> Entries:
        """The user's words, and all that have been asked for since."""
        path = self.folder / LEXICON_FILE
        if not self.stored:
            return read_lexicon(path, self.settings, self.normalise) if path.is_file() else {}
        entries: Entries = {}
        for word, _, phones in (line.partition("\t") for line in read_lines(path)):
            entries.setdefault(word, []).append(tuple(phones.split()))
        return entries

    @property
    def backends(self) -> list[str]:
        present = {
            "rules": (self.folder / g2p.RULES_FILE).is_file(),
            "epitran": self.settings.epitran,
            "espeak": self.settings.espeak,
        }
        return [name for name, configured in present.items() if configured]

    def __call__(self, word: str) -> list[ipa.Phones]:
        if word not in self.entries:
            self.cover([word])
        return self.entries[word]

    def validate(self) -> None:
        """Reads the user's files, which raises if they are faulty."""
        if self.entries is not None and "rules" in self.backends:
            self._convert("rules", [""])

    def cover(self, words: Iterable[str]) -> None:
        """A word goes to the next back end when one mangles it; if all do, the first guess stands."""
        pending = sorted(set(words) - self.entries.keys())
        for backend in [*self.backends, "spelling"]:
            pending = [
                word for word in pending if word not in self.entries or (word in self._faults and backend != "spelling")
            ]
            for word, guess in zip(pending, self._convert(backend, pending), strict=True):
                if guess.phones and (not guess.fault or word not in self.entries):
                    self.entries[word], self._sources[word] = [guess.phones], backend
                    self._faults.pop(word, None)
                    if fault := guess.fault or "no phones" * (backend == "spelling" and bool(self.backends)):
                        self._faults[word] = fault

    def lexicon(self, words: Iterable[str], reference: Path | None = None) -> Lexicon:
        self.cover(words := sorted(set(words)))
        return Lexicon(
            {word: self.entries[word] for word in words},
            dict(Counter(self._sources.get(word, LEXICON_FILE) for word in words).most_common()),
            {word: self._faults[word] for word in words if word in self._faults},
            self._phone_error_rates(read_lexicon(reference, self.settings, self.normalise)) if reference else {},
        )

    def _phone_error_rates(self, reference: Entries) -> dict[str, float]:
        """Each guess is scored against the nearest of its word's pronunciations."""
        rates = {}
        for backend in [*self.backends, "spelling"]:
            rows = []
            for variants, guess in zip(reference.values(), self._convert(backend, list(reference)), strict=True):
                counts = edit_counts(variants, [guess.phones] * len(variants))
                rows.append(counts[counts[:, :3].sum(1).argmin()])
            rates[backend] = total(np.array(rows).reshape(-1, 4)).rate
        return rates

    def _convert(self, backend: str, words: list[str]) -> list[g2p.Guess]:
        if backend == "spelling" or not words:
            return [g2p.Guess(tuple(self.normalise.graphemes(word))) for word in words]
        if backend not in self._converters:
            if backend == "rules":
                converter = g2p.rules_converter(self.folder / g2p.RULES_FILE, self.settings, self.normalise)
            elif backend == "epitran":
                converter = g2p.epitran_converter(self.settings.epitran or "", self.settings)
            else:
                converter = g2p.espeak_converter(self.settings.espeak or "", self.settings)
            self._converters[backend] = converter
        return self._converters[backend](words)
