"""The default recipe: `train-1h`, ten minutes, cold caches. Run nothing beside it. Arguments pick corpora."""

import sys
import tempfile

import workbench
from benchmarks.common import CORPORA, RUNS, command, language, rates, stored


def measure(corpus, split, minutes, folder):
    with tempfile.TemporaryDirectory() as cache:
        cold = {"WORKBENCH_CACHE": cache, "NUMBA_CACHE_DIR": cache}
        options = ["--train-split", split, "--minutes", minutes, "--out", folder]
        cost = command("train", language(corpus), *options, environment=cold)
    run = workbench.Run.open(folder)
    setup = run.record["seconds"] - run.record["training_seconds"]
    return cost | {
        "epochs": run.record["hours_heard"] / run.record["hours"],
        "curve": [[(setup + point["seconds"]) / 60, point["cer"]] for point in run.history()],
        "dev": run.record["dev"],
        "test": rates(folder),
    }


if __name__ == "__main__":
    for corpus in sys.argv[1:] or CORPORA:
        stored("accuracy", corpus, lambda: measure(corpus, "train-1h", 10, RUNS / corpus))
