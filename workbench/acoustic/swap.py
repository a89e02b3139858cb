"""The output-layer swap: each new unit starts from the rows that are nearest to it."""

from collections.abc import Mapping

import torch

from workbench.acoustic.encoder import EnglishHead
from workbench.acoustic.head import Head
from workbench.text.english import nearest_letters
from workbench.text.units import BLANK, Units

NOISE = 0.02  # of a row's own spread, so that units with the same start can part
Swap = list[tuple[str, str, str]]  # head, unit, and what it starts from


@torch.no_grad()
def start_from_english(head: Head, units: Mapping[str, Units], english: EnglishHead) -> Swap:
    rows = {token: number for number, token in enumerate(english.tokens) if token is not None}
    letters = [number for token, number in rows.items() if token.isalpha()] or list(rows.values())
    table = []
    for name, own in units.items():
        weights, biases = [], []
        for number, unit in enumerate(own.symbols):
            if number == BLANK:
                tokens = [""]
            else:
                near = unit if unit in rows and own.kind != "phones" else nearest_letters(unit, own.kind == "phones")
                tokens = [near] if near and near in rows else [letter for letter in near if letter in rows]
            chosen = [rows[token] for token in tokens] or letters
            weight = english.weight[chosen].mean(0)
            is_same = tokens == [unit] or number == BLANK
            weights.append(weight if is_same else weight + NOISE * weight.std() * torch.randn_like(weight))
            biases.append(english.bias[chosen].mean())
            origin = " + ".join(repr(token) if token else "<blank>" for token in tokens)
            table.append((name, unit, origin or "mean of all letters"))
        rows_of_head = {
            "weight": torch.stack(weights).repeat(head.upsample, 1),
            "bias": torch.stack(biases).repeat(head.upsample),
        }
        head.direct[name].load_state_dict(rows_of_head)
    return table


@torch.no_grad()
def start_from_run(head: Head, units: Mapping[str, Units], old: Head, old_units: Mapping[str, Units]) -> Swap:
    """Takes over the shared network, and the rows of the units that both have."""
    shared = {name: value for name, value in old.state_dict().items() if not name.startswith(("direct.", "outputs."))}
    head.load_state_dict(shared, strict=False)
    table = []
    for name, own in units.items():
        kind = own.kind if own.kind in old_units else next(iter(old_units))
        index = old_units[kind].index
        new_rows = [number for number, unit in enumerate(own.symbols) if unit in index]
        old_rows = [index[own.symbols[number]] for number in new_rows]
        for layers, old_layers, copies in ((head.direct, old.direct, head.upsample), (head.outputs, old.outputs, 1)):
            for new, before in (
                zip(layers[name].parameters(), old_layers[kind].parameters(), strict=True) if layers else ()
            ):
                new.unflatten(0, (copies, -1))[:, new_rows] = before.unflatten(0, (copies, -1))[:, old_rows].to(new)
        table += [(name, unit, "the earlier run's row" if unit in index else "random") for unit in own.symbols]
    return table
