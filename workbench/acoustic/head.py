"""The new output layers, and the small network that they share."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from workbench.acoustic.encoder import zero_padding

WIDTH, KERNEL, BLOCKS = 256, 5, 3
BLANK_PRIOR = 2.0  # most frames are blank; starting there saves the first steps


class Block(nn.Module):
    """A residual convolution. As a linear layer over stacked frames it trains faster on a CPU."""

    def __init__(self, width: int, kernel: int) -> None:
        super().__init__()
        self.kernel, self.norm, self.linear = kernel, nn.LayerNorm(width), nn.Linear(kernel * width, width)
        self.dropout = nn.Dropout(0.0)

    def forward(self, hidden: Tensor, mask: Tensor | None) -> Tensor:
        reach = self.kernel // 2
        padded = functional.pad(zero_padding(self.norm(hidden), mask), (0, 0, reach, reach))
        stacked = torch.cat([padded[:, shift : shift + hidden.shape[1]] for shift in range(self.kernel)], -1)
        return hidden + self.dropout(functional.gelu(self.linear(stacked)))


class Head(nn.Module):
    """Gives `upsample` outputs for each encoder frame, for each named set of units.

    `direct` layers read the encoder as an English CTC layer does, so they can start from its rows.
    `outputs` read the convolutions. Where there are both, their scores are added.
    """

    def __init__(
        self, encoder_width: int, sizes: dict[str, int], upsample: int, direct: bool, trunk: list[int]
    ) -> None:
        super().__init__()
        self.sizes, self.upsample = sizes, upsample
        self.direct = nn.ModuleDict(
            {name: nn.Linear(encoder_width, upsample * size) for name, size in sizes.items() if direct}
        )
        self.outputs = nn.ModuleDict({name: nn.Linear(trunk[0], size) for name, size in sizes.items() if trunk})
        if trunk:
            width, kernel, blocks = trunk
            self.project = nn.Sequential(nn.LayerNorm(encoder_width), nn.Linear(encoder_width, upsample * width))
            self.blocks = nn.ModuleList(Block(width, kernel) for _ in range(blocks))
            self.norm = nn.LayerNorm(width)
        for name, parameter in self.outputs.named_parameters():
            if name.endswith("bias") and not direct:
                parameter.data[0] = BLANK_PRIOR

    def set_dropout(self, rate: float) -> None:
        for module in self.modules():
            if isinstance(module, nn.Dropout):
                module.p = rate

    def forward(self, hidden: Tensor, mask: Tensor | None) -> dict[str, Tensor]:
        def unfold(frames: Tensor) -> Tensor:
            return frames.unflatten(-1, (self.upsample, -1)).flatten(1, 2)

        scores = {name: unfold(layer(hidden)).float() for name, layer in self.direct.items()}
        if self.outputs:
            shared = unfold(self.project(hidden))
            mask = None if mask is None else mask.repeat_interleave(self.upsample, 1)
            for block in self.blocks:
                shared = block(shared, mask)
            shared = self.norm(shared)
            scores = {name: layer(shared).float() + scores.get(name, 0) for name, layer in self.outputs.items()}
        return {name: score.log_softmax(-1) for name, score in scores.items()}
