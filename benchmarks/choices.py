"""Source models and unit kinds, in short runs of fixed steps. Arguments are `units`, `sources` or `longer`."""

import sys

import workbench
from benchmarks.common import CORPORA, RUNS, language, rates, stored
from workbench.training.loop import Collapse

COMMON = {"augment.copies": 0, "tracking.wandb": "off"}
FOR_UNITS = {"train.split": "train-1h", "train.steps": 450, "train.source": "openai/whisper-base.en"}
FOR_SOURCES = {"train.split": "train-10min", "train.steps": 120, "decode.beam": 1}
UNITS = {
    "graphemes": {},
    "graphemes+phone-loss": {"units.phone_loss": 0.5},
    "phones": {"units.kind": "phones"},
    "pieces": {"units.kind": "pieces"},
}
SOURCES = (
    "openai/whisper-small.en",
    "openai/whisper-base.en",
    "facebook/wav2vec2-base-960h",
    "nvidia/parakeet-ctc-0.6b",
)
TABLES = {
    "units": {name: FOR_UNITS | settings for name, settings in UNITS.items()},
    "sources": {source.partition("/")[2]: FOR_SOURCES | {"train.source": source} for source in SOURCES},
    "longer": {
        source.partition("/")[2] + "-longer": FOR_SOURCES | {"train.source": source, "train.steps": 300}
        for source in SOURCES[:2]
    },
}


def measure(corpus, name, settings):
    try:
        run = workbench.train(language(corpus), RUNS / "choices" / f"{corpus}-{name}", overrides=COMMON | settings)
    except Collapse as collapse:
        return {"collapsed": str(collapse)}
    result = {"dev": run.record["dev"], "seconds": run.record["seconds"]}
    return result | ({"test": rates(run)} if name in ("graphemes", "phones", "pieces") else {})


if __name__ == "__main__":
    for table in sys.argv[1:] or TABLES:
        for corpus in CORPORA:
            for name, settings in TABLES[table].items():
                stored(table, f"{corpus} {name}", lambda: measure(corpus, name, settings))
