"""Back-off n-gram models, and their estimation with interpolated modified Kneser-Ney."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numba
import numpy as np

UNKNOWN, START, END = 0, 1, 2
SPECIAL = ("<unk>", "<s>", "</s>")
FALLBACK_DISCOUNTS = (0.0, 0.5, 1.0, 1.5)
IMPOSSIBLE = -99 * np.log(10)  # ARPA's stand-in for the log of zero


class Trie(NamedTuple):
    """One entry an n-gram: the empty one, then all tokens, then longer ones by context and token."""

    token: np.ndarray
    children: np.ndarray  # those of n are children[n] to children[n + 1]
    suffix: np.ndarray  # the n-gram without its first token
    log_prob: np.ndarray  # natural logs
    backoff: np.ndarray


@numba.njit(cache=True, nogil=True)
def find_child(trie: Trie, node: int, token: int) -> int:
    """-1 if there is none."""
    if node == 0:
        return token + 1
    low, high = trie.children[node], trie.children[node + 1]
    while low < high:
        middle = (low + high) >> 1
        if trie.token[middle] == token:
            return middle
        if trie.token[middle] < token:
            low = middle + 1
        else:
            high = middle
    return -1


@numba.njit(cache=True, nogil=True)
def advance(trie: Trie, state: int, token: int) -> tuple[float, int]:
    """The log probability of a token after a context, and the context that follows."""
    weight = 0.0
    child = find_child(trie, state, token)
    while child < 0:
        weight += trie.backoff[state]
        state = trie.suffix[state]
        child = find_child(trie, state, token)
    return weight + trie.log_prob[child], child


@numba.njit(cache=True, nogil=True)
def _score(trie: Trie, tokens: np.ndarray) -> np.ndarray:
    scores = np.zeros(len(tokens))
    state = 0
    for position, token in enumerate(tokens):
        if token == START:
            state = START + 1
        else:
            scores[position], state = advance(trie, state, token)
    return scores


@dataclass(frozen=True)
class NgramModel:
    vocabulary: Sequence[str]  # begins with SPECIAL
    trie: Trie

    @cached_property
    def index(self) -> dict[str, int]:
        return {token: number for number, token in enumerate(self.vocabulary)}

    @classmethod
    def from_sentences(cls, sentences: Iterable[Sequence[str]], order: int, known: Iterable[str] = ()) -> NgramModel:
        """`known` tokens come first in the vocabulary, in their order, whether or not they occur."""
        index = {token: number for number, token in enumerate(dict.fromkeys([*SPECIAL, *known]))}
        tokens = np.fromiter(
            (index.setdefault(token, len(index)) for sentence in sentences for token in ("<s>", *sentence, "</s>")),
            np.int32,
        )
        return cls(list(index), _estimate(tokens, len(index), order))

    def log_probabilities(self, sentences: Iterable[Sequence[str]]) -> np.ndarray:
        """Natural logs, for every token and every sentence end."""
        tokens = np.array(
            [self.index.get(token, UNKNOWN) for s in sentences for token in ("<s>", *s, "</s>")], np.int32
        )
        return _score(self.trie, tokens)[tokens != START]

    def perplexity(self, sentences: Sequence[Sequence[str]]) -> float:
        """Over the tokens that the model knows."""
        known = [token in self.index for sentence in sentences for token in (*sentence, "</s>")]
        return float(np.exp(-self.log_probabilities(sentences)[known].mean()))


def build_trie(
    token: np.ndarray, parent: np.ndarray, suffix: np.ndarray, log_prob: np.ndarray, backoff: np.ndarray
) -> Trie:
    """From arrays over all n-grams in trie order, the empty one first."""
    children = 1 + np.concatenate([[0], np.bincount(parent[1:], minlength=len(token)).cumsum()])
    whole, real = np.int32, np.float32
    return Trie(
        token.astype(whole), children.astype(whole), suffix.astype(whole), log_prob.astype(real), backoff.astype(real)
    )


class _Level(NamedTuple):
    """The n-grams of one order. `parent` and `suffix` count within the order below."""

    token: np.ndarray
    parent: np.ndarray
    suffix: np.ndarray
    counts: np.ndarray


def _count(tokens: np.ndarray, size: int, order: int) -> list[_Level]:
    nowhere = np.zeros(size, np.int32)
    levels = [_Level(np.arange(size, dtype=np.int32), nowhere, nowhere, np.bincount(tokens, minlength=size))]
    ends, grams = np.arange(len(tokens), dtype=np.int32), tokens  # where each n-gram ends, and which it is
    for _ in range(1, order):
        # Sentences are never joined: nothing follows an end mark.
        longer = np.flatnonzero(tokens[ends] != END)
        if not len(longer):
            break
        keys = grams[longer].astype(np.int64) * size + tokens[ends[longer] + 1]
        unique, inverse, counts = np.unique(keys, return_inverse=True, return_counts=True)
        suffix = np.empty(len(unique), np.int32)
        suffix[inverse] = grams[longer + 1]
        levels.append(_Level((unique % size).astype(np.int32), (unique // size).astype(np.int32), suffix, counts))
        ends, grams = ends[longer] + 1, inverse.astype(np.int32)
    return levels


def _discounts(counts: np.ndarray) -> np.ndarray:
    """Chen and Goodman's, for counts of 0, 1, 2 and more. Tiny texts lack the counts of counts for them."""
    frequency = np.bincount(counts.clip(max=5), minlength=6)[1:5].astype(float)
    if frequency.all():
        ranks = np.arange(1, 4)
        discounts = (
            ranks - (ranks + 1) * frequency[0] / (frequency[0] + 2 * frequency[1]) * frequency[1:] / frequency[:3]
        )
        if (discounts > 0).all():
            return np.array([0, *discounts])
    return np.array(FALLBACK_DISCOUNTS)


def _estimate(tokens: np.ndarray, size: int, order: int) -> Trie:
    levels = _count(tokens, size, order)
    lower = np.array([1 / (size - 1)])  # uniform over all but the start mark
    log_probs, backoffs = [np.zeros(1)], []
    for number, level in enumerate(levels):
        counts = level.counts
        if number + 1 < len(levels):
            contexts = np.bincount(levels[number + 1].suffix, minlength=len(counts))
            counts = np.where(contexts > 0, contexts, counts)  # those that open a sentence have none
        if number == 0:
            counts[START] = 0
        taken = _discounts(counts)[counts.clip(max=3)]
        totals = np.bincount(level.parent, counts, len(lower))
        left_over = np.where(totals > 0, np.bincount(level.parent, taken, len(lower)) / totals.clip(1), 1)
        lower = (counts - taken) / totals.clip(1)[level.parent] + left_over[level.parent] * lower[level.suffix]
        log_probs.append(np.log(lower).astype(np.float32))
        backoffs.append(np.log(left_over).astype(np.float32))
    log_probs[1][START] = IMPOSSIBLE
    offsets = np.cumsum([0, 1, *(len(level.token) for level in levels)]).astype(np.int32)
    root = np.zeros(1, np.int32)
    return build_trie(
        np.concatenate([root, *(level.token for level in levels)]),
        np.concatenate([root, *(level.parent + offsets[number] for number, level in enumerate(levels))]),
        np.concatenate([root, *(level.suffix + offsets[number] for number, level in enumerate(levels))]),
        np.concatenate(log_probs),
        np.concatenate([*backoffs, np.zeros(len(lower))]),
    )
