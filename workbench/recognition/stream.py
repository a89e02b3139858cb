"""Recognition as the audio arrives."""

from __future__ import annotations

from dataclasses import asdict, dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from workbench.corpus.audio import FULL_SCALE, SAMPLE_RATE
from workbench.decoding.keywords import shortfalls
from workbench.errors import WorkbenchError
from workbench.recognition.search import Hit, KeywordSearch
from workbench.recognition.timing import timed_words
from workbench.recognition.transcript import Word
from workbench.recognition.windows import STEP_FRAMES

if TYPE_CHECKING:
    from workbench.recognition.recognizer import Recognizer

STEP_SECONDS = 0.4  # the model runs this often
CONTEXT_SECONDS = 3.0  # of finished speech that it reads again
LOOKAHEAD_RANGE = (0.1, 10.0)
MAX_OPEN_SECONDS = 14  # a "word" that goes on this long is closed


@dataclass
class Update:
    """What some audio brought: words that will not change again, and the present guess at the rest."""

    final: str = ""
    partial: str = ""
    words: list[Word] = field(default_factory=list)
    hits: list[Hit] = field(default_factory=list)

    def to_dict(self) -> dict[str, object]:
        return asdict(self) | {"words": [word.to_dict() for word in self.words]}


class Stream:
    def __init__(self, recognizer: Recognizer, lookahead: float, keywords: KeywordSearch) -> None:
        if not LOOKAHEAD_RANGE[0] <= lookahead <= LOOKAHEAD_RANGE[1]:
            raise WorkbenchError("The look-ahead must be from {} to {} seconds.".format(*LOOKAHEAD_RANGE))
        self.recognizer, self.lookahead, self.keywords = recognizer, lookahead, keywords
        self._buffer = np.zeros(0, np.float32)
        self._origin = 0  # the frame at which the buffer starts
        self._read = 0  # samples of the buffer that the model has seen
        self._settled = 0.0  # seconds up to which words are final
        self._last_hit: dict[str, float] = {}
        self._partial = ""

    @staticmethod
    def checked(samples: np.ndarray) -> np.ndarray:
        if samples.ndim != 1 or not (samples.dtype == np.int16 or samples.dtype.kind == "f"):
            raise WorkbenchError(
                f"Samples must be 16 kHz mono, as floats or int16, not {samples.dtype} of shape {samples.shape}."
            )
        return np.nan_to_num(samples / (FULL_SCALE if samples.dtype == np.int16 else 1)).astype(np.float32)

    def feed(self, samples: np.ndarray) -> Update:
        """Takes 16 kHz mono samples. The result does not depend on how they are cut into chunks."""
        self._buffer = np.concatenate([self._buffer, self.checked(samples)])
        update, step = Update(partial=self._partial), round(STEP_SECONDS * SAMPLE_RATE)
        while len(self._buffer) >= self._read + step:
            self._read += step
            self._advance(update, self.lookahead)
        return update

    def finish(self) -> Update:
        """Makes the rest final."""
        self._read = len(self._buffer)
        self._advance(update := Update(), -1.0)
        return update

    def _advance(self, update: Update, lookahead: float) -> None:
        recognizer, frame_seconds = self.recognizer, self.recognizer.network.frame_seconds
        start = self._origin * frame_seconds
        now = start + self._read / SAMPLE_RATE
        emissions = recognizer.network.emissions([self._buffer[: self._read]])[0]
        words = timed_words(recognizer.decoder.decode(emissions), frame_seconds, start, now)
        fresh = [word for word in words if word.start + word.end > 2 * self._settled]
        overdue = now - self._settled > MAX_OPEN_SECONDS
        final = [word for word in fresh if word.end <= now - lookahead or overdue]
        waiting = fresh[len(final) :]
        update.words += final
        update.final = recognizer.separator.join(word.word for word in update.words)
        update.partial = self._partial = recognizer.separator.join(word.word for word in waiting)
        silence_until = min([now - lookahead, *(word.start for word in waiting[:1])]) - STEP_SECONDS
        self._settled = max(self._settled, silence_until, *(word.end for word in final))
        costs = shortfalls(emissions[self.keywords.units.kind])
        for hit in self.keywords.in_costs(costs, self._origin, "", range(len(costs))) if self.keywords.labels else []:
            is_new = (hit.start + hit.end) / 2 > self._last_hit.get(hit.keyword, -1)
            if is_new and hit.end <= now - min(lookahead, STEP_SECONDS / 2):
                self._last_hit[hit.keyword] = hit.end
                update.hits.append(hit)
        dropped = max(0, int((self._settled - CONTEXT_SECONDS - start) / frame_seconds)) // STEP_FRAMES * STEP_FRAMES
        samples = round(dropped * frame_seconds * SAMPLE_RATE)
        self._buffer, self._origin, self._read = (self._buffer[samples:], self._origin + dropped, self._read - samples)
