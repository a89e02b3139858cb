"""wav2vec2 and its kin: HuBERT, WavLM, XLS-R and MMS."""

import math
import warnings
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from workbench.acoustic.encoder import (
    Encoder,
    EnglishHead,
    Shape,
    attention_bias,
    length_mask,
    load_checkpoint,
    plain_config,
    zero_padding,
)
from workbench.files import read_json

# On a CPU, drawing dropout masks takes a sixth of a step. Masking the input regularises instead.
NO_NOISE = dict.fromkeys(
    ["hidden_dropout", "attention_dropout", "activation_dropout", "feat_proj_dropout", "final_dropout", "layerdrop"],
    0.0,
) | {"mask_time_prob": 0.0, "mask_feature_prob": 0.0}


class Wav2Vec2Encoder(Encoder):
    family = "wav2vec2"

    def __init__(self, config: dict[str, Any]) -> None:
        from transformers import AutoConfig, AutoModel

        super().__init__(config)
        self.model = AutoModel.from_config(
            AutoConfig.for_model(**plain_config(config["model"])), trust_remote_code=False
        )
        self.width = self.model.config.hidden_size
        self.hop = self.feature_hop = math.prod(self.model.config.conv_stride)

    @property
    def layers(self) -> nn.ModuleList:  # type: ignore[override]
        return self.model.encoder.layers

    @classmethod
    def shape(cls, config: Any) -> Shape:
        rate, front = 16_000.0, 0.0
        for before, after, kernel, stride in zip(
            [1, *config.conv_dim], config.conv_dim, config.conv_kernel, config.conv_stride, strict=False
        ):
            rate /= stride
            front += 2 * rate * before * after * kernel
        width, layers = config.hidden_size, config.num_hidden_layers
        parameters = 4 * width**2 + 2 * width * config.intermediate_size
        return Shape(cls.family, layers, width, rate, parameters, front, math.ceil(0.75 * layers))

    @classmethod
    def pretrained(cls, source: str, config: Any, layers: int) -> tuple[Encoder, EnglishHead | None]:
        from transformers import AutoModel, AutoModelForCTC
        from transformers.utils import cached_file

        def optional(name: str) -> dict[str, Any]:
            path = cached_file(source, name, _raise_exceptions_for_missing_entries=False)
            return read_json(Path(path)) if path else {}

        config.update(NO_NOISE | {"num_hidden_layers": layers})
        has_head = any(name.endswith("ForCTC") for name in config.architectures or [])
        stock = load_checkpoint(AutoModelForCTC if has_head else AutoModel, source, config, "encoder.")
        described = plain_config(config.to_dict())
        with torch.device("meta"):
            encoder = cls(
                {"model": described, "normalise": optional("preprocessor_config.json").get("do_normalize", True)}
            )
        encoder.load_state_dict(
            {f"model.{k}": v.clone() for k, v in stock.base_model.state_dict().items()}, assign=True
        )
        vocabulary = optional("vocab.json")
        vocabulary = vocabulary.get("eng", vocabulary)  # MMS has one a language
        if not has_head or not vocabulary:
            return encoder, None
        names = {number: " " if token == "|" else token.lower() for token, number in vocabulary.items()}
        tokens = [(names | {config.pad_token_id: ""}).get(number) for number in range(config.vocab_size)]
        return encoder, EnglishHead(tokens, stock.lm_head.weight.detach(), stock.lm_head.bias.detach())

    def frames(self, samples: int) -> int:
        for kernel, stride in zip(self.model.config.conv_kernel, self.model.config.conv_stride, strict=True):
            samples = (samples - kernel) // stride + 1
        return max(samples, 0)

    def features(self, waveform: Tensor) -> Tensor:
        # One clip at a time, so the group norm never sees padding.
        if self.config["normalise"]:
            waveform = (waveform - waveform.mean()) / (waveform.var(correction=0) + 1e-7).sqrt()
        return self.model.feature_extractor(waveform[None])[0].T

    def front_modules(self) -> list[nn.Module]:
        return [self.model.feature_projection, self.model.encoder.pos_conv_embed]

    def embed(self, features: Tensor, lengths: Tensor | None) -> tuple[Tensor, Tensor | None]:
        projected = self.model.feature_projection(features)
        hidden = projected[0] if isinstance(projected, tuple) else projected
        hidden = zero_padding(hidden, length_mask(lengths, hidden.shape[1]))
        hidden = hidden + _positions(self.model.encoder.pos_conv_embed, hidden)
        return hidden if self.model.config.do_stable_layer_norm else self.model.encoder.layer_norm(hidden), lengths

    def run_layer(self, index: int, hidden: Tensor, mask: Tensor | None) -> Tensor:
        if self.model.config.model_type != "wavlm":
            # On a CPU the fused kernel's backward pass is slower than the plain products.
            self.model.config._attn_implementation = "eager" if torch.is_grad_enabled() and hidden.is_cpu else "sdpa"
            return self.layers[index](hidden, attention_mask=attention_bias(mask, hidden.dtype))
        # WavLM's first layer owns the relative position bias of them all.
        first: Any = self.layers[0]
        bias = first.attention.compute_bias(hidden.shape[1], hidden.shape[1]).repeat(hidden.shape[0], 1, 1)
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # about the mask types that it mixes
            return self.layers[index](hidden, attention_mask=mask, position_bias=bias)[0]

    def finish(self, hidden: Tensor) -> Tensor:
        return self.model.encoder.layer_norm(hidden) if self.model.config.do_stable_layer_norm else hidden


def _positions(module: Any, hidden: Tensor) -> Tensor:
    """`module(hidden)`. As an image with its channels last, this wide convolution trains twice as fast on a CPU."""
    if getattr(module, "batch_norm", None):
        return module(hidden)
    conv = module.conv
    weight = conv.weight[:, :, None].contiguous(memory_format=torch.channels_last)
    image = functional.conv2d(hidden.mT[:, :, None], weight, conv.bias, padding=(0, *conv.padding), groups=conv.groups)
    return module.activation(module.padding(image[:, :, 0])).mT
