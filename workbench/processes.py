"""Several processes on one job, as `torchrun` and `accelerate launch` start them. Alone, all of this is free."""

import atexit
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from typing import Any

from workbench.errors import WorkbenchError

PATIENCE = timedelta(hours=12)  # others wait while the first process builds language models


def count() -> int:
    return int(os.environ.get("WORLD_SIZE", 1))


def rank() -> int:
    return int(os.environ.get("RANK", 0)) if count() > 1 else 0


def join(on_cpu: bool) -> None:
    if count() > 1:
        import torch
        from accelerate import PartialState

        if not torch.distributed.is_initialized():
            # A group that is still open at exit aborts the process.
            atexit.register(PartialState(cpu=on_cpu, timeout=PATIENCE).destroy_process_group)


def gather[Item](items: list[Item]) -> list[Item]:
    """Every process's items, in rank order, on every process. It also waits for them all."""
    if count() == 1:
        return items
    from accelerate.utils import gather_object

    return gather_object(items)


def from_first[Item](value: Item) -> Item:
    return gather([value])[0]


def add_up(tensor: Any) -> None:
    """In place."""
    if count() > 1:
        import torch

        torch.distributed.all_reduce(tensor)


def share_out[Item, Outcome](
    function: Callable[[Sequence[Item]], list[Outcome]], items: Sequence[Item]
) -> list[Outcome]:
    """`function(items)`, with each process doing a part. Parts may be uneven or empty."""
    parts = gather([function(items[rank() :: count()])])
    return [parts[index % count()][index // count()] for index in range(len(items))]


def on_first[Outcome](function: Callable[[], Outcome]) -> Outcome:
    """Runs in one process. All get its result, or its complaint."""
    outcome: Any = None
    try:
        outcome = function() if rank() == 0 else None
    except WorkbenchError as error:
        outcome = error
    if isinstance(outcome := from_first(outcome), WorkbenchError):
        raise outcome
    return outcome


@contextmanager
def first_goes_first() -> Iterator[None]:
    """For work that leaves a file which the others then find."""
    if rank() > 0:
        gather([])
    try:
        yield
    finally:
        if rank() == 0:
            gather([])
