"""Forced alignment of known labels to emissions."""

from collections.abc import Sequence
from itertools import pairwise

import numba
import numpy as np
from rapidfuzz.distance import Levenshtein

from workbench.decoding.greedy import greedy_path
from workbench.text.units import BLANK, BOUNDARY

FLOOR = -30.0  # no single frame may rule a path out
GRAM, ANCHOR_GRAMS = 6, 3  # eight labels in a row, both written and heard, pin the text to the audio
ANCHOR_SPACING = 30
DRIFT = 8  # labels by which text and speech may part between two anchors that are trusted
# What a frame of speech that the text lacks costs. It is likelier between sentences than inside one.
WORD_FILLER, SENTENCE_FILLER = 3.0, 1.5
MAX_CELLS = 200_000_000  # frames times states of one stretch


@numba.njit(cache=True, nogil=True)
def viterbi(emissions: np.ndarray, labels: np.ndarray, fillers: np.ndarray) -> np.ndarray:
    """Each label's first frame and the one after its last; no rows if they cannot fit.

    `fillers` has, for the gap before each label and after the last, the cost of passing over a frame of speech.
    """
    frames, states = len(emissions), 2 * len(labels) + 1
    moves = np.zeros((frames, states), np.int8)
    scores = np.full(states, -np.inf)
    scores[0] = 0.0
    for time in range(frames):
        frame = emissions[time]
        likeliest = frame.max()
        for state in range(min(states - 1, 2 * time + 1), -1, -1):
            label, best = state // 2, scores[state]
            if state > 0 and scores[state - 1] > best:
                best, moves[time, state] = scores[state - 1], 1
            if state % 2:
                if label > 0 and labels[label] != labels[label - 1] and scores[state - 2] > best:
                    best, moves[time, state] = scores[state - 2], 2
                heard = frame[labels[label]]
            else:
                heard = max(frame[BLANK], likeliest - fillers[label])
            scores[state] = best + max(heard, FLOOR)
    state = states - 2 if states > 1 and scores[states - 2] > scores[states - 1] else states - 1
    spans = np.zeros((len(labels) if scores[state] > -np.inf else 0, 2), np.int64)
    for time in range(frames - 1 if len(spans) else -1, -1, -1):
        if state % 2:
            spans[state // 2, 0] = time
            spans[state // 2, 1] = max(spans[state // 2, 1], time + 1)
        state -= moves[time, state]
    return spans


def align_labels(
    emissions: np.ndarray, labels: Sequence[int] | np.ndarray, fillers: np.ndarray | None = None
) -> np.ndarray:
    """As `viterbi`, but labels that cannot fit are spread evenly, with spans of no frames."""
    labels = np.asarray(labels, np.int64)
    fillers = np.full(len(labels) + 1, np.inf) if fillers is None else fillers
    if len(emissions) * 2 * len(labels) <= MAX_CELLS:
        spans = viterbi(np.ascontiguousarray(emissions, np.float32), labels, fillers)
        if len(spans) == len(labels):
            return spans
    return np.linspace(0, len(emissions), len(labels), endpoint=False).astype(np.int64)[:, None].repeat(2, 1)


def align_long(emissions: np.ndarray, labels: Sequence[int], sentence_starts: Sequence[int] = ()) -> np.ndarray:
    """For hours of audio and an imperfect text: anchors first, then Viterbi between them."""
    is_boundary = np.equal(labels, BOUNDARY)
    fillers = np.where(np.append(is_boundary, False) | np.insert(is_boundary, 0, False), WORD_FILLER, np.inf)
    fillers[[0, *sentence_starts, len(labels)]] = SENTENCE_FILLER
    cuts = [(0, 0), *_anchors(emissions, labels), (len(labels), len(emissions))]
    return np.concatenate(
        [
            align_labels(emissions[start:end], labels[first:stop], fillers[first : stop + 1]) + start
            for (first, start), (stop, end) in pairwise(cuts)
        ]
    )


def _anchors(emissions: np.ndarray, labels: Sequence[int]) -> list[tuple[int, int]]:
    """Labels with their frames."""
    heard, frames = greedy_path(emissions)
    # Single labels match by chance anywhere, which would scatter the text over speech that it lacks.
    written, spoken = (
        [hash(tuple(side[start : start + GRAM])) for start in range(len(side) - GRAM + 1)]
        for side in (labels, heard.tolist())
    )
    pairs = [
        (block.a + shift, block.b + shift)
        for block in Levenshtein.editops(written, spoken).as_matching_blocks()
        if block.size >= ANCHOR_GRAMS
        for shift in range(GRAM // 2 + 1, block.size + GRAM // 2, ANCHOR_SPACING)
    ]
    # Beside a stretch that only one side has, a match may belong to either end of it.
    steady = np.abs(np.diff([0, *(other - own for own, other in pairs), len(heard) - len(labels)])) <= DRIFT
    return [(own, int(frames[other])) for n, (own, other) in enumerate(pairs) if steady[n] and steady[n + 1]]


def shortfall(emissions: np.ndarray, labels: Sequence[int], spans: np.ndarray) -> float:
    """How much less likely an alignment is than the greedy path, in nats."""
    path = np.full(len(emissions), BLANK)
    for label, (start, end) in zip(labels, spans, strict=True):
        path[start:end] = label
    unplaced = np.count_nonzero(spans[:, 0] == spans[:, 1])
    return float((emissions.max(1) - emissions[np.arange(len(path)), path]).sum() - FLOOR * unplaced)
