"""What waveform augmentation does for new voices. Arguments are `choose`, on dev, and `report`, on test."""

import sys

import numpy as np

import workbench
from benchmarks.common import RUNS, language, markdown, publish, rates, stored

COMMON = {
    "train.split": "train-1h",
    "train.hours": 0.5,
    "train.steps": 600,
    "train.source": "openai/whisper-base.en",
    "train.pool": True,
    "train.layers": 3,
    "decode.beam": 1,
    "tracking.wandb": "off",
}
CHOICES = {
    "none": {"augment.effects": []},
    "warp": {"augment.effects": ["warp"], "augment.copies": 2},
    "all": {"augment.copies": 2},
}
DEV = {"hausa": "dev-other-speaker", "kichwa": "dev"}
TEST = {"hausa": "test", "luganda": "test-other-speakers"}


def greedy_cer(corpus, split, choice):
    def measure():
        folder = RUNS / "voices" / f"{corpus}-{choice}"
        return rates(workbench.train(language(corpus), folder, overrides=COMMON | CHOICES[choice]), split)

    return stored("voices", f"{corpus} {split} {choice}", measure)["greedy_cer"]


def choose():
    return min(CHOICES, key=lambda choice: np.mean([greedy_cer(*pair, choice) for pair in DEV.items()]))


def report():
    shown = dict.fromkeys(DEV.items(), CHOICES) | {pair: ("none", choose()) for pair in TEST.items()}
    rows = [
        [f"{corpus.title()} `{split}`", *(greedy_cer(corpus, split, one) if one in own else "" for one in CHOICES)]
        for (corpus, split), own in shown.items()
    ]
    publish("voices", markdown(["greedy CER", *CHOICES], rows))


if __name__ == "__main__":
    for name in sys.argv[1:] or ["report"]:
        {"choose": choose, "report": report}[name]()
