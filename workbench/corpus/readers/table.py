"""CSV, TSV and xlsx tables with a row a clip. Hugging Face audio folders with `metadata.csv` are such."""

from collections.abc import Iterator
from pathlib import Path

import regex

from workbench.corpus.audio import MEDIA_SUFFIXES
from workbench.corpus.folder import CorpusFolder
from workbench.corpus.records import find_columns, to_utterance
from workbench.corpus.utterance import Utterance
from workbench.errors import WorkbenchError
from workbench.tables import Row, read_table

SUFFIXES = (".csv", ".tsv", ".xlsx")
NO_HEADER = (
    "no header names an audio column (such as `path`) and a text column (such as `sentence`). "
    "Add one, or name yours with --set corpus.columns.audio=NAME --set corpus.columns.text=NAME."
)
SWALLOWED_ROW = regex.compile(rf"(?i)\n.*\w({'|'.join(map(regex.escape, MEDIA_SUFFIXES))})\b")


def rows(folder: CorpusFolder, file: Path) -> Iterator[Row]:
    return read_table(file, lambda cells: bool(find_columns(cells, folder.settings.columns)))


def find(folder: CorpusFolder) -> list[Path]:
    # Excel's "Text (tab delimited)" is a .txt file. Thousands of those are transcripts, not tables.
    texts = folder.with_suffix(".txt")
    candidates = folder.with_suffix(*SUFFIXES) or (texts if len(texts) <= 10 else [])
    return [file for file in candidates if next(rows(folder, file), None)]


def read(folder: CorpusFolder, files: list[Path]) -> Iterator[Utterance]:
    for file in sorted(set(folder.with_suffix(*SUFFIXES)) - set(files)):
        folder.pass_over(file, NO_HEADER.capitalize())
    for file in files:
        yield from read_file(folder, file)


def read_file(folder: CorpusFolder, file: Path) -> Iterator[Utterance]:
    header: list[str] = []
    split, beside = folder.split_of(file, listing=True), str(file.parent)
    for number, cells in rows(folder, file):
        # Each sheet of a workbook has its own header, and tables pasted together repeat theirs.
        may_be_header = not header or cells == header or file.suffix.lower() == ".xlsx"
        if may_be_header and (found := find_columns(cells, folder.settings.columns)):
            header, columns = cells, found
            continue
        where = f"{file}, line {number}"
        if any(cells[len(header) :]) or any("\n" in cell and SWALLOWED_ROW.search(cell) for cell in cells):
            raise WorkbenchError(
                f"{where}: the cells do not match the {len(header)} columns of the header. Put text that holds "
                'the separator in quotes, and double any " inside it.'
            )
        record = dict(zip(reversed(header), reversed((cells + [""] * len(header))[: len(header)]), strict=True))
        yield to_utterance(record, columns, folder, beside, split, where)
