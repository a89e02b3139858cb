"""Storing each result as it comes, so that a benchmark resumes."""

import contextlib
import json
import os
import re
import subprocess
import sys
import time
from pathlib import Path

import psutil

import workbench

ROOT = Path(__file__).parent.parent
RUNS = Path(os.environ.get("WORKBENCH_BENCHMARK_RUNS") or ROOT / "runs" / "benchmarks")
RESULTS = ROOT / "benchmarks" / "results"
CORPORA = ("kichwa", "hausa", "luganda")


def language(name):
    return ROOT / "languages" / name


def results(benchmark):
    file = RESULTS / f"{benchmark}.jsonl"
    return {row["key"]: row for row in map(json.loads, file.read_text().splitlines() if file.exists() else [])}


def stored(benchmark, key, measure):
    """`measure()`, unless benchmarks/results has it. Delete a line there to measure it again."""
    if (row := results(benchmark).get(key)) is None:
        row = json.loads(json.dumps({"key": key} | measure()), parse_float=lambda text: round(float(text), 3))
        with (RESULTS / f"{benchmark}.jsonl").open("a") as file:
            file.write(json.dumps(row) + "\n")
    print(row, flush=True)
    return row


def markdown(header, rows):
    cells = [[f"{cell:.1f}" if isinstance(cell, float) else str(cell) for cell in row] for row in rows]
    return "".join(f"| {' | '.join(row)} |\n" for row in (header, ["---"] * len(header), *cells))


def publish(name, table):
    """Replaces the table under the mark `<!-- name -->` in docs/benchmarks.md."""
    page = ROOT / "docs" / "benchmarks.md"
    page.write_text(re.sub(rf"(<!-- {name} -->\n)(\|.*\n)*", lambda found: found[1] + table, page.read_text()))
    print(table)


def command(*arguments, environment=None, python=("-m", "workbench")):
    """Runs the CLI. Returns its seconds, and the peak memory of it and its workers, mapped files included."""
    started, peak = time.perf_counter(), 0
    line = [sys.executable, *python, *map(str, arguments)]
    process = psutil.Popen(line, stdout=subprocess.DEVNULL, env=os.environ | (environment or {}))
    while process.poll() is None:
        with contextlib.suppress(psutil.Error):  # one has just ended
            peak = max(peak, sum(one.memory_info().rss for one in (process, *process.children(recursive=True))))
        time.sleep(min(1, 0.01 + (time.perf_counter() - started) / 100))
    if process.returncode:
        raise SystemExit(f"{line} failed.")
    return {"seconds": time.perf_counter() - started, "memory_gb": peak / 1e9}


def timed(function):
    started = time.perf_counter()
    return function(), time.perf_counter() - started


def rates(run, split="test"):
    summary = (workbench.Run.open(run).evaluation(split) or workbench.evaluate(run, split)).summary
    greedy = {f"greedy_{rate}": summary["greedy"][rate] for rate in ("wer", "cer")}
    return greedy | {key: summary[key] for key in ("wer", "cer", "per", "unseen_words") if key in summary}


def clips(name, split):
    """A split's waveforms, and its normalised texts."""
    from workbench.corpus.audio import load_audio
    from workbench.corpus.catalogue import read_catalogue

    opened = workbench.Language.open(language(name))
    utterances = read_catalogue(opened).split(split)
    return [load_audio(one.audio) for one in utterances], [opened.normalise(one.text) for one in utterances]
