"""What each part of the default recipe is worth: the same short run, with one part taken out. Arguments pick rows.

Each row is a process on one thread, with an empty cache. All run at once, so that they share any drift in the
machine's speed, and take 12 GB or more.
"""

import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import workbench
from benchmarks.common import RUNS, command, language, markdown, publish, results, stored

RECIPE = {
    "train.split": "train-10min",
    "train.steps": 300,
    "train.batch_seconds": 8,
    "train.source": "openai/whisper-base.en",
    "train.precision": "fp32",
    "train.layers": 3,
    "train.pool": "true",
    "augment.copies": 0,
    "decode.beam": 1,
    "tracking.wandb": "off",
}
SMALL = {"train.source": "openai/whisper-small.en"}  # Whisper base has no layers to drop
# Settings, and a statement for the parts that have none.
ROWS = {
    "the recipe": ({}, ""),
    "the recipe, another seed": ({"train.seed": 1}, ""),
    "no cache of frozen output": ({"train.disk_gb": 0, "augment.effects": "[]"}, ""),
    "20 ms frames": ({"train.pool": "false"}, ""),
    "20 ms frames, no frozen layers": ({"train.layers": 6, "train.pool": "false"}, ""),
    "a linear head": ({"train.head": "linear"}, ""),
    "no masking or tempo": ({"train.masking": 0, "augment.tempo": 0}, ""),
    "no weight averaging": ({}, "optimizer.AVERAGE_SHARE = 1e-9"),
    "the usual allocator": ({}, "device.keep_freed_memory = lambda: None"),
    "Whisper small": (SMALL, ""),
    "Whisper small, no layers dropped": (SMALL | {"train.keep_layers": 12}, ""),
}
# Checkpoints follow the clock, which runs on while a process waits for a core.
PROGRAM = """
import atexit, pathlib, time
from workbench import cli
from workbench.acoustic import device
from workbench.training import loop, optimizer
loop.CHECKPOINT_SECONDS["cpu"] = float("inf")
{statement}
atexit.register(lambda: pathlib.Path({clock!r}).write_text(str(time.process_time())))
cli.main()
"""


def measure(row):
    (settings, statement), folder = ROWS[row], RUNS / "parts" / row.replace(" ", "-")
    options = [f"--set={key}={value}" for key, value in (RECIPE | settings).items()]
    with tempfile.TemporaryDirectory() as cache:
        clock = Path(cache, "seconds")
        command(
            *("train", language("kichwa"), *options, "--out", folder),
            environment={"WORKBENCH_CACHE": cache, "OMP_NUM_THREADS": "1"},
            python=("-c", PROGRAM.format(statement=statement, clock=str(clock))),
        )
        return workbench.Run.open(folder).record["dev"]["greedy"] | {"cpu_seconds": float(clock.read_text())}


if __name__ == "__main__":
    names = sys.argv[1:] or list(ROWS)
    with ThreadPoolExecutor(len(names)) as pool:
        list(pool.map(lambda name: stored("parts", name, partial(measure, name)), names))
    rows = filter(None, map(results("parts").get, ROWS))
    table = [[row["key"], row["cer"], row["wer"], round(row["cpu_seconds"])] for row in rows]
    publish("parts", markdown(["run", "greedy CER", "greedy WER", "CPU seconds"], table))
