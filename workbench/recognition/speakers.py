"""Who speaks when, from an RTTM file."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from workbench.errors import WorkbenchError
from workbench.files import read_lines
from workbench.recognition.transcript import Word


@dataclass(frozen=True)
class Turn:
    speaker: str
    start: float
    end: float


def read_rttm(path: Path) -> dict[str, list[Turn]]:
    """Turns by recording name."""
    turns = defaultdict(list)
    for number, fields in enumerate(map(str.split, read_lines(path)), 1):
        if fields and fields[0].upper() == "SPEAKER":
            try:
                start, length = (float(field.replace(",", ".")) for field in fields[3:5])
                turns[fields[1]].append(Turn(fields[7], start, start + length))
            except ValueError, IndexError:
                raise WorkbenchError(
                    f"{path}, line {number}: expected SPEAKER file 1 start length <NA> <NA> name."
                ) from None
    if not turns:
        raise WorkbenchError(f"{path} has no SPEAKER lines.")
    return dict(turns)


def label_speakers(words: Sequence[Word], turns: Sequence[Turn]) -> Sequence[Word]:
    """Each word goes to the turn that it overlaps most, or else to the nearest."""
    if not turns:
        return words
    starts, ends = np.array([(turn.start, turn.end) for turn in turns]).T
    nearest = (np.argmax(np.minimum(ends, word.end) - np.maximum(starts, word.start)) for word in words)
    return [replace(word, speaker=turns[int(index)].speaker) for word, index in zip(words, nearest, strict=True)]
