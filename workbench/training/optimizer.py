"""The trained weights in full precision: their gradient, their updates and their running average."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

import torch
from torch import Tensor
from torch.optim.adamw import adamw

from workbench.training.plan import Plan

WARM_UP = 0.1  # of the schedule; over the rest the rate falls to zero
CLIP_NORM = 1.0
AVERAGE_EVERY, AVERAGE_SHARE = 4, 0.1  # the average reaches back over this share of the steps so far


class Group:
    """Weights with one peak rate. `torch.optim.AdamW` would do the same, after seconds of importing the compiler."""

    def __init__(self, weights: Tensor, gradient: Tensor, peak_rate: float) -> None:
        self.weights, self.gradient, self.peak_rate = weights, gradient, peak_rate
        self.state = {slot: torch.zeros_like(weights) for slot in ("exp_avg", "exp_avg_sq")}
        self.state["step"] = weights.new_zeros(())

    def step(self, share_of_peak: float) -> None:
        mean, square, steps = ([value] for value in self.state.values())
        adamw(
            [self.weights],
            [self.gradient],
            mean,
            square,
            [],
            steps,
            fused=True,
            amsgrad=False,
            maximize=False,
            lr=share_of_peak * self.peak_rate,
            beta1=0.9,
            beta2=0.98,
            weight_decay=0.1,
            eps=1e-8,
        )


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
        spans = ((slice(head_start), plan.learning_rate), (slice(head_start, None), plan.head_learning_rate))
        self.groups = [
            Group(self.weights[span], self.gradient[span], rate) for span, rate in spans if len(self.weights[span])
        ]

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
        for group in self.groups:
            group.step(max(0.01, min(progress / WARM_UP, (1 - progress) / (1 - WARM_UP))))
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
        moments = {f"{n}/{slot}": value for n, group in enumerate(self.groups) for slot, value in group.state.items()}
        return moments | {"weights": self.weights, "average": self.average}

    def load(self, tensors: dict[str, Tensor]) -> None:
        own = self.tensors()
        for key, value in tensors.items():
            own[key].copy_(value)
        self.install(self.weights)

    def _receive(self, number: int, parameter: Tensor) -> None:
        assert parameter.grad is not None
        target = self._gradients[number]
        (target.add_ if number in self._received else target.copy_)(parameter.grad.flatten())
        self._received.add(number)
        parameter.grad = None
