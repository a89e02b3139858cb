"""The optimiser and its schedule."""

import torch

from workbench.training.plan import Plan

WARM_UP = 0.1  # of the schedule; over the rest the rate falls to zero


def make_optimizer(parameters: dict[str, torch.nn.Parameter], plan: Plan) -> torch.optim.Optimizer:
    groups = [
        {"params": [value for name, value in parameters.items() if name.startswith(part)], "peak": rate}
        for part, rate in (("encoder.", plan.learning_rate), ("head.", plan.head_learning_rate))
    ]
    return torch.optim.AdamW(
        [group for group in groups if group["params"]], betas=(0.9, 0.98), weight_decay=0.1, fused=True
    )


def set_learning_rate(optimizer: torch.optim.Optimizer, progress: float) -> None:
    for group in optimizer.param_groups:
        group["lr"] = group["peak"] * max(0.01, min(progress / WARM_UP, (1 - progress) / (1 - WARM_UP)))
