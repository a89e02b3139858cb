"""Transcript files: Kaldi `text` (the id first) and sclite `trn` (the id last, in brackets)."""

from collections.abc import Mapping
from pathlib import Path

import regex

from workbench.errors import WorkbenchError
from workbench.files import read_lines, write_text

TRN_LINE = regex.compile(r"(?r)(.*)\(([^()]+)\)\s*")


def read_keyed(path: Path) -> dict[str, str]:
    """Text by id. A `.trn` file is read as sclite's, and any other as Kaldi's."""
    values: dict[str, str] = {}
    is_trn = path.suffix.lower() == ".trn"
    for number, line in enumerate(read_lines(path), 1):
        if not (fields := line.split(maxsplit=1)):
            continue
        if is_trn:
            if not (match := TRN_LINE.fullmatch(line)):
                raise WorkbenchError(f"{path}, line {number}: a trn line ends with its id in brackets.")
            fields = [match[2].strip(), match[1]]
        if fields[0] in values:
            raise WorkbenchError(
                f"{path}, line {number}: the id {fields[0]!r} occurs twice. A line is an id, a space and the "
                "text; a file with the id last, in brackets, needs the suffix .trn."
            )
        values[fields[0]] = "".join(fields[1:]).strip()
    return values


def write_keyed(path: Path, texts: Mapping[str, str]) -> None:
    layout = "{text} ({name})\n" if path.suffix.lower() == ".trn" else "{name} {text}\n"
    lines = (layout.format(name=regex.sub(r"[\s()]", "_", name), text=text) for name, text in texts.items())
    write_text(path, "".join(lines))
