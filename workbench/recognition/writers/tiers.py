"""A transcript as tiers of intervals, for ELAN and Praat."""

from collections import defaultdict

from workbench.recognition.transcript import Transcript

Interval = tuple[int, int, str]  # milliseconds


def tiers_of(transcript: Transcript) -> dict[tuple[str, str], list[Interval]]:
    """By speaker and level. Intervals have a length and never overlap, as both programs demand."""
    tiers: dict[tuple[str, str], list[Interval]] = defaultdict(list)

    def add(speaker: str, level: str, start: float, end: float, text: str) -> None:
        tier = tiers[speaker, level]
        first = max(round(1000 * start), tier[-1][1] if tier else 0)
        tier.append((first, max(round(1000 * end), first + 1), text))

    for segment in transcript.segments:
        add(segment.speaker, "transcript", segment.start, segment.end, segment.text)
        for word in segment.words:
            add(segment.speaker, "words", word.start, word.end, word.word)
            add(segment.speaker, "confidence", word.start, word.end, f"{word.confidence:.2f}")
            for phone in word.phones:
                add(segment.speaker, "phones", phone.start, phone.end, phone.phone)
    return dict(tiers) or {("", "transcript"): []}


def tier_name(speaker: str, level: str) -> str:
    return f"{level}@{speaker}" if speaker else level
