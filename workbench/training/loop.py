"""The training loop."""

import math
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

import numpy as np

from workbench import processes
from workbench.acoustic.network import Network
from workbench.decoding.decoder import Emissions
from workbench.errors import WorkbenchError
from workbench.progress import notice, progress_bar
from workbench.settings import Settings
from workbench.training.batches import Batch, DataSource, batches
from workbench.training.dev import DevSet
from workbench.training.optimizer import Optimizer
from workbench.training.plan import Plan
from workbench.training.state import State
from workbench.training.step import Example, Gradients, load_examples

CHECKPOINT_FILE = "checkpoint.safetensors"
CHECKPOINT_SECONDS = {"cpu": 50, "cuda": 600}
DEV_POINTS = (0.1, 0.3, 0.6, 0.85, 1.0)  # of the schedule; the best comes late
TRAINING_A_DEV = 4  # hours trained on, at least, for each hour of dev that is scored
MAX_BAD_STEPS = 10
SILENT = 0.02  # letters written for each in the references
SILENT_STEPS = 400  # by when a healthy model has long been writing
GPU_LOADERS = 8


class Collapse(WorkbenchError):
    """Training has gone wrong in a way that more of it will not mend."""


class Trainer:
    """`seconds` is the time that is left for the loop, in a run of so many minutes."""

    def __init__(
        self,
        network: Network,
        plan: Plan,
        settings: Settings,
        dev_sets: Sequence[DevSet],
        work: Path,
        seconds: float | None,
        report: Callable[[dict[str, float]], None],
    ) -> None:
        self.network, self.plan, self.dev_sets, self.report = network, plan, dev_sets, report
        self.seed = settings.train.seed
        network.checkpointing = plan.checkpointing
        network.head.set_dropout(plan.masking / 2)
        self.optimizer = Optimizer(network.trained_parameters(), plan)
        self.gradients = Gradients(
            network, self.optimizer, self.seed, settings.augment.tempo, settings.train.accumulate
        )
        self.state = State(self.optimizer, work / CHECKPOINT_FILE)
        self.state.counters.allowed_seconds = processes.from_first(seconds)
        self._origin = self._saved = time.time()
        self._bad_steps = 0
        self._best_emissions: list[list[Emissions]] = []

    def resume(self) -> bool:
        """Whether there was a checkpoint to go on from."""
        if found := self.state.path.is_file():
            self.state.load()
            self._origin = time.time() - self.state.counters.seconds
            notice(f"Resuming at step {self.state.counters.step}, {self.state.counters.progress:.0%} of the way.")
        return found

    def run(self, sources: Sequence[DataSource], until: float = 1.0) -> None:
        """Trains until that much of the schedule has passed."""
        counters = self.state.counters
        layout = "{desc} {percentage:3.0f}%|{bar}| {remaining} left{postfix}"
        with progress_bar(None, "Training", total=1, initial=counters.progress, bar_format=layout, smoothing=0) as bar:
            loader = self._load(sources)
            while counters.progress < until - 1e-9:
                batch, examples = next(loader)
                self._update(batch, examples, sum(len(sources[draw.source].texts[draw.clip]) for draw in batch.draws))
                counters.seconds = time.time() - self._origin
                # The first process's clock is everyone's.
                counters.progress, counters.seconds = processes.from_first((self._progress(), counters.seconds))
                due = sum(counters.progress >= point - 1e-9 for point in DEV_POINTS)
                if counters.progress >= until - 1e-9 or (due > counters.evaluations and self._dev_is_affordable()):
                    counters.evaluations = due
                    self.evaluate()
                if time.time() - self._saved > CHECKPOINT_SECONDS[self.network.device.where.type]:
                    self.save()
                dev = f", dev CER {counters.history[-1]['cer']:.1f}" if counters.history else ""
                bar.set_postfix_str(f"loss {counters.recent_loss:.2f}{dev}", refresh=False)
                bar.update(counters.progress - bar.n)

    def evaluate(self) -> None:
        counters = self.state.counters
        with self.optimizer.averaged():
            emissions = [dev.read(self.network) for dev in self.dev_sets]
        measures = list(map(DevSet.measure, self.dev_sets, emissions, strict=True))
        dev = {name: float(np.mean([measure[name] for measure in measures])) for name in measures[0]}
        if counters.best_error is None or dev["cer"] <= counters.best_error:
            counters.best_error, self._best_emissions = dev["cer"], emissions
            self.state.keep_as_best()
        point = {"step": counters.step, "seconds": counters.seconds, "hours_heard": counters.audio_seconds / 3600}
        counters.history.append(point | ({"loss": counters.recent_loss} if counters.step else {}) | dev)
        self.report(counters.history[-1])
        if dev["written"] < SILENT and counters.step >= SILENT_STEPS and counters.progress > 0.2:
            raise Collapse(self._silence())

    def finish(self) -> list[list[Emissions]]:
        """Leaves the network with the weights that were best on dev, and returns their emissions for each dev set."""
        best = min(reversed(self.state.counters.history), key=lambda point: point["cer"])
        if best["written"] < SILENT:
            raise Collapse(self._silence())
        self.optimizer.install(self.state.best)
        self.network.eval()
        return self._best_emissions or [dev.read(self.network) for dev in self.dev_sets]  # no checkpoint holds them

    def save(self) -> None:
        if processes.rank() == 0:
            self.state.save()
        self._saved = time.time()

    def _update(self, batch: Batch, examples: Sequence[Example], letters: int) -> None:
        counters = self.state.counters
        loss = self.gradients(examples, counters.step, letters)
        counters.step, counters.cursor = counters.step + 1, batch.cursor
        counters.audio_seconds += batch.seconds
        progress = (counters.progress + self._progress()) / 2
        if math.isfinite(loss) and self.optimizer.step(counters.step, progress):
            counters.recent_loss += (loss - counters.recent_loss) / min(counters.step, 50)
            self._bad_steps = 0
        elif (bad := self._bad_steps + 1) < MAX_BAD_STEPS:
            self._bad_steps = bad
        else:
            raise Collapse(f"The loss has not been finite for {bad} steps. Lower train.learning_rate.")

    def _progress(self) -> float:
        counters, plan = self.state.counters, self.plan
        shares = [
            counters.step / plan.steps if plan.steps else 0,
            counters.audio_seconds / plan.audio_seconds if plan.audio_seconds else 0,
            counters.seconds / counters.allowed_seconds if counters.allowed_seconds else 0,
        ]
        return min(1.0, max(shares))

    def _dev_is_affordable(self) -> bool:
        """By hours heard, not by the clock, so that a run of fixed steps always picks the same checkpoint."""
        counters, dev_hours = self.state.counters, sum(dev.features.clips.hours for dev in self.dev_sets)
        since = counters.audio_seconds / 3600 - (counters.history[-1]["hours_heard"] if counters.history else 0)
        return since >= TRAINING_A_DEV * dev_hours

    def _load(self, sources: Sequence[DataSource]) -> Iterator[tuple[Batch, list[Example]]]:
        planned = batches(sources, self.plan.batch_seconds, self.seed, self.state.counters.cursor)
        if not self.network.device.is_gpu:  # a loader would only take a core from the model
            yield from ((batch, load_examples(sources, batch)) for batch in planned)
        waiting: deque[tuple[Batch, Future[list[Example]]]] = deque()
        with ThreadPoolExecutor(GPU_LOADERS) as pool:
            for batch in planned:
                waiting.append((batch, pool.submit(load_examples, sources, batch)))
                if len(waiting) > GPU_LOADERS:
                    ready, examples = waiting.popleft()
                    yield ready, examples.result()

    def _silence(self) -> str:
        steps = self.state.counters.step
        cause = (
            "That is too short: give it more minutes or steps."
            if steps < SILENT_STEPS
            else "Lower train.learning_rate, and run `workbench check` to see whether the text matches the audio."
        )
        return f"After {steps} steps the model writes nothing but blanks, so it was not saved. {cause}"
