"""Parakeet's FastConformer encoder."""

import math
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from workbench.acoustic.encoder import (
    Encoder,
    EnglishHead,
    Shape,
    length_mask,
    load_checkpoint,
    mel_filters,
    plain_config,
    power_spectrum,
)
from workbench.files import read_json

WINDOW, TRANSFORM = 400, 512
PRE_EMPHASIS = 0.97
NO_NOISE = dict.fromkeys(["dropout", "dropout_positions", "attention_dropout", "activation_dropout", "layerdrop"], 0.0)


class ParakeetEncoder(Encoder):
    family = "parakeet"
    feature_hop = 160
    filters: Tensor

    def __init__(self, config: dict[str, Any]) -> None:
        import transformers
        from transformers.models.parakeet.modeling_parakeet import ParakeetEncoderRelPositionalEncoding

        super().__init__(config)
        stock = transformers.ParakeetEncoderConfig(**plain_config(config), attn_implementation="sdpa")
        self.model = transformers.ParakeetEncoder(stock)
        with torch.device("cpu"):  # its frequencies are not among the saved weights
            self.model.encode_positions = ParakeetEncoderRelPositionalEncoding(stock)
        self.width, self.hop = stock.hidden_size, self.feature_hop * stock.subsampling_factor
        self.register_buffer("filters", torch.empty(TRANSFORM // 2 + 1, stock.num_mel_bins))

    @property
    def layers(self) -> nn.ModuleList:  # type: ignore[override]
        return self.model.layers

    @classmethod
    def shape(cls, config: Any) -> Shape:
        own = config.encoder_config
        width, layers, rate = own.hidden_size, own.num_hidden_layers, 100 / own.subsampling_factor
        parameters = 9 * width**2 + 4 * width * own.intermediate_size
        front = 2 * 625 * own.subsampling_conv_channels**2
        return Shape(cls.family, layers, width, rate, parameters, front, math.ceil(0.4 * layers))

    @classmethod
    def pretrained(cls, source: str, config: Any, layers: int) -> tuple[Encoder, EnglishHead | None]:
        from transformers import ParakeetForCTC
        from transformers.utils import cached_file

        config.encoder_config.update(NO_NOISE | {"num_hidden_layers": layers})
        stock = load_checkpoint(ParakeetForCTC, source, config, "encoder.")
        with torch.device("meta"):
            encoder = cls(plain_config(config.encoder_config.to_dict()))
        weights = {f"model.{name}": value.clone() for name, value in stock.encoder.state_dict().items()}
        encoder.load_state_dict(
            weights | {"filters": mel_filters(TRANSFORM, config.encoder_config.num_mel_bins)}, assign=True
        )
        path = cached_file(source, "tokenizer.json", _raise_exceptions_for_missing_entries=False)
        if not path:
            return encoder, None
        names = {
            number: token.replace("▁", " ").lower() for token, number in read_json(Path(path))["model"]["vocab"].items()
        }
        tokens = [(names | {config.pad_token_id: ""}).get(number) for number in range(config.vocab_size)]
        return encoder, EnglishHead(tokens, stock.ctc_head.weight.detach()[..., 0], stock.ctc_head.bias.detach())

    def frames(self, samples: int) -> int:
        return math.ceil(samples // self.feature_hop / self.model.config.subsampling_factor)

    def features(self, waveform: Tensor) -> Tensor:
        with torch.autocast(waveform.device.type, enabled=False):
            waveform = torch.cat([waveform[:1], waveform[1:] - PRE_EMPHASIS * waveform[:-1]])
            window = torch.hann_window(WINDOW, periodic=False, device=waveform.device)
            levels = (power_spectrum(waveform, TRANSFORM, window, "constant") @ self.filters + 2**-24).log()
            return (levels - levels.mean(0)) / (levels.std(0) + 1e-5)

    def front_modules(self) -> list[nn.Module]:
        return [self.model.subsampling]

    def embed(self, features: Tensor, lengths: Tensor | None) -> tuple[Tensor, Tensor | None]:
        hidden = self.model.subsampling(features, length_mask(lengths, features.shape[1])) * self.model.input_scale
        return hidden, None if lengths is None else -(-lengths // self.model.config.subsampling_factor)

    def run_layer(self, index: int, hidden: Tensor, mask: Tensor | None) -> Tensor:
        pairs = None if mask is None else (mask[:, None, :] & mask[:, :, None])[:, None]
        return self.layers[index](hidden, attention_mask=pairs, position_embeddings=self.model.encode_positions(hidden))
