"""From the frames at which a model writes each unit to the times at which words are spoken."""

from collections.abc import Callable, Sequence

import numpy as np

from workbench.decoding.decoder import DecodedWord
from workbench.recognition.transcript import Phone, Word

# A CTC model writes a unit somewhere inside its sound, so a word is longer than its units.
LEAD_SECONDS, TAIL_SECONDS = 0.06, 0.08
DELAY_SECONDS = 0.028  # and it writes a little late, as measured on Russian dev clips
JOINED_SECONDS = 0.24  # words whose units are closer than this have no pause between them


def timed_words(
    words: Sequence[DecodedWord],
    frame_seconds: float,
    offset: float,
    end: float,
    pronounce: Callable[[DecodedWord], Sequence[str]] | None = None,
) -> list[Word]:
    """Frame 0 is at `offset` seconds, and no word goes past `end`."""
    origin = offset - DELAY_SECONDS
    firsts = np.array([word.spans[0, 0] for word in words]) * frame_seconds + origin
    lasts = np.array([word.spans[-1, 1] for word in words]) * frame_seconds + origin
    starts, ends = firsts - LEAD_SECONDS, lasts + TAIL_SECONDS
    gaps = firsts[1:] - lasts[:-1]
    meeting = lasts[:-1] + gaps * TAIL_SECONDS / (LEAD_SECONDS + TAIL_SECONDS)
    ends[:-1], starts[1:] = (np.where(gaps < JOINED_SECONDS, meeting, edges) for edges in (ends[:-1], starts[1:]))
    timed = []
    for word, start, stop in zip(
        words, *(edges.clip(offset, end).round(3).tolist() for edges in (starts, ends)), strict=True
    ):
        phones: tuple[Phone, ...] = ()
        if pronounce:
            # With a phone a unit these are the units' own edges; otherwise phones share the letters' time.
            edges = [
                start,
                *((word.spans[:-1, 1] + word.spans[1:, 0]) / 2 * frame_seconds + origin).clip(start, stop),
                stop,
            ]
            symbols = pronounce(word)
            times = (
                np.interp(np.linspace(0, 1, len(symbols) + 1), np.linspace(0, 1, len(edges)), edges).round(3).tolist()
            )
            phones = tuple(map(Phone, symbols, times[:-1], times[1:], strict=True))
        timed.append(Word(word.text, start, stop, round(word.confidence, 3), phones=phones))
    return timed
