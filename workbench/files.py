"""Reading users' text within limits, and writing so that a crash leaves no half file."""

import csv
import errno
import gzip
import hashlib
import json
import os
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from workbench.errors import WorkbenchError, first_line

StrPath = str | os.PathLike[str]

MAX_LINE_CHARACTERS = 1_000_000
MAX_DOCUMENT_BYTES = 200 * 2**20  # for formats that are parsed whole
DISK_ADVICE = "Nothing is lost: free some space (`workbench cache --clear`), and repeat the command."
FORMAT_VERSION = 1  # of runs and language folders


def read_lines(path: Path) -> Iterator[str]:
    """The lines of a UTF-8 file, gzipped or not, with their ends."""
    opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with opener(path, "rt", encoding="utf-8-sig") as file:
            for number, line in enumerate(iter(lambda: file.readline(MAX_LINE_CHARACTERS + 1), ""), 1):
                if len(line) > MAX_LINE_CHARACTERS:
                    raise WorkbenchError(
                        f"{path}, line {number}: longer than the limit of {MAX_LINE_CHARACTERS:,} characters."
                    )
                if "\0" in line:
                    raise UnicodeError
                yield line
    except UnicodeError:
        raise WorkbenchError(f"{path} is not UTF-8 text. Save it again with the encoding UTF-8.") from None
    except (OSError, EOFError) as error:
        raise WorkbenchError(f"Cannot read {path}: {getattr(error, 'strerror', None) or error}.") from None


def check_document_size(path: Path) -> None:
    if path.is_file() and path.stat().st_size > MAX_DOCUMENT_BYTES:
        raise WorkbenchError(f"{path} is over the limit of {MAX_DOCUMENT_BYTES >> 20} MB. Split it.")


def read_text(path: Path) -> str:
    check_document_size(path)
    return "".join(read_lines(path))


def read_json(path: Path) -> Any:
    try:
        return json.loads("".join(read_lines(path)))
    except json.JSONDecodeError as error:
        raise WorkbenchError(f"{path} is damaged: {error}.") from None


def read_json_lines(path: Path) -> Iterator[dict[str, Any]]:
    for number, line in enumerate(read_lines(path), 1):
        if line.strip():
            try:
                record = json.loads(line)
            except json.JSONDecodeError as error:
                raise WorkbenchError(f"{path}, line {number}: not valid JSON ({error.msg}).") from None
            if not isinstance(record, dict):
                raise WorkbenchError(f"{path}, line {number}: expected one JSON object a line.")
            yield record


@contextmanager
def reading(path: StrPath, kind: str) -> Iterator[None]:
    """Names the file when a library fails on it; parsers raise every sort of exception."""
    try:
        yield
    except WorkbenchError:
        raise
    except Exception as error:
        raise WorkbenchError(f"Cannot read {path} as {kind}: {first_line(error)}") from error


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """A temporary name for a file or a new folder, which becomes `path` once it is whole."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{os.getpid()}.partial.{path.name}")
    try:
        yield partial
        partial.replace(path)
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        raise WorkbenchError(f"Cannot write {path}: {os.strerror(error.errno)}. {DISK_ADVICE}") from None
    finally:
        remove(partial)


def remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with atomic(path) as partial:
        partial.write_text(text, encoding="utf-8", newline="\n")


def write_json(path: Path, value: Any) -> None:
    write_text(path, json.dumps(value, ensure_ascii=False, indent=1) + "\n")


def write_json_lines(path: Path, records: Iterable[dict[str, Any]]) -> None:
    write_text(path, "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records))


def write_table(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """A TSV or CSV file for people. A cell that a spreadsheet would run gets a leading space."""

    def as_text(cell: object) -> object:
        return " " + cell if isinstance(cell, str) and cell.startswith(tuple("=+-@")) else cell

    is_csv = path.suffix == ".csv"
    # Excel reads a CSV file as UTF-8 only when it has a byte-order mark.
    encoding = "utf-8-sig" if is_csv else "utf-8"
    with atomic(path) as partial, partial.open("w", encoding=encoding, newline="") as file:
        writer = csv.writer(file, delimiter="," if is_csv else "\t", lineterminator="\n")
        writer.writerow(header)
        writer.writerows([as_text(cell) for cell in row] for row in rows)


def refuse_existing(path: Path) -> None:
    if path.exists():
        raise WorkbenchError(f"{path} exists. Delete it, or choose another name with --out.")


@contextmanager
def exclusive(folder: Path) -> Iterator[None]:
    """Keeps a second command out of a folder. The system frees the lock if this process dies."""
    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / ".lock")
    try:
        lock.acquire(timeout=0)
    except Timeout:
        raise WorkbenchError(f"Another command is working in {folder}. Wait for it or use --out.") from None
    try:
        yield
    finally:
        lock.release()


def check_format_version(version: object, path: Path) -> None:
    if version != FORMAT_VERSION:
        raise WorkbenchError(
            f"{path} has format version {version}, and this release reads version {FORMAT_VERSION}. "
            "Upgrade asr-workbench."
        )


def fingerprint(parts: Iterable[object]) -> str:
    digest = hashlib.sha256()
    for part in parts:
        digest.update(repr(part).encode() + b"\0")
    return digest.hexdigest()[:24]


def file_state(path: StrPath) -> tuple[int, int, int] | None:
    """Changes whenever the file does; None if it is missing."""
    try:
        stat = os.stat(path)
    except OSError, ValueError:
        return None
    return stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns


def files_under(path: Path) -> list[Path]:
    """A file, or the files under a folder, without the hidden ones and Office's lock files."""
    if not path.is_dir():
        return [path]
    found, visited = [], set()
    for folder, folders, names in os.walk(path, followlinks=True):
        visited.add(os.path.realpath(folder))
        folders[:] = sorted(
            name
            for name in folders
            if not name.startswith((".", "__MACOSX")) and os.path.realpath(f"{folder}/{name}") not in visited
        )
        parent = Path(folder)
        found += [parent / name for name in sorted(names) if not name.startswith((".", "~$"))]
    return found
