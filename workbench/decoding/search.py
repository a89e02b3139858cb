"""The CTC prefix beam search.

A word's probability is a mixture of two models: the word model's, where it knows the word, and the
character model's, which can spell anything. Inside a word, the unigram mass of the words that it
could still become stands in for the first.
"""

import math
from typing import NamedTuple

import numba
import numpy as np

from workbench.decoding.ngram import END, START, UNKNOWN, Trie, advance
from workbench.text.units import BLANK, BOUNDARY

SPACE = 3  # the boundary's token in the character model
NEVER = -1e30

NODE = np.dtype(
    [
        *((name, np.int32) for name in ("parent", "unit", "entry", "child", "sibling", "seen", "slot")),
        *((name, np.int32) for name in ("letter_state", "word_state", "low", "high", "depth")),
        ("spelling", np.float32),  # the character model's log probability of the open word
        ("closed", np.float64),  # the weighted score of the words before it
        ("score", np.float64),  # both, weighted
    ],
    align=True,
)


class Graph(NamedTuple):
    """What is searched. Entries are spellings in sorted order, so a prefix is a range of them."""

    unit_letters: np.ndarray
    unit_offsets: np.ndarray
    entry_letters: np.ndarray  # each ends with a 0
    entry_offsets: np.ndarray
    entry_words: np.ndarray
    entry_boosts: np.ndarray
    entry_mass: np.ndarray  # running sum of unigram probabilities


class Weights(NamedTuple):
    language: float = 0.6
    word_share: float = 0.3  # of the word model in the mixture
    unseen: float = 0.0  # added for a word outside the lexicon
    word: float = 1.0  # added for each word
    letter: float = 0.5  # added for each letter


class Limits(NamedTuple):
    beam: int
    score_margin: float = 10.0  # hypotheses this far below the best are dropped
    unit_margin: float = 7.0  # units this far below a frame's best are not tried
    open_vocabulary: bool = True


@numba.njit(cache=True, nogil=True)
def _add(first: float, second: float) -> float:
    high, low = max(first, second), min(first, second)
    return high if low < high - 30 else high + math.log1p(math.exp(low - high))


@numba.njit(cache=True, nogil=True)
def _first_not_below(graph: Graph, low: int, high: int, depth: int, letter: int) -> int:
    while low < high:
        middle = (low + high) >> 1
        if graph.entry_letters[graph.entry_offsets[middle] + depth] < letter:
            low = middle + 1
        else:
            high = middle
    return low


@numba.njit(cache=True, nogil=True)
def _mixture(spelling: float, word: float, weights: Weights) -> float:
    return weights.language * _add(math.log(1 - weights.word_share) + spelling, math.log(weights.word_share) + word)


@numba.njit(cache=True, nogil=True)
def _spell(node: np.void, graph: Graph, letters: Trie, weights: Weights, is_open: bool) -> None:
    """Adds the letters of its unit to a node that is a copy of its parent."""
    for letter in graph.unit_letters[graph.unit_offsets[node["unit"]] : graph.unit_offsets[node["unit"] + 1]]:
        log_prob, node["letter_state"] = advance(letters, node["letter_state"], letter)
        node["spelling"] += log_prob
        node["low"] = _first_not_below(graph, node["low"], node["high"], node["depth"], letter)
        node["high"] = _first_not_below(graph, node["low"], node["high"], node["depth"], letter + 1)
        node["depth"] += 1
        node["closed"] += weights.letter
    if node["low"] < node["high"]:
        mass = graph.entry_mass[node["high"]] - graph.entry_mass[node["low"]]
        node["score"] = node["closed"] + _mixture(node["spelling"], math.log(mass + 1e-300), weights)
    else:
        node["score"] = (
            node["closed"] + _mixture(node["spelling"], NEVER, weights) + (weights.unseen if is_open else NEVER)
        )


@numba.njit(cache=True, nogil=True)
def _close(node: np.void, graph: Graph, letters: Trie, words: Trie, weights: Weights, is_open: bool) -> None:
    """Ends the open word, as the node's entry or as a new word."""
    entry = node["entry"]
    space, node["letter_state"] = advance(letters, node["letter_state"], SPACE)
    word, node["word_state"] = advance(words, node["word_state"], graph.entry_words[entry] if entry >= 0 else UNKNOWN)
    bonus = graph.entry_boosts[entry] if entry >= 0 else weights.unseen if is_open else NEVER
    node["closed"] += _mixture(node["spelling"] + space, word if entry >= 0 else NEVER, weights) + weights.word + bonus
    node["score"], node["spelling"] = node["closed"], 0.0
    node["low"], node["high"], node["depth"] = 0, len(graph.entry_words), 0


@numba.njit(cache=True, nogil=True)
def beam_search(
    emissions: np.ndarray, graph: Graph, letters: Trie, words: Trie, weights: Weights, limits: Limits
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Returns the tree of prefixes, the nodes at which hypotheses end, and their scores."""
    nodes = np.zeros(1024, NODE)
    root, count = nodes[0], 1
    root["unit"], root["entry"], root["seen"], root["high"] = BOUNDARY, -1, -1, len(graph.entry_words)
    root["letter_state"] = root["word_state"] = START + 1
    # A hypothesis is a node with the acoustic log probabilities of ending in a blank and in its unit.
    beam, blank, voiced, size = np.zeros(1, np.int64), np.zeros(1), np.full(1, NEVER), 1
    ids, blanks, voiceds = np.zeros(1024, np.int64), np.zeros(1024), np.zeros(1024)
    tried = np.zeros(emissions.shape[1], np.int64)
    # One more frame, certain to be a boundary, closes the last word.
    last = np.full(emissions.shape[1], NEVER, np.float32)
    last[BOUNDARY] = 0
    for time in range(len(emissions) + 1):
        frame = emissions[time] if time < len(emissions) else last
        floor, options = frame.max() - limits.unit_margin, 0
        for unit in range(BOUNDARY, len(frame)):
            if frame[unit] > floor:
                tried[options] = unit
                options += 1
        best = NEVER
        for slot in range(size):
            node = nodes[beam[slot]]
            node["seen"], node["slot"], ids[slot] = time, slot, beam[slot]
            both = _add(blank[slot], voiced[slot])
            # Between words, one more boundary changes nothing.
            blanks[slot] = both + (frame[BLANK] if node["depth"] else _add(frame[BLANK], frame[BOUNDARY]))
            voiceds[slot] = voiced[slot] + frame[node["unit"]] if node["depth"] else NEVER
            best = max(best, max(blanks[slot], voiceds[slot]) + node["score"])
        filled = size
        for slot in range(size if options else 0):
            parent = beam[slot]
            both = _add(blank[slot], voiced[slot])
            for unit in tried[:options]:
                old = nodes[parent]
                acoustic = (blank[slot] if unit == old["unit"] else both) + frame[unit]
                if (unit == BOUNDARY and not old["depth"]) or acoustic + old["score"] < best - limits.score_margin - 2:
                    continue
                first, stop = -1, 0
                if unit == BOUNDARY:
                    ended = _first_not_below(graph, old["low"], old["high"], old["depth"], 1)
                    if ended > old["low"]:
                        first, stop = old["low"], ended  # several, where words sound alike
                for entry in range(first, stop):
                    child = nodes[parent]["child"]
                    while child and (nodes[child]["unit"] != unit or nodes[child]["entry"] != entry):
                        child = nodes[child]["sibling"]
                    if not child:
                        if count == len(nodes):
                            nodes = np.concatenate((nodes, nodes))
                        child, count = count, count + 1
                        nodes[child] = nodes[parent]
                        new = nodes[child]
                        new["parent"], new["unit"], new["entry"], new["seen"] = parent, unit, entry, -1
                        new["child"], new["sibling"] = 0, nodes[parent]["child"]
                        nodes[parent]["child"] = child
                        if unit == BOUNDARY:
                            _close(new, graph, letters, words, weights, limits.open_vocabulary)
                        else:
                            _spell(new, graph, letters, weights, limits.open_vocabulary)
                    node = nodes[child]
                    if node["seen"] == time:
                        voiceds[node["slot"]] = _add(voiceds[node["slot"]], acoustic)
                    elif acoustic + node["score"] >= best - limits.score_margin:
                        if filled == len(ids):
                            ids = np.concatenate((ids, ids))
                            blanks, voiceds = (np.concatenate((blanks, blanks)), np.concatenate((voiceds, voiceds)))
                        ids[filled], blanks[filled], voiceds[filled] = child, NEVER, acoustic
                        filled += 1
                        best = max(best, acoustic + node["score"])
        scores = np.empty(filled)
        for slot in range(filled):
            scores[slot] = _add(blanks[slot], voiceds[slot]) + nodes[ids[slot]]["score"]
        kept = np.flatnonzero(scores >= scores.max() - limits.score_margin)
        if options:
            kept = kept[np.argsort(-scores[kept])[: limits.beam]]
        beam, blank, voiced, size = ids[kept], blanks[kept], voiceds[kept], len(kept)
    scores = np.empty(size)
    for slot in range(size):
        node = nodes[beam[slot]]
        ending = _mixture(
            advance(letters, node["letter_state"], END)[0], advance(words, node["word_state"], END)[0], weights
        )
        scores[slot] = _add(blank[slot], voiced[slot]) + node["score"] + ending
    return nodes[:count], beam, scores


@numba.njit(cache=True, nogil=True)
def trace(nodes: np.ndarray, end: int) -> np.ndarray:
    """A hypothesis as rows of unit and lexicon entry."""
    length, node = 0, end
    while node:
        length, node = length + 1, nodes[node]["parent"]
    path, node = np.empty((length, 2), np.int64), end
    for position in range(length - 1, -1, -1):
        path[position, 0], path[position, 1] = nodes[node]["unit"], nodes[node]["entry"]
        node = nodes[node]["parent"]
    return path
