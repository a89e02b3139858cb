"""One function a command."""

import json
import os
import sys
from argparse import Namespace
from dataclasses import asdict
from pathlib import Path
from typing import Any

import workbench
from workbench import processes
from workbench.display import Table
from workbench.errors import WorkbenchError
from workbench.files import read_text, refuse_existing, write_text
from workbench.progress import notice

OPTION_SETTINGS = {
    "minutes": "train.minutes",
    "train_split": "train.split",
    "units": "units.kind",
    "device": "train.device",
}
STREAM_BYTES = 3200  # a tenth of a second


def _overrides(options: Namespace) -> dict[str, Any]:
    named = {key: value for name, key in OPTION_SETTINGS.items() if (value := getattr(options, name, None)) is not None}
    if source := getattr(options, "source", None):
        from workbench.language import source_setting

        named["train.source"] = source_setting(source)
    if options.set:
        from workbench.settings import parse_override

        named |= dict(map(parse_override, options.set))
    return named


def _show(options: Namespace, text: object, value: Any) -> None:
    if processes.rank() == 0:
        print(json.dumps(value, ensure_ascii=False) if getattr(options, "json", False) else text)


def _show_runs(options: Namespace, *runs: Any) -> None:
    records = [{"run": str(run.folder)} | run.record for run in runs]
    _show(options, "\n\n".join(map(str, runs)), records[0] if len(runs) == 1 else records)


def demo(options: Namespace) -> None:
    print(workbench.demo(options.out or "demo", minutes=options.minutes, overrides=_overrides(options)))


def add(options: Namespace) -> None:
    workbench.add(options.folder, options.corpus, options.iso, _overrides(options))


def check(options: Namespace) -> None:
    report = workbench.check(options.language, run=options.run, overrides=_overrides(options))
    _show(options, report, report.to_dict() if options.json else None)


def lexicon(options: Namespace) -> None:
    if options.out:
        refuse_existing(Path(options.out))
    result = workbench.lexicon(options.language, reference=options.reference, overrides=_overrides(options))
    if options.out:
        write_text(Path(options.out), result.text)
    if options.out or options.json:
        _show(options, result, result.to_dict())
    else:
        sys.stdout.write(result.text)
        notice(str(result))


def train(options: Namespace) -> None:
    if options.dry_run:
        for language in options.languages:
            estimate = workbench.estimate(language, overrides=_overrides(options))
            _show(options, estimate, estimate.to_dict())
    else:
        _show_runs(
            options, *workbench.train_together(options.languages, options.out, _overrides(options), options.started)
        )


def self_train(options: Namespace) -> None:
    settings = {"language": options.language, "overrides": _overrides(options), "started": options.started}
    _show_runs(options, workbench.self_train(options.run, options.audio, options.out, **settings))


def adapt(options: Namespace) -> None:
    _show_runs(
        options,
        workbench.adapt(
            options.run, options.text, options.out, language=options.language, overrides=_overrides(options)
        ),
    )


def curve(options: Namespace) -> None:
    _show_runs(
        options, *workbench.learning_curve(options.language, options.hours, options.out, overrides=_overrides(options))
    )


def evaluate(options: Namespace) -> None:
    evaluation = workbench.evaluate(
        options.run, options.split, language=options.language, overrides=_overrides(options)
    )
    _show(options, evaluation, evaluation.to_dict())


def transcribe(options: Namespace) -> None:
    recognizer = workbench.Recognizer(options.run, _overrides(options))
    choices = {
        "greedy": options.greedy,
        "nbest": max(options.nbest, 0),
        "ipa": options.ipa,
        "by_channel": options.channels,
    }
    failures = workbench.transcribe_files(
        recognizer, options.audio, options.format, options.out, rttm=options.rttm, **choices
    )
    if failures:
        raise WorkbenchError(failures[0] if len(failures) == 1 else f"{len(failures)} files could not be transcribed.")


def align(options: Namespace) -> None:
    from workbench.pipeline.transcribe import format_of
    from workbench.recognition.alignment import write_corpus
    from workbench.recognition.writers import WRITERS

    for target in filter(None, (options.out, options.corpus)):
        refuse_existing(Path(target))
    is_file = os.path.exists(options.text) or options.text.lower().endswith((".txt", ".lab"))
    text = read_text(Path(options.text)) if is_file else options.text
    transcript = workbench.Recognizer(options.run, _overrides(options)).align(options.audio, text)
    if options.corpus:
        write_corpus(transcript, Path(options.corpus))
    rendered = WRITERS[format_of(options.format, options.out, "jsonl")].render(
        transcript, Path(options.out or "-").parent
    )
    if options.out:
        write_text(Path(options.out), rendered)
    elif options.format or not options.corpus:
        sys.stdout.write(rendered)


def search(options: Namespace) -> None:
    keywords = [keyword for line in read_text(Path(options.keywords)).splitlines() if (keyword := line.strip(' \t,;"'))]
    if not keywords:
        raise WorkbenchError(f"{options.keywords} has no keywords.")
    failures: list[str] = []
    hits = workbench.Recognizer(options.run, _overrides(options)).search(
        options.audio, keywords, options.threshold, failures
    )
    rows = [list(asdict(hit).values()) for hit in hits]
    table = Table(f"{len(hits)} hits", ["keyword", "path", "start", "end", "score", "context"], rows, limit=len(rows))
    _show(options, table.as_text(), list(map(asdict, hits)))
    if failures:
        raise WorkbenchError("\n".join(failures))


def stream(options: Namespace) -> None:
    import numpy as np

    live = workbench.Recognizer(options.run, _overrides(options)).stream(
        options.lookahead, options.keyword, options.threshold
    )
    partial, finished = "", False
    while not finished:
        chunk = sys.stdin.buffer.read(STREAM_BYTES)
        finished = not chunk
        update = live.finish() if finished else live.feed(np.frombuffer(chunk, "<i2", len(chunk) // 2))
        if update.final or update.hits or update.partial != partial:
            partial = update.partial
            if options.json:
                print(json.dumps(update.to_dict(), ensure_ascii=False), flush=True)
                continue
            status = "\r\x1b[K" if sys.stderr.isatty() else ""
            print(status, end="", file=sys.stderr, flush=True)
            for line in filter(None, [update.final, *(f"[{hit.keyword} at {hit.start:.1f} s]" for hit in update.hits)]):
                print(line, flush=True)
            print(partial if status else "", end="", file=sys.stderr, flush=True)


def score(options: Namespace) -> None:
    result = workbench.score(
        options.references, options.hypotheses, language=options.language, overrides=_overrides(options)
    )
    _show(options, result, result.to_dict())


def compare(options: Namespace) -> None:
    comparison = workbench.compare(
        *(workbench.Run.open(run, _overrides(options)) for run in options.runs), options.split
    )
    _show(options, comparison, comparison.to_dict())


def dashboard(options: Namespace) -> None:
    choices = {"split": options.split, "audio": options.audio, "wandb": options.wandb, "overrides": _overrides(options)}
    print(workbench.dashboard(options.runs, options.out or "dashboard.html", **choices))


def export(options: Namespace) -> None:
    print(workbench.export(workbench.Run.open(options.run, _overrides(options)), options.format, options.out))


def cache(options: Namespace) -> None:
    from workbench.cache import KINDS, cache_folder, cache_sizes, clear_cache

    if options.clear is not None:
        clear_cache(*options.clear)
    sizes = cache_sizes()
    rows = [[kind, size / 1e9, KINDS[kind]] for kind, size in sizes.items()]
    _show(options, Table(str(cache_folder("audio").parent), ["cache", "GB", ""], rows).as_text(), sizes)
