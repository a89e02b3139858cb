"""The default recipe: `train-1h`, ten minutes, cold caches. Run nothing beside it. Arguments pick corpora."""

import sys
import tempfile

import workbench
from benchmarks.common import CORPORA, RUNS, command, language, rates, stored


def measure(corpus):
    with tempfile.TemporaryDirectory() as cache:
        cold = {"WORKBENCH_CACHE": cache, "NUMBA_CACHE_DIR": cache}
        options = ["--train-split", "train-1h", "--minutes", 10, "--out", RUNS / corpus]
        cost = command("train", language(corpus), *options, environment=cold)
    record = workbench.Run.open(RUNS / corpus).record
    return cost | {
        "epochs": record["hours_heard"] / record["hours"],
        "dev": record["dev"],
        "test": rates(RUNS / corpus),
    }


if __name__ == "__main__":
    for corpus in sys.argv[1:] or CORPORA:
        stored("accuracy", corpus, lambda: measure(corpus))
