"""Text, JSON Lines and CTM."""

import json
from pathlib import Path

from workbench.recognition.transcript import Transcript


def text(transcript: Transcript, _: Path) -> str:
    """One line, or a line a turn where speakers are known."""
    if any(segment.speaker for segment in transcript.segments):
        return "".join(f"{segment.speaker}: {segment.text}\n" for segment in transcript.segments)
    return transcript.text + "\n"


def json_line(transcript: Transcript, _: Path) -> str:
    return json.dumps(transcript.to_dict(), ensure_ascii=False) + "\n"


def ctm(transcript: Transcript, _: Path) -> str:
    name = "_".join(Path(transcript.path).stem.split()) or "audio"
    words = sorted(transcript.words, key=lambda word: word.start)
    return "".join(
        f"{name} 1 {word.start:.3f} {word.end - word.start:.3f} {word.word} {word.confidence:.3f}\n" for word in words
    )
