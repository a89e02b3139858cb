"""The trained weights in full precision: their gradient, their updates and their running average."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

import torch
from torch import Tensor

from workbench.training.plan import Plan

WARM_UP = 0.1  # of the schedule; over the rest the rate falls to zero
CLIP_NORM = 1.0
AVERAGE_EVERY, AVERAGE_SHARE = 4, 0.1  # the average reaches back over this share of the steps so far


class Optimizer:
    """AdamW on one flat fp32 vector, of which the network holds a copy in its own precision.

    Nothing of a weight's size is then cast or allocated during a step.
    """

    def __init__(self, parameters: dict[str, torch.nn.Parameter], plan: Plan) -> None:
        self.parameters = list(parameters.values())
        self._sizes = [parameter.numel() for parameter in self.parameters]
        self.weights = torch.cat([parameter.detach().float().flatten() for parameter in self.parameters])
        self._installed = [parameter.data.view(-1) for parameter in self.parameters]
        self.average, self.gradient = self.weights.clone(), torch.zeros_like(self.weights)
        self._gradients, self._received = self.gradient.split(self._sizes), set[int]()
        for number, parameter in enumerate(self.parameters):
            parameter.register_post_accumulate_grad_hook(partial(self._receive, number))
        head_start = sum(value.numel() for name, value in parameters.items() if name.startswith("encoder."))
        groups = []
        for span, rate in ((slice(head_start), plan.learning_rate), (slice(head_start, None), plan.head_learning_rate)):
            if len(part := self.weights[span]):
                part.grad = self.gradient[span]
                groups.append({"params": [part], "peak": rate})
        self.adam = torch.optim.AdamW(groups, betas=(0.9, 0.98), weight_decay=0.1, fused=True)

    @contextmanager
    def collecting(self) -> Iterator[None]:
        """Leaves the sum over all backward passes inside it in `gradient`."""
        self._received.clear()
        yield
        for number in set(range(len(self.parameters))) - self._received:
            self._gradients[number].zero_()

    def step(self, number: int, progress: float) -> bool:
        """False, with nothing changed, if the gradient is not finite."""
        norm = self.gradient.dot(self.gradient).sqrt()
        if not norm.isfinite():
            return False
        self.gradient.mul_((CLIP_NORM / norm).clamp(max=1))
        for group in self.adam.param_groups:
            group["lr"] = group["peak"] * max(0.01, min(progress / WARM_UP, (1 - progress) / (1 - WARM_UP)))
        self.adam.step()
        if number % AVERAGE_EVERY == 0 or AVERAGE_SHARE * number < AVERAGE_EVERY:
            self.average.lerp_(self.weights, min(1, AVERAGE_EVERY / (AVERAGE_SHARE * number)))
        self.install(self.weights)
        return True

    def install(self, weights: Tensor) -> None:
        torch._foreach_copy_(self._installed, weights.split(self._sizes))

    def stored_average(self) -> Tensor:
        """In the precision of a run's weights, so that what is scored on dev is what is saved."""
        return self.average.bfloat16()

    @contextmanager
    def averaged(self) -> Iterator[None]:
        """The network has the average inside it, which is steadier and better while the rate is high."""
        self.install(self.stored_average())
        yield
        self.install(self.weights)

    def tensors(self) -> dict[str, Tensor]:
        moments = self.adam.state_dict()["state"]
        flat = {f"{group}/{slot}": value for group, slots in moments.items() for slot, value in slots.items()}
        return flat | {"weights": self.weights, "average": self.average}

    def load(self, tensors: dict[str, Tensor]) -> None:
        self.weights.copy_(tensors.pop("weights"))
        self.average.copy_(tensors.pop("average"))
        moments: dict[int, dict[str, Tensor]] = {}
        for key, value in tensors.items():
            group, slot = key.split("/")
            moments.setdefault(int(group), {})[slot] = value
        self.adam.load_state_dict(self.adam.state_dict() | {"state": moments})
        self.install(self.weights)

    def _receive(self, number: int, parameter: Tensor) -> None:
        assert parameter.grad is not None
        target = self._gradients[number]
        (target.add_ if number in self._received else target.copy_)(parameter.grad.flatten())
        self._received.add(number)
        parameter.grad = None
