"""The frozen blocks' output for a set of clips: from disk where it was computed once, else on the fly."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from workbench import processes
from workbench.acoustic.network import MIN_SAMPLES, Network
from workbench.cache import cache_folder
from workbench.corpus.store import Clips
from workbench.files import atomic, file_state, fingerprint
from workbench.progress import notice, progress_bar
from workbench.training.augment import Effects

SHARD_CLIPS = 128


@dataclass(frozen=True)
class Frozen:
    """A network's frozen blocks, and all else that decides their output."""

    network: Network
    effects: Effects
    seed: int

    @cached_property
    def weights_fingerprint(self) -> str:
        return self.network.fingerprint(self.network.frozen)

    @cached_property
    def effects_fingerprint(self) -> str:
        return fingerprint([self.effects, self.seed, *map(file_state, self.effects.noise_files)])


class Features:
    """Copy 0 of a clip is the recording itself; every other copy is augmented in its own way."""

    def __init__(self, clips: Clips, frozen: Frozen) -> None:
        self.clips, self.frozen = clips, frozen
        self._shards: dict[tuple[int, int], tuple[Path, np.ndarray]] = {}

    def waveform(self, index: int, copy: int) -> np.ndarray:
        waveform = self.clips.waveform(index)
        if copy and len(waveform) >= MIN_SAMPLES:
            entropy = [self.frozen.seed, copy, int(self.clips.digests[index]) % 2**63]
            waveform = self.frozen.effects(waveform, np.random.default_rng(entropy))
        return np.pad(waveform, (0, max(0, MIN_SAMPLES - len(waveform))))

    def fetch(self, index: int, copy: int = 0) -> Tensor | np.ndarray:
        """The cached output or else the waveform, for `complete`. Loader threads call this."""
        shard, row = divmod(index, SHARD_CLIPS)
        if (shard, copy) in self._shards:
            path, header = self._shards[shard, copy]
            width, start, stop = header[0], header[row + 1], header[row + 2]
            try:
                values = np.fromfile(path, np.int16, (stop - start) * width, offset=header.nbytes + 2 * start * width)
                return torch.from_numpy(values).view(torch.bfloat16).view(-1, width)
            except FileNotFoundError:  # the cache has been cleared meanwhile
                pass
        return self.waveform(index, copy)

    def cache(self, copies: Sequence[int], description: str) -> None:
        """A file is a header (the width, then each clip's first row and the total) and rows of bf16."""
        shards = [(shard, copy) for copy in copies for shard in range(-(-len(self.clips) // SHARD_CLIPS))]
        paths = {key: self._path(*key) for key in shards}
        missing = processes.from_first([key for key in shards if self._header(paths[key], key[0]) is None])
        own = missing[processes.rank() :: processes.count()]
        total = sum(len(self._indices(shard)) for shard, _ in own)
        with progress_bar(None, f"Frozen layers, {description}", total=total, unit=" clips") as bar:
            for shard, copy in own:
                outputs = self.frozen.network.frozen_output(
                    [self.waveform(index, copy) for index in self._indices(shard)]
                )
                with atomic(paths[shard, copy]) as partial, partial.open("wb") as file:
                    file.write(
                        np.array([outputs[0].shape[1], 0, *np.cumsum([len(clip) for clip in outputs])], np.int64).data
                    )
                    file.write(torch.cat(outputs).cpu().view(torch.int16).numpy().data)
                bar.update(len(outputs))
        processes.gather([])
        for key, path in paths.items():
            if (header := self._header(path, key[0])) is not None:
                os.utime(path)
                self._shards[key] = path, header

    def _indices(self, shard: int) -> range:
        return range(shard * SHARD_CLIPS, min((shard + 1) * SHARD_CLIPS, len(self.clips)))

    def _path(self, shard: int, copy: int) -> Path:
        frozen, network = self.frozen, self.frozen.network
        pooled = network.pools_while_frozen and network.architecture.pool_before
        blocks = [frozen.weights_fingerprint, network.frozen, pooled, network.device.bf16]
        sound = [self.clips.digests[self._indices(shard)].tolist(), copy, copy and frozen.effects_fingerprint]
        return cache_folder("features") / fingerprint(blocks + sound)

    def _header(self, path: Path, shard: int) -> np.ndarray | None:
        if not path.is_file():
            return None
        header = np.fromfile(path, np.int64, count := len(self._indices(shard)) + 2)
        if len(header) == count and path.stat().st_size == header.nbytes + 2 * header[0] * header[-1]:
            return header
        notice(f"The cache file {path} is cut short, so it is made again.")
        return None


def complete(network: Network, fetched: Sequence[Tensor | np.ndarray]) -> list[Tensor]:
    """Runs the frozen blocks on those of `fetched` that are still waveforms."""
    computed = iter(network.frozen_output([item for item in fetched if isinstance(item, np.ndarray)]))
    return [next(computed) if isinstance(item, np.ndarray) else item.to(network.device.where) for item in fetched]
