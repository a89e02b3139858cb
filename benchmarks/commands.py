"""Every command on a small and a ten times larger input, with empty caches. Arguments pick commands.

It uses the Kichwa seed of `benchmarks.self_training`. The API's time is that of the same call in a warm process.
"""

import contextlib
import io
import os
import shlex
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np

import workbench
from benchmarks.common import command, language, markdown, publish, stored, timed
from benchmarks.self_training import seed
from workbench import cli
from workbench.corpus.audio import load_audio, write_wav
from workbench.corpus.catalogue import read_catalogue
from workbench.files import write_table, write_text

CLIPS = (15, 150)  # in each of train, dev and test: about one and ten minutes
ONCE = "--set train.split=train --set train.epochs=1 --set train.layers=3"
COMMANDS = {
    "add": "add {out} --corpus corpus",
    "check": "check language",
    "lexicon": "lexicon language --set g2p.espeak=qu --out {out}",
    "train": f"train language --source run {ONCE} --out {{out}}",
    "self-train": f"self-train run --language language --audio pool {ONCE} --out {{out}}",
    "adapt": "adapt run --language language --text text.txt --out {out}",
    "evaluate": "evaluate run --language language",
    "transcribe": "transcribe run joined.wav --out {out}.srt",
    "align": "align run joined.wav text.txt --out {out}.ctm",
    "search": "search run joined.wav --keywords keywords.txt",
    "score": "score keyed.txt keyed.txt",
    "compare": "compare run run",
    "dashboard": "dashboard run --out {out}.html",
}


def lay_out(count):
    clips = read_catalogue(workbench.Language.open(language("kichwa"))).split("train")
    train, dev, test, pool = (clips[start::4][:count] for start in range(4))
    for name, own in (("train", train), ("dev", dev), ("test", test)):
        write_table(Path(f"corpus/{name}.tsv"), ["path", "sentence"], [(one.audio, one.text) for one in own])
    Path("pool").mkdir()
    for one in pool:
        shutil.copy(one.audio, "pool")
    write_wav(Path("joined.wav"), np.concatenate([load_audio(one.audio) for one in pool]))
    write_text(Path("text.txt"), "\n".join(one.text for one in pool))
    write_text(Path("keyed.txt"), "\n".join(f"{one.id} {one.text}" for one in pool))
    write_text(Path("keywords.txt"), "\n".join(one.text.split()[0] for one in pool))
    shutil.copytree(seed("kichwa").folder, "run", ignore=shutil.ignore_patterns("evaluations", "wandb"))
    workbench.add("language", "corpus", overrides={"tracking.wandb": "off"})
    workbench.evaluate("run", language="language")


def measure(name):
    def cold(way):
        os.environ["WORKBENCH_CACHE"] = str(Path(f"cache-{name}-{way}").resolve())
        return shlex.split(COMMANDS[name].format(out=f"{name}-{way}"))

    with contextlib.redirect_stdout(io.StringIO()):
        status, seconds = timed(lambda: cli.run(cold("api")))
    assert status == 0
    return {"api": seconds, "command": command(*cold("command"))["seconds"]}


if __name__ == "__main__":
    table = {name: [f"`{name}`"] for name in sys.argv[1:] or COMMANDS}
    for count in CLIPS:
        with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
            os.environ["WORKBENCH_CACHE"] = scratch + "/cache"
            lay_out(count)
            for name, cells in table.items():
                row = stored("commands", f"{name} {count}", lambda: measure(name))
                cells += [row["command"], row["api"]]
    publish("commands", markdown(["seconds", "small, CLI", "small, API", "large, CLI", "large, API"], table.values()))
