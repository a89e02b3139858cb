"""Rows of CSV, TSV and xlsx files, as people save them."""

import csv
import itertools
import zipfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import regex

from workbench.errors import WorkbenchError
from workbench.files import MAX_DOCUMENT_BYTES, MAX_LINE_CHARACTERS, read_lines, reading

HEADER_SEARCH_ROWS = 30
MAX_CELL_LINES = 20
MAX_SHEET_ROWS = 2**20
FILE_NAME = regex.compile(r"\w\.\w{3,4}\b")
SEPARATORS = "\t,;|"

Row = tuple[int, list[str]]  # line number and cells
csv.field_size_limit(MAX_LINE_CHARACTERS)


def read_table(path: Path, is_header: Callable[[list[str]], bool]) -> Iterator[Row]:
    """The header and the non-empty rows under it. Nothing, if no early row is a header."""
    for rows in _sheets(path) if path.suffix.lower() == ".xlsx" else [_text_rows(path, is_header)]:
        filled = (row for row in rows if any(row[1]))
        header = next((row for row in itertools.islice(filled, HEADER_SEARCH_ROWS) if is_header(row[1])), None)
        if header:
            yield header
            yield from filled


def _sheets(path: Path) -> Iterator[Iterator[Row]]:
    import openpyxl

    with reading(path, "a spreadsheet"), zipfile.ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > 5 * MAX_DOCUMENT_BYTES:
            raise WorkbenchError(f"{path} unpacks to over {5 * MAX_DOCUMENT_BYTES >> 20} MB. Save it as CSV.")
        book = openpyxl.load_workbook(path, read_only=True, data_only=True)
    for sheet in book.worksheets:
        yield _sheet_rows(path, sheet)
    book.close()


def _sheet_rows(path: Path, sheet: Any) -> Iterator[Row]:
    with reading(path, "a spreadsheet"):  # a sheet is parsed as it is read
        sheet.reset_dimensions()  # some programs record a size that cuts rows off
        for number, cells in enumerate(sheet.iter_rows(values_only=True), 1):
            if number > MAX_SHEET_ROWS:
                raise ValueError(f"it has a row past Excel's limit of {MAX_SHEET_ROWS:,}")
            yield number, ["" if cell is None else str(cell).strip() for cell in cells]


def _text_rows(path: Path, is_header: Callable[[list[str]], bool]) -> Iterator[Row]:
    top = [line for line in itertools.islice(read_lines(path), 10 * HEADER_SEARCH_ROWS) if line.strip()]
    for line, separator in itertools.product(top[:HEADER_SEARCH_ROWS], SEPARATORS):
        if is_header(header := split_line(line, separator)):
            return _rows(read_lines(path), separator, len(header))
    return iter(())


def split_line(line: str, separator: str) -> list[str]:
    """Cells by the CSV rules. Quotes that break those rules are part of the text."""
    return _quoted_cells(line, separator) or [cell.strip() for cell in line.split(separator)]


def _quoted_cells(text: str, separator: str) -> list[str] | None:
    if '"' not in text:
        return None
    try:
        (cells,) = csv.reader([text.rstrip("\n")], delimiter=separator, strict=True, skipinitialspace=True)
    except csv.Error:
        return None
    return [cell.strip() for cell in cells]


def _rows(lines: Iterable[str], separator: str, width: int) -> Iterator[Row]:
    source = iter(lines)
    ahead: list[str] = []
    number = 0
    while line := ahead.pop(0) if ahead else next(source, ""):
        number += 1
        cells = split_line(line, separator)
        if line.count('"') % 2:
            # Either a cell with line breaks in it, or a bare quote that must not swallow the next rows.
            ahead += itertools.islice(source, MAX_CELL_LINES - len(ahead))
            for count, following in enumerate(ahead, 1):
                joined = _quoted_cells(line + "".join(ahead[:count]), separator)
                if following.count(separator) + 1 >= width and FILE_NAME.search(following.partition('"')[0]):
                    break
                if joined and len(joined) == width:
                    cells, number = joined, number + count
                    del ahead[:count]
                    break
        yield number, cells


def read_columns(path: Path, names: Sequence[str], comments: tuple[str, ...] = ("#",)) -> list[Row]:
    """A short table whose header is optional. Rows have a cell for each of `names`, which are patterns.

    With a header the columns may stand in any order. Without one, or without any separator, they are as named.
    """
    lines = [(n, line) for n, line in enumerate(read_lines(path), 1) if line.strip() and not line.startswith(comments)]
    sample = [line for _, line in lines[:1000]]
    separator = next((mark for mark in "\t;," if 2 * sum(mark in line for line in sample) > len(sample)), None)
    rows = [(number, split_line(line, separator) if separator else line.split(maxsplit=1)) for number, line in lines]
    rows = [(number, cells) for number, cells in rows if any(cells)]
    for position, (_, cells) in enumerate(rows[:HEADER_SEARCH_ROWS]):
        found = [next((n for n, cell in enumerate(cells) if regex.fullmatch(name, cell.lower())), -1) for name in names]
        if min(found[:2]) >= 0:
            return [(n, [own[i] if 0 <= i < len(own) else "" for i in found]) for n, own in rows[position + 1 :]]
    return [(number, cells + [""] * (len(names) - len(cells))) for number, cells in rows]
