"""Running the network on clips whose frozen output may be cached, and scoring it on dev."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from workbench import processes
from workbench.acoustic.network import Network
from workbench.decoding.decoder import Emissions
from workbench.decoding.greedy import greedy_path
from workbench.scoring.rates import score_texts
from workbench.text.units import BLANK, Units
from workbench.training.features import Features, complete

CHUNK_CLIPS = 64
TIMED_CLIPS = 4


def map_emissions[Outcome](
    network: Network,
    features: Features,
    function: Callable[[Sequence[Emissions]], list[Outcome]],
    clips: Sequence[int] | None = None,
) -> list[Outcome]:
    """`function` of the emissions of `clips`, or of all, a chunk at a time, shared among the processes."""

    def run(indices: Sequence[int]) -> list[Outcome]:
        outcomes = []
        for start in range(0, len(indices), CHUNK_CLIPS):
            inputs = complete(network, [features.fetch(index) for index in indices[start : start + CHUNK_CLIPS]])
            outcomes += function(network.emissions_from(inputs))
        return outcomes

    return processes.share_out(run, range(len(features.clips)) if clips is None else clips)


@dataclass(frozen=True)
class DevSet:
    features: Features
    references: Sequence[str]
    heads: dict[str, str]  # the name of each kind's head in the network that is trained
    units: Units

    def read(self, network: Network, clips: Sequence[int] | None = None) -> list[Emissions]:
        def by_kind(chunk: Sequence[Emissions]) -> list[Emissions]:
            return [{kind: clip[name] for kind, name in self.heads.items()} for clip in chunk]

        return map_emissions(network.eval(), self.features, by_kind, clips)

    def reading_seconds(self, network: Network) -> float:
        """How long `read` will take, going by a few clips."""
        seconds, times = self.features.clips.seconds, []
        sample = range(0, len(seconds), math.ceil(len(seconds) / (TIMED_CLIPS * processes.count())))
        for _ in range(2):  # the first warms up
            started = time.perf_counter()
            self.read(network, sample)
            times.append(time.perf_counter() - started)
        return float(min(times) * seconds.sum() / seconds[sample].sum())

    def measure(self, emissions: Sequence[Emissions]) -> dict[str, float]:
        """Greedy error rates, the percentage of blank frames, and letters written for each in the references."""
        own, normalise = [clip[self.units.kind] for clip in emissions], self.units.normalise
        texts = [normalise.join(map("".join, self.units.decode(greedy_path(clip)[0]))) for clip in own]
        blank_rate = 100 * float(np.concatenate([clip.argmax(1) == BLANK for clip in own]).mean())
        score = score_texts(self.references, texts, normalise.rules.spaces)
        written = sum(map(len, texts)) / sum(map(len, self.references))
        return {"cer": score.cer, "wer": score.wer, "blank_rate": blank_rate, "written": written}
