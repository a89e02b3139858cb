"""Prepared audio: decoded once on all cores, memory-mapped, and reused until its files change."""

import os
import shutil
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import joblib
import numpy as np
import psutil

from workbench import processes
from workbench.cache import cache_folder, trim_cache
from workbench.corpus.audio import SAMPLE_RATE, SILENCE_PEAK, from_pcm, load_segment, to_pcm
from workbench.corpus.shards import SCHEMA, Recording, write_shard
from workbench.corpus.utterance import Problem, Utterance
from workbench.files import file_state, fingerprint
from workbench.progress import notice, progress_bar

SHARDS = 32
MIN_SHARD_CLIPS, MAX_SHARD_CLIPS = 48, 4000  # a stopped command loses only the shards that it was writing
END_OF_STREAM = b"\xff\xff\xff\xff\0\0\0\0"


@dataclass(frozen=True)
class Clips:
    """Utterances with their decoded audio and its measurements, row for row."""

    utterances: Sequence[Utterance]
    samples: np.ndarray
    peaks: np.ndarray
    clipped: np.ndarray
    digests: np.ndarray
    rows: np.ndarray  # in `table`
    table: Any  # a datasets.Dataset

    def __len__(self) -> int:
        return len(self.utterances)

    @property
    def seconds(self) -> np.ndarray:
        return self.samples / SAMPLE_RATE

    @property
    def hours(self) -> float:
        return float(self.seconds.sum()) / 3600

    def select(self, indices: Sequence[int] | np.ndarray) -> Clips:
        indices = np.asarray(indices, np.int64)
        arrays = {name: getattr(self, name)[indices] for name in ("samples", "peaks", "clipped", "digests", "rows")}
        return replace(self, utterances=[self.utterances[index] for index in indices], **arrays)

    def waveform(self, index: int) -> np.ndarray:
        if pcm := self._cell("pcm", index):
            return from_pcm(pcm)
        if not self.samples[index]:
            return np.zeros(0, np.float32)
        # Past the disk budget. Rounded as if it had been stored, so that the budget changes no result.
        return from_pcm(to_pcm(load_segment(*self.utterances[index].place)))

    def audio_problems(self) -> Iterator[tuple[int, Problem]]:
        """Clips whose sound is missing or useless."""
        for index, utterance in enumerate(self.utterances):
            if utterance.problem:
                yield index, Problem(utterance.problem, utterance.id)
            elif self.peaks[index] < SILENCE_PEAK:  # as it is for all that could not be read
                kind, detail = self._cell("problem", index), self._cell("detail", index)
                yield index, Problem(kind or "silent audio", utterance.id, detail if kind else utterance.audio)

    def _cell(self, column: str, index: int) -> Any:
        return self.table.data.fast_slice(int(self.rows[index]), 1)[column][0].as_py()


def prepare(utterances: Sequence[Utterance], disk_gb: float, description: str = "audio") -> Clips:
    """Audio that would take the store past `disk_gb` is decoded again whenever it is needed."""
    import datasets

    groups = _group(utterances)
    folder = cache_folder("audio")
    budget = min(disk_gb * 1e9, shutil.disk_usage(folder).free / 2) / max(len(utterances), 1)
    paths = [
        folder
        / f"{fingerprint([disk_gb, *((item, file_state(item[0])) for item in _recordings(utterances, group))])}.arrow"
        for group in groups
    ]
    if missing := processes.from_first([number for number, path in enumerate(paths) if not _is_whole(path)]):
        if len(utterances) > 10_000:
            notice(
                f"Preparing {len(utterances):,} clips in {folder}, in at most {budget * len(utterances) / 1e9:.3g} GB."
            )
        own = missing[processes.rank() :: processes.count()]
        _decode(utterances, {paths[number]: groups[number] for number in own}, budget, description)
        processes.gather([])
    tables = [datasets.table.MemoryMappedTable.from_file(str(path)) for path in paths]
    for path in paths:
        os.utime(path)
    if missing:  # each edit of a corpus leaves old shards behind
        processes.on_first(lambda: trim_cache("audio", disk_gb, spare_since=psutil.Process().create_time()))
    rows, offset = np.zeros(len(utterances), np.int64), 0
    for group, table in zip(groups, tables, strict=True):
        rows[np.concatenate(group)[table["index"].to_numpy()]] = offset + np.arange(len(table))
        offset += len(table)
    whole = datasets.table.concat_tables(tables) if tables else datasets.table.InMemoryTable(SCHEMA.empty_table())
    measures = [whole[name].to_numpy()[rows] for name in ("samples", "peak", "clipped", "digest")]
    dataset = datasets.Dataset(whole, fingerprint=fingerprint(paths))
    return Clips(utterances, measures[0], measures[1], measures[2], measures[3], rows, dataset)


def _group(utterances: Sequence[Utterance]) -> list[list[list[int]]]:
    """Indices by shard and by recording: one worker decodes a recording, once."""
    by_audio = defaultdict(list)
    for index, utterance in enumerate(utterances):
        by_audio[utterance.audio].append(index)
    size = min(max(MIN_SHARD_CLIPS, len(utterances) // SHARDS), MAX_SHARD_CLIPS)
    groups: list[list[list[int]]] = []
    filled = size
    for indices in by_audio.values():
        if filled >= size:
            groups.append([])
            filled = 0
        groups[-1].append(indices)
        filled += len(indices)
    return groups


def _recordings(utterances: Sequence[Utterance], group: list[list[int]]) -> list[Recording]:
    return [(utterances[indices[0]].audio, [utterances[index].place[1:] for index in indices]) for indices in group]


def _decode(
    utterances: Sequence[Utterance], shards: dict[Path, list[list[int]]], clip_bytes: float, description: str
) -> None:
    sizes = {path: sum(map(len, group)) for path, group in shards.items()}
    jobs = (
        joblib.delayed(write_shard)(path, _recordings(utterances, group), clip_bytes * sizes[path])
        for path, group in shards.items()
    )
    cores = joblib.cpu_count() // int(os.environ.get("LOCAL_WORLD_SIZE", 1))
    workers = joblib.Parallel(max(1, min(len(shards), cores)), return_as="generator_unordered", batch_size=1)
    with progress_bar(None, f"Preparing {description}", total=sum(sizes.values()), unit=" clips") as bar:
        for count in workers(jobs):
            bar.update(count)


def _is_whole(path: Path) -> bool:
    """An Arrow stream that is cut between two batches would open without complaint."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - len(END_OF_STREAM)))
        if not (whole := file.read() == END_OF_STREAM):
            notice(f"The cache file {path} is cut short, so it is made again.")
    return whole
