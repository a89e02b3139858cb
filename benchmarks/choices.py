"""Source models and unit kinds, in short runs of fixed steps on `train-10min`. Arguments pick corpora."""

import sys

import workbench
from benchmarks.common import CORPORA, RUNS, language, rates, stored

SHORT = {"train.split": "train-10min", "train.steps": 300, "augment.copies": 0, "tracking.wandb": "off"}
UNITS = {
    "graphemes": {},
    "graphemes+phone-loss": {"units.phone_loss": 0.5},
    "phones": {"units.kind": "phones"},
    "pieces": {"units.kind": "pieces"},
}
SOURCES = ("openai/whisper-base.en", "facebook/wav2vec2-base-960h", "nvidia/parakeet-ctc-0.6b")


def measure(corpus, name, settings, with_test):
    run = workbench.train(language(corpus), RUNS / "choices" / f"{corpus}-{name}", overrides=SHORT | settings)
    result = {"dev": run.record["dev"], "training_seconds": run.record["training_seconds"]}
    return result | ({"test": rates(run)} if with_test else {})


if __name__ == "__main__":
    for corpus in sys.argv[1:] or CORPORA:
        for name, settings in UNITS.items():
            stored("choices", f"{corpus} {name}", lambda: measure(corpus, name, settings, "+" not in name))
        for source in SOURCES:
            name = source.partition("/")[2]
            stored(
                "choices",
                f"{corpus} {name}",
                lambda: measure(corpus, name, {"train.source": source, "decode.beam": 1}, False),
            )
