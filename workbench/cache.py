"""Where derived data is kept between commands. All of it can be made again."""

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


def clear_cache(*kinds: str) -> None:
    for kind in kinds or KINDS:
        remove(cache_folder(kind))
