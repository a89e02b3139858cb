"""Labelling untranscribed clips with the model itself, and choosing which labels to learn from."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import regex

from workbench.acoustic.network import Network
from workbench.decoding.decoder import Decoder, Emissions, in_parallel
from workbench.training.dev import map_emissions
from workbench.training.features import Features

DUPLICATE = "duplicates dev or test"
RATE_RANGE = (0.4, 1.8)  # letters a second, as a multiple of the transcribed clips' median
LOOP = regex.compile(r"(.{2,20}?)\1{3,}")
SHINGLE, MIN_SHINGLES, SAME_SHARE = 12, 8, 0.5


@dataclass(frozen=True, slots=True)
class Label:
    text: str
    confidence: float  # the expected share of its letters that are in right words
    rejected: str = ""  # why it is not trained on


def label_clips(network: Network, decoder: Decoder, features: Features, clips: Sequence[int]) -> list[Label]:
    def label(emissions: Emissions) -> Label:
        words = decoder.decode(emissions)
        confidence = (
            np.average([word.confidence for word in words], weights=[len(word.text) for word in words]) if words else 0
        )
        return Label(decoder.text(words), round(float(confidence), 4))

    return map_emissions(network, features, lambda chunk: in_parallel(label, chunk), clips)


def _shingles(text: str) -> set[str]:
    letters = text.replace(" ", "")
    return {letters[start : start + SHINGLE] for start in range(len(letters) - SHINGLE + 1)}


def sounds_like(labels: Sequence[Label], others: Sequence[Label]) -> set[int]:
    """Clips in which the model hears what it hears in one of `others`.

    That finds a held-out clip again after it was converted, or inside a long recording.
    """
    owners, sizes = defaultdict(list), []
    for number, other in enumerate(others):
        sizes.append(len(shingles := _shingles(other.text)))
        for shingle in shingles:
            owners[shingle].append(number)
    found = set()
    for index, label in enumerate(labels):
        shingles = _shingles(label.text)
        shared = Counter(number for shingle in shingles for number in owners.get(shingle, ()))
        if any(
            count >= max(MIN_SHINGLES, SAME_SHARE * min(len(shingles), sizes[number]))
            for number, count in shared.items()
        ):
            found.add(index)
    return found


def screen(
    labels: Sequence[Label], seconds: np.ndarray, usual_rate: float, min_confidence: float, held_out: set[int]
) -> list[Label]:
    def fault(index: int, label: Label) -> str:
        if index in held_out:
            return DUPLICATE
        if not RATE_RANGE[0] <= len(label.text) / seconds[index] / usual_rate <= RATE_RANGE[1]:
            return "speaking rate"
        if LOOP.search(label.text):
            return "looping"
        return "low confidence" if label.confidence < min_confidence else ""

    return [Label(label.text, label.confidence, fault(index, label)) for index, label in enumerate(labels)]


def describe(labels: Sequence[Label], seconds: np.ndarray) -> dict[str, Any]:
    kept = [index for index, label in enumerate(labels) if not label.rejected]
    return {
        "hours_kept": float(seconds[kept].sum()) / 3600,
        "clips_kept": len(kept),
        "rejected": dict(Counter(label.rejected for label in labels if label.rejected)),
        "confidence_histogram": np.histogram([label.confidence for label in labels], 10, (0, 1))[0].tolist(),
    }
