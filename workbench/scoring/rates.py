"""Edit counts and error rates: the one scorer."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from rapidfuzz.distance import Levenshtein

from workbench.errors import WorkbenchError
from workbench.text.normalise import CLUSTER, nfc

Tokens = Sequence[str]


@dataclass(frozen=True)
class Counts:
    substitutions: int
    deletions: int
    insertions: int
    reference: int  # tokens in the references

    @property
    def rate(self) -> float:
        """Per cent. Errors against empty references count as if there were one token."""
        return 100 * (self.substitutions + self.deletions + self.insertions) / max(self.reference, 1)


def edit_counts(references: Sequence[Tokens], hypotheses: Sequence[Tokens]) -> np.ndarray:
    """A row an utterance: substitutions, deletions, insertions, reference length."""
    rows = []
    for reference, hypothesis in zip(references, hypotheses, strict=True):
        edits = Levenshtein.editops(reference, hypothesis)
        hits = sum(block.size for block in edits.as_matching_blocks())
        # The three kinds follow from the hits and the lengths, without a walk over the edits.
        substitutions = len(reference) + len(hypothesis) - 2 * hits - len(edits)
        unmatched = hits + substitutions
        rows.append((substitutions, len(reference) - unmatched, len(hypothesis) - unmatched, len(reference)))
    return np.array(rows, np.int64).reshape(-1, 4)


def total(rows: np.ndarray) -> Counts:
    return Counts(*rows.sum(0).tolist())


def error_rate(references: Sequence[Tokens], hypotheses: Sequence[Tokens]) -> float:
    return total(edit_counts(references, hypotheses)).rate


def words_of(text: str, spaces: bool) -> list[str]:
    return text.split() if spaces else CLUSTER.findall("".join(text.split()))


@dataclass(frozen=True)
class Score:
    """Rates are percentages. The arrays are `edit_counts` of words and of characters."""

    word_rows: np.ndarray
    character_rows: np.ndarray

    @property
    def wer(self) -> float:
        return total(self.word_rows).rate

    @property
    def cer(self) -> float:
        return total(self.character_rows).rate

    @property
    def ser(self) -> float:
        return 100 * float(self.word_rows[:, :3].any(1).mean())

    def to_dict(self) -> dict[str, Any]:
        return {
            "wer": self.wer,
            "cer": self.cer,
            "ser": self.ser,
            "utterances": len(self.word_rows),
            "words": asdict(total(self.word_rows)),
            "characters": asdict(total(self.character_rows)),
        }


def score_texts(references: Sequence[str], hypotheses: Sequence[str], spaces: bool = True) -> Score:
    """Texts are compared as written, but for NFC and runs of white space."""
    if not references:
        raise WorkbenchError("There are no references to score against.")
    words = [[words_of(nfc(text), spaces) for text in texts] for texts in (references, hypotheses)]
    characters = [list(map((" " if spaces else "").join, side)) for side in words]
    return Score(edit_counts(*words), edit_counts(*characters))
