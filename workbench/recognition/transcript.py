"""Words with times, and the segments that they form."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from workbench.display import Displayable, Table

PAUSE_SECONDS = 0.6  # a longer silence ends a segment


@dataclass(frozen=True, slots=True)
class Phone:
    phone: str
    start: float
    end: float


@dataclass(frozen=True, slots=True)
class Word:
    word: str
    start: float
    end: float
    confidence: float  # from 0 to 1
    speaker: str = ""
    phones: tuple[Phone, ...] = ()

    def to_dict(self) -> dict[str, Any]:
        phones = [{"phone": phone.phone, "start": phone.start, "end": phone.end} for phone in self.phones]
        optional = {name: value for name, value in (("speaker", self.speaker), ("phones", phones)) if value}
        return {"word": self.word, "start": self.start, "end": self.end, "confidence": self.confidence} | optional


@dataclass(frozen=True)
class Segment:
    text: str
    words: Sequence[Word]  # never empty

    @property
    def start(self) -> float:
        return self.words[0].start

    @property
    def end(self) -> float:
        return self.words[-1].end

    @property
    def speaker(self) -> str:
        return self.words[0].speaker

    @property
    def confidence(self) -> float:
        return sum(word.confidence for word in self.words) / len(self.words)


@dataclass(frozen=True)
class Transcript(Displayable):
    path: str
    seconds: float
    segments: Sequence[Segment]
    separator: str = " "  # between words
    alternatives: Sequence[tuple[str, float]] = field(default=())  # n-best texts with their scores

    @property
    def words(self) -> list[Word]:
        return [word for segment in self.segments for word in segment.words]

    @property
    def text(self) -> str:
        return self.separator.join(segment.text for segment in self.segments)

    def to_dict(self) -> dict[str, Any]:
        record = {"path": self.path, "text": self.text, "words": [word.to_dict() for word in self.words]}
        alternatives = [{"text": text, "score": score} for text, score in self.alternatives]
        return record | ({"alternatives": alternatives} if alternatives else {})

    def tables(self) -> Iterator[Table]:
        rows = [[word.word, word.start, word.end, word.confidence] for word in self.words]
        yield Table(self.text[:300], ["word", "start", "end", "confidence"], rows)


def segments_of(
    words: Sequence[Word], separator: str, max_seconds: float = 15, max_characters: int = 300
) -> list[Segment]:
    """Each speaker's words, cut at pauses. What is still too long is cut at its clearest gap near the middle."""
    segments = []
    for speaker in dict.fromkeys(word.speaker for word in words):
        waiting: list[list[Word]] = []
        for word in (word for word in words if word.speaker == speaker):
            if not waiting or word.start - waiting[-1][-1].end > PAUSE_SECONDS:
                waiting.append([])
            waiting[-1].append(word)
        while waiting:
            run = waiting.pop()
            text = separator.join(word.word for word in run)
            if len(run) == 1 or (len(text) <= max_characters and run[-1].end - run[0].start <= max_seconds):
                segments.append(Segment(text, run))
            else:
                cut = _clearest_gap(run)
                waiting += [run[:cut], run[cut:]]
    return sorted(segments, key=lambda segment: segment.start)


def _clearest_gap(words: Sequence[Word]) -> int:
    def clearness(index: int) -> float:
        return words[index].start - words[index - 1].end - 0.5 * abs(index / len(words) - 0.5)

    return max(range(1, len(words)), key=clearness)
