"""SRT and WebVTT, with at most two lines of 42 characters on screen."""

import html
import math
from collections.abc import Iterator
from pathlib import Path

from workbench.recognition.transcript import Segment, Transcript, segments_of

LINE_CHARACTERS, UNSPACED_LINE_CHARACTERS = 42, 20
MAX_SECONDS, MIN_SECONDS = 7.0, 1.0


def _lines(text: str, separator: str) -> list[str]:
    """One line if it fits, else the two most even ones."""
    if len(text) <= _width(separator):
        return [text]
    tokens = text.split(separator) if separator else list(text)
    options = ([separator.join(tokens[:cut]), separator.join(tokens[cut:])] for cut in range(1, len(tokens)))
    return min(options, key=lambda lines: max(map(len, lines)), default=[text])


def _width(separator: str) -> int:
    return LINE_CHARACTERS if separator else UNSPACED_LINE_CHARACTERS


def _cues(transcript: Transcript) -> Iterator[tuple[Segment, float, list[str]]]:
    """Each segment with its end on screen, and its lines."""
    separator, width = transcript.separator, _width(transcript.separator)
    cues = []
    for segment in transcript.segments:
        fits = max(map(len, _lines(segment.text, separator))) <= width and segment.end - segment.start <= MAX_SECONDS
        parts = [segment] if fits else segments_of(segment.words, separator, MAX_SECONDS, 2 * width)
        for part in parts:
            too_wide = max(map(len, _lines(part.text, separator))) > width
            cues += segments_of(part.words, separator, MAX_SECONDS, width) if too_wide else [part]
    for cue, next_start in zip(cues, [*(cue.start for cue in cues[1:]), math.inf], strict=False):
        end = max(cue.end, min(cue.start + MIN_SECONDS, next_start, transcript.seconds))
        yield cue, end, _lines(cue.text, separator)


def _clock(seconds: float, decimal_mark: str) -> str:
    minutes, milliseconds = divmod(round(seconds * 1000), 60_000)
    return f"{minutes // 60:02d}:{minutes % 60:02d}:{milliseconds // 1000:02d}{decimal_mark}{milliseconds % 1000:03d}"


def srt(transcript: Transcript, _: Path) -> str:
    # SRT has no escapes, and players take anything in angle brackets for a tag.
    safe = str.maketrans("<>", "‹›")
    return "".join(
        f"{number}\n{_clock(cue.start, ',')} --> {_clock(end, ',')}\n" + "\n".join(lines).translate(safe) + "\n\n"
        for number, (cue, end, lines) in enumerate(_cues(transcript), 1)
    )


def vtt(transcript: Transcript, _: Path) -> str:
    return "WEBVTT\n\n" + "".join(
        f"{_clock(cue.start, '.')} --> {_clock(end, '.')}\n"
        + f"<v {html.escape(cue.speaker, quote=False)}>" * bool(cue.speaker)
        + html.escape("\n".join(lines), quote=False)
        + "\n\n"
        for cue, end, lines in _cues(transcript)
    )
