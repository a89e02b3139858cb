"""JSON Lines with an object a clip: NeMo manifests, and `metadata.jsonl` of Hugging Face audio folders."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from workbench.corpus.folder import CorpusFolder
from workbench.corpus.records import find_columns, to_utterance
from workbench.corpus.utterance import Utterance
from workbench.errors import WorkbenchError
from workbench.files import read_json_lines, read_lines

SUFFIXES = (".json", ".jsonl", ".json.gz", ".jsonl.gz")


def first_record(file: Path) -> dict[str, Any]:
    """Empty for JSON that is not a manifest."""
    try:
        record = json.loads(next((line for line in read_lines(file) if line.strip()), ""))
    except json.JSONDecodeError:
        return {}
    return record if isinstance(record, dict) else {}


def find(folder: CorpusFolder) -> list[Path]:
    chosen = folder.settings.columns
    return [file for file in folder.with_suffix(*SUFFIXES) if find_columns(first_record(file), chosen)]


def read(folder: CorpusFolder, files: list[Path]) -> Iterator[Utterance]:
    for file in files:
        split, beside = folder.split_of(file, listing=True), str(file.parent)
        layouts: dict[tuple[str, ...], dict[str, str]] = {}
        for number, record in enumerate(read_json_lines(file), 1):
            where = f"{file}, entry {number}"
            record.setdefault("text", "")
            if (keys := tuple(record)) not in layouts:
                layouts[keys] = find_columns(keys, folder.settings.columns)
            if not layouts[keys]:
                raise WorkbenchError(f"{where}: it names no audio file (`audio_filepath`).")
            yield to_utterance(record, layouts[keys], folder, beside, split, where)
