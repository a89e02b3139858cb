"""Transcriber XML (.trs): turns, cut at their sync points."""

from collections.abc import Iterator
from pathlib import Path
from xml.etree.ElementTree import Element

from workbench.corpus.folder import CorpusFolder
from workbench.corpus.tiers import Annotation, Document, Tier, read_documents
from workbench.corpus.utterance import Utterance
from workbench.corpus.xml import parse_xml
from workbench.files import reading


def find(folder: CorpusFolder) -> list[Path]:
    return folder.with_suffix(".trs")


def read(folder: CorpusFolder, files: list[Path]) -> Iterator[Utterance]:
    return read_documents(folder, files, lambda file: parse(file, folder.settings.languages))


def parse(file: Path, languages: tuple[str, ...]) -> Document:
    root = parse_xml(file)
    names = {speaker.get("id", ""): speaker.get("name", "") for speaker in root.iter("Speaker")}
    with reading(file, "a Transcriber file"):
        annotations = [annotation for turn in root.iter("Turn") for annotation in _turn(turn, names, languages)]
    media = root.get("audio_filename")
    return Document([Tier("transcript", annotations)], [media] if media else [])


def _turn(turn: Element, names: dict[str, str], languages: tuple[str, ...]) -> Iterator[Annotation]:
    speakers = [names.get(speaker) or speaker for speaker in turn.get("speaker", "").split()] or [""]
    starts = [float(turn.attrib["startTime"])]
    said: dict[tuple[int, str], str] = {(0, speakers[0]): turn.text or ""}
    foreign: set[int] = set()
    speaker, in_foreign = speakers[0], False
    for mark in turn:
        if mark.tag == "Sync":
            starts.append(float(mark.attrib["time"]))
        elif mark.tag == "Who":
            speaker = speakers[int(mark.attrib["nb"]) - 1]
        elif mark.get("type") == "language" and mark.get("desc") not in languages:
            foreign.add(len(starts) - 1)
            in_foreign = mark.get("extent") == "begin"
        if in_foreign:
            foreign.add(len(starts) - 1)
        key = (len(starts) - 1, speaker)
        said[key] = f"{said.get(key, '')} {mark.tail or ''}"
    ends = [*starts[1:], float(turn.attrib["endTime"])]
    for (index, speaker), text in said.items():
        if text.strip():
            problem = "other language" if index in foreign else ""
            yield Annotation(starts[index], ends[index], " ".join(text.split()), speaker, problem)
