"""Lhotse manifests: cuts, or supervisions with their recordings."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from workbench.corpus.folder import CorpusFolder
from workbench.corpus.readers import nemo
from workbench.corpus.records import seconds
from workbench.corpus.utterance import Utterance
from workbench.errors import WorkbenchError
from workbench.files import read_json_lines, reading


def _having(folder: CorpusFolder, *keys: str) -> list[Path]:
    return [file for file in folder.with_suffix(*nemo.SUFFIXES) if set(keys) <= nemo.first_record(file).keys()]


def find(folder: CorpusFolder) -> list[Path]:
    if cuts := _having(folder, "supervisions"):
        return cuts
    return _having(folder, "recording_id", "channel") if _having(folder, "sources") else []


def read(folder: CorpusFolder, files: list[Path]) -> Iterator[Utterance]:
    recordings = {entry["id"]: entry for file in _having(folder, "sources") for entry in read_json_lines(file)}
    for file in files:
        with reading(file, "a Lhotse manifest"):
            for entry in read_json_lines(file):
                if "tracks" in entry:
                    raise WorkbenchError(f"{file}: {entry['id']} is a mixed cut. Export the unmixed cuts.")
                # A cut's supervisions count their time from the cut's own start.
                offset = entry["start"] if "supervisions" in entry else 0.0
                for supervision in entry.get("supervisions", [entry]):
                    recording = entry.get("recording") or recordings.get(supervision["recording_id"], {})
                    yield _utterance(folder, file, supervision, recording, offset)


def _utterance(
    folder: CorpusFolder, file: Path, supervision: dict[str, Any], recording: dict[str, Any], offset: float
) -> Utterance:
    wanted = supervision.get("channel", 0)
    channels = wanted if isinstance(wanted, list) else [wanted]
    source: dict[str, Any] = next(
        (source for source in recording.get("sources", []) if channels[0] in source["channels"]), {}
    )
    kind = source.get("type")
    one_of_several = kind and len(channels) == 1 and len(source["channels"]) > 1
    start, length = (
        seconds(time, str(file)) or 0.0 for time in (offset + supervision["start"], supervision["duration"])
    )
    return Utterance(
        id=str(supervision["id"]),
        audio=folder.find_audio(source["source"], file.parent) if kind == "file" else "",
        text=supervision.get("text") or "",
        speaker=str(supervision.get("speaker") or ""),
        split=folder.split_of(file, listing=True),
        start=start,
        end=start + length,
        channel=source["channels"].index(channels[0]) + 1 if one_of_several else None,
        problem="" if kind == "file" else "piped audio" if kind == "command" else "missing audio",
    )
