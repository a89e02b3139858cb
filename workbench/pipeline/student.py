"""The rounds of self-training."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import astuple, dataclass, replace
from functools import partial
from operator import attrgetter
from pathlib import Path
from typing import Any

import numpy as np

from workbench import processes
from workbench.cache import trim_cache
from workbench.decoding.decoder import Emissions
from workbench.model import Model
from workbench.pipeline.job import Job
from workbench.pipeline.learner import (
    EXTRA_TEXT,
    HEARD_TEXT,
    TRANSCRIPTS,
    Learner,
    language_models_for,
    stored_sentences,
    write_sentences,
)
from workbench.progress import notice
from workbench.reports.tracking import Tracker
from workbench.run import Run
from workbench.text.lexicon import Entries
from workbench.training.batches import DataSource
from workbench.training.features import Features
from workbench.training.label_files import read_manifest, write_manifest, write_to_do_list
from workbench.training.loop import Collapse, Trainer
from workbench.training.plan import Plan
from workbench.training.pseudo_labels import DUPLICATE, Label, describe, label_clips, screen, sounds_like

LABELLED_SHARE = 0.25  # at least this much of what the student hears has true transcripts
STUDENT_MASKING = 0.25
FIRST_HELD_BACK = 0.7  # of the clips, the least confident; the share falls evenly from round to round
COLLAPSED_ERROR = 1.5  # times the starting dev CER
COLLAPSED_WRITING = 0.7  # of the letters that the starting model wrote
EPOCHS_A_ROUND = 1.0  # at least, in a run of so many minutes; labelling costs a third of an epoch
PART_CLIPS = 256  # that a process labels before they are saved

Teacher = Callable[[Features, Sequence[int]], list[Label]]


@dataclass(frozen=True)
class Candidate:
    """A model that the run may end with. All share the network, and only the old one has other weights."""

    error: float
    dev: dict[str, Any]
    model: Model
    lexicon: Entries
    heard: list[str]  # pseudo-labels that its language models have read


@dataclass
class Student:
    """One schedule in several rounds. Before each, the average of the recent weights labels the pool anew."""

    job: Job
    parent: Run
    learner: Learner
    pool: Features
    plan: Plan
    max_seconds: float

    def learn(self, tracker: Tracker) -> tuple[Trainer, dict[str, Any]]:
        """Leaves the learner with the better model on dev, the new or the old. Returns facts for the run's record."""
        learner, job, settings = self.learner, self.job, self.learner.model.settings
        labelled = learner.source(self.plan)
        if settings.train.masking is None:
            labelled = replace(labelled, masking=STUDENT_MASKING)
        self.pool.cache(labelled.copies or [], "untranscribed audio")
        processes.on_first(lambda: trim_cache("features", settings.train.disk_gb))
        heard = stored_sentences(self.parent, HEARD_TEXT)
        old = self._candidate(learner.score_dev(), heard)
        network = learner.model.network
        seconds = job.seconds_for_training(lambda: learner.dev_set.reading_seconds(network))
        trainer = Trainer(network, self.plan, settings, [learner.dev_set], job.work, seconds, tracker.log)
        old_weights = trainer.optimizer.weights.to("cpu", copy=True)
        if not trainer.resume():
            trainer.evaluate()
        try:
            self._rounds(trainer, labelled)
        except Collapse as collapse:
            notice(f"Stopped early. {collapse}")
        [emissions] = trainer.finish()
        counters = trainer.state.counters
        learner.model.pronouncer.entries = dict(old.lexicon)  # without the words that only pseudo-labels had
        candidates = self._decoders(emissions, counters.labelled_round, heard) if counters.step else [old]
        new = min(candidates, key=attrgetter("error"))
        rate = "WER" if settings.text.spaces else "CER"
        if helped := new.error < old.error:
            notice(f"Self-training took dev {rate} from {old.error:.1f} to {new.error:.1f}.")
        else:
            notice(
                f"Self-training did not help (dev {rate} {old.error:.1f}, then {new.error:.1f}), "
                "so the new run has the model it began with."
            )
            trainer.optimizer.install(old_weights)
        best = new if helped else old
        learner.model, learner.model.pronouncer.entries = best.model, best.lexicon
        processes.on_first(lambda: write_sentences(job.folder / "training" / HEARD_TEXT, best.heard))
        figures = best.model.language_models.report(best.model.units[settings.units.kind], learner.data.dev_texts)
        facts = {"dev": best.dev, "dev_before": old.dev, "helped": helped, "rounds": counters.rounds}
        return trainer, facts | {"language_model": self.parent.record["language_model"] | figures}

    def _candidate(self, dev: dict[str, Any], heard: list[str]) -> Candidate:
        model = self.learner.model
        error = dev["decoded"]["wer" if model.settings.text.spaces else "cer"]
        return Candidate(error, dev, replace(model), dict(model.pronouncer.entries), heard)

    def _decoders(self, emissions: list[Emissions], last_round: int, heard: list[str]) -> Iterator[Candidate]:
        """With the old language models, and with ones that have also read the last round's labels."""
        learner, model, settings = self.learner, self.learner.model, self.learner.model.settings
        learns_words = (
            settings.self_train.learn_words and settings.decode.vocabulary == "open" and not settings.decode.arpa
        )
        yield self._candidate(learner.tune_decoder(emissions, self.job.tuning_deadline(1 + learns_words)), heard)
        if learns_words:
            labels = (label.text for label in read_manifest(self._manifest(last_round)) if not label.rejected)
            heard = [text for text in dict.fromkeys([*heard, *labels]) if text not in learner.data.held_out_texts]
            transcripts, extra = (stored_sentences(self.parent, name) for name in (TRANSCRIPTS, EXTRA_TEXT))
            model.language_models = language_models_for(
                settings, model.units, model.pronouncer, transcripts, extra + heard
            )
            yield self._candidate(learner.tune_decoder(emissions, self.job.tuning_deadline()), heard)

    def _rounds(self, trainer: Trainer, labelled: DataSource) -> None:
        counters, clips = trainer.state.counters, self.pool.clips
        affordable = max(1, int(self.plan.expected_epochs / EPOCHS_A_ROUND)) if self.job.minutes else np.inf
        rounds = min(self.learner.model.settings.self_train.rounds, affordable)
        while (number := len(counters.rounds) + 1) <= rounds and len(clips):
            if counters.labelled_round < number:
                if counters.progress >= 1:
                    return
                trainer.save()  # so that a resumed command goes on labelling with the same teacher
                with trainer.optimizer.averaged():
                    self._write_labels(number, FIRST_HELD_BACK * (1 - (number - 1) / rounds) * (rounds > 1))
                counters.labelled_round = number
            labels = read_manifest(self._manifest(number))
            summary = describe(labels, clips.seconds)
            rejected = ", ".join(f"{count} {reason}" for reason, count in summary["rejected"].items()) or "none"
            notice(f"Round {number}: kept {summary['clips_kept']:,} of {len(clips):,} clips; rejected {rejected}.")
            if not (texts := {index: label.text for index, label in enumerate(labels) if not label.rejected}):
                return
            # The student never hears the very sound that its label came from.
            copies = labelled.copies and (labelled.copies[1:] or labelled.copies)
            pseudo = replace(labelled, features=self.pool, texts=texts, copies=copies)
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
                raise Collapse(
                    f"Dev CER went from {first['cer']:.1f} to {last['cer']:.1f}, with {last['blank_rate']:.0f}% blanks."
                )

    def _write_labels(self, number: int, held_back: float) -> None:
        data, model, clips = self.learner.data, self.learner.model, self.pool.clips
        teacher = partial(label_clips, model.network.eval(), model.decoder())
        labels = self._label(teacher, f"labels-{number}", self.pool, "Labelling")
        if number == 1:
            others = []
            for index, split in enumerate(data.held_out):
                short = Features(split.select(np.flatnonzero(split.seconds <= self.max_seconds)), self.pool.frozen)
                others += self._label(teacher, f"held-out-{index}", short, "Finding duplicates")
            held_out = sounds_like(labels, others)
        else:
            held_out = {
                index for index, old in enumerate(read_manifest(self._manifest(1))) if old.rejected == DUPLICATE
            }
        usual_rate = float(np.median([len(text) for text in data.texts] / data.clips.seconds))
        floor = float(np.quantile([label.confidence for label in labels], held_back))
        labels = screen(
            labels, clips.seconds, usual_rate, max(floor, model.settings.self_train.min_confidence), held_out
        )
        processes.on_first(lambda: write_manifest(self._manifest(number), clips, labels))
        processes.on_first(lambda: write_to_do_list(self.job.folder / "training" / "to-transcribe.csv", clips, labels))

    def _label(self, teacher: Teacher, name: str, features: Features, description: str) -> list[Label]:
        size = PART_CLIPS * processes.count()
        parts: Sequence[range] = [
            range(len(features.clips))[at : at + size] for at in range(0, len(features.clips), size)
        ]
        rows = self.job.in_parts(
            f"{name}-{size}", parts, lambda part: list(map(astuple, teacher(features, part))), description, "clips"
        )
        return [Label(*row) for row in rows]

    def _manifest(self, number: int) -> Path:
        return self.job.folder / "training" / f"pseudo-labels-{number}.jsonl"
