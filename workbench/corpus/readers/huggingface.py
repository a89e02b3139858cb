"""Hugging Face data sets: Parquet files, a folder from `save_to_disk`, or `hf:NAME` on the hub."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from workbench.cache import cache_folder
from workbench.corpus.folder import CorpusFolder, split_name
from workbench.corpus.records import find_columns, to_utterance
from workbench.corpus.utterance import Utterance
from workbench.errors import WorkbenchError
from workbench.files import atomic, file_state, fingerprint, read_json_lines, reading, write_json_lines
from workbench.progress import progress_bar

HUB_PREFIX = "hf:"


def find(folder: CorpusFolder) -> list[Path]:
    arrow = [file for file in folder.with_suffix(".arrow") if not file.name.startswith("cache-")]
    return folder.with_suffix(".parquet") or arrow


def read(folder: CorpusFolder, files: list[Path]) -> Iterator[Utterance]:
    for file in files:
        with reading(file, "a data set"):
            name, split = folder.id_of(file), folder.split_of(file, listing=True)
            yield from _unpack(folder, _records(file), name, split, str(file.parent), (file, file_state(file)))


def read_hub(folder: CorpusFolder) -> Iterator[Utterance]:
    import datasets

    name, config = folder.settings.path.removeprefix(HUB_PREFIX), folder.settings.config
    with reading(name, "a data set on the Hugging Face hub"):
        for split, data in datasets.load_dataset(name, config).items():
            # Arrow batches leave the audio encoded; decoding through `datasets` needs FFmpeg installed.
            records = (row for batch in data.with_format("arrow").iter(64) for row in batch.to_pylist())
            state = [(entry["filename"], file_state(entry["filename"])) for entry in data.cache_files]
            yield from _unpack(folder, records, split, split_name(split), "", (name, config, state))


def _records(file: Path) -> Iterator[dict[str, Any]]:
    import pyarrow.parquet

    is_parquet = file.suffix.lower() == ".parquet"
    batches = pyarrow.parquet.ParquetFile(file).iter_batches(64) if is_parquet else pyarrow.ipc.open_stream(file)
    for batch in batches:
        yield from batch.to_pylist()


def _unpack(
    folder: CorpusFolder, records: Iterable[dict[str, Any]], name: str, split: str, beside: str, state: object
) -> Iterator[Utterance]:
    """Embedded audio is written to the cache once, so that it has paths like any other."""
    target = cache_folder("hub") / fingerprint([state, name, folder.settings.columns])
    if not target.is_dir():
        with atomic(target) as partial:
            partial.mkdir()
            rows = [
                _row(folder, record, f"{name}/{number}", partial / str(number), target)
                for number, record in enumerate(progress_bar(records, f"Unpacking {name}", unit=" clips"))
            ]
            write_json_lines(partial / "rows.jsonl", rows)
    for row in read_json_lines(target / "rows.jsonl"):
        yield to_utterance(row, {role: role for role in row}, folder, beside, split, name)


def _row(folder: CorpusFolder, record: dict[str, Any], name: str, file: Path, target: Path) -> dict[str, Any]:
    # A `path` column beside embedded audio names a file on the publisher's machine.
    embedded = next((key for key, value in record.items() if isinstance(value, dict) and "bytes" in value), None)
    columns = find_columns(record, ({"audio": embedded} if embedded else {}) | folder.settings.columns)
    if not columns:
        raise WorkbenchError(
            f"{name}: no audio and text among the columns {', '.join(record)}. "
            "Name them with corpus.columns.audio and corpus.columns.text."
        )
    row = {role: record[column] for role, column in columns.items()}
    if isinstance(audio := row["audio"], dict):
        row["audio"] = audio.get("path")
        if audio.get("bytes"):
            file.write_bytes(audio["bytes"])
            row["audio"] = str(target / file.name)
            row.setdefault("id", f"{Path(audio.get('path') or 'clip').stem}-{fingerprint([audio['bytes']])[:8]}")
    return row
