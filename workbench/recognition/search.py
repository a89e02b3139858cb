"""Finding keywords in recordings, whose emissions are kept for the next search."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import safetensors.numpy

from workbench.cache import cache_folder
from workbench.decoding.greedy import greedy_path
from workbench.decoding.keywords import MAX_COST, edge_costs, shortfalls, spot
from workbench.errors import WorkbenchError
from workbench.files import atomic, file_state, fingerprint
from workbench.progress import notice
from workbench.recognition.timing import LEAD_SECONDS, TAIL_SECONDS
from workbench.text.units import BOUNDARY

if TYPE_CHECKING:
    from workbench.recognition.recognizer import Recognizer

CONTEXT_SECONDS = 2.5
BYTE_STEP = MAX_COST / 255  # costs are kept as one byte each
BLOCK_FRAMES, BLOCK_OVERLAP = 200_000, 1000


@dataclass(frozen=True)
class Hit:
    keyword: str
    path: str
    start: float
    end: float
    score: float
    context: str = ""


class KeywordSearch:
    def __init__(self, recognizer: Recognizer, keywords: Sequence[str], threshold: float) -> None:
        if not 0 < threshold <= 1:
            raise WorkbenchError(f"The threshold must be above 0 and at most 1, not {threshold}.")
        self.recognizer, self.threshold = recognizer, threshold
        self.units = recognizer.decoder.speller
        self.labels = {}
        for keyword in [keywords] if isinstance(keywords, str) else keywords:
            text = recognizer.model.normalise(keyword)
            unknown = {symbol for word in text.split() for symbol in self.units.split(word)} - self.units.index.keys()
            if labels := self.units.join(filter(None, map(self.units.encode_word, text.split()))):
                self.labels[keyword] = labels
            if unknown or not labels:
                fate = "is looked for without them" if labels else "cannot be looked for"
                notice(f"{keyword!r} has letters that the model never saw ({' '.join(sorted(unknown))}), and {fate}.")

    def in_file(self, path: Path) -> list[Hit]:
        stored = self._costs(path)
        hits = []
        for start in range(0, len(stored), BLOCK_FRAMES):
            first = max(0, start - BLOCK_OVERLAP)
            costs = stored[first : start + BLOCK_FRAMES + BLOCK_OVERLAP] * np.float32(BYTE_STEP)
            hits += self.in_costs(costs, first, str(path), range(start - first, start - first + BLOCK_FRAMES))
        return sorted(hits, key=lambda hit: hit.start)

    def in_costs(self, costs: np.ndarray, offset: int, path: str, starts: range) -> list[Hit]:
        """Hits that begin at one of `starts`. `offset` is the number of frames before `costs`."""
        seconds, edges = self.recognizer.network.frame_seconds, edge_costs(costs)
        labels, frames = greedy_path(-costs)
        breaks = np.concatenate([[0], frames[(labels == BOUNDARY) | (not self.units.has_boundaries)], [len(costs)]])
        hits = []
        for keyword, wanted in self.labels.items():
            for start, end, score in spot(costs, edges, wanted, self.threshold):
                if start in starts:
                    low, high = np.searchsorted(
                        breaks, [start - CONTEXT_SECONDS / seconds, end + CONTEXT_SECONDS / seconds]
                    )
                    low, high = np.searchsorted(frames, [breaks[max(low - 1, 0)], breaks[min(high, len(breaks) - 1)]])
                    context = self.units.normalise.join(map("".join, self.units.decode(labels[low:high])))
                    times = (max(0, (offset + start) * seconds - LEAD_SECONDS), (offset + end) * seconds + TAIL_SECONDS)
                    hits.append(Hit(keyword, path, round(times[0], 3), round(times[1], 3), round(score, 3), context))
        return hits

    def _costs(self, path: Path) -> np.ndarray:
        weights = self.recognizer.run.folder / "model" / "weights.safetensors"
        key = [
            path.resolve(),
            file_state(path),
            weights.resolve(),
            file_state(weights),
            self.recognizer.network.device.bf16,
        ]
        file = cache_folder("emissions") / fingerprint(key)
        if file.is_file():
            try:
                return safetensors.numpy.load_file(file)["costs"]
            except safetensors.SafetensorError:
                notice(f"The cache file {file} is cut short, so it is made again.")
        parts = (
            shortfalls(piece.emissions[self.units.kind]) / BYTE_STEP
            for piece in self.recognizer.pieces(path, progress=True)
        )
        costs = np.concatenate([np.ceil(part).clip(max=255).astype(np.uint8) for part in parts])
        with atomic(file) as partial:
            partial.write_bytes(safetensors.numpy.save({"costs": costs}))
        return costs
