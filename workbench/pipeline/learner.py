"""One language's part in a training job, from its units to its finished run."""

import gzip
import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from workbench import processes
from workbench.acoustic.network import Network
from workbench.corpus.audio import media_files
from workbench.decoding.arpa import read_arpa
from workbench.decoding.decoder import Emissions
from workbench.decoding.language_models import LanguageModels, build_language_models
from workbench.decoding.ngram import SPECIAL
from workbench.decoding.tuning import score_both, tune
from workbench.files import atomic, read_lines, write_json_lines, write_table, write_text
from workbench.language import Language
from workbench.model import Model, speller
from workbench.pipeline.data import TrainingData
from workbench.pipeline.job import Job
from workbench.progress import notice
from workbench.run import RUN_FILE, Run, write_run
from workbench.scoring.rates import Score
from workbench.settings import Settings, UnitKind
from workbench.text.lexicon import Pronouncer
from workbench.text.units import Units
from workbench.training.augment import Effects
from workbench.training.batches import DataSource, Target
from workbench.training.dev import DevSet
from workbench.training.features import Features, Frozen
from workbench.training.loop import Trainer
from workbench.training.plan import Plan

EXTRA_TEXT, TRANSCRIPTS, HEARD_TEXT = "extra-text.txt.gz", "transcripts.txt.gz", "model-labelled-text.txt.gz"


def learn_units(data: TrainingData, pronouncer: Pronouncer) -> dict[str, Units]:
    """The first spells words; a phone model has a grapheme head for that."""
    settings, normalise = data.language.settings.units, data.language.normalise
    kinds: list[UnitKind] = ["pieces" if settings.kind == "pieces" else "graphemes"]
    if settings.kind == "phones" or settings.phone_loss:
        kinds.append("phones")
        pronouncer.cover(word for text in data.texts for word in normalise.words(text))
    return {kind: Units.learn(kind, data.texts, normalise, pronouncer, settings.pieces) for kind in kinds}


def language_models_for(
    settings: Settings,
    units: dict[str, Units],
    pronouncer: Pronouncer,
    transcripts: Sequence[str],
    extra: Sequence[str],
    arpa: Path | None = None,
) -> LanguageModels:
    main, words = units[settings.units.kind], read_arpa(arpa) if arpa else None
    if main.kind == "phones":
        pronouncer.cover(word for part in (transcripts, extra) for text in part for word in main.words(text))
        pronouncer.cover(words.vocabulary[len(SPECIAL) :] if words else [])
    return build_language_models(main, speller(units), transcripts, extra, settings.decode, words)


def write_sentences(path: Path, sentences: Sequence[str]) -> None:
    with atomic(path) as partial, gzip.open(partial, "wt", 1, encoding="utf-8") as file:
        file.writelines(sentence + "\n" for sentence in sentences)


def stored_sentences(run: Run, name: str) -> list[str]:
    if name == HEARD_TEXT and not (run.training / name).exists():  # only self-training writes it
        return []
    return [line.rstrip("\n") for line in read_lines(run.training / name)]


def _rates(scores: dict[str, Score]) -> dict[str, Any]:
    return {name: {"wer": score.wer, "cer": score.cer} for name, score in scores.items()}


def frozen_for(language: Language, network: Network) -> Frozen:
    augment = language.settings.augment
    noise = media_files([language.path(augment.noise_folder)]) if augment.noise_folder else []
    return Frozen(network, Effects(augment.effects, tuple(map(str, noise))), language.settings.train.seed)


@dataclass
class Learner:
    data: TrainingData
    model: Model  # its network has only this language's heads, and shares its weights with `frozen.network`
    frozen: Frozen
    heads: dict[str, str]  # the name of each kind's head in the network that is trained

    @cached_property
    def features(self) -> Features:
        return Features(self.data.clips, self.frozen)

    @cached_property
    def dev_set(self) -> DevSet:
        return DevSet(Features(self.data.dev, self.frozen), self.data.dev_texts, self.heads, speller(self.model.units))

    @property
    def targets(self) -> dict[str, Target]:
        settings = self.model.settings.units
        weights = {"phones": 1.0 if settings.kind == "phones" else settings.phone_loss}
        return {self.heads[kind]: Target(units, weights.get(kind, 1.0)) for kind, units in self.model.units.items()}

    def source(self, plan: Plan, repeats: float = 1.0) -> DataSource:
        """The transcribed clips, cached as the plan says."""
        copies = None if plan.copies is None else range(plan.copies + 1)
        if copies:
            self.features.cache(copies, "train")
        if plan.cache_gb:
            self.dev_set.features.cache([0], "dev")
        return DataSource(self.features, dict(enumerate(self.data.texts)), self.targets, repeats, copies, plan.masking)

    def compile_decoder(self) -> None:
        """On a new installation this takes seconds, which the schedule had better know of."""
        notice("Loading the decoder. The first time, it is compiled.")
        self.model.decoder().decode(self.model.network.blanks(2))

    def tune_decoder(self, emissions: Sequence[Emissions], deadline: float) -> dict[str, Any]:
        """Returns the dev scores."""
        scores = tune(decoder := self.model.decoder(), emissions, self.data.dev_texts, deadline)
        self.model.tuning = decoder.tuning
        return _rates(scores)

    def score_dev(self) -> dict[str, Any]:
        emissions = self.dev_set.read(self.frozen.network)
        return _rates(score_both(self.model.decoder(), emissions, self.data.dev_texts))

    def write_lists(self, training: Path, extra: Sequence[str]) -> None:
        write_text(
            training / "trained-on.txt", "".join(f"{utterance.id}\n" for utterance in self.data.clips.utterances)
        )
        rows = ((problem.id, problem.kind, problem.detail) for problem in self.data.left_out)
        write_table(training / "left-out.tsv", ["id", "problem", "detail"], rows)
        write_sentences(training / TRANSCRIPTS, self.data.texts)
        write_sentences(training / EXTRA_TEXT, extra)

    def finish(
        self, job: Job, folder: Path, identity: str, trainer: Trainer, parent: Run | None, facts: dict[str, Any]
    ) -> None:
        counters, data = trainer.state.counters, self.data
        facts = facts | {
            "identity": identity,
            "data_fingerprint": data.fingerprint,
            "hours": data.clips.hours,
            "utterances": len(data.clips),
            "left_out": len(data.left_out),
            "plan": asdict(trainer.plan),
            "steps": counters.step,
            "hours_heard": counters.audio_seconds / 3600,
            "training_seconds": counters.seconds,
            "seconds": max(time.time() - job.started, counters.seconds),
        }
        if processes.rank() == 0 and not (folder / RUN_FILE).exists():
            write_json_lines(folder / "training" / "log.jsonl", counters.history)
            write_run(folder, self.model, data.language.folder, parent, facts)
