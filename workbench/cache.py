"""Where derived data is kept between commands. All of it can be made again."""

import math
import os
from pathlib import Path

from platformdirs import user_cache_path

from workbench.files import remove

KINDS = {
    "audio": "decoded audio of corpora",
    "features": "output of frozen layers",
    "emissions": "model output for keyword search",
    "hub": "audio unpacked from Parquet files",
}


def cache_folder(kind: str) -> Path:
    root = Path(os.environ.get("WORKBENCH_CACHE") or user_cache_path("asr-workbench"))
    root.mkdir(parents=True, exist_ok=True)
    # Decoded recordings are as sensitive as the originals.
    (root / kind).mkdir(mode=0o700, exist_ok=True)
    return root / kind


def cache_sizes() -> dict[str, int]:
    """Bytes in use, by kind."""
    return {
        kind: sum(path.stat().st_size for path in cache_folder(kind).rglob("*") if path.is_file()) for kind in KINDS
    }


def trim_cache(kind: str, limit_gb: float, spare_since: float = math.inf) -> None:
    """Deletes the files that have gone unused longest, until the rest fit. Readers mark a use with `os.utime`."""
    files = [(file.stat(), file) for file in cache_folder(kind).glob("[!.]*")]
    room = 1e9 * limit_gb
    for status, file in sorted(files, key=lambda pair: -pair[0].st_mtime):
        room -= status.st_size
        if room < 0 and status.st_mtime < spare_since:
            file.unlink(missing_ok=True)


def clear_cache(*kinds: str) -> None:
    for kind in kinds or KINDS:
        remove(cache_folder(kind))
