"""Weighted data sources, and batches whose order follows from the seed and the epoch alone."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from workbench.text.units import Units
from workbench.training.features import Features

LENGTH_JITTER = 0.1  # batches are of like lengths, but not of the same clips each epoch


@dataclass(frozen=True)
class Target:
    """One head's part in the loss."""

    units: Units
    weight: float = 1.0


@dataclass(frozen=True)
class DataSource:
    features: Features
    texts: Mapping[int, str]  # normalised, by clip; clips without one are not used
    targets: Mapping[str, Target]  # by head; the first spells the words
    repeats: float = 1.0  # times each clip is drawn in an epoch
    copies: Sequence[int] | None = (0,)  # to draw from; None is a new augmented copy each epoch
    masking: float = 0.0

    @property
    def seconds(self) -> float:
        return float(self.features.clips.seconds[list(self.texts)].sum())


class Draw(NamedTuple):
    source: int
    clip: int
    copy: int


@dataclass(frozen=True)
class Batch:
    draws: list[Draw]
    seconds: float
    cursor: tuple[int, int]  # the epoch and position of the batch after this one


def batches(sources: Sequence[DataSource], batch_seconds: float, seed: int, cursor: tuple[int, int]) -> Iterator[Batch]:
    """Endless. A batch is one update's worth, for all processes together."""
    epoch, position = cursor
    while True:
        random = np.random.default_rng([seed, epoch])
        drawn = np.concatenate([_draw(source, number, epoch, random) for number, source in enumerate(sources)])
        seconds = np.concatenate(
            [source.features.clips.seconds[drawn[drawn[:, 0] == n, 1]] for n, source in enumerate(sources)]
        )
        order = np.argsort(seconds * (1 + LENGTH_JITTER * random.random(len(seconds))))
        numbers = (np.cumsum(seconds[order]) - seconds[order] / 2) // batch_seconds
        groups = np.split(order, np.flatnonzero(np.diff(numbers)) + 1)
        for group in random.permutation(len(groups))[position:]:
            position += 1
            rows = groups[group]
            yield Batch([Draw(*row) for row in drawn[rows].tolist()], float(seconds[rows].sum()), (epoch, position))
        epoch, position = epoch + 1, 0


def _draw(source: DataSource, number: int, epoch: int, random: np.random.Generator) -> np.ndarray:
    available = random.permutation(np.fromiter(source.texts, np.int64))
    clips = np.resize(available, round(source.repeats * len(available)))
    turns = epoch * int(np.ceil(source.repeats)) + np.arange(len(clips)) // max(len(available), 1)
    if source.copies is None:
        copies = np.where((turns + clips) % 3, turns + 1, 0)  # a third stay as recorded
    else:
        copies = np.array(source.copies)[(turns + clips) % len(source.copies)]
    return np.stack([np.full(len(clips), number), clips, copies], 1)
