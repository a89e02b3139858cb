"""Choosing what to train, and for how long, from the data, the device and the time."""

import math
import shutil
import time
from dataclasses import dataclass

import torch

from workbench import processes
from workbench.acoustic.device import Device
from workbench.acoustic.encoder import Shape
from workbench.cache import cache_folder
from workbench.errors import WorkbenchError
from workbench.settings import Settings

QUICK_SOURCE, CPU_SOURCE, GPU_SOURCE = ("openai/whisper-base.en", "openai/whisper-small.en", "openai/whisper-medium.en")
QUICK_FLOPS = 4e13  # with less than this to spend, the smaller encoder gets further
# Shares of the matrix-multiply rate that training reaches: the slower the products, the less all else counts.
FP32_EFFICIENCY, BF16_EFFICIENCY, GPU_EFFICIENCY = 0.7, 0.42, 0.25
HEAD_FLOPS = 1.5e8  # a second of audio
WHOLE_ENCODER_HOURS = 20  # from here on a GPU trains every block
# Whether frames are pooled, and how many layers are trained: the dearest that leaves enough epochs wins.
RECIPES = ((True, 3), (False, 3), (False, 5))
ENOUGH_EPOCHS = 12
EPOCHS_A_COPY, MAX_COPIES = 9, 12
CPU_BATCH_SECONDS, SHORT_RUN_HOURS = 16, 8  # in fp32, a run that hears less takes smaller batches


@dataclass(frozen=True)
class Plan:
    source: str
    source_layers: int
    layers: int  # kept
    frozen: int  # blocks: the front end is the first
    pool_before: int | None
    head: str
    learning_rate: float
    head_learning_rate: float
    batch_seconds: float
    masking: float
    checkpointing: bool
    hours: float
    steps: int | None
    audio_seconds: float | None  # to train on, in a run of so many epochs
    copies: int | None  # augmented ones that are cached beside the original; None if that is not cached either
    cache_gb: float  # dev included
    device: str
    expected_epochs: float
    expected_minutes: float

    def __str__(self) -> str:
        first = max(self.frozen, 1)
        parts = [
            _span("frozen", 1, first - 1),
            _span("trained", first, self.layers) + " with the front end" * (self.frozen == 0),
            _span("dropped", self.layers + 1, self.source_layers),
        ]
        pooling = f", at half the frame rate from layer {self.pool_before}" if self.pool_before else ""
        cache = (
            "computed on the fly"
            if self.copies is None
            else f"computed once, with {self.copies} augmented copies ({self.cache_gb:.2g} GB on disk)"
        )
        epochs = f"{self.expected_epochs:.1f}" if self.expected_epochs >= 1 else f"{self.expected_epochs:.1g}"
        return (
            f"Plan: {self.source} on {self.device}; layers {', '.join(filter(None, parts))}{pooling}; "
            f"{self.head} head.\n"
            f"  {self.hours:.2f} h of speech in batches of {self.batch_seconds:g} s; frozen output {cache}.\n"
            f"  Expect about {epochs} epochs in {self.expected_minutes:.1f} minutes."
        )


def _span(what: str, first: int, last: int) -> str:
    return "" if last < first else f"{first} {what}" if first == last else f"{first}-{last} {what}"


def matmul_rate(device: Device) -> float:
    """Floating-point operations a second, measured on a product the size of a layer's."""
    rows = 16_384 if device.is_gpu else 768
    left, right = (torch.ones(shape, dtype=device.dtype, device=device.where) for shape in ((rows, 768), (3072, 768)))
    times: list[float] = []
    while len(times) < 3 or (len(times) < 12 and sum(times) < 0.5):  # the first ones warm up
        started = time.perf_counter()
        (left @ right.T)[0, 0].item()
        times.append(time.perf_counter() - started)
    return 2 * rows * 768 * 3072 / min(times)


def working_rate(device: Device) -> float:
    """What all processes together can be expected to sustain."""
    efficiency = GPU_EFFICIENCY if device.is_gpu else BF16_EFFICIENCY if device.bf16 else FP32_EFFICIENCY
    return sum(processes.gather([matmul_rate(device)])) * efficiency


def default_source(device: Device, rate: float, seconds: float | None) -> str:
    if device.is_gpu:
        return GPU_SOURCE
    return QUICK_SOURCE if seconds is not None and seconds * rate < QUICK_FLOPS else CPU_SOURCE


@dataclass(frozen=True)
class Inherited:
    """What an earlier run has fixed, for one that continues it."""

    pool_before: int | None
    head: str


@dataclass(frozen=True)
class Situation:
    source: str
    shape: Shape
    device: Device
    rate: float
    hours: float
    dev_hours: float
    seconds: float | None  # left of the user's minutes
    inherited: Inherited | None = None

    def affordable_hours(self, epochs: float) -> float:
        """Of a continued run: the data that its time allows so many epochs of, with one augmented copy."""
        assert self.inherited
        layers = self.shape.layers
        frozen, trained = self.costs(layers, max(1, layers + 1 - RECIPES[0][1]), self.inherited.pool_before)
        return self.hours * (self.seconds or math.inf) / (2 * frozen + epochs * trained)

    def costs(self, layers: int, frozen: int, pool_before: int | None) -> tuple[float, float]:
        """Seconds for the frozen blocks to read all the data once, and for the others to train on it once."""
        layer = 2 * self.shape.layer_parameters * self.shape.frames_a_second
        blocks = [
            self.shape.front_flops,
            *(layer / (2 if pool_before and n >= pool_before else 1) for n in range(1, layers + 1)),
        ]
        scale = 3600 * self.hours / self.rate
        return scale * sum(blocks[:frozen]), scale * 3 * (sum(blocks[frozen:]) + HEAD_FLOPS)


def make_plan(settings: Settings, situation: Situation, student: bool = False) -> Plan:
    train, shape, device, hours = settings.train, situation.shape, situation.device, situation.hours
    inherited = situation.inherited
    head = inherited.head if inherited else train.head or "convolutional"
    # English rows fit only the layer that they were trained on.
    layers = (
        shape.layers if inherited else train.keep_layers or (shape.layers if head == "linear" else shape.useful_layers)
    )
    if layers > shape.layers or (isinstance(train.layers, int) and train.layers > layers):
        raise WorkbenchError(
            f"train.keep_layers and train.layers cannot exceed the {min(layers, shape.layers)} layers there are."
        )
    usual_batch = min(160, 24 + 8 * hours) if device.is_gpu else CPU_BATCH_SECONDS
    batch_seconds = train.batch_seconds or usual_batch * processes.count() * train.accumulate
    lengths = [train.epochs, train.steps and train.steps * batch_seconds / 3600 / hours]
    asked = min(filter(None, lengths), default=None)
    if not asked and situation.seconds is None:
        asked = min(30, 14 * hours**-0.2)

    def epochs(frozen_cost: float, trained_cost: float) -> float:
        return min(asked or math.inf, max(0, (situation.seconds or math.inf) - frozen_cost) / trained_cost)

    def blocks(pool: bool, trained: int) -> tuple[int, int | None]:
        frozen = (
            0
            if train.layers == "all"
            else layers + 1 - min(layers, trained if train.layers is None else int(train.layers))
        )
        if inherited:
            return frozen, inherited.pool_before
        pool = pool and head != "linear" and shape.frames_a_second > 40 if train.pool is None else train.pool
        return frozen, max(frozen, 1) if pool and frozen <= layers else None

    if device.is_gpu:
        frozen, pool_before = blocks(False, layers if hours >= WHOLE_ENCODER_HOURS else math.ceil(layers / 2))
        frozen = 0 if hours >= WHOLE_ENCODER_HOURS and train.layers is None else frozen
    else:
        options = [blocks(*recipe) for recipe in RECIPES]
        affordable = [option for option in options if epochs(*situation.costs(layers, *option)) >= ENOUGH_EPOCHS]
        frozen, pool_before = (affordable or options[:1])[-1]
    frozen_cost, trained_cost = situation.costs(layers, frozen, pool_before)
    expected = epochs(frozen_cost, trained_cost)

    copy_gb = 3600 * hours * shape.frames_a_second * shape.width * 2 / 1e9
    dev_share = situation.dev_hours / hours
    room = min(train.disk_gb, shutil.disk_usage(cache_folder("features")).free / 2e9) / copy_gb - dev_share
    copies: int | None = settings.augment.copies
    if copies is None:
        copies = min(MAX_COPIES, round(expected / EPOCHS_A_COPY - 0.25))
        # A student must hear something other than what its teacher heard.
        copies = max(copies, int(student)) if settings.augment.effects else 0
    # With the front end trained there is little to save, and a GPU gains more from fresh augmentation.
    worthwhile = (not device.is_gpu or settings.augment.copies is not None) and (frozen or shape.family == "wav2vec2")
    # However short the run, dev is read at each evaluation, and a student's pool in each round.
    cached = dev_share if worthwhile and room >= 0 else 0
    if worthwhile and room >= 1 and (student or expected > 1.3):
        copies = min(copies, int(room) - 1)
        cached += 1 + copies
    else:
        copies, trained_cost = None, trained_cost + frozen_cost
    setup = frozen_cost * cached
    expected = epochs(setup, trained_cost)
    if not (train.batch_seconds or train.steps or student or device.is_gpu or device.bf16):
        # A short run lacks updates more than audio, and beside fp32's products an update costs little.
        batch_seconds = round(batch_seconds * min(1, max(0.5, math.sqrt(expected * hours / SHORT_RUN_HOURS))))
    # Audio that is heard once cannot be learnt by heart, but a student can copy its teacher.
    masking = 0.04 + 0.02 * expected if student else 0.03 * max(0, expected - 1.3)
    return Plan(
        source=situation.source,
        source_layers=shape.layers,
        layers=layers,
        frozen=frozen,
        pool_before=pool_before,
        head=head,
        learning_rate=train.learning_rate
        or 1.5e-4 * min(1, 768 / shape.width) * min(1, math.sqrt(3 / max(layers + 1 - frozen, 1))),
        head_learning_rate=train.head_learning_rate or 1e-3,
        batch_seconds=batch_seconds,
        masking=min(0.2, masking) if train.masking is None else train.masking,
        checkpointing=bool(train.checkpointing),
        hours=hours,
        steps=train.steps,
        audio_seconds=(train.epochs or (0 if train.steps else asked or 0)) * 3600 * hours or None,
        copies=copies,
        cache_gb=copy_gb * cached,
        device=str(device) + f" x {processes.count()}" * (processes.count() > 1),
        expected_epochs=expected,
        expected_minutes=(setup + expected * trained_cost) / 60,
    )
