import copy
from types import SimpleNamespace

import torch

from workbench.training.optimizer import WARM_UP, Optimizer

PLAN = SimpleNamespace(learning_rate=0.01, head_learning_rate=0.1)


def network():
    torch.manual_seed(0)
    return torch.nn.ModuleDict({"encoder": torch.nn.Linear(4, 3), "head": torch.nn.Linear(4, 3)})


def test_updates_equal_torchs_own_clipping_and_adamw():
    stock = copy.deepcopy(ours := network())
    optimizer = Optimizer(dict(ours.named_parameters()), PLAN)
    groups = [{"params": stock[name].parameters(), "lr": rate} for name, rate in (("encoder", 0.01), ("head", 0.1))]
    reference = torch.optim.AdamW(groups, betas=(0.9, 0.98), weight_decay=0.1)
    for step in range(1, 8):
        parts = torch.randn(2, 5, 4) * step / 9
        # On even steps the head has no part in the loss, as when a batch lacks one of several languages.
        names = ["encoder", "head"][: 1 + step % 2]
        reference.zero_grad(set_to_none=False)
        with optimizer.collecting():
            for model in (ours, stock):
                for part in parts:
                    sum(model[name](part).square().mean() for name in names).backward()
        torch.nn.utils.clip_grad_norm_(stock.parameters(), 1)
        reference.step(), optimizer.step(step, WARM_UP)
    torch.testing.assert_close(ours.state_dict(), stock.state_dict())


def test_steps_too_small_for_bf16_add_up_and_a_bad_gradient_changes_nothing():
    weight = torch.nn.Parameter(torch.ones(2, dtype=torch.bfloat16))
    optimizer = Optimizer({"head.weight": weight}, SimpleNamespace(learning_rate=0, head_learning_rate=1e-4))
    for step in range(1, 202):
        with optimizer.collecting():
            (weight.sum() * (1 if step <= 200 else torch.nan)).backward()
        assert optimizer.step(step, WARM_UP) == (step <= 200)
    assert 0.97 < weight[0] < 0.985
    with optimizer.averaged():
        assert optimizer.weights[0] < optimizer.average[0] < 0.985 and weight[0] == optimizer.average[0].bfloat16()
