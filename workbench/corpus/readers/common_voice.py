"""Mozilla Common Voice: `clips/`, and one TSV a split."""

from collections.abc import Iterator
from pathlib import Path

from workbench.corpus.folder import CorpusFolder
from workbench.corpus.readers import table
from workbench.corpus.utterance import Utterance

NOT_CLIPS = {"reported", "clip_durations", "validated_sentences", "unvalidated_sentences"}


def _tables(folder: CorpusFolder) -> list[Path]:
    if not any((folder.root / name).is_dir() for name in ("clips", "audios")):
        return []
    # Not `folder.files`: listing a million clips to find ten tables is slow.
    files = sorted(folder.root.iterdir()) if folder.path.is_dir() else [folder.path]
    return [
        file
        for file in files
        if file.suffix.lower() in table.SUFFIXES and file.stem not in NOT_CLIPS and file.name[0] not in ".~"
    ]


def find(folder: CorpusFolder) -> list[Path]:
    return [file for file in _tables(folder) if next(table.rows(folder, file), None)]


def read(folder: CorpusFolder, files: list[Path]) -> Iterator[Utterance]:
    for file in _tables(folder):
        if file in files:
            yield from table.read_file(folder, file)
        else:
            folder.pass_over(file, table.NO_HEADER.capitalize())
