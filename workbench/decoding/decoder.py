"""From one clip's emissions to words, with their frames and confidences."""

import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise

import joblib
import numpy as np

from workbench.decoding.greedy import greedy_path
from workbench.decoding.language_models import LanguageModels
from workbench.decoding.ngram import SPECIAL
from workbench.decoding.search import NEVER, Graph, Limits, Weights, beam_search, trace
from workbench.decoding.viterbi import align_labels
from workbench.text.normalise import nfc
from workbench.text.units import BOUNDARY, RESERVED, Units

Emissions = Mapping[str, np.ndarray]  # by head: log probabilities, frames by units
# Logistic weights of a word's `evidence`, for runs with too little dev data to fit their own.
DEFAULT_CALIBRATION = (-1.0, 2.0, 0.5, 1.5, -0.3)


@dataclass(frozen=True)
class Tuning:
    """What is chosen on dev. Without `weights`, decoding is greedy."""

    weights: Weights | None = field(default_factory=Weights)
    calibration: Sequence[float] = DEFAULT_CALIBRATION

    def searching(self) -> Tuning:
        """For what greedy decoding cannot do: where that won on dev, the language models get a light weight."""
        return replace(self, weights=self.weights or Weights(language=0.2, word=0.0, letter=0.2))


@dataclass(frozen=True)
class Hypothesis:
    labels: list[list[int]]  # by word
    words: list[str | None]  # None where the lexicon has no such word
    score: float = 0.0
    searched: bool = False  # not just read off greedily


@dataclass(frozen=True)
class DecodedWord:
    text: str
    labels: list[int]
    spans: np.ndarray  # for each label: its first frame and the one after its last
    evidence: np.ndarray
    confidence: float


class Decoder:
    """Searches the emissions of `units`. A phone model's new words are spelt by the head of `speller`."""

    def __init__(
        self,
        units: Units,
        speller: Units,
        models: LanguageModels,
        limits: Limits,
        tuning: Tuning,
        boosts: Mapping[str, float],
    ) -> None:
        self.units, self.speller, self.models = units, speller, models
        self.limits, self.tuning, self.boosts = limits, tuning, boosts

    def transcribe(self, emissions: Emissions, greedy: bool = False) -> str:
        hypothesis = self.hypotheses(emissions, 1, greedy)[0]
        if self.units is self.speller:  # no need to know where the words are
            return self.units.normalise.join(self.spell(self.units, labels) for labels in hypothesis.labels)
        return self.text(self.locate(emissions, hypothesis))

    def text(self, words: Iterable[DecodedWord]) -> str:
        return self.units.normalise.join(word.text for word in words)

    def decode(self, emissions: Emissions, greedy: bool = False) -> list[DecodedWord]:
        return self.locate(emissions, self.hypotheses(emissions, 1, greedy)[0])

    def hypotheses(self, emissions: Emissions, count: int, greedy: bool = False) -> list[Hypothesis]:
        """The best `count`, best first."""
        frames = np.ascontiguousarray(emissions[self.units.kind], np.float32)
        if greedy or self.tuning.weights is None:
            labels = [
                [self.units.index[symbol] for symbol in word] for word in self.units.decode(greedy_path(frames)[0])
            ]
            return [Hypothesis(labels, [self._commonest.get(tuple(word)) for word in labels])]
        graph, entries = self._graph
        tries = self.models.letters.trie, self.models.words.trie
        nodes, ends, scores = beam_search(frames, graph, *tries, self.tuning.weights, self.limits)
        if scores.max() < NEVER / 2:  # a closed vocabulary has lost its way; let it try every unit
            limits = self.limits._replace(unit_margin=np.inf, score_margin=1e3)
            nodes, ends, scores = beam_search(frames, graph, *tries, self.tuning.weights, limits)
        found = []
        for rank in np.argsort(-scores, kind="stable")[:count]:
            labels, words = [[]], []
            for unit, entry in trace(nodes, ends[rank]).tolist():
                if unit == BOUNDARY:
                    labels.append([])
                    words.append(entries[entry] if entry >= 0 else None)
                else:
                    labels[-1].append(unit)
            found.append(Hypothesis(labels[: len(words)], words, float(scores[rank]), searched=True))
        return found

    def locate(self, emissions: Emissions, hypothesis: Hypothesis) -> list[DecodedWord]:
        frames = emissions[self.units.kind]
        if not self.units.has_boundaries:
            characters = self._characters(self.units.join(hypothesis.labels))
            hypothesis = Hypothesis(characters, [None] * len(characters))
        spans = align_labels(frames, self.units.join(hypothesis.labels))
        words = self.weigh(frames, hypothesis.labels, hypothesis.words, spans)
        if self.units is not self.speller and None in hypothesis.words:
            letters, times = self._letters_heard(emissions, hypothesis.searched)
            cuts = [(one.spans[-1, 1] + two.spans[0, 0]) / 2 for one, two in pairwise(words)]
            owners = np.searchsorted(cuts, times)
            for index, known in enumerate(hypothesis.words):
                if known is None:
                    spelling = self.spell(self.speller, letters[(owners == index) & (letters != BOUNDARY)].tolist())
                    words[index] = replace(words[index], text=spelling)
        return [word for word in words if word.text]

    def weigh(
        self, frames: np.ndarray, labels: Sequence[list[int]], texts: Sequence[str | None], spans: np.ndarray
    ) -> list[DecodedWord]:
        """Words with confidences. `spans` has a row for every label, and for the boundaries between words."""
        words, position = [], 0
        for word, known in zip(labels, texts, strict=True):
            own = spans[position : position + len(word)]
            position += len(word) + self.units.has_boundaries
            text = known or self.spell(self.units, word)
            peaks = np.exp(
                [frames[start:end, label].max(initial=-99) for label, (start, end) in zip(word, own, strict=True)]
            )
            doubt = -np.log(-frames[own[0, 0] : own[-1, 1]].max(1).sum(dtype=float) + 0.02)
            evidence = np.array([1, peaks.min(), doubt, text in self.models.words.index, np.log(len(word))])
            confidence = 1 / (1 + np.exp(-evidence @ self.tuning.calibration))
            words.append(DecodedWord(text, word, own, evidence, float(confidence)))
        return words

    def _letters_heard(self, emissions: Emissions, search: bool) -> tuple[np.ndarray, np.ndarray]:
        """What a phone model's grapheme head writes, and at which frames."""
        frames, decoder = emissions[self.speller.kind], self._spelling_decoder
        if not search:
            return greedy_path(frames)
        decoder.tuning = self.tuning
        labels = np.array(self.speller.join(decoder.hypotheses(emissions, 1)[0].labels), np.int64)
        return labels, align_labels(frames, labels)[:, 0]

    @cached_property
    def _spelling_decoder(self) -> Decoder:
        assert self.models.spelling
        models = LanguageModels(self.models.words, self.models.spelling)
        return Decoder(self.speller, self.speller, models, self.limits, self.tuning, self.boosts)

    def _characters(self, labels: Sequence[int]) -> list[list[int]]:
        """Each letter with its marks."""
        characters: list[list[int]] = []
        for label in labels:
            if not characters or not unicodedata.category(self.units.symbols[label][0]).startswith("M"):
                characters.append([])
            characters[-1].append(label)
        return characters

    @staticmethod
    def spell(units: Units, labels: Iterable[int]) -> str:
        return nfc("".join(units.symbols[label] for label in labels))

    @cached_property
    def _commonest(self) -> dict[tuple[int, ...], str]:
        """The likeliest word of each pronunciation."""
        if self.units is self.speller:
            return {}
        vocabulary, log_probs = self.models.words.vocabulary, self.models.words.trie.log_prob
        return {
            tuple(self.units.index.get(phone, 0) for phone in phones): vocabulary[number]
            for number in sorted(range(len(SPECIAL), len(vocabulary)), key=lambda number: log_probs[number + 1])
            for phones in self.units.spellings(vocabulary[number])
        }

    @cached_property
    def _graph(self) -> tuple[Graph, list[str]]:
        letters, words = self.models.letters.index, self.models.words
        # As strings of code points, spellings sort and pack quickly. A letter without a unit is one nothing emits.
        codes = defaultdict(lambda: chr(1), {letter: chr(number) for letter, number in letters.items()})
        vocabulary = dict.fromkeys([*words.vocabulary[len(SPECIAL) :], *self.boosts])
        entries = sorted(
            ("".join(map(codes.__getitem__, spelling)) + "\0", word)
            for word in vocabulary
            for spelling in self.units.spellings(word)
        )
        numbers = np.array([words.index.get(word, 0) for _, word in entries], np.int32)
        boosts = np.array([self.boosts.get(word, 0.0) for _, word in entries], np.float64)
        # A boost also raises the word's prefixes, or the search would drop it before its end.
        mass = np.exp(np.minimum(words.trie.log_prob[numbers + 1] + boosts, 0))
        units = ["", ""] + [
            "".join(codes[letter] for letter in self.units.letters(unit))
            for unit in self.units.symbols[len(RESERVED) :]
        ]
        graph = Graph(
            *_pack(units), *_pack([spelling for spelling, _ in entries]), numbers, boosts, np.cumsum([0.0, *mass])
        )
        return graph, [word for _, word in entries]


def _pack(strings: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    letters = np.frombuffer("".join(strings).encode("utf-32-le", "surrogatepass"), np.int32).copy()
    return letters, np.cumsum([0, *map(len, strings)], dtype=np.int64)


def in_parallel[Item, Outcome](function: Callable[[Item], Outcome], items: Sequence[Item]) -> list[Outcome]:
    """Threads are enough, since the compiled code releases the interpreter lock."""
    first = [function(item) for item in items[:1]]  # alone, so that what is built lazily is built once
    with ThreadPoolExecutor(joblib.cpu_count()) as pool:
        return first + list(pool.map(function, items[1:]))
