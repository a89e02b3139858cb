"""How far a score can be trusted, and whether two differ."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

RESAMPLES = 2000
ENOUGH_GROUPS = 10
MAX_BLOCKS = 2000  # more groups than this are pooled at random, which keeps the variance and saves the time


@dataclass(frozen=True)
class Blocks:
    """Utterances whose errors go together, and so are resampled together."""

    kind: str
    of_utterance: np.ndarray

    @classmethod
    def choose(cls, count: int, speakers: Sequence[str] = (), recordings: Sequence[str] = ()) -> Blocks:
        kind, numbers = "utterance", np.arange(count)
        for name, labels in (("recording", recordings), ("speaker", speakers)):
            if ENOUGH_GROUPS <= len(set(labels)) < count:
                kind, numbers = name, np.unique(labels, return_inverse=True)[1]
        return cls(kind, np.random.default_rng(0).permutation(numbers.max() + 1)[numbers] % MAX_BLOCKS)

    def sums(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self.of_utterance, values)

    def interval(self, errors: np.ndarray, lengths: np.ndarray) -> tuple[float, float]:
        """The 95% percentile bootstrap interval of a rate, in per cent."""
        errors, lengths = self.sums(errors), self.sums(lengths)
        draws = np.random.default_rng(0).integers(len(errors), size=(RESAMPLES, len(errors)))
        low, high = np.quantile(100 * errors[draws].sum(1) / lengths[draws].sum(1).clip(1), [0.025, 0.975])
        return float(low), float(high)

    def p_value(self, differences: np.ndarray) -> float:
        """A two-sided paired permutation test: each block's two results are swapped at random."""
        differences = self.sums(differences)
        signs = np.random.default_rng(0).choice([-1.0, 1.0], size=(RESAMPLES, len(differences)))
        as_large = np.count_nonzero(np.abs(signs @ differences) >= abs(differences.sum()))
        return (int(as_large) + 1) / (RESAMPLES + 1)


def rate_intervals(blocks: Blocks, word_rows: np.ndarray, character_rows: np.ndarray) -> dict[str, object]:
    wrong = word_rows[:, :3].sum(1) > 0
    return {
        "by": blocks.kind,
        "wer": blocks.interval(word_rows[:, :3].sum(1), word_rows[:, 3]),
        "cer": blocks.interval(character_rows[:, :3].sum(1), character_rows[:, 3]),
        "ser": blocks.interval(wrong, np.ones(len(wrong))),
    }
