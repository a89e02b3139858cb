"""What a model's outputs stand for: graphemes, phones or word pieces."""

import io
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import Any

from workbench.settings import UnitKind
from workbench.text.ipa import Phones
from workbench.text.normalise import Normaliser

BLANK, BOUNDARY = 0, 1
RESERVED = ("<blank>", " ")
PIECE_SAMPLE = 200_000  # sentences


class Units:
    """`symbols` are the outputs in order: the CTC blank, the word boundary, then the language's own."""

    def __init__(
        self,
        kind: UnitKind,
        symbols: Sequence[str],
        normalise: Normaliser,
        pronounce: Callable[[str], list[Phones]],
        piece_model: bytes = b"",
    ) -> None:
        self.kind, self.symbols, self.normalise = kind, tuple(symbols), normalise
        self.pronounce, self.piece_model = pronounce, piece_model
        self.index = {symbol: number for number, symbol in enumerate(self.symbols)}

    @classmethod
    def learn(
        cls,
        kind: UnitKind,
        texts: Sequence[str],
        normalise: Normaliser,
        pronounce: Callable[[str], list[Phones]],
        pieces: int = 0,
    ) -> Units:
        """From normalised training transcripts, every symbol of which gets a unit."""
        draft = cls(kind, RESERVED, normalise, pronounce, _train_pieces(texts, pieces) if kind == "pieces" else b"")
        words = {word for text in texts for word in draft.words(text)}
        symbols = {symbol for word in words for symbol in draft.split(word)}
        if kind == "pieces":
            symbols.update(letter for word in words for letter in word)
        return cls(kind, [*RESERVED, *sorted(symbols)], normalise, pronounce, draft.piece_model)

    def __len__(self) -> int:
        return len(self.symbols)

    @property
    def has_boundaries(self) -> bool:
        """In a language written without spaces, only phones need to be told where a word ends."""
        return self.normalise.rules.spaces or self.kind == "phones"

    def words(self, text: str) -> list[str]:
        """The stretches between boundaries."""
        return self.normalise.words(text) if self.has_boundaries else text.split()

    def join(self, words: Iterable[Sequence[int]]) -> list[int]:
        between = [BOUNDARY] * self.has_boundaries
        return [label for word in words for label in (*between, *word)][len(between) :]

    def split(self, word: str) -> Sequence[str]:
        if self.kind == "phones":
            return self.pronounce(word)[0]
        if self.kind == "graphemes":
            return self.normalise.graphemes(word)
        pieces = self._pieces.encode(word, out_type=str)
        learning = self.symbols == RESERVED
        return [part for piece in pieces for part in ([piece] if learning or piece in self.index else piece)]

    def letters(self, unit: str) -> Sequence[str]:
        """What the character language model sees of a unit."""
        return unit if self.kind == "pieces" else [unit]

    def spellings(self, word: str) -> Sequence[Sequence[str]]:
        """Each way to say a word, in letters."""
        if self.kind == "phones":
            return self.pronounce(word)
        return [word if self.kind == "pieces" else self.normalise.graphemes(word)]

    def encode_word(self, word: str) -> list[int]:
        """Symbols that training never saw have no unit, and are passed over."""
        return [self.index[symbol] for symbol in self.split(word) if symbol in self.index]

    def encode(self, text: str) -> list[int]:
        return self.join(map(self.encode_word, self.words(text)))

    def decode(self, labels: Iterable[int]) -> list[list[str]]:
        """Symbols by word."""
        words: list[list[str]] = [[]]
        for label in labels:
            if label == BOUNDARY:
                words.append([])
            else:
                words[-1].append(self.symbols[label])
        return [word for word in words if word]

    @cached_property
    def _pieces(self) -> Any:
        import sentencepiece

        return sentencepiece.SentencePieceProcessor(model_proto=self.piece_model)


def _train_pieces(texts: Sequence[str], count: int) -> bytes:
    import sentencepiece

    sample = texts[:: -(-len(texts) // PIECE_SAMPLE)]
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=(word for text in sample for word in text.split()),
        model_writer=model,
        model_type="bpe",
        vocab_size=max(count, len(set("".join(sample))) + 8),
        hard_vocab_limit=False,
        character_coverage=1.0,
        # The text is normalised already, and the word boundary is a unit of its own.
        normalization_rule_name="identity",
        add_dummy_prefix=False,
        minloglevel=2,
    )
    return model.getvalue()
