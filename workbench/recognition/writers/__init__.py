"""One function a format, from a transcript and the place that it will be written to its text."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from workbench.recognition.transcript import Transcript
from workbench.recognition.writers import elan, plain, subtitles, textgrid


class Writer(NamedTuple):
    suffix: str
    render: Callable[[Transcript, Path], str]
    holds_many: bool = False  # whether several recordings can share a file


WRITERS = {
    "txt": Writer(".txt", plain.text, holds_many=True),
    "jsonl": Writer(".jsonl", plain.json_line, holds_many=True),
    "ctm": Writer(".ctm", plain.ctm, holds_many=True),
    "srt": Writer(".srt", subtitles.srt),
    "vtt": Writer(".vtt", subtitles.vtt),
    "eaf": Writer(".eaf", elan.eaf),
    "textgrid": Writer(".TextGrid", textgrid.textgrid),
}
