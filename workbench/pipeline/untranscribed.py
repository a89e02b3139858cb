"""Choosing the speech that self-training may use."""

import os
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from workbench import processes
from workbench.corpus.audio import duration
from workbench.corpus.check import shared_audio
from workbench.corpus.records import segment_id
from workbench.corpus.store import Clips, prepare
from workbench.corpus.utterance import Problem, Utterance
from workbench.errors import WorkbenchError
from workbench.pipeline.data import TrainingData, first_hours
from workbench.pipeline.job import Job
from workbench.progress import notice
from workbench.training.pool import speech_spans

PART_BYTES = 10e6  # of recordings: at most an hour or two, for a process


def untranscribed_speech(
    job: Job, files: Sequence[Path], data: TrainingData, max_seconds: float, hours: float
) -> tuple[Clips, list[Problem]]:
    """Speech that is neither transcribed already nor held out."""
    known: dict[Path, list[tuple[float, float, str]]] = defaultdict(list)
    groups = [(data.clips, "duplicate"), *((clips, "shared audio") for clips in data.held_out)]
    for clips, kind in reversed(groups):
        for utterance in clips.utterances:
            known[Path(utterance.audio).resolve()].append((utterance.start, utterance.end or np.inf, kind))

    def overlap(file: Path, start: float, end: float | None) -> str:
        return next((kind for first, last, kind in known.get(file, ()) if first < (end or np.inf) and start < last), "")

    whole = {
        file: kind for file in files for first, last, kind in known.get(file, ())[:1] if (first, last) == (0, np.inf)
    }
    utterances, problems = _find_speech(job, _sample([file for file in files if file not in whole], hours), max_seconds)
    problems += [Problem(kind, file.name, "In the untranscribed audio.") for file, kind in whole.items()]
    pool = prepare(utterances, data.language.settings.train.disk_gb, "untranscribed audio")
    kinds = [overlap(Path(one.audio), one.start, one.end) for one in utterances]
    for clips, kind in groups:
        for index in np.flatnonzero(shared_audio(pool, clips)):
            kinds[index] = kind
    problems += [
        Problem(kind, one.id, "In the untranscribed audio.")
        for one, kind in zip(utterances, kinds, strict=True)
        if kind
    ]
    usable = np.flatnonzero([not kind for kind in kinds])
    if len(kept := first_hours(pool, usable, hours, 0)) < len(usable):
        notice(f"The time allows {len(kept):,} of the {len(usable):,} clips of speech that were found.")
    return pool.select(kept), problems


def _find_speech(job: Job, files: Sequence[Path], max_seconds: float) -> tuple[list[Utterance], list[Problem]]:
    parts: list[list[Path]] = []
    size = np.inf
    for file in files:
        if size >= PART_BYTES * processes.count() and (not parts or len(parts[-1]) >= processes.count()):
            parts.append([])
            size = 0
        parts[-1].append(file)
        size += file.stat().st_size
    found = job.in_parts(
        f"speech-{processes.count()}",
        parts,
        lambda part: processes.share_out(lambda own: [speech_spans(file, max_seconds) for file in own], part),
        "Finding speech",
        "files",
    )
    root = os.path.commonpath([file.parent for file in files]) if files else ""
    utterances, problems = [], []
    for file, spans in zip(files, found, strict=True):
        name = file.relative_to(root).as_posix()
        if isinstance(spans, str):
            problems.append(Problem("corrupt audio", name, spans))
        elif not spans:
            problems.append(Problem("no speech", name))
        else:
            utterances += [
                Utterance(segment_id(name, start, end), str(file), start=start, end=end) for start, end in spans
            ]
    return utterances, problems


def _sample(files: Sequence[Path], hours: float) -> list[Path]:
    """Files at random, until they last that long."""
    if hours == np.inf:
        return list(files)
    chosen: list[int] = []
    seconds = 0.0
    for index in np.random.default_rng(0).permutation(len(files)):
        if seconds > 3600 * hours:
            notice(
                f"The time allows about {hours:.2f} h of untranscribed audio: {len(chosen):,} of {len(files):,} files."
            )
            break
        chosen.append(index)
        with suppress(WorkbenchError):  # it is reported when it is decoded
            seconds += duration(files[index])
    return [files[index] for index in sorted(chosen)]
