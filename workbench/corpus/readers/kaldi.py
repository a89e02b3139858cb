"""Kaldi data directories: `wav.scp`, `text`, and optionally `segments` and `utt2spk`."""

from collections.abc import Iterator
from pathlib import Path

from workbench.corpus.folder import CorpusFolder, split_name
from workbench.corpus.records import seconds
from workbench.corpus.utterance import Utterance
from workbench.errors import WorkbenchError
from workbench.transcripts import read_keyed


def find(folder: CorpusFolder) -> list[Path]:
    return [file for file in folder.files if file.name == "wav.scp" and (file.parent / "text").is_file()]


def read(folder: CorpusFolder, files: list[Path]) -> Iterator[Utterance]:
    for file in files:
        directory = file.parent
        recordings, texts = read_keyed(file), read_keyed(directory / "text")
        segments, speakers = (
            read_keyed(directory / name) if (directory / name).is_file() else {} for name in ("segments", "utt2spk")
        )
        split = "" if directory == folder.root else split_name(directory.name)
        for name in {**texts, **(segments or recordings)}:
            where = f"{directory / 'segments'}, id {name}"
            recording, *times = segments.get(name, "").split() or [name]
            if name in segments and len(times) < 2:
                raise WorkbenchError(f"{where}: expected a recording, a start and an end.")
            start, end = (seconds(time, where) for time in times[:2]) if times else (0.0, None)
            source = recordings.get(recording, "")
            problem = "piped audio" if source.endswith("|") else "" if source else "missing audio"
            yield Utterance(
                id=name,
                audio="" if problem else folder.find_audio(source, directory),
                text=texts.get(name, ""),
                speaker=speakers.get(name, ""),
                split=split,
                start=start or 0.0,
                end=None if end == -1 else end,
                problem=problem,
            )
