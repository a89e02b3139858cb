"""One update: augment, run, take the CTC loss of each head, and add up the gradients."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from workbench import processes
from workbench.acoustic.network import Network
from workbench.corpus.audio import SAMPLE_RATE
from workbench.corpus.check import frames_needed
from workbench.errors import WorkbenchError
from workbench.progress import notice
from workbench.training.augment import Remix, remix
from workbench.training.batches import Batch, DataSource
from workbench.training.features import complete
from workbench.training.optimizer import Optimizer


@dataclass(frozen=True)
class Example:
    position: int  # in the whole batch, of which this process may have a part
    source: DataSource
    samples: int
    fetched: Tensor | np.ndarray
    labels: dict[str, list[int]]


def load_examples(sources: Sequence[DataSource], batch: Batch) -> list[Example]:
    """This process's part of a batch."""
    examples = []
    for position in range(processes.rank(), len(batch.draws), processes.count()):
        number, clip, copy = batch.draws[position]
        source = sources[number]
        labels = {head: target.units.encode(source.texts[clip]) for head, target in source.targets.items()}
        samples = int(source.features.clips.samples[clip])
        examples.append(Example(position, source, samples, source.features.fetch(clip, copy), labels))
    return examples


class Gradients:
    """Fills the optimiser's gradient with that of a batch's loss, however many processes share it."""

    def __init__(self, network: Network, optimizer: Optimizer, seed: int, tempo: float, parts: int) -> None:
        self.network, self.optimizer, self.seed, self.tempo, self.parts = network, optimizer, seed, tempo, parts

    def __call__(self, examples: Sequence[Example], step: int, letters: int) -> float:
        """Returns the loss a letter. `letters` counts the whole batch."""
        while (loss := self._try(examples, step, max(letters, 1))) is None:
            notice(f"Out of memory: going on {self._save_memory(len(examples))}.")
            torch.cuda.empty_cache()
        # One sum after all parts, not DDP's hooks: a process that retries or has no clips cannot hang the rest.
        processes.add_up(self.optimizer.gradient)
        processes.add_up(loss)
        return loss.item()

    def _save_memory(self, clips: int) -> str:
        """Takes the next measure, in the order of what they cost in speed."""
        if self.parts < clips:
            self.parts *= 2
            return f"with each batch in {self.parts} parts"
        if not self.network.checkpointing:
            self.network.checkpointing = True
            return "with checkpointing"
        raise WorkbenchError(
            "One clip alone does not fit in the GPU's memory. Lower train.max_seconds or train.layers."
        )

    def _try(self, examples: Sequence[Example], step: int, letters: int) -> Tensor | None:
        torch.manual_seed(hash((self.seed, step, processes.rank())))  # for dropout
        if not self.network.training:  # switching visits every module
            self.network.train()
        try:
            total = torch.zeros((), device=self.network.device.where)
            with self.optimizer.collecting():
                for part in (examples[first :: self.parts] for first in range(min(self.parts, len(examples)))):
                    loss = _loss(part, letters, *self.network(*self._inputs(part, step)))
                    loss.backward()
                    total += loss.detach()
        except torch.OutOfMemoryError:
            return None
        return total

    def _inputs(self, examples: Sequence[Example], step: int) -> tuple[Tensor, Tensor]:
        inputs = complete(self.network, [example.fetched for example in examples])
        remixes = [self._remix(len(hidden), example, step) for hidden, example in zip(inputs, examples, strict=True)]
        return remix(inputs, remixes)

    def _remix(self, length: int, example: Example, step: int) -> Remix:
        network = self.network
        hop = network.encoder.hop if network.frozen else network.encoder.feature_hop
        hop *= network.pooling if network.pools_while_frozen else 1
        natural = example.samples / hop
        # One tempo for the whole batch keeps its clips of like length; it also undoes that of a warp.
        ratio = 1 + self.tempo * np.random.default_rng([self.seed, step]).uniform(-1, 1)
        needed = max(map(frames_needed, example.labels.values())) * network.frame_seconds * SAMPLE_RATE / hop
        retimed = self.tempo or abs(length - natural) > 2
        frames = max(round(natural * ratio), int(np.ceil(needed)), 1) if retimed else length
        random = np.random.default_rng([self.seed, step, example.position, 1])
        return Remix.draw(length, frames, example.source.masking, hop / SAMPLE_RATE, random)


def _loss(examples: Sequence[Example], letters: int, emissions: dict[str, Tensor], lengths: Tensor) -> Tensor:
    losses, frames = [], lengths.cpu()
    for head, scores in emissions.items():
        if rows := [row for row, example in enumerate(examples) if head in example.labels]:
            labels = [examples[row].labels[head] for row in rows]
            total = functional.ctc_loss(
                scores[rows].transpose(0, 1),
                torch.tensor([label for clip in labels for label in clip], dtype=torch.long, device=scores.device),
                frames[rows],
                torch.tensor([len(clip) for clip in labels]),
                reduction="sum",
                zero_infinity=True,
            )
            losses.append(total * (examples[rows[0]].source.targets[head].weight / letters))
    return torch.stack(losses).sum()
