"""What each part of the default recipe is worth: the same short run, with one part taken out. Arguments pick rows.

Each row is a new process on one thread, with an empty cache.
"""

import sys
import tempfile

import workbench
from benchmarks.common import RUNS, command, language, markdown, publish, stored

RECIPE = {
    "train.split": "train-10min",
    "train.steps": 240,
    "train.source": "openai/whisper-small.en",
    "train.layers": 3,
    "train.pool": "true",
    "augment.copies": 1,
    "decode.beam": 1,
    "tracking.wandb": "off",
}
# Settings, and a statement for the parts that have none.
WITHOUT = {
    "nothing": ({}, ""),
    "dropping the top two layers": ({"train.keep_layers": 12}, ""),
    "freezing seven layers": ({"train.layers": 10, "train.pool": "false"}, ""),
    "caching their output": ({"train.disk_gb": 0}, ""),
    "40 ms frames": ({"train.pool": "false"}, ""),
    "the convolutional head": ({"train.head": "linear", "train.keep_layers": 10}, ""),
    "augmenting frames": ({"train.masking": 0, "augment.tempo": 0}, ""),
    "averaging weights": ({}, "import workbench.training.optimizer as o; o.AVERAGE_SHARE = 1e-9"),
    "keeping freed memory": ({}, "import workbench.acoustic.device as d; d.keep_freed_memory = lambda: None"),
    "bf16": ({"train.precision": "fp32"}, ""),
}


def measure(part):
    (settings, statement), folder = WITHOUT[part], RUNS / "parts" / part.replace(" ", "-")
    options = [f"--set={key}={value}" for key, value in (RECIPE | settings).items()]
    with tempfile.TemporaryDirectory() as cache:
        command(
            *("train", language("kichwa"), *options, "--out", folder),
            environment={"WORKBENCH_CACHE": cache, "OMP_NUM_THREADS": "1"},
            python=("-c", f"{statement}\nimport workbench.cli; workbench.cli.main()"),
        )
    record = workbench.Run.open(folder).record
    return record["dev"]["greedy"] | {name: record[name] for name in ("seconds", "training_seconds")}


if __name__ == "__main__":
    rows = {part: stored("parts", part, lambda: measure(part)) for part in sys.argv[1:] or WITHOUT}
    table = [[part, row["cer"], row["wer"], round(row["seconds"])] for part, row in rows.items()]
    publish("parts", markdown(["without", "greedy CER", "greedy WER", "seconds"], table))
