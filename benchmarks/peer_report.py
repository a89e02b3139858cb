"""The tables and the plot of `benchmarks.peer`, from its stored results."""

from itertools import product

import matplotlib.pyplot as plt

from benchmarks.common import CORPORA, ROOT, markdown, publish, results

RATES = {"greedy_cer": "greedy CER", "greedy_wer": "greedy WER", "cer": "CER", "wer": "WER"}
SIDES = {"peer": ("stock recipe", "C1"), "ours": ("workbench", "C0")}


def publish_all():
    found = results("peer")
    machines = list(dict.fromkeys(key.split(":")[0] for key in found))
    pairs = [
        (machine, corpus)
        for machine, corpus in product(machines, CORPORA)
        if all(f"{machine}: {side} {corpus} train-1h 10" in found for side in SIDES)
    ]
    publish("peer", markdown(["run", "side", "epochs", *RATES.values()], accuracy_rows(found, machines, pairs)))
    header = ["machine", "side", "times real time", "times the peer", "% of the matrix-multiply rate"]
    publish("throughput", markdown(header, throughput_rows(found, machines)))
    plot(found, machines)


def accuracy_rows(found, machines, pairs):
    def row(label, side, result):
        return [label, side, result["epochs"], *map(result["test"].get, RATES)]

    for machine, corpus in pairs:
        peer, ours = (found[f"{machine}: {side} {corpus} train-1h 10"] for side in SIDES)
        yield row(f"{corpus.title()}, {machine}", "peer", peer)
        yield row("", "ours", ours)
        yield ["", "ratio", "", *(f"{ours['test'][rate] / peer['test'][rate]:.2f}" for rate in RATES)]
    others = [("peer", "train-1h", 60), ("ours", "train-1h", 6), ("ours", "train", 60)]
    for machine, (side, split, minutes) in product(machines, others):
        if result := found.get(f"{machine}: {side} kichwa {split} {minutes}"):
            yield row(f"Kichwa, {machine}, `{split}`, {minutes} minutes", side, result)


def throughput_rows(found, machines):
    sides = {"peer": ("peer", 1), "ours": ("ours", 1), "pooled": ("ours, 40 ms frames", 0.5)}
    for machine, (side, (label, work)) in product(machines, sides.items()):
        if speeds := found.get(f"{machine}: throughput"):
            share = round(100 * work * speeds[side] / speeds["ceiling"])
            yield [machine, label, f"{speeds[side]:.2f}", f"{speeds[side] / speeds['peer']:.2f}", share]


def plot(found, machines):
    def curves(side, machine, corpus):
        return [row["curve"] for key, row in found.items() if key.startswith(f"{machine}: {side} {corpus} train-1h")]

    pairs = [pair for pair in product(machines, CORPORA) if all(curves(side, *pair) for side in SIDES)]
    size = (1 + 3 * len(pairs), 3)
    figure, [panels] = plt.subplots(1, len(pairs), figsize=size, squeeze=False, layout="constrained")
    for (machine, corpus), panel in zip(pairs, panels, strict=True):
        for side, (label, colour) in SIDES.items():
            for curve in curves(side, machine, corpus):
                panel.plot(*zip(*curve, strict=True), "o-", color=colour, label=label)
                label = None
        panel.set(title=f"{corpus.title()}, {machine}", xlabel="minutes", xlim=0, ylim=(0, 60))
    panels[0].set_ylabel("greedy dev CER %")
    panels[0].legend()
    figure.savefig(ROOT / "docs" / "error-against-time.png", dpi=90)
