"""Praat TextGrid files."""

from collections.abc import Iterator
from pathlib import Path

from workbench.corpus.folder import CorpusFolder
from workbench.corpus.tiers import Annotation, Document, Tier, read_documents
from workbench.corpus.utterance import Utterance
from workbench.files import check_document_size, reading


def find(folder: CorpusFolder) -> list[Path]:
    return folder.with_suffix(".textgrid")


def read(folder: CorpusFolder, files: list[Path]) -> Iterator[Utterance]:
    return read_documents(folder, files, parse)


def parse(file: Path) -> Document:
    from praatio import textgrid

    check_document_size(file)
    with reading(file, "a TextGrid"):
        grid = textgrid.openTextgrid(
            str(file), includeEmptyIntervals=False, reportingMode="silence", duplicateNamesMode="rename"
        )
    return Document(
        [
            Tier(tier.name, [Annotation(*interval) for interval in tier.entries])
            for tier in grid.tiers
            if isinstance(tier, textgrid.IntervalTier)
        ]
    )
