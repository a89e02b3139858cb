"""Real processes, killed or starved of disk or memory."""

import multiprocessing
import os
import random
import resource
import signal
import time

import pytest
from support import GENTLE, QUICK, options, run_command, write

import workbench

# Forking from a process that has done the imports saves seconds a command.
PROCESSES = multiprocessing.get_context("forkserver")
PROCESSES.set_forkserver_preload(
    ["workbench.pipeline.train", "workbench.pipeline.self_train", "workbench.cli", "datasets", "scipy.signal"]
)
KILLED_RUNS = 5  # of each of the two commands; each is killed twice
HUNG_SECONDS = 300


def start(arguments, log, cache=None, limits=None):
    environment = {"WORKBENCH_CACHE": str(cache or os.environ["WORKBENCH_CACHE"])}
    environment["LOKY_MAX_CPU_COUNT"] = "1"  # multiprocessing would wait minutes for idle workers to end
    process = PROCESSES.Process(target=run_command, args=(list(map(str, arguments)), log, environment, limits or {}))
    process.start()
    return process


def finish(arguments, log, **more):
    (process := start(arguments, log, **more)).join(HUNG_SECONDS)
    process.kill()
    return process.exitcode, log.read_text()


@pytest.fixture(params=["train", "self-train"])
def command(request, spanish, run):
    small = {"train.steps": 12, "train.hours": 0.005, "train.batch_seconds": 3, "train.layers": 1}
    settings = options(QUICK | small | {"augment.copies": 1})
    if request.param == "train":
        return ["train", spanish.folder, "--source", run.folder, *settings]
    pool = sorted((spanish.folder.parent / "corpus" / "untranscribed").iterdir())[:6]
    return ["self-train", run.folder, "--audio", *pool, *settings, *options(GENTLE | {"self_train.rounds": 2})]


def outcome(folder):
    files = [*folder.glob("model/*"), *folder.glob("training/pseudo-labels*")]
    losses = [point.get("loss") for point in workbench.Run.open(folder).history()]
    return {file.name: file.read_bytes() for file in files}, losses, (folder / "work").exists()


def test_a_command_killed_at_any_moment_resumes_to_the_very_same_run(command, tmp_path):
    log, chance, resumed = tmp_path / "log", random.Random(command[0]), 0
    assert finish([*command, "--out", tmp_path / "warm"], log)[0] == 0, log.read_text()
    began = time.time()
    assert finish([*command, "--out", tmp_path / "whole"], log)[0] == 0
    seconds = time.time() - began
    for point in range(KILLED_RUNS):
        line, share = [*command, "--out", tmp_path / str(point)], (point + chance.random()) / KILLED_RUNS
        for wait in (share, (1 - share) * chance.uniform(0.3, 1)):
            (process := start(line, log)).join(seconds * wait)
            if process.is_alive():
                os.kill(process.pid, chance.choice([signal.SIGKILL, signal.SIGKILL, signal.SIGTERM, signal.SIGINT]))
            process.join()
            resumed += "Resuming at step" in log.read_text()
        status, messages = finish(line, log)
        assert status == 0, messages
        assert outcome(tmp_path / str(point)) == outcome(tmp_path / "whole")
        resumed += "Resuming at step" in messages
    assert resumed


@pytest.mark.parametrize("room", [20_000, 2_000_000, 20_000_000])
def test_a_full_disk_is_named_and_the_command_can_be_repeated(command, tmp_path, room):
    line, log = [*command, "--set=train.steps=2", "--out", tmp_path / "run"], tmp_path / "log"
    cache = tmp_path / "cache" if room < 10**7 else None
    status, messages = finish(line, log, cache=cache, limits={resource.RLIMIT_FSIZE: room})
    assert status == 1 and "Cannot write" in messages and "Traceback" not in messages
    assert not (tmp_path / "run" / "run.json").exists() and not list(tmp_path.rglob("*.partial.*"))
    assert finish(line, log, cache=cache)[0] == 0


@pytest.mark.parametrize(
    ("name", "limit"), [("a.csv", "characters"), ("a.jsonl", "characters"), ("a.eaf", "MB"), ("a.srt", "MB")]
)
def test_a_huge_file_is_refused_quickly_and_in_little_memory(tmp_path, name, limit):
    with write(tmp_path / "corpus" / name, "x" * 2_000_000).open("ab") as file:
        file.truncate(50 * 2**30)  # sparse
    limits = {resource.RLIMIT_DATA: 4 * 2**30, resource.RLIMIT_CPU: 20}
    status, messages = finish(["add", tmp_path / "x", "--corpus", tmp_path / "corpus"], tmp_path / "log", limits=limits)
    assert status == 1 and "limit" in messages and limit in messages
