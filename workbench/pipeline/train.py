"""From language folders to finished runs."""

import time
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

from workbench import processes
from workbench.acoustic.device import Device
from workbench.cache import trim_cache
from workbench.decoding.decoder import Tuning
from workbench.errors import WorkbenchError
from workbench.files import StrPath, file_state, fingerprint, write_table
from workbench.language import Language, LanguageLike, source_setting
from workbench.model import Model
from workbench.pipeline.data import TrainingData, announce_left_out, read_sentences
from workbench.pipeline.job import Job, already_done, claim
from workbench.pipeline.learner import Learner, frozen_for, language_models_for, learn_units
from workbench.pipeline.start import Start, start_device
from workbench.progress import notice
from workbench.reports.tracking import Tracker
from workbench.run import RUNS_FOLDER, Run
from workbench.settings import Overrides
from workbench.text.lexicon import Pronouncer
from workbench.training.loop import Trainer
from workbench.training.plan import Plan, make_plan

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
    named: dict[str, object] = {"train.split": train_split, "train.minutes": minutes, "units.kind": units}
    named["train.source"] = source and source_setting(source)
    return train_together(
        [language], out, {key: value for key, value in named.items() if value is not None} | dict(overrides or {})
    )[0]


def train_together(
    languages: Sequence[LanguageLike],
    out: StrPath | None = None,
    overrides: Overrides | None = None,
    started: float | None = None,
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
    texts = [
        [file_state(file) for file in language.folder.glob("[lg]*.tsv")] + list(map(file_state, language.text_files()))
        for language in opened
    ]
    identity = fingerprint([*(language.settings for language in opened), *(own.fingerprint for own in data), texts])
    if not already_done(job, folders, identity):
        with claim(job, names):
            _train(job, identity, start, device, data, folders)
    return [Run.open(folder) for folder in folders]


def _train(
    job: Job, identity: str, start: Start, device: Device, data: Sequence[TrainingData], folders: Sequence[Path]
) -> None:
    settings = data[0].language.settings
    saved = job.recall(identity)
    hours = [own.clips.hours for own in data]
    situation = start.situation(
        job, device, sum(hours), sum(own.dev.hours for own in data), saved["plan"]["source"] if saved else None
    )
    plan = Plan(**saved["plan"]) if saved else processes.from_first(make_plan(settings, situation))
    notice(str(plan))

    pronouncers = [Pronouncer(own.language.folder, own.language.settings.g2p, own.language.normalise) for own in data]
    units = [learn_units(own, pronouncer) for own, pronouncer in zip(data, pronouncers, strict=True)]
    heads = [{kind: f"{kind}_{number}" for kind in own} for number, own in enumerate(units)]
    network, swap = start.network(
        plan,
        {names[kind]: own[kind] for names, own in zip(heads, units, strict=True) for kind in own},
        settings.train.seed,
    )
    weights = network.place(device, plan.frozen).fingerprint(network.blocks)
    if saved and saved["weights"] != weights:
        raise WorkbenchError(
            f"{plan.source} has changed since the run in {job.folder} began. Delete the run to start again."
        )
    job.remember(identity, {"plan": asdict(plan), "weights": weights})

    learners, facts = [], []
    for own, pronouncer, own_units, names, folder in zip(data, pronouncers, units, heads, folders, strict=True):
        language, main = own.language, own_units[own.language.settings.units.kind]
        announce_left_out(own.left_out, folder / "training" / "left-out.tsv")
        extra, removed = read_sentences(language.text_files(), language.normalise, own.held_out_texts)
        extra += dict.fromkeys(own.unheard_texts)
        arpa = language.path(language.settings.decode.arpa) if language.settings.decode.arpa else None
        models = language_models_for(language.settings, own_units, pronouncer, own.texts, extra, arpa)
        view = network.with_heads({name: kind for kind, name in names.items()})
        model = Model(language.settings, view, own_units, pronouncer, models, Tuning())
        learners.append(learner := Learner(own, model, frozen_for(language, network), names))
        learner.compile_decoder()
        if processes.rank() == 0:
            learner.write_lists(folder / "training", extra)
            rows = [
                (kind, repr(unit), origin)
                for kind, name in names.items()
                for owner, unit, origin in swap
                if owner == name
            ]
            write_table(folder / "training" / "swap.tsv", ["head", "unit", "starts from"], rows)
        facts.append({"language_model": models.report(main, own.dev_texts) | {"held_out_sentences_removed": removed}})

    shares = [own**BALANCE / sum(other**BALANCE for other in hours) for own in hours]
    sources = [
        learner.source(plan, share * sum(hours) / own)
        for learner, share, own in zip(learners, shares, hours, strict=True)
    ]
    processes.on_first(lambda: trim_cache("features", settings.train.disk_gb))
    with Tracker(job.folder / "training", settings, asdict(plan)) as tracker:
        dev_sets = [learner.dev_set for learner in learners]
        seconds = job.seconds_for_training(lambda: sum(dev.reading_seconds(network) for dev in dev_sets))
        trainer = Trainer(network, plan, settings, dev_sets, job.work, seconds, tracker.log)
        if not trainer.resume() and start.parent:
            trainer.evaluate()  # so that the starting point can stay the best
        trainer.run(sources)
        emissions = trainer.finish()
        for number, (learner, folder) in enumerate(zip(learners, folders, strict=True)):
            deadline = job.tuning_deadline(len(folders) - number)
            record = facts[number] | {
                "command": "train",
                "dev": learner.tune_decoder(emissions[number], deadline),
                "shape": asdict(situation.shape),
            }
            learner.finish(job, folder, identity, trainer, start.parent, record)
            tracker.summarise({"dev": record["dev"], "hours": learner.data.clips.hours})
