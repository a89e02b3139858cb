"""A command that writes a run: its folder, its clock, and what lets it resume."""

import time
from collections.abc import Callable, Iterator, Sequence, Sized
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from workbench import processes
from workbench.errors import WorkbenchError
from workbench.files import exclusive, read_json, remove, write_json
from workbench.progress import notice, progress_bar
from workbench.run import RUN_FILE
from workbench.training.loop import CHECKPOINT_FILE, Collapse

SAVING_SECONDS = 3
LEAST_TRAINING_SHARE = 0.25
MARKER = ".workbench"  # tells an unfinished run from a user's folder of the same shape
OWN_NAMES = {"work", "training", "model"}
FINISHING_SHARE, FINISHING_SECONDS = 0.02, 5  # kept back for tuning the decoder and saving


@dataclass
class Job:
    folder: Path
    minutes: float | None
    started: float = field(default_factory=time.time)

    @property
    def work(self) -> Path:
        return self.folder / "work"

    @property
    def deadline(self) -> float:
        return self.started + 60 * self.minutes if self.minutes else float("inf")

    def tuning_deadline(self, tunings_left: int = 1) -> float:
        """Only the reserve is left by now, also when a resumed command's own clock says more."""
        if not self.minutes:
            return float("inf")
        return time.time() + (min(self.deadline - time.time(), self.reserve) - SAVING_SECONDS) / tunings_left

    @property
    def reserve(self) -> float:
        return FINISHING_SECONDS + FINISHING_SHARE * 60 * (self.minutes or 0)

    def seconds_for_training(self, last_dev_seconds: Callable[[], float] = lambda: 0) -> float | None:
        """A command that ends late is more use than one that ends on time without a model."""
        if not self.minutes:
            return None
        kept_back = self.reserve + last_dev_seconds()
        left, least = self.deadline - time.time() - kept_back, LEAST_TRAINING_SHARE * 60 * self.minutes
        if left < least:
            notice(f"Setting up has used most of the {self.minutes:g} minutes, so the command will end late.")
        return max(left, least)

    @contextmanager
    def off_the_clock(self) -> Iterator[None]:
        before = time.time()
        yield
        self.started += time.time() - before

    def recall(self, identity: str) -> dict[str, Any] | None:
        """What an interrupted command chose. Another command's work is cleared away, unless it has a checkpoint."""
        saved = processes.on_first(lambda: read_json(file) if (file := self.work / "job.json").is_file() else None)
        if saved is None or saved["identity"] == identity:
            return saved
        if (self.work / CHECKPOINT_FILE).is_file():
            raise WorkbenchError(
                f"{self.folder} holds an unfinished run with other settings or data. Repeat its command to "
                "finish it, delete it, or choose another folder with --out."
            )
        processes.on_first(lambda: remove(self.work))
        return None

    def in_parts[Part: Sized](
        self, name: str, parts: Sequence[Part], function: Callable[[Part], list[Any]], description: str, unit: str
    ) -> list[Any]:
        """The results for all parts, as JSON gives them back. Each is kept, so a stopped command loses only one."""
        results = []
        with progress_bar(None, description, total=sum(map(len, parts)), unit=f" {unit}") as bar:
            for number, part in enumerate(parts):
                file = self.work / f"{name}-{number}.json"
                if not processes.from_first(file.is_file()):
                    processes.on_first(partial(write_json, file, function(part)))
                results += read_json(file)
                bar.update(len(part))
        return results

    def remember(self, identity: str, choices: dict[str, Any]) -> None:
        processes.on_first(lambda: write_json(self.work / "job.json", {"identity": identity} | choices))


def already_done(job: Job, folders: Sequence[Path], identity: str) -> bool:
    """Whether these very runs exist. Other finished runs in their place are an error."""
    finished = [folder for folder in folders if (folder / RUN_FILE).is_file()]
    for folder in finished:
        if read_json(folder / RUN_FILE).get("identity") != identity:
            raise WorkbenchError(
                f"{folder} holds a finished run, which is never overwritten. Choose another folder with --out."
            )
    if done := len(finished) == len(folders):
        notice(f"{folders[0]} is already finished, with these settings and this data.")
        processes.on_first(lambda: remove(job.work))  # if it was killed in its last moment
    return done


@contextmanager
def claim(job: Job, also_ours: Sequence[str] = ()) -> Iterator[None]:
    """Holds the job's folder, and clears its work away once the command has succeeded."""

    def take() -> None:
        found = {entry.name for entry in job.folder.glob("[!.]*")}
        if (
            found
            and RUN_FILE not in found
            and not (found <= {*OWN_NAMES, *also_ours} and (job.folder / MARKER).exists())
        ):
            raise WorkbenchError(f"{job.folder} holds files that are not a run's. Choose an empty folder with --out.")
        stack.enter_context(exclusive(job.folder))
        (job.folder / MARKER).touch()
        for leftover in job.folder.rglob(".*.partial.*"):
            remove(leftover)

    with ExitStack() as stack:
        processes.on_first(take)
        try:
            yield
        except Collapse:
            if processes.rank() == 0:
                remove(job.work)  # nothing worth resuming, and it would bar a command with better settings
            raise
        processes.on_first(lambda: remove(job.work))
