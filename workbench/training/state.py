"""All that the loop must remember, saved whole so that it can resume exactly."""

import json
import os
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import safetensors.torch

from workbench.errors import WorkbenchError, first_line
from workbench.files import DISK_ADVICE, atomic
from workbench.training.optimizer import Optimizer


@dataclass
class Counters:
    """No random state is here: every draw follows from the seed and these."""

    step: int = 0
    cursor: tuple[int, int] = (0, 0)
    progress: float = 0.0  # through the schedule, from 0 to 1
    audio_seconds: float = 0.0
    seconds: float = 0.0
    allowed_seconds: float | None = None  # for a run of so many minutes
    rounds: list[dict[str, Any]] = field(default_factory=list)  # of self-training, finished
    labelled_round: int = 0
    evaluations: int = 0
    best_error: float | None = None
    recent_loss: float = 0.0
    history: list[dict[str, float]] = field(default_factory=list)


class State:
    def __init__(self, optimizer: Optimizer, path: Path) -> None:
        self.optimizer, self.path = optimizer, path
        self.counters = Counters()
        self.keep_as_best()

    def keep_as_best(self) -> None:
        self.best = self.optimizer.stored_average().cpu()

    def save(self) -> None:
        tensors = self.optimizer.tensors() | {"best": self.best}
        with atomic(self.path) as partial:
            try:
                safetensors.torch.save_file(tensors, partial, {"counters": json.dumps(asdict(self.counters))})
            except safetensors.SafetensorError as error:
                raise WorkbenchError(f"Cannot write {self.path}: {first_line(error)}. {DISK_ADVICE}") from None
            with partial.open("r+b") as file:
                os.fsync(file)  # or a power cut could leave the new name on an empty file

    def load(self) -> None:
        try:
            with safetensors.safe_open(self.path, "pt") as file:
                self.counters = Counters(**json.loads(file.metadata()["counters"]))
                tensors = {key: file.get_tensor(key) for key in file.keys()}  # noqa: SIM118 (not a dictionary)
        except safetensors.SafetensorError as error:
            raise WorkbenchError(
                f"The checkpoint {self.path} is damaged ({error}). Delete its folder to start again."
            ) from None
        self.best = tensors.pop("best").clone()
        self.optimizer.load(tensors)
