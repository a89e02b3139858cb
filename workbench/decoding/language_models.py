"""A run's language models, over words and over the letters of its units."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from operator import itemgetter
from pathlib import Path

import numpy as np
import safetensors.numpy

from workbench.decoding.ngram import SPECIAL, NgramModel, Trie
from workbench.files import read_json, reading, write_json
from workbench.settings import DecodeSettings
from workbench.text.units import RESERVED, Units

# With more text than this the word model knows nearly every word, and a sample is enough to spell the rest.
CHARACTER_SAMPLE = 3_000_000


@dataclass(frozen=True)
class LanguageModels:
    words: NgramModel
    letters: NgramModel
    spelling: NgramModel | None = None  # a phone model's `letters` are phones, and these are its graphemes

    def save(self, folder: Path) -> None:
        for name, model in filter(itemgetter(1), vars(self).items()):
            (folder / f"{name}.lm.safetensors").write_bytes(safetensors.numpy.save(model.trie._asdict()))
            write_json(folder / f"{name}.lm.json", list(model.vocabulary))

    @classmethod
    def load(cls, folder: Path) -> LanguageModels:
        spelling = _load(folder, "spelling") if (folder / "spelling.lm.json").exists() else None
        return cls(_load(folder, "words"), _load(folder, "letters"), spelling)

    def report(self, units: Units, texts: Sequence[str]) -> dict[str, float]:
        """Perplexities and the share of unseen words on held-out text."""
        sentences = [units.words(text) for text in texts]
        unseen = [word not in self.words.index for sentence in sentences for word in sentence]
        return {
            "vocabulary": len(self.words.vocabulary) - len(SPECIAL),
            "word_perplexity": self.words.perplexity(sentences),
            "character_perplexity": self.letters.perplexity([_letters(units, text) for text in texts]),
            "unseen_words": 100 * float(np.mean(unseen)),
        }


def _load(folder: Path, name: str) -> NgramModel:
    path = folder / f"{name}.lm.safetensors"
    vocabulary = read_json(folder / f"{name}.lm.json")
    with reading(path, "a language model"):
        trie = Trie(**safetensors.numpy.load_file(path))
        # Compiled code does not check its indices, and a run can come from anyone.
        size = len(trie.token)
        if (
            {len(trie.suffix), len(trie.log_prob), len(trie.backoff), len(trie.children) - 1} != {size}
            or not len(SPECIAL) <= len(vocabulary) < size
            or not 0 <= trie.children.min() <= trie.children.max() <= size
            or not ((trie.suffix >= 0) & (trie.suffix < np.arange(size).clip(1))).all()
        ):
            raise ValueError("its arrays do not agree")
    return NgramModel(vocabulary, trie)


def alphabet(units: Units) -> list[str]:
    """The character model's tokens: the boundary, then the letters of the units."""
    return [" ", *dict.fromkeys(letter for unit in units.symbols[len(RESERVED) :] for letter in units.letters(unit))]


def _letters(units: Units, text: str) -> list[str]:
    return [letter for word in units.words(text) for letter in (*units.spellings(word)[0], " ")]


def build_language_models(
    units: Units,
    speller: Units,
    transcripts: Sequence[str],
    extra: Sequence[str],
    settings: DecodeSettings,
    words: NgramModel | None = None,
) -> LanguageModels:
    """From normalised text. `words` is a ready-made word model to take in place of an estimated one."""
    # A sentence that many people read aloud is still one sentence of the language.
    transcripts = list(dict.fromkeys(transcripts))
    if words is None:
        sentences: Iterable[list[str]] = (units.words(text) for part in (transcripts, extra) for text in part)
        words = NgramModel.from_sentences(sentences if units.has_boundaries else [[]], settings.word_order)
    sample = [text for part in (transcripts, extra) for text in part[:: 1 + sum(map(len, part)) // CHARACTER_SAMPLE]]

    def over_letters(own: Units) -> NgramModel:
        known = dict.fromkeys(alphabet(own))
        spelt = ([letter for letter in _letters(own, text) if letter in known] for text in sample)
        return NgramModel.from_sentences(spelt, settings.character_order, known)

    return LanguageModels(words, over_letters(units), None if speller is units else over_letters(speller))
