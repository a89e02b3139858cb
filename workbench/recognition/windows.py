"""Emissions for audio of any length, in bounded memory.

The model reads a window, and its output is kept up to a pause that the model itself heard between two
words. The next window takes over from that frame, so no word is lost or doubled at a join.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from workbench.acoustic.network import Network
from workbench.corpus.audio import SAMPLE_RATE
from workbench.decoding.greedy import greedy_path
from workbench.text.units import BOUNDARY

WHOLE_SECONDS = 16.0  # a clip up to this long is read at once
WINDOW_SECONDS = 10.0
EDGE_SECONDS = 0.6  # at a window's end, where the model has too little to go on
CONTEXT_SECONDS = 0.32  # read again before a join
STEP_FRAMES = 4  # joins fall on whole frames of every encoder


@dataclass(frozen=True)
class Piece:
    start: float
    end: float
    emissions: dict[str, np.ndarray]


def pieces(network: Network, head: str, blocks: Iterable[np.ndarray]) -> Iterator[Piece]:
    """At least one. Together they cover the audio, frame for frame."""
    hop = round(network.frame_seconds * SAMPLE_RATE)
    window, whole = round(WINDOW_SECONDS * SAMPLE_RATE), round(WHOLE_SECONDS * SAMPLE_RATE)
    buffer = np.zeros(0, np.float32)
    origin = skip = 0  # the buffer's first frame, and how many of its frames are out
    for block in blocks:
        buffer = np.concatenate([buffer, block])
        while len(buffer) > whole:
            emissions = network.emissions([buffer[:window]])[0]
            cut = _join(emissions[head], round(EDGE_SECONDS / network.frame_seconds))
            start, end = ((origin + frame) * network.frame_seconds for frame in (skip, cut))
            yield Piece(start, end, {name: frames[skip:cut] for name, frames in emissions.items()})
            restart = (cut - round(CONTEXT_SECONDS / network.frame_seconds)) // STEP_FRAMES * STEP_FRAMES
            buffer, origin, skip = buffer[restart * hop :], origin + restart, cut - restart
    emissions = {name: frames[skip:] for name, frames in network.emissions([buffer])[0].items()}
    yield Piece((origin + skip) * network.frame_seconds, (origin * hop + len(buffer)) / SAMPLE_RATE, emissions)


def _join(emissions: np.ndarray, edge: int) -> int:
    """A frame in the second half, in as long and as late a gap between words as there is."""
    labels, frames = greedy_path(emissions)
    earliest, latest = len(emissions) // 2, len(emissions) - edge
    letters = np.concatenate([[0], frames[labels != BOUNDARY], [len(emissions)]])
    before, after = letters[:-1] + 1, letters[1:]
    has_boundary = np.diff(np.searchsorted(frames[labels == BOUNDARY], letters)) > 0
    middles = np.maximum((before + after) // 2, after - edge // 2).clip(max=latest)
    merit = np.minimum(after - before, edge) + 0.05 * middles + edge * (has_boundary | (after - before >= edge))
    usable = (middles >= earliest) & (middles >= before)
    return int(middles[usable][merit[usable].argmax()]) if usable.any() else latest


def joined(parts: Iterable[Piece], head: str) -> tuple[np.ndarray, float]:
    """One head's emissions for a whole recording, and its length in seconds."""
    kept = [(piece.emissions[head], piece.end) for piece in parts]
    return np.concatenate([frames for frames, _ in kept]), kept[-1][1]
