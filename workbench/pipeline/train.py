"""From language folders to finished runs."""

import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import torch

from workbench import processes
from workbench.acoustic import head
from workbench.acoustic.device import Device
from workbench.acoustic.encoder import Shape
from workbench.acoustic.network import Architecture, Network
from workbench.acoustic.sources import Source
from workbench.acoustic.swap import Swap, start_from_english, start_from_run
from workbench.decoding.decoder import Tuning
from workbench.errors import WorkbenchError
from workbench.files import StrPath, file_state, fingerprint, write_json_lines, write_table
from workbench.language import Language, LanguageLike
from workbench.model import Model
from workbench.pipeline.data import TrainingData, announce_left_out, catalogue_of, load_training_data, read_sentences
from workbench.pipeline.job import Job, already_done, claim
from workbench.pipeline.learner import Learner, frozen_for, language_models_for, learn_units
from workbench.progress import notice
from workbench.recognition.alignment import split_long
from workbench.recognition.recognizer import Recognizer
from workbench.reports.tracking import Tracker
from workbench.run import RUN_FILE, RUNS_FOLDER, Run, write_run
from workbench.settings import Overrides, Settings
from workbench.text.lexicon import Pronouncer
from workbench.text.units import Units
from workbench.training.features import trim_cache
from workbench.training.loop import Trainer
from workbench.training.plan import Inherited, Plan, Situation, default_source, make_plan, working_rate

WHISPER_SECONDS = 30.0  # the default sources take no more
BALANCE = 0.5  # languages are heard in proportion to this power of their hours


def train(
    language: LanguageLike,
    out: StrPath | None = None,
    *,
    train_split: str | None = None,
    minutes: float | None = None,
    units: str | None = None,
    source: StrPath | None = None,
    overrides: Overrides | None = None,
) -> Run:
    """Fine-tunes a recogniser. Calling it again with the same arguments resumes an interrupted run."""
    named = {"train.split": train_split, "train.minutes": minutes, "units.kind": units}
    named["train.source"] = source and source_setting(source)
    return train_together([language], out, {key: value for key, value in named.items() if value is not None} | dict(overrides or {}))[0]


def source_setting(source: StrPath) -> str:
    """Paths in settings start at the language folder, and this one starts here."""
    return str(Path(source).resolve() if Path(source).exists() else source)


def train_together(
    languages: Sequence[LanguageLike], out: StrPath | None = None, overrides: Overrides | None = None, started: float | None = None
) -> list[Run]:
    """One encoder with a head for each language, trained by the first one's settings. Each gets a run under `out`.

    `started` is when the minutes began, if that was before this call.
    """
    opened = [Language.open(language, overrides) for language in languages]
    names = [language.folder.name for language in opened]
    if len(set(names)) < len(names):
        raise WorkbenchError("Languages that are trained together need folders with different names.")
    job = Job(Path(out or RUNS_FOLDER / "+".join(names)), opened[0].settings.train.minutes, started or time.time())
    folders = [job.folder] if len(opened) == 1 else [job.folder / name for name in names]
    device = start_device(opened[0].settings)
    with job.off_the_clock():
        start = Start.find(opened[0])
    data = [start.load_data(language, device) for language in opened]
    texts = [[file_state(file) for file in language.folder.glob("[lg]*.tsv")] + list(map(file_state, language.text_files())) for language in opened]
    identity = fingerprint([*(language.settings for language in opened), *(own.fingerprint for own in data), texts])
    if not already_done(folders, identity):
        with claim(job, names):
            _train(job, identity, start, device, data, folders)
    return [Run.open(folder) for folder in folders]


def start_device(settings: Settings) -> Device:
    device = Device.choose(settings.train.device, settings.train.precision)
    processes.join(on_cpu=not device.is_gpu)
    return device


@dataclass
class Start:
    """What training starts from: an earlier run, a named model, or one that the plan has yet to pick."""

    parent: Run | None = None
    source: Source | None = None

    @classmethod
    def find(cls, language: Language) -> "Start":
        if not (name := language.settings.train.source):
            return cls()
        if (language.path(name) / RUN_FILE).is_file() or (language.path(name) / "work").is_dir():
            return cls(parent=Run.open(language.path(name)))
        with processes.first_goes_first():
            return cls(source=Source.fetch(str(language.path(name)) if language.path(name).exists() else name))

    @property
    def shape(self) -> Shape | None:
        if self.parent:
            return replace(Shape(**self.parent.record["shape"]), layers=self.parent.record["plan"]["layers"])
        return self.source.shape if self.source else None

    def max_seconds(self, settings: Settings) -> float:
        shape = self.shape
        return min(settings.train.max_seconds, shape.max_seconds if shape else WHISPER_SECONDS)

    def load_data(self, language: Language, device: Device) -> TrainingData:
        catalogue, limit = catalogue_of(language), self.max_seconds(language.settings)
        utterances = catalogue.split(language.settings.train.split)
        data = load_training_data(language, catalogue, utterances, limit, must_have_clips=not self.parent)
        too_long = {problem.id for problem in data.left_out if problem.kind == "too long"}
        if self.parent and (too_long or not data.texts):
            recognizer = Recognizer(self.parent, {"train.device": device.where.type})
            pieces = processes.share_out(
                lambda own: [split_long(recognizer, one, limit) if one.id in too_long else [one] for one in own], utterances
            )
            return load_training_data(language, catalogue, [piece for parts in pieces for piece in parts], limit)
        return data

    def situation(self, job: Job, device: Device, hours: float, dev_hours: float, chosen: str | None = None) -> Situation:
        rate, seconds = working_rate(device), processes.from_first(job.seconds_for_training())
        inherited = None
        if self.parent:
            inherited = Inherited(*(self.parent.record["plan"][key] for key in ("frozen", "pool_before", "head")))
        elif not self.source:
            with job.off_the_clock(), processes.first_goes_first():
                self.source = Source.fetch(chosen or default_source(device, rate, seconds))
        name = self.parent.record["plan"]["source"] if self.parent else self.source.name if self.source else ""
        assert (shape := self.shape)
        return Situation(name, shape, device, rate, hours, dev_hours, seconds, inherited)

    def network(self, plan: Plan, units: dict[str, Units], seed: int) -> tuple[Network, Swap]:
        """The source's encoder under a new head."""
        torch.manual_seed(seed)
        sizes = {name: len(own) for name, own in units.items()}
        if self.parent:
            old = self.parent.load_model()
            network = Network(old.network.encoder, replace(old.network.architecture, sizes=sizes))
            return network, start_from_run(network.head, units, old.network.head, old.units)
        assert self.source
        encoder, english = self.source.load(plan.layers)
        trunk = [head.WIDTH, head.KERNEL, head.BLOCKS] if plan.head == "convolutional" else []
        network = Network(encoder, Architecture(sizes, trunk, bool(english) or not trunk, plan.pool_before))
        if english:
            return network, start_from_english(network.head, units, english)
        return network, [(name, unit, "random") for name, own in units.items() for unit in own.symbols]


def _train(job: Job, identity: str, start: Start, device: Device, data: Sequence[TrainingData], folders: Sequence[Path]) -> None:
    settings = data[0].language.settings
    saved = job.recall(identity)
    hours = [own.clips.hours for own in data]
    situation = start.situation(job, device, sum(hours), sum(own.dev.hours for own in data), saved and saved["plan"]["source"])
    plan = Plan(**saved["plan"]) if saved else processes.from_first(make_plan(settings, situation))
    notice(str(plan))

    pronouncers = [Pronouncer(own.language.folder, own.language.settings.g2p, own.language.normalise) for own in data]
    units = [learn_units(own, pronouncer) for own, pronouncer in zip(data, pronouncers, strict=True)]
    heads = [{kind: f"{kind}_{number}" for kind in own} for number, own in enumerate(units)]
    network, swap = start.network(plan, {names[kind]: own[kind] for names, own in zip(heads, units, strict=True) for kind in own}, settings.train.seed)
    weights = network.place(device, plan.frozen).fingerprint(network.blocks)
    if saved and saved["weights"] != weights:
        raise WorkbenchError(f"{plan.source} has changed since the run in {job.folder} began. Delete the run to start again.")
    job.remember(identity, plan=asdict(plan), weights=weights)

    learners, facts = [], []
    for own, pronouncer, own_units, names, folder in zip(data, pronouncers, units, heads, folders, strict=True):
        language, main = own.language, own_units[own.language.settings.units.kind]
        announce_left_out(own.left_out, folder / "training" / "left-out.tsv")
        extra, removed = read_sentences(language.text_files(), language.normalise, own.held_out_texts)
        arpa = language.path(language.settings.decode.arpa) if language.settings.decode.arpa else None
        models = language_models_for(language, main, pronouncer, own.texts, extra, arpa)
        view = network.with_heads({name: kind for kind, name in names.items()})
        model = Model(language.settings, view, own_units, pronouncer, models, Tuning())
        learners.append(learner := Learner(own, model, frozen_for(language, network), names))
        learner.compile_decoder()
        if processes.rank() == 0:
            learner.write_lists(folder / "training", extra)
            rows = [(kind, repr(unit), origin) for kind, name in names.items() for owner, unit, origin in swap if owner == name]
            write_table(folder / "training" / "swap.tsv", ["head", "unit", "starts from"], rows)
        facts.append({"language_model": models.report(main, own.dev_texts) | {"held_out_sentences_removed": removed}})

    shares = [own**BALANCE / sum(other**BALANCE for other in hours) for own in hours]
    sources = [learner.source(plan, share * sum(hours) / own) for learner, share, own in zip(learners, shares, hours, strict=True)]
    processes.on_first(lambda: trim_cache(1e9 * settings.train.disk_gb))
    with Tracker(job.folder, settings, asdict(plan)) as tracker:
        dev_sets = [learner.dev_set for learner in learners]
        trainer = Trainer(network, plan, settings, dev_sets, job.work, job.seconds_for_training(), tracker.log)
        if start.parent and not trainer.state.counters.history:
            trainer.evaluate()  # so that the starting point can stay the best
        trainer.run(sources)
        trainer.finish()
        for number, (learner, folder) in enumerate(zip(learners, folders, strict=True)):
            deadline = job.tuning_deadline(len(folders) - number)
            record = facts[number] | {"command": "train", "dev": learner.tune_decoder(deadline), "shape": asdict(situation.shape)}
            finish_run(job, folder, identity, learner, trainer, start.parent, record)
            tracker.summarise({"dev": record["dev"], "hours": learner.data.clips.hours})


def finish_run(
    job: Job, folder: Path, identity: str, learner: Learner, trainer: Trainer, parent: Run | None, facts: dict[str, Any]
) -> None:
    counters, data = trainer.state.counters, learner.data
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
        write_run(folder, learner.model, data.language.folder, parent, facts)
