"""A `.txt` or `.lab` transcript for each audio file, with the same name."""

from collections.abc import Iterator
from pathlib import Path

from workbench.corpus.audio import is_media
from workbench.corpus.folder import CorpusFolder
from workbench.corpus.utterance import Utterance
from workbench.files import read_text

NOT_TRANSCRIPTS = {"readme", "license", "licence", "copying", "notes"}


def find(folder: CorpusFolder) -> list[Path]:
    texts = [file for file in folder.with_suffix(".txt", ".lab") if file.stem.lower() not in NOT_TRANSCRIPTS]
    recorded = {file.stem.lower() for file in folder.files if is_media(file)}
    return texts if any(file.stem.lower() in recorded for file in texts) else []


def read(folder: CorpusFolder, files: list[Path]) -> Iterator[Utterance]:
    paired: dict[str, Path] = {}
    # Where both exist, the .lab file tends to hold phone times.
    for file in sorted(files, key=lambda file: file.suffix.lower() == ".txt"):
        paired[folder.find_audio(file.stem + ".wav", file.parent)] = file
    transcribed = {folder.id_of(audio) for audio in paired}
    for audio, file in sorted(paired.items()):
        text = " ".join(read_text(file).split())
        yield Utterance(folder.id_of(audio), audio, text, split=folder.split_of(file))
    for file in filter(is_media, folder.files):
        if folder.id_of(file) not in transcribed:
            yield Utterance(folder.id_of(file), str(file), split=folder.split_of(file))
