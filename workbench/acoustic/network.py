"""An encoder and a head: waveform in, emissions out."""

import hashlib
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.torch
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.utils.checkpoint import checkpoint

from workbench.acoustic.device import Device
from workbench.acoustic.encoder import Encoder, length_mask, zero_padding
from workbench.acoustic.head import Head
from workbench.acoustic.sources import FAMILIES
from workbench.corpus.audio import SAMPLE_RATE, SILENCE_PEAK
from workbench.files import read_json, reading, write_json

OUTPUT_HOP = 320  # samples: every model gives an output each 20 ms
MIN_SAMPLES = 800  # shorter clips hold no word, and no frame for some encoders


@dataclass(frozen=True)
class Architecture:
    sizes: dict[str, int]  # units, by head
    trunk: list[int]  # width, kernel and blocks; empty for a linear head
    direct: bool
    pool_before: int | None  # the layer from which on pairs of frames are averaged


class Network(nn.Module):
    """Block 0 is the encoder's front end and block n its nth layer. The first `frozen` are not trained."""

    def __init__(self, encoder: Encoder, architecture: Architecture) -> None:
        super().__init__()
        self.encoder, self.architecture = encoder, architecture
        self.pooling = 1 if architecture.pool_before is None else 2
        upsample = max(1, encoder.hop * self.pooling // OUTPUT_HOP)
        self.head = Head(encoder.width, architecture.sizes, upsample, architecture.direct, architecture.trunk)
        self.frame_seconds = encoder.hop * self.pooling / upsample / SAMPLE_RATE
        self.blocks = len(encoder.layers) + 1
        self.frozen, self.checkpointing = self.blocks, False
        self.device = Device(torch.device("cpu"), bf16=False)

    def place(self, device: Device, frozen: int | None = None) -> Network:
        """Moves to a device, to train all but `frozen` blocks or, by default, to train nothing."""
        self.device, self.frozen = device, self.blocks if frozen is None else frozen
        trained = [self.head, *self.encoder.layers[max(self.frozen - 1, 0) :]] if frozen is not None else []
        self.requires_grad_(False)
        for module in trained + (self.encoder.front_modules() if frozen == 0 else []):
            module.requires_grad_(True)
        for name, parameter in self.named_parameters():
            halved = device.bf16 and _is_matrix(name, parameter)
            parameter.data = parameter.data.to(torch.bfloat16 if halved else torch.float32)
        return self.to(device.where).eval()

    @property
    def pools_while_frozen(self) -> bool:
        return self.architecture.pool_before is not None and self.architecture.pool_before < self.frozen

    def trained_parameters(self) -> dict[str, nn.Parameter]:
        return {name: parameter for name, parameter in self.named_parameters() if parameter.requires_grad}

    def fingerprint(self, blocks: int) -> str:
        """Of the encoder's weights, up to a block."""
        above = {id(tensor) for layer in self.encoder.layers[max(blocks - 1, 0) :] for tensor in layer.parameters()}
        digest = hashlib.sha1(repr(self.encoder.config.get("normalise")).encode())
        for tensor in (*self.encoder.parameters(), *self.encoder.buffers()):
            if id(tensor) not in above:
                digest.update(tensor.detach().cpu().reshape(-1).view(torch.uint8).numpy().data)
        return digest.hexdigest()

    def frames(self, samples: int) -> int:
        return -(-self.encoder.frames(samples) // self.pooling) * self.head.upsample if samples >= MIN_SAMPLES else 0

    def run_blocks(self, hidden: Tensor, lengths: Tensor | None, start: int, stop: int) -> tuple[Tensor, Tensor | None]:
        for block in range(start, stop):
            if block == 0:
                hidden, lengths = self.encoder.embed(hidden, lengths)
                continue
            if block == self.architecture.pool_before:
                hidden, lengths = _pool(hidden, lengths)
            arguments = block - 1, hidden, length_mask(lengths, hidden.shape[1])
            if self.checkpointing and torch.is_grad_enabled():
                # No encoder layer draws random numbers.
                hidden = checkpoint(self.encoder.run_layer, *arguments, use_reentrant=False, preserve_rng_state=False)
            else:
                hidden = self.encoder.run_layer(*arguments)
        return hidden, lengths

    @torch.no_grad()
    def frozen_output(self, waveforms: Sequence[np.ndarray], stop: int | None = None) -> list[Tensor]:
        """Each clip's input to the first trained block. For training it is rounded to bf16, cached or not."""
        outputs = []
        with self.device.autocast():
            features = [self.encoder.features(torch.from_numpy(wave).to(self.device.where)) for wave in waveforms]
            for group in self.device.groups(features):
                hidden, lengths = self.run_blocks(*pad(group, 16), 0, self.frozen if stop is None else stop)
                outputs += unpad(hidden.bfloat16() if stop is None else hidden, lengths)
        return outputs

    def forward(
        self, hidden: Tensor, lengths: Tensor | None, start: int | None = None
    ) -> tuple[dict[str, Tensor], Tensor | None]:
        """From the input of block `start`, by default the first trained one, to emissions by head."""
        with self.device.autocast():
            hidden, lengths = self.run_blocks(hidden, lengths, self.frozen if start is None else start, self.blocks)
            emissions = self.head(self.encoder.finish(hidden), length_mask(lengths, hidden.shape[1]))
        return emissions, None if lengths is None else lengths * self.head.upsample

    @torch.no_grad()
    def emissions(self, waveforms: Sequence[np.ndarray]) -> list[dict[str, np.ndarray]]:
        """For clips that the encoder takes whole. Silence is all blanks, whatever the model would say."""
        results = [self.blanks(self.frames(len(waveform))) for waveform in waveforms]
        audible = [
            i for i, wave in enumerate(waveforms) if len(wave) >= MIN_SAMPLES and np.abs(wave).max() >= SILENCE_PEAK
        ]
        inputs = self.frozen_output([waveforms[index] for index in audible], stop=1)
        for index, emissions in zip(audible, self.emissions_from(inputs, start=1), strict=True):
            results[index] = emissions
        return results

    @torch.no_grad()
    def emissions_from(self, inputs: Sequence[Tensor], start: int | None = None) -> list[dict[str, np.ndarray]]:
        results = []
        for group in self.device.groups([clip.to(self.device.where, self.device.dtype) for clip in inputs]):
            emissions, lengths = self(*pad(group), start)
            clips = zip(*(unpad(scores.cpu(), lengths) for scores in emissions.values()), strict=True)
            results += [{name: scores.numpy() for name, scores in zip(emissions, clip, strict=True)} for clip in clips]
        return results

    def blanks(self, frames: int) -> dict[str, np.ndarray]:
        return {
            name: np.tile(np.array([0] + [-30] * (size - 1), np.float32), (frames, 1))
            for name, size in self.architecture.sizes.items()
        }

    def with_heads(self, names: dict[str, str]) -> Network:
        """The same weights with only some of the heads, under new names."""
        sizes = {new: self.architecture.sizes[old] for old, new in names.items()}
        other = Network(self.encoder, replace(self.architecture, sizes=sizes))
        weights = self.head.state_dict()
        for kind, (old, new), part in product(("direct", "outputs"), names.items(), ("weight", "bias")):
            if f"{kind}.{old}.{part}" in weights:
                weights[f"{kind}.{new}.{part}"] = weights[f"{kind}.{old}.{part}"]
        other.head.load_state_dict({name: weights[name] for name in other.head.state_dict()}, assign=True)
        other.device, other.frozen = self.device, self.frozen
        return other.eval()

    def save(self, folder: Path) -> None:
        matrices = {name for name, parameter in self.named_parameters() if _is_matrix(name, parameter)}
        weights = {
            name: (value.bfloat16() if name in matrices else value).cpu().contiguous()
            for name, value in self.state_dict().items()
        }
        # Not `save_file`, which hides a full disk behind an error of its own.
        (folder / "weights.safetensors").write_bytes(safetensors.torch.save(weights))
        description = {"family": self.encoder.family, "encoder": self.encoder.config} | asdict(self.architecture)
        write_json(folder / "network.json", description)

    @classmethod
    def load(cls, folder: Path) -> Network:
        description: dict[str, Any] = read_json(folder / "network.json")
        with reading(folder / "weights.safetensors", "a model"):
            with torch.device("meta"):
                encoder = FAMILIES[description.pop("family")](description.pop("encoder"))
                network = cls(encoder, Architecture(**description))
            network.load_state_dict(safetensors.torch.load_file(folder / "weights.safetensors"), assign=True)
        return network


def _is_matrix(name: str, parameter: Tensor) -> bool:
    """Those that autocast would round to bf16 anyway. Weight norm computes with its own first."""
    return parameter.ndim > 1 and name.endswith(".weight") and "embed" not in name


def _pool(hidden: Tensor, lengths: Tensor | None) -> tuple[Tensor, Tensor | None]:
    """An odd last frame is paired with zeros, alone as in a batch."""
    hidden = functional.pad(zero_padding(hidden, length_mask(lengths, hidden.shape[1])), (0, 0, 0, hidden.shape[1] % 2))
    return (hidden[:, ::2] + hidden[:, 1::2]) / 2, None if lengths is None else (lengths + 1) // 2


def padded_length(frames: int, multiple: int = 8) -> int:
    """Rounding up makes fewer shapes, and each new shape compiles a kernel."""
    return -(-frames // multiple) * multiple


def pad(clips: Sequence[Tensor], multiple: int = 8) -> tuple[Tensor, Tensor | None]:
    padded = clips[0].new_zeros(len(clips), padded_length(max(map(len, clips)), multiple), clips[0].shape[1])
    for row, clip in zip(padded, clips, strict=True):
        row[: len(clip)] = clip
    return padded, torch.tensor([len(clip) for clip in clips], device=padded.device)


def unpad(batch: Tensor, lengths: Tensor | None) -> list[Tensor]:
    return (
        list(batch) if lengths is None else [row[:length] for row, length in zip(batch, lengths.tolist(), strict=True)]
    )
