"""Improving a run on untranscribed audio."""

import os
import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from workbench import processes
from workbench.corpus.audio import media_files
from workbench.errors import WorkbenchError
from workbench.files import StrPath, file_state, fingerprint, read_json_lines, write_json_lines, write_table
from workbench.language import LanguageLike
from workbench.pipeline.data import announce_left_out
from workbench.pipeline.job import Job, already_done, claim
from workbench.pipeline.learner import EXTRA_TEXT, Learner, frozen_for, stored_sentences
from workbench.pipeline.start import Start, start_device
from workbench.pipeline.untranscribed import untranscribed_speech
from workbench.progress import notice
from workbench.reports.tracking import Tracker
from workbench.run import Run, RunLike
from workbench.settings import LENGTHS, Overrides
from workbench.training.batches import DataSource
from workbench.training.features import Features, trim_cache
from workbench.training.loop import Collapse, Trainer
from workbench.training.plan import Plan, make_plan
from workbench.training.pseudo_labels import Label, describe, label_clips, screen, sounds_like

LABELLED_SHARE = 0.15  # at least this much of what the student hears has true transcripts
STUDENT_MASKING = 0.25
COLLAPSED_ERROR = 1.5  # times the starting dev CER
COLLAPSED_WRITING = 0.7  # of the letters that the starting model wrote
TO_DO_CLIPS = 200
POOL_EPOCHS, MIN_POOL_HOURS = 5, 0.1  # a pool is sampled down to what the time allows this many passes over
EPOCHS_A_ROUND = 1.5  # labelling costs about half an epoch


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
    lengths = dict.fromkeys(LENGTHS)
    unbounded = parent.settings.model_copy(update={"train": parent.settings.train.model_copy(update=lengths)})
    corpus = Run.open(replace(parent, settings=unbounded), {"train.minutes": minutes} | dict(overrides or {})).language(
        language
    )
    given = [audio] if isinstance(audio, str | os.PathLike) else audio
    files = [file.resolve() for file in media_files(given or map(corpus.path, corpus.settings.self_train.audio))]
    if not files:
        raise WorkbenchError("Name the untranscribed audio with --audio, or as self_train.audio in language.toml.")
    if absent := next((file for file in files if not file.exists()), None):
        raise WorkbenchError(f"The audio {absent} does not exist.")
    job = Job(Path(out or f"{parent.folder.resolve()}-self-trained"), corpus.settings.train.minutes, started)
    device, start = start_device(corpus.settings), Start(parent=parent)
    data = start.load_data(corpus, device)
    identity = fingerprint(
        [corpus.settings, data.fingerprint, parent.record, *((file, file_state(file)) for file in files)]
    )
    if not already_done([job.folder], identity):
        with claim(job):
            saved = job.recall(identity)
            affordable = start.situation(job, device, 1, 0).affordable_hours(POOL_EPOCHS) - data.clips.hours
            hours = saved["pool_hours"] if saved else processes.from_first(min(max(affordable, MIN_POOL_HOURS), 1e9))
            pool, problems = untranscribed_speech(files, data, start.max_seconds(corpus.settings), hours)
            data = replace(data, left_out=data.left_out + problems)
            situation = start.situation(job, device, data.clips.hours + pool.hours, data.dev.hours)
            plan = Plan(**saved["plan"]) if saved else processes.from_first(make_plan(corpus.settings, situation))
            job.remember(identity, plan=asdict(plan), pool_hours=hours)
            model = replace(parent.load_model(), settings=corpus.settings)
            model.network.place(device, plan.frozen)
            learner = Learner(data, model, frozen_for(corpus, model.network), {kind: kind for kind in model.units})
            announce_left_out(data.left_out, job.folder / "training" / "left-out.tsv")
            processes.on_first(
                lambda: learner.write_lists(job.folder / "training", stored_sentences(parent, EXTRA_TEXT))
            )
            with Tracker(job.folder / "training", corpus.settings, asdict(plan), "self-train") as tracker:
                Student(job, parent, learner, Features(pool, learner.frozen), plan, tracker).run(identity)
    return Run.open(job.folder)


@dataclass
class Student:
    """One schedule in several rounds. Before each, the model labels the pool anew."""

    job: Job
    parent: Run
    learner: Learner
    pool: Features
    plan: Plan
    tracker: Tracker

    def run(self, identity: str) -> None:
        learner, model, job = self.learner, self.learner.model, self.job
        labelled, seed_tuning = learner.source(self.plan), model.tuning
        if len(self.pool.clips):
            notice(str(self.plan))
            self.pool.cache(labelled.copies or [], "untranscribed audio")
            processes.on_first(lambda: trim_cache(1e9 * model.settings.train.disk_gb))
        before = learner.score_dev()
        seed = [value.detach().clone() for value in model.network.trained_parameters().values()]
        trainer = Trainer(
            model.network,
            self.plan,
            model.settings,
            [learner.dev_set],
            job.work,
            job.seconds_for_training(),
            self.tracker.log,
        )
        if not trainer.state.counters.history:
            trainer.evaluate()
        try:
            self._rounds(trainer, labelled)
        except Collapse as collapse:
            notice(f"Stopped early. {collapse}")
        trainer.finish()
        after = learner.tune_decoder(job.tuning_deadline()) if trainer.state.counters.step else before
        rate = "wer" if model.settings.text.spaces else "cer"
        old, new = before["decoded"][rate], after["decoded"][rate]
        if helped := new < old:
            notice(f"Self-training took dev {rate.upper()} from {old:.1f} to {new:.1f}.")
        else:
            notice(
                f"Self-training did not help (dev {rate.upper()} {old:.1f}, then {new:.1f}), "
                "so the new run has the model it began with."
            )
            trainer.optimizer.install(torch.cat([one.float().flatten() for one in seed]))
            model.tuning, after = seed_tuning, before
        facts = {key: self.parent.record[key] for key in ("shape", "language_model")} | {
            "command": "self-train",
            "dev": after,
            "dev_before": before,
            "helped": helped,
            "untranscribed_hours": self.pool.clips.hours,
            "rounds": trainer.state.counters.rounds,
        }
        self.tracker.summarise({"dev": after})
        learner.finish(job, job.folder, identity, trainer, self.parent, facts)

    def _rounds(self, trainer: Trainer, labelled: DataSource) -> None:
        counters, settings, seconds = (
            trainer.state.counters,
            self.learner.model.settings,
            self.pool.clips.seconds,
        )
        affordable = max(1, int(self.plan.expected_epochs / EPOCHS_A_ROUND)) if self.job.minutes else np.inf
        rounds = min(settings.self_train.rounds, affordable)
        while len(counters.rounds) < rounds and counters.progress < 1 and len(seconds):
            number = len(counters.rounds) + 1
            labels = self._labels(number, trainer)
            texts = {index: label.text for index, label in enumerate(labels) if not label.rejected}
            summary = describe(labels, seconds)
            notice(
                f"Round {number}: kept {summary['hours_kept']:.2f} of {self.pool.clips.hours:.2f} h; "
                f"rejected {summary['rejected'] or 'none'}."
            )
            if not texts:
                return
            # The student never hears the very sound that its label came from.
            copies = labelled.copies and (labelled.copies[1:] or labelled.copies)
            masking = STUDENT_MASKING if settings.train.masking is None else settings.train.masking
            pseudo = DataSource(self.pool, texts, labelled.targets, 1.0, copies, masking)
            repeats = max(1, LABELLED_SHARE / (1 - LABELLED_SHARE) * pseudo.seconds / labelled.seconds)
            trainer.run([replace(labelled, repeats=repeats), pseudo], until=number / rounds)
            first, last = counters.history[0], counters.history[-1]
            counters.rounds.append(
                summary | {"round": number} | {key: last[key] for key in ("step", "cer", "wer", "blank_rate")}
            )
            counters.cursor = (counters.cursor[0] + 1, 0)
            if (
                last["cer"] > COLLAPSED_ERROR * first["cer"] + 1
                or last["written"] < COLLAPSED_WRITING * first["written"]
            ):
                counters.progress = 1.0
                raise Collapse(
                    f"Dev CER went from {first['cer']:.1f} to {last['cer']:.1f}, with {last['blank_rate']:.0f}% blanks."
                )

    def _labels(self, number: int, trainer: Trainer) -> list[Label]:
        """Read back if this round was begun before."""
        learner, model, clips = self.learner, self.learner.model, self.pool.clips
        counters = trainer.state.counters
        if counters.labelled_round < number:
            decoder = model.decoder()
            labels = label_clips(model.network, decoder, self.pool)
            if number == 1:
                others = [
                    one
                    for split in learner.data.held_out
                    for one in label_clips(
                        model.network,
                        decoder,
                        Features(split.select(np.flatnonzero(split.seconds <= 30)), learner.frozen),
                    )
                ]
                held_out = sounds_like(labels, others)
            else:
                held_out = {
                    index for index, label in enumerate(self._read(1)) if label.rejected.startswith("duplicates")
                }
            usual_rate = float(np.median([len(text) for text in learner.data.texts] / learner.data.clips.seconds))
            labels = screen(labels, clips.seconds, usual_rate, model.settings.self_train.min_confidence, held_out)
            model.pronouncer.cover(
                word for label in labels for word in model.normalise.words(label.text) if "phones" in model.units
            )
            processes.on_first(lambda: self._write(number, labels))
            counters.labelled_round = number
            trainer.save()
        return self._read(number)

    def _manifest(self, number: int) -> Path:
        return self.job.folder / "training" / f"pseudo-labels-{number}.jsonl"

    def _read(self, number: int) -> list[Label]:
        return [
            Label(row["text"], row["confidence"], row["rejected"]) for row in read_json_lines(self._manifest(number))
        ]

    def _write(self, number: int, labels: Sequence[Label]) -> None:
        clips = self.pool.clips
        rows: list[dict[str, Any]] = [
            {
                "audio_filepath": one.audio,
                "offset": one.start,
                "duration": float(seconds),
                "labelled_by": "model",
            }
            | asdict(label)
            for one, seconds, label in zip(clips.utterances, clips.seconds, labels, strict=True)
        ]
        write_json_lines(self._manifest(number), rows)
        # The guess has a column of its own, so that an uncorrected row is never taken for a transcript.
        doubtful = sorted(
            (row for row in rows if row["text"] and not row["rejected"].startswith("duplicates")),
            key=lambda row: row["confidence"],
        )
        table = (
            (
                row["audio_filepath"],
                row["offset"],
                row["offset"] + row["duration"],
                "",
                row["text"],
                row["confidence"],
            )
            for row in doubtful[:TO_DO_CLIPS]
        )
        write_table(
            self.job.folder / "training" / "to-transcribe.csv",
            ["path", "start", "end", "sentence", "model_guess", "confidence"],
            table,
        )
