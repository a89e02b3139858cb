"""What a training run would take, from a short measurement."""

import tempfile
import time
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import psutil
import torch

from workbench.corpus.audio import SAMPLE_RATE
from workbench.corpus.check import unusable
from workbench.corpus.store import prepare
from workbench.display import Displayable, Table
from workbench.errors import WorkbenchError
from workbench.language import Language, LanguageLike
from workbench.pipeline.data import DEV_HOURS, catalogue_of
from workbench.pipeline.job import Job
from workbench.pipeline.learner import frozen_for
from workbench.pipeline.start import Start, start_device
from workbench.settings import Overrides
from workbench.text.units import Units
from workbench.training.batches import DataSource, Target, batches
from workbench.training.features import Features
from workbench.training.optimizer import Optimizer
from workbench.training.plan import Plan, make_plan
from workbench.training.step import Gradients, load_examples

SAMPLE_CLIPS, WARM_STEPS, TIMED_STEPS = 200, 2, 8


@dataclass(frozen=True)
class Estimate(Displayable):
    plan: Plan
    minutes: float
    epochs: float
    memory_gb: float
    disk_gb: float

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    def tables(self) -> Iterator[Table]:
        header = ["minutes", "epochs", "memory GB", "disk GB"]
        yield Table(
            f"{self.plan}\nFrom {TIMED_STEPS} timed steps:",
            header,
            [[self.minutes, self.epochs, self.memory_gb, self.disk_gb]],
        )


def estimate(language: LanguageLike, *, overrides: Overrides | None = None) -> Estimate:
    """Decodes a sample of the corpus and trains on it for a few steps. No run is written."""
    opened = Language.open(language, overrides)
    settings, start, device = opened.settings, Start.find(opened), start_device(opened.settings)
    catalogue = catalogue_of(opened)
    utterances = catalogue.split(settings.train.split)
    clips = prepare(utterances[:: -(-len(utterances) // SAMPLE_CLIPS)], settings.train.disk_gb)
    texts = dict(enumerate(opened.normalise(utterance.text) for utterance in clips.utterances))
    for index in unusable(clips, list(texts.values()), start.max_seconds(settings)):
        del texts[index]
    if not texts:
        raise WorkbenchError("None of the sampled clips is usable. Run `workbench check`.")
    hours_a_clip = float(clips.seconds[list(texts)].sum()) / 3600 / len(clips)
    hours = min(hours_a_clip * len(utterances), settings.train.hours or float("inf"))
    dev_hours = min(DEV_HOURS, hours_a_clip * len(catalogue.split(settings.train.dev_split)))
    with tempfile.TemporaryDirectory() as folder:
        situation = start.situation(Job(Path(folder), settings.train.minutes), device, hours, dev_hours)
    plan = make_plan(settings, situation)
    units = Units.learn("graphemes", list(texts.values()), opened.normalise, lambda word: [])
    network = start.network(plan, {"graphemes": units}, 0)[0].place(device, plan.frozen)
    network.checkpointing = plan.checkpointing
    sources = [DataSource(Features(clips, frozen_for(opened, network)), texts, {"graphemes": Target(units)})]
    optimizer = Optimizer(network.trained_parameters(), plan)
    gradients = Gradients(network, optimizer, 0, settings.augment.tempo, settings.train.accumulate)
    frozen_seconds = trained_seconds = audio_seconds = 0.0
    for step, batch in zip(
        range(-WARM_STEPS, TIMED_STEPS), batches(sources, plan.batch_seconds, 0, (0, 0)), strict=False
    ):
        examples, began = load_examples(sources, batch), time.perf_counter()
        outputs = [
            output.cpu() for output in network.frozen_output([clips.waveform(draw.clip) for draw in batch.draws])
        ]
        middle = time.perf_counter()
        gradients([replace(one, fetched=outputs[one.position]) for one in examples], 0, 100)
        optimizer.step(1, 0)
        if step >= 0:
            frozen_seconds += middle - began
            trained_seconds += time.perf_counter() - middle
            audio_seconds += batch.seconds
    frozen_cost, trained_cost = (60 * hours * seconds / audio_seconds for seconds in (frozen_seconds, trained_seconds))
    setup, epoch = (
        (0, frozen_cost + trained_cost) if plan.copies is None else (frozen_cost * (1 + plan.copies), trained_cost)
    )
    minutes = settings.train.minutes or setup + plan.expected_epochs * epoch
    memory = torch.cuda.max_memory_allocated() if device.is_gpu else psutil.Process().memory_info().rss
    weights, trained = sum(map(torch.numel, network.parameters())), len(optimizer.weights)
    # Two checkpoints exist for a moment, each with the weights, their average, the best ones and Adam's two moments.
    disk = (
        min(settings.train.disk_gb, hours * 3600 * SAMPLE_RATE * 2 / 1e9)
        + plan.cache_gb
        + (2 * weights + 36 * trained) / 1e9
    )
    return Estimate(plan, minutes, max(0, minutes - setup) / epoch, memory / 1e9, disk)
