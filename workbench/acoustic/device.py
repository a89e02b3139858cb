"""Where a model runs, and in what precision."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from workbench.acoustic.allocator import keep_freed_memory
from workbench.errors import WorkbenchError

GPU_BATCH_FRAMES = 30_000


@dataclass(frozen=True)
class Device:
    where: torch.device
    bf16: bool

    @classmethod
    def choose(cls, device: str = "auto", precision: str = "auto") -> Device:
        if device == "cuda" and not torch.cuda.is_available():
            raise WorkbenchError("CUDA was asked for, and this PyTorch sees no GPU.")
        if device == "cpu" or not torch.cuda.is_available():
            keep_freed_memory()
            return cls(torch.device("cpu"), precision == "bf16" or (precision == "auto" and _cpu_has_bf16()))
        torch.cuda.set_device(index := int(os.environ.get("LOCAL_RANK", 0)))
        torch.backends.cuda.enable_cudnn_sdp(False)  # it compiles a kernel for each new length
        native = torch.cuda.is_bf16_supported(including_emulation=False)
        return cls(torch.device("cuda", index), precision == "bf16" or (precision == "auto" and native))

    @property
    def is_gpu(self) -> bool:
        return self.where.type == "cuda"

    @property
    def dtype(self) -> torch.dtype:
        return torch.bfloat16 if self.bf16 else torch.float32

    def autocast(self) -> torch.autocast:
        return torch.autocast(self.where.type, torch.bfloat16, enabled=self.bf16)

    def groups(self, clips: Sequence[Tensor]) -> Iterator[Sequence[Tensor]]:
        """Batches for inference, in order. A CPU gains nothing from them, and alone a clip's result is exact."""
        start, longest = 0, 0
        for index, clip in enumerate(clips):
            longest = max(longest, len(clip))
            if index > start and (not self.is_gpu or (index - start + 1) * longest > GPU_BATCH_FRAMES):
                yield clips[start:index]
                start, longest = index, len(clip)
        if clips:
            yield clips[start:]

    def __str__(self) -> str:
        name = torch.cuda.get_device_name(self.where) if self.is_gpu else f"{torch.get_num_threads()} CPU threads"
        return f"{name}, {'bf16' if self.bf16 else 'fp32'}"


def _cpu_has_bf16() -> bool:
    """oneDNN also emulates bf16 on any AVX-512 CPU, slower than fp32, so the instructions are asked for too."""
    on_x86 = torch.backends.cpu.get_cpu_capability().startswith("AVX")
    return bool(torch.ops.mkldnn._is_mkldnn_bf16_supported()) and (not on_x86 or torch.cpu._is_avx512_bf16_supported())
