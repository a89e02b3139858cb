"""Augmentation: of waveforms, before the frozen layers, and of their output, at every step."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import scipy  # it loads `signal`, which takes seconds, only if an effect needs it
import torch
from torch import Tensor

from workbench.acoustic.network import padded_length
from workbench.corpus.audio import SAMPLE_RATE, duration, load_segment

WARP_STEPS = 40  # the ratio of two sample rates is n / WARP_STEPS
WARP_RANGE = (32, 50)  # formants and pitch move by 1.25 to 0.8: about the distance from a man to a woman
CHANCES = {"warp": 0.9, "reverb": 0.25, "noise": 0.4, "telephone": 0.1, "gain": 0.7}
SIGNAL_TO_NOISE_DB = (8, 35)
GAIN_DB = (-18, 6)
REVERB_SECONDS = (0.15, 0.6)
TELEPHONE_HZ = (300, 3400)
MASK_SECONDS = 0.08
BLEND_A_MASK = 1.5  # one setting, train.masking, sets how hard both regularise

Random = np.random.Generator


@dataclass(frozen=True)
class Effects:
    names: Sequence[str]
    noise_files: Sequence[str] = ()

    def __call__(self, waveform: np.ndarray, random: Random) -> np.ndarray:
        for name, chance in CHANCES.items():
            if random.random() < chance and name in self.names:
                waveform = getattr(self, name)(waveform, random)
        return waveform.clip(-1, 1).astype(np.float32)

    def warp(self, waveform: np.ndarray, random: Random) -> np.ndarray:
        """Speed, pitch and vocal tract length together. A `Remix` later sets the tempo on its own."""
        return scipy.signal.resample_poly(waveform, random.integers(*WARP_RANGE, endpoint=True), WARP_STEPS)

    def reverb(self, waveform: np.ndarray, random: Random) -> np.ndarray:
        length = int(random.uniform(*REVERB_SECONDS) * SAMPLE_RATE)
        echoes = random.standard_normal(length) * np.logspace(0, -3, length)
        response = echoes / np.linalg.norm(echoes) * random.uniform(0.2, 1)
        response[0] = 1
        response /= np.linalg.norm(response)
        return scipy.signal.oaconvolve(waveform, response.astype(np.float32))[: len(waveform)]

    def noise(self, waveform: np.ndarray, random: Random) -> np.ndarray:
        if self.noise_files:
            path, seconds = (self.noise_files[int(random.integers(len(self.noise_files)))], len(waveform) / SAMPLE_RATE)
            start = random.uniform(0, max(duration(path) - seconds, 0))
            noise = np.resize(load_segment(path, start, start + seconds, None), len(waveform))
        else:  # from hiss to rumble
            pole = 1 - 10 ** random.uniform(-2, 0)
            noise = scipy.signal.lfilter([1], [1, -pole], random.standard_normal(len(waveform)))
        ratio = 10 ** (random.uniform(*SIGNAL_TO_NOISE_DB) / 20)
        return waveform + noise * waveform.std() / (ratio * noise.std() + 1e-9)

    def telephone(self, waveform: np.ndarray, random: Random) -> np.ndarray:
        band = scipy.signal.butter(4, TELEPHONE_HZ, "bandpass", fs=SAMPLE_RATE, output="sos")
        return scipy.signal.sosfilt(band, waveform)

    def gain(self, waveform: np.ndarray, random: Random) -> np.ndarray:
        return waveform * min(10 ** (random.uniform(*GAIN_DB) / 20), 1 / (np.abs(waveform).max() + 1e-9))


@dataclass(frozen=True)
class Remix:
    """How each frame of a clip is made from the frozen layers' output: a row, a little of another, or nothing."""

    rows: np.ndarray
    other_rows: np.ndarray
    other_share: float
    kept: np.ndarray

    @classmethod
    def draw(cls, length: int, frames: int, masking: float, frame_seconds: float, random: Random) -> Remix:
        """`length` rows are repeated or skipped evenly to make `frames`."""
        rows = np.linspace(0, length - 1, frames).round().astype(np.int64)
        other_rows, other_share = np.roll(rows, random.integers(frames)), random.uniform(0, BLEND_A_MASK * masking)
        span = max(1, round(MASK_SECONDS / frame_seconds))
        starts = random.random(frames + span - 1) < masking / span
        return cls(rows, other_rows, other_share, np.convolve(starts, np.ones(span), "valid") == 0)


def remix(clips: Sequence[Tensor], remixes: Sequence[Remix]) -> tuple[Tensor, Tensor]:
    """A padded batch in fp32, and its lengths. All clips go at once, since a GPU would wait for each."""
    lengths = [len(one.rows) for one in remixes]
    shape = 2, len(clips), padded_length(max(lengths))
    rows, shares, first = np.zeros(shape, np.int64), np.zeros(shape, np.float32), 0
    for number, (clip, one, length) in enumerate(zip(clips, remixes, lengths, strict=True)):
        rows[:, number, :length] = first + one.rows, first + one.other_rows
        shares[:, number, :length] = one.kept * (1 - one.other_share), one.kept * one.other_share
        first += len(clip)
    joined = torch.cat(list(clips))
    own, other = joined[torch.from_numpy(rows).to(joined.device)]
    own_share, other_share = torch.from_numpy(shares).to(joined.device)[..., None]
    return (own * own_share).addcmul_(other, other_share), torch.tensor(lengths, device=joined.device)
