"""SRT and WebVTT subtitles beside their recordings."""

from collections.abc import Iterator
from pathlib import Path

import regex

from workbench.corpus.folder import CorpusFolder
from workbench.corpus.tiers import Annotation, Document, Tier, read_documents
from workbench.corpus.utterance import Utterance
from workbench.errors import WorkbenchError
from workbench.files import read_text, reading

POSITION_TAG = regex.compile(r"\{\\[^{}]*\}")


def find(folder: CorpusFolder) -> list[Path]:
    return folder.with_suffix(".srt", ".vtt")


def read(folder: CorpusFolder, files: list[Path]) -> Iterator[Utterance]:
    return read_documents(folder, files, parse)


def parse(file: Path) -> Document:
    import webvtt

    text = read_text(file).strip()
    with reading(file, "subtitles"):
        captions = webvtt.from_string(text, format=file.suffix.lower()[1:]).captions if text else []
    # The library passes over a cue that it cannot parse.
    if len(captions) < (cues := len(regex.findall(r"-->.*\n[^\S\n]*\S", text))):
        raise WorkbenchError(
            f"{file}: only {len(captions)} of its {cues} cues can be read. Each needs a blank line before it "
            "and times such as 00:01:02,500 --> 00:01:04,000 (with a full stop in WebVTT)."
        )
    annotations = [
        Annotation(
            caption.start_in_milliseconds / 1000,
            caption.end_in_milliseconds / 1000,
            " ".join(POSITION_TAG.sub("", caption.text).split()),
            caption.voice or "",
        )
        for caption in captions
    ]
    # `talk.sw.srt` belongs to `talk.mp4`.
    return Document([Tier("transcript", annotations)], [f"{file.stem}.wav", f"{Path(file.stem).stem}.wav"])
