"""What every encoder family provides."""

from dataclasses import dataclass
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from workbench.errors import WorkbenchError


@dataclass(frozen=True)
class EnglishHead:
    """A source model's CTC layer. Tokens are lower case, with "" for the blank and " " for the boundary."""

    tokens: list[str | None]
    weight: Tensor
    bias: Tensor


@dataclass(frozen=True)
class Shape:
    """What a plan needs to know of a source model, before its weights are read."""

    family: str
    layers: int
    width: int
    frames_a_second: float
    layer_parameters: float
    front_flops: float  # for a second of audio
    useful_layers: int  # the ones above specialise in English, and do better dropped
    max_seconds: float = 3600


class Encoder(nn.Module):
    """Fixed features of one clip, then a front end and layers that take padded batches.

    Lengths of None mean a batch without padding.
    """

    family: ClassVar[str]
    hop: int  # samples from one output frame to the next
    feature_hop: int
    width: int
    layers: nn.ModuleList

    def __init__(self, config: dict[str, Any]) -> None:
        """Builds the modules from `config` alone, which is JSON."""
        super().__init__()
        self.config = config

    @classmethod
    def shape(cls, config: Any) -> Shape:
        raise NotImplementedError

    @classmethod
    def pretrained(cls, source: str, config: Any, layers: int) -> tuple[Encoder, EnglishHead | None]:
        raise NotImplementedError

    def train(self, mode: bool = True) -> Encoder:
        # There is no dropout, and batch norm keeps its English statistics: small padded batches would give worse ones.
        return super().train(False)

    def frames(self, samples: int) -> int:
        raise NotImplementedError

    def features(self, waveform: Tensor) -> Tensor:
        """(samples) to (time, channels). Never trained."""
        raise NotImplementedError

    def front_modules(self) -> list[nn.Module]:
        raise NotImplementedError

    def embed(self, features: Tensor, lengths: Tensor | None) -> tuple[Tensor, Tensor | None]:
        raise NotImplementedError

    def run_layer(self, index: int, hidden: Tensor, mask: Tensor | None) -> Tensor:
        """`mask` is (batch, time), true for real frames."""
        raise NotImplementedError

    def finish(self, hidden: Tensor) -> Tensor:
        return hidden


def length_mask(lengths: Tensor | None, frames: int) -> Tensor | None:
    return None if lengths is None else torch.arange(frames, device=lengths.device) < lengths[:, None]


def zero_padding(hidden: Tensor, mask: Tensor | None) -> Tensor:
    return hidden if mask is None else hidden * mask[..., None]


def attention_bias(mask: Tensor | None, dtype: torch.dtype) -> Tensor | None:
    return None if mask is None else (~mask[:, None, None, :]).to(dtype) * -1e4


def mel_filters(window: int, mels: int) -> Tensor:
    from transformers.audio_utils import mel_filter_bank

    return torch.tensor(mel_filter_bank(window // 2 + 1, mels, 0, 8000, 16_000, "slaney", "slaney")).float()


def power_spectrum(waveform: Tensor, size: int, window: Tensor, padding: str) -> Tensor:
    """(time, frequency) every 10 ms, without the last frame, which is mostly padding."""
    spectrum = torch.stft(waveform[None], size, 160, len(window), window, pad_mode=padding, return_complex=True)
    return torch.view_as_real(spectrum)[0, :, :-1].square().sum(-1).T


def plain_config(values: dict[str, Any]) -> dict[str, Any]:
    """Without local paths, and without the keys by which a config could name a kernel to download and run."""
    return {key: value for key, value in values.items() if key[0] != "_" and "implementation" not in key}


def load_checkpoint(loader: Any, source: str, config: Any, needed: str) -> Any:
    """transformers fills missing weights with noise; those whose names hold `needed` must be there."""
    model, report = loader.from_pretrained(
        source,
        config=config,
        attn_implementation="eager",
        dtype=torch.float32,
        output_loading_info=True,
        trust_remote_code=False,
    )
    if missing := sorted(name for name in report["missing_keys"] if needed in name):
        raise WorkbenchError(f"The model {source} lacks weights, such as {missing[0]}.")
    return model
