"""Pictures of a clip, for notebooks. They need matplotlib."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from workbench.corpus.audio import SAMPLE_RATE, load_segment
from workbench.corpus.catalogue import read_catalogue
from workbench.language import Language, LanguageLike
from workbench.reports.media import spectrogram
from workbench.run import Run

if TYPE_CHECKING:
    from workbench.recognition.recognizer import Recognizer


def show_clip(language: LanguageLike, split: str = "dev", index: int = 0, recognizer: Recognizer | None = None) -> None:
    """Shows a clip's text, waveform and spectrogram with a player, and what a `recognizer` makes of it."""
    from IPython.display import Audio, display
    from matplotlib import pyplot

    utterance = read_catalogue(Language.open(language)).split(split)[index]
    samples = load_segment(*utterance.place)
    seconds, heights = len(samples) / SAMPLE_RATE, [1, 2, 4] if recognizer else [1, 2]
    _, axes = pyplot.subplots(len(heights), sharex=True, figsize=(11, 1.1 * sum(heights)), height_ratios=heights)
    axes[0].plot(np.arange(len(samples)) / SAMPLE_RATE, samples, linewidth=0.4)
    axes[1].imshow(spectrogram(samples), aspect="auto", extent=(0, seconds, 0, 8), cmap="gray_r")
    axes[1].set_ylabel("kHz")
    axes[-1].set_xlabel("seconds")
    if recognizer:
        units = recognizer.decoder.units
        emissions = np.concatenate([piece.emissions[units.kind] for piece in recognizer.pieces(samples)])
        used = np.flatnonzero(emissions.max(0) > np.log(0.05))
        extent = (0, seconds, len(used) - 0.5, -0.5)
        axes[2].imshow(np.exp(emissions[:, used].T), aspect="auto", extent=extent, cmap="Blues", interpolation="none")
        axes[2].set_yticks(range(len(used)), [units.symbols[unit].replace(" ", "space") for unit in used])
    print(utterance.text)
    pyplot.show()
    display(Audio(samples, rate=SAMPLE_RATE), *([recognizer.transcribe(samples)] if recognizer else []))


def show_training(run: Run) -> None:
    from matplotlib import pyplot

    points = [point for point in run.history() if "loss" in point]
    _, axes = pyplot.subplots(1, 2, figsize=(11, 3))
    for own, key, title in zip(axes, ("loss", "cer"), ("training loss a letter", "greedy dev CER %"), strict=True):
        own.plot([point["step"] for point in points], [point[key] for point in points], "o-")
        own.set(xlabel="step", title=title, ylim=(0, None))
    pyplot.show()
