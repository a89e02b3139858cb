"""Improving a run on untranscribed audio."""

import os
import time
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path

from workbench import processes
from workbench.acoustic.device import Device
from workbench.corpus.audio import media_files
from workbench.errors import WorkbenchError
from workbench.files import StrPath, file_state, fingerprint
from workbench.language import LanguageLike
from workbench.pipeline.data import TrainingData, announce_left_out
from workbench.pipeline.job import Job, already_done, claim
from workbench.pipeline.learner import EXTRA_TEXT, Learner, frozen_for, stored_sentences
from workbench.pipeline.start import Start, start_device
from workbench.pipeline.student import Student
from workbench.pipeline.untranscribed import untranscribed_speech
from workbench.progress import notice
from workbench.reports.tracking import Tracker
from workbench.run import Run, RunLike
from workbench.settings import LENGTHS, Overrides
from workbench.training.features import Features
from workbench.training.plan import Plan, make_plan

POOL_EPOCHS, MIN_POOL_HOURS = 4, 0.1  # a pool is sampled down to what the time allows this many passes over


def self_train(
    run: RunLike,
    audio: StrPath | Sequence[StrPath] = (),
    out: StrPath | None = None,
    *,
    minutes: float | None = None,
    language: LanguageLike | None = None,
    overrides: Overrides | None = None,
    started: float | None = None,
) -> Run:
    """Writes a new run, which is never worse on dev than `run`. Calling it again resumes it."""
    started, parent = started or time.time(), Run.open(run)
    # The parent's length was for its own job.
    train = parent.settings.train.model_copy(update=dict.fromkeys(LENGTHS))
    unbounded = replace(parent, settings=parent.settings.model_copy(update={"train": train}))
    corpus = Run.open(unbounded, {"train.minutes": minutes} | dict(overrides or {})).language(language)
    given = [audio] if isinstance(audio, str | os.PathLike) else audio
    files = [file.resolve() for file in media_files(given or map(corpus.path, corpus.settings.self_train.audio))]
    if not files:
        raise WorkbenchError("Name the untranscribed audio with --audio, or as self_train.audio in language.toml.")
    if absent := next((file for file in files if not file.exists()), None):
        raise WorkbenchError(f"The audio {absent} does not exist.")
    job = Job(Path(out or f"{parent.folder.resolve()}-self-trained"), corpus.settings.train.minutes, started)
    device = start_device(corpus.settings)
    data = Start(parent=parent).load_data(corpus, device)
    identity = fingerprint(
        [corpus.settings, data.fingerprint, parent.record, *((file, file_state(file)) for file in files)]
    )
    if not already_done(job, [job.folder], identity):
        with claim(job):
            _self_train(job, identity, parent, device, data, list(dict.fromkeys(files)))
    return Run.open(job.folder)


def _self_train(job: Job, identity: str, parent: Run, device: Device, data: TrainingData, files: list[Path]) -> None:
    settings, start, training = data.language.settings, Start(parent=parent), job.folder / "training"
    affordable = start.situation(job, device, 1, 0).affordable_hours(POOL_EPOCHS) - data.clips.hours
    chosen = job.recall(identity) or {"pool_hours": processes.from_first(max(affordable, MIN_POOL_HOURS))}
    job.remember(identity, chosen)
    pool, problems = untranscribed_speech(job, files, data, start.max_seconds(settings), chosen["pool_hours"])
    data = replace(data, left_out=data.left_out + problems)
    announce_left_out(data.left_out, training / "left-out.tsv")
    situation = start.situation(job, device, data.clips.hours + pool.hours, data.dev.hours)
    plan = Plan(**chosen["plan"]) if "plan" in chosen else processes.from_first(make_plan(settings, situation, True))
    job.remember(identity, chosen | {"plan": asdict(plan)})
    if len(pool):
        notice(str(plan))
    model = replace(parent.load_model(), settings=settings)
    network = model.network.place(device, plan.frozen)
    learner = Learner(data, model, frozen_for(data.language, network), {kind: kind for kind in model.units})
    processes.on_first(lambda: learner.write_lists(training, stored_sentences(parent, EXTRA_TEXT)))
    student = Student(job, parent, learner, Features(pool, learner.frozen), plan, start.max_seconds(settings))
    with Tracker(training, settings, asdict(plan), "self-train") as tracker:
        trainer, facts = student.learn(tracker)
        tracker.summarise({"dev": facts["dev"]})
    facts |= {"command": "self-train", "untranscribed_hours": pool.hours, "shape": parent.record["shape"]}
    learner.finish(job, job.folder, identity, trainer, parent, facts)
