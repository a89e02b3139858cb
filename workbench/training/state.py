"""All that the loop must remember, saved whole so that it can resume exactly."""

import json
import os
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from torch import Tensor

from workbench.errors import WorkbenchError, first_line
from workbench.files import atomic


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
    def __init__(self, parameters: dict[str, torch.nn.Parameter], optimizer: torch.optim.Optimizer, path: Path) -> None:
        self.parameters, self.optimizer, self.path = parameters, optimizer, path
        self.counters = Counters()
        self.best: dict[str, Tensor] = {}

    def keep_as_best(self) -> None:
        self.best = {name: parameter.detach().to("cpu", torch.bfloat16) for name, parameter in self.parameters.items()}

    def restore(self, weights: dict[str, Tensor]) -> None:
        for name, parameter in self.parameters.items():
            parameter.data.copy_(weights[name])

    def save(self) -> None:
        tensors = {f"best/{name}": value for name, value in self.best.items()}
        for name, parameter in self.parameters.items():
            slots: dict[str, Any] = {"now": parameter.data} | self.optimizer.state.get(parameter, {})
            tensors |= {f"{slot}/{name}": value for slot, value in slots.items()}
        with atomic(self.path) as partial:
            try:
                safetensors.torch.save_file(tensors, partial, {"counters": json.dumps(asdict(self.counters))})
            except safetensors.SafetensorError as error:
                raise WorkbenchError(
                    f"Cannot write {self.path}: {first_line(error)}. The last checkpoint is kept."
                ) from None
            with partial.open("r+b") as file:
                os.fsync(file)  # or a power cut could leave the new name on an empty file

    def load(self) -> None:
        slots: dict[str, dict[str, Tensor]] = {}
        try:
            with safetensors.safe_open(self.path, "pt") as file:
                self.counters = Counters(**json.loads(file.metadata()["counters"]))
                for key in file.keys():  # noqa: SIM118 (not a dictionary)
                    slot, _, name = key.partition("/")
                    slots.setdefault(slot, {})[name] = file.get_tensor(key).clone()
        except safetensors.SafetensorError as error:
            raise WorkbenchError(
                f"The checkpoint {self.path} is damaged ({error}). Delete it to start again."
            ) from None
        self.best = slots.pop("best", {})
        self.restore(slots.pop("now"))
        for slot, values in slots.items():
            for name, value in values.items():
                self.optimizer.state[self.parameters[name]][slot] = value.to(self.parameters[name].device)
