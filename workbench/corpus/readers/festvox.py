"""Festvox voices and CMU ARCTIC: `etc/txt.done.data` and `wav/`."""

from collections.abc import Iterator
from pathlib import Path

import regex

from workbench.corpus.folder import CorpusFolder
from workbench.corpus.utterance import Utterance
from workbench.errors import WorkbenchError
from workbench.files import read_lines

PROMPT = regex.compile(r'\(\s*(\S+)\s+"(.*)"\s*\)')


def find(folder: CorpusFolder) -> list[Path]:
    return folder.with_suffix("txt.done.data")


def read(folder: CorpusFolder, files: list[Path]) -> Iterator[Utterance]:
    for file in files:
        for number, line in enumerate(map(str.strip, read_lines(file)), 1):
            if prompt := PROMPT.fullmatch(line):
                audio = folder.find_audio(f"wav/{prompt[1]}.wav", file.parent.parent)
                yield Utterance(folder.id_of(audio), audio, prompt[2], split=folder.split_of(file))
            elif line:
                raise WorkbenchError(f'{file}, line {number}: expected ( name "text" ).')
