"""Notices and progress bars. Both go to standard error, from the first process only."""

import sys
from collections.abc import Iterable
from typing import Any

from tqdm import tqdm

from workbench import processes


def notice(message: str) -> None:
    if processes.rank() == 0:
        tqdm.write(message, file=sys.stderr)


def progress_bar(items: Iterable[Any] | None, description: str, **options: Any) -> tqdm:
    # A log file wants a line now and then, not ten a second.
    interval = 0.2 if sys.stderr.isatty() else 30
    return tqdm(
        items, description, disable=processes.rank() > 0, delay=1, mininterval=interval, maxinterval=60, **options
    )


def some(names: Iterable[object], limit: int = 3) -> str:
    """The first few of a list, for a message."""
    listed = [str(name) for name in names]
    more = f" and {len(listed) - limit} more" if len(listed) > limit else ""
    return ", ".join(listed[:limit]) + more
