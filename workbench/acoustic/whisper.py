"""The Whisper encoder, at a clip's own length.

The layers are written out here because recognition then starts without importing transformers, which
takes seconds. A test holds them equal to transformers' own.
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from workbench.acoustic.encoder import (
    Encoder,
    Shape,
    attention_bias,
    length_mask,
    load_checkpoint,
    mel_filters,
    power_spectrum,
)

WINDOW = 400


class Layer(nn.Module):
    def __init__(self, width: int, heads: int, inner: int) -> None:
        super().__init__()
        self.heads = heads
        self.self_attn_layer_norm, self.final_layer_norm = nn.LayerNorm(width), nn.LayerNorm(width)
        self.qkv, self.out = nn.Linear(width, 3 * width), nn.Linear(width, width)
        self.fc1, self.fc2 = nn.Linear(width, inner), nn.Linear(inner, width)

    def forward(self, hidden: Tensor, mask: Tensor | None) -> Tensor:
        projected = self.qkv(self.self_attn_layer_norm(hidden))
        query, key, value = projected.unflatten(-1, (3, self.heads, -1)).permute(2, 0, 3, 1, 4).unbind()
        bias = attention_bias(mask, query.dtype)
        if query.is_cpu and (query.requires_grad or query.dtype == torch.bfloat16):
            # On a CPU the fused kernel is slower than the plain products, in bf16 and going backward.
            scores = (query * query.shape[-1] ** -0.5) @ key.mT
            attended = (scores if bias is None else scores + bias).softmax(-1) @ value
        else:
            attended = functional.scaled_dot_product_attention(query, key, value, bias)
        hidden = hidden + self.out(attended.transpose(1, 2).flatten(2))
        return hidden + self.fc2(functional.gelu(self.fc1(self.final_layer_norm(hidden))))


class WhisperEncoder(Encoder):
    family = "whisper"
    hop, feature_hop = 320, 160
    filters: Tensor
    positions: Tensor

    def __init__(self, config: dict[str, Any]) -> None:
        super().__init__(config)
        self.width = config["width"]
        self.conv1 = nn.Conv1d(config["mels"], self.width, 3, padding=1)
        self.conv2 = nn.Conv1d(self.width, self.width, 3, stride=2, padding=1)
        self.layers = nn.ModuleList(
            Layer(self.width, config["heads"], config["inner"]) for _ in range(config["layers"])
        )
        self.register_buffer("filters", torch.empty(WINDOW // 2 + 1, config["mels"]))
        self.register_buffer("positions", torch.empty(config["positions"], self.width))

    @classmethod
    def shape(cls, config: Any) -> Shape:
        width, layers = config.d_model, config.encoder_layers
        return Shape(
            cls.family,
            layers,
            width,
            frames_a_second=50,
            layer_parameters=4 * width**2 + 2 * width * config.encoder_ffn_dim,
            front_flops=6 * width * (100 * config.num_mel_bins + 50 * width),
            useful_layers=layers if layers <= 6 else round(layers * (5 / 6 if layers <= 12 else 3 / 4)),
            max_seconds=config.max_source_positions / 50,
        )

    @classmethod
    def pretrained(cls, source: str, config: Any, layers: int) -> tuple[Encoder, None]:
        from transformers import WhisperModel

        config.update({"encoder_layers": layers, "decoder_layers": 0})
        stock = load_checkpoint(WhisperModel, source, config, "encoder.").encoder.state_dict()
        weights = {
            name: value for name, value in stock.items() if "self_attn." not in name and name[:4] in ("conv", "laye")
        }
        del weights["layer_norm.weight"], weights["layer_norm.bias"]  # the head has its own
        for layer in (f"layers.{index}" for index in range(layers)):
            stock[f"{layer}.self_attn.k_proj.bias"] = torch.zeros(config.d_model)
            for part in ("weight", "bias"):
                weights[f"{layer}.qkv.{part}"] = torch.cat([stock[f"{layer}.self_attn.{x}_proj.{part}"] for x in "qkv"])
                weights[f"{layer}.out.{part}"] = stock[f"{layer}.self_attn.out_proj.{part}"]
        weights |= {"positions": stock["embed_positions.weight"], "filters": mel_filters(WINDOW, config.num_mel_bins)}
        with torch.device("meta"):
            encoder = cls(
                {
                    "layers": layers,
                    "width": config.d_model,
                    "heads": config.encoder_attention_heads,
                    "inner": config.encoder_ffn_dim,
                    "mels": config.num_mel_bins,
                    "positions": config.max_source_positions,
                }
            )
        encoder.load_state_dict({name: value.clone() for name, value in weights.items()}, assign=True)
        return encoder, None

    def frames(self, samples: int) -> int:
        return (samples // self.feature_hop + 1) // 2

    def features(self, waveform: Tensor) -> Tensor:
        with torch.autocast(waveform.device.type, enabled=False):
            window = torch.hann_window(WINDOW, device=waveform.device)
            levels = (power_spectrum(waveform, WINDOW, window, "reflect") @ self.filters).clamp(min=1e-10).log10()
            return (torch.maximum(levels, levels.max() - 8) + 4) / 4

    def front_modules(self) -> list[nn.Module]:
        return [self.conv1, self.conv2]

    def embed(self, features: Tensor, lengths: Tensor | None) -> tuple[Tensor, Tensor | None]:
        hidden = functional.gelu(self.conv1(features.mT))
        if (mask := length_mask(lengths, hidden.shape[2])) is not None:
            hidden = hidden * mask[:, None]
        hidden = functional.gelu(self.conv2(hidden)).mT.contiguous()
        # Slowing a clip down can take it just past the last position.
        positions = torch.arange(hidden.shape[1], device=hidden.device).clamp(max=len(self.positions) - 1)
        return hidden + self.positions[positions].to(hidden.dtype), None if lengths is None else (lengths + 1) // 2

    def run_layer(self, index: int, hidden: Tensor, mask: Tensor | None) -> Tensor:
        return self.layers[index](hidden, mask)
