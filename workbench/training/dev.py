"""Running the network on clips whose frozen output may be cached, and scoring it on dev."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from workbench import processes
from workbench.acoustic.network import Network
from workbench.decoding.greedy import greedy_path
from workbench.scoring.rates import score_texts
from workbench.text.units import BLANK, Units
from workbench.training.features import Features, complete

CHUNK_CLIPS = 64


def map_emissions[Outcome](
    network: Network,
    features: Features,
    function: Callable[[list[dict[str, np.ndarray]]], list[Outcome]],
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
    head: str
    units: Units

    def measure(self, network: Network) -> dict[str, float]:
        """Greedy error rates, the percentage of blank frames, and letters written for each in the references."""

        def read(emissions: np.ndarray) -> tuple[str, int, int]:
            words = self.units.decode(greedy_path(emissions)[0])
            blanks = np.count_nonzero(emissions.argmax(1) == BLANK)
            return self.units.normalise.join(map("".join, words)), int(blanks), len(emissions)

        rows = map_emissions(network, self.features, lambda chunk: [read(clip[self.head]) for clip in chunk])
        texts, blanks, frames = zip(*rows, strict=True)
        score = score_texts(self.references, texts, self.units.normalise.rules.spaces)
        written = sum(map(len, texts)) / sum(map(len, self.references))
        return {"cer": score.cer, "wer": score.wer, "blank_rate": 100 * sum(blanks) / sum(frames), "written": written}
