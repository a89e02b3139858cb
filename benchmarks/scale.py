"""Memory, preparing time and disk as the corpus grows. Run it alone.

Kichwa's clips are repeated under new names. Ten and a hundred hours are prepared whole, within 5 GB, and then
trained on for 30 steps. A thousand hours are a manifest, which `--minutes` samples.
"""

import csv
import os
import sys
import tempfile
from pathlib import Path

from benchmarks.common import command, markdown, publish, stored
from workbench.files import write_text

KICHWA, KICHWA_HOURS = Path(os.environ["WORKBENCH_CORPORA"], "kichwa"), 3.34
DISK_GB, MOST_PREPARED = 5, 100


def measure(hours, folder):
    with (KICHWA / "train.tsv").open() as file:
        rows = list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))
    copies = range(round(hours / KICHWA_HOURS))
    for copy in copies:
        (folder / f"copy{copy}").symlink_to(KICHWA / "clips")
    lines = (f"copy{copy}/{row['path']}\t{row['sentence']}\n" for copy in copies for row in rows)
    write_text(folder / "train.tsv", "path\tsentence\n" + "".join(lines))
    for split in ("dev.tsv", "test.tsv", "clips"):
        (folder / split).symlink_to(KICHWA / split)
    write_text(folder / "language.toml", f'name = "x"\ncorpus = "."\n[train]\ndisk_gb = {DISK_GB}\n')
    cache, whole = {"WORKBENCH_CACHE": str(folder / ".cache")}, hours <= MOST_PREPARED
    result = {"clips": len(copies) * len(rows)}
    if whole:
        result["prepare"] = command("check", folder, environment=cache)
    length = ["--set=train.steps=30", *(["--minutes=10"] * (not whole))]
    # Thirty steps are too few for the model to write anything, and a wide search of its noise takes minutes.
    python = ("-c", "import workbench.cli as c, workbench.training.loop as l; l.SILENT = 0; c.main()")
    options = [*length, "--set=train.pool=true", "--set=train.layers=3", "--set=decode.beam=1"]
    options += ["--out", folder / ".run"]
    result["train"] = command("train", folder, *options, environment=cache, python=python)
    return result | {"disk_gb": sum(file.stat().st_size for file in (folder / ".cache").glob("*/*")) / 1e9}


if __name__ == "__main__":
    table = []
    for hours in map(int, sys.argv[1:] or (10, 100, 1000)):
        with tempfile.TemporaryDirectory() as scratch:
            row = stored("scale", hours, lambda: measure(hours, Path(scratch)))
        preparing = round(row["prepare"]["seconds"]) if "prepare" in row else "sampled"
        training = round(row["train"]["seconds"]), row["train"]["memory_gb"]
        table.append([f"{hours:,}", f"{row['clips']:,}", preparing, *training, row["disk_gb"]])
    publish("scale", markdown(["hours", "clips", "`check` s", "`train` s", "`train` memory GB", "cache GB"], table))
