"""The network's passes as CUDA graphs, for a GPU that computes them sooner than Python can ask for them."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import torch
from torch import Tensor

from workbench.acoustic.network import Network
from workbench.training.optimizer import Optimizer

SIZE_BITS = 3  # sizes are rounded up to so many binary digits, so that few shapes occur

type Loss = Callable[[dict[str, Tensor], Tensor], Tensor]


def rounded_size(size: int) -> int:
    unit = 1 << max(0, size.bit_length() - SIZE_BITS)
    return -(-size // unit) * unit


@dataclass(frozen=True)
class Recording:
    """Two graphs, since the CTC loss between them reads lengths on the host. They always use the same tensors."""

    forward: torch.cuda.CUDAGraph
    backward: torch.cuda.CUDAGraph
    hidden: Tensor
    lengths: Tensor
    emissions: dict[str, Tensor]
    output_lengths: Tensor
    slopes: list[Tensor]  # of the loss, by the emissions


class Replay:
    """Fills the optimiser's gradient. All recordings share their working memory, so one runs at a time."""

    def __init__(self, network: Network, optimizer: Optimizer) -> None:
        self.network, self.optimizer = network, optimizer
        self._pool, self._stream = torch.cuda.graph_pool_handle(), torch.cuda.Stream()
        self._recordings: dict[tuple[int, ...], Recording] = {}

    def __call__(self, hidden: Tensor, lengths: Tensor, loss_of: Loss) -> Tensor:
        rows, frames, width = hidden.shape
        if (shape := (rounded_size(rows), rounded_size(frames), width)) not in self._recordings:
            self._recordings[shape] = self._record(hidden.new_zeros(shape), lengths.new_ones(shape[0]))
        recording = self._recordings[shape]
        recording.hidden.zero_()[:rows, :frames] = hidden
        recording.lengths.fill_(1)[:rows] = lengths
        recording.forward.replay()
        emissions = {head: scores.detach().requires_grad_() for head, scores in recording.emissions.items()}
        loss = loss_of(emissions, recording.output_lengths)
        slopes = torch.autograd.grad(loss, list(emissions.values()), materialize_grads=True)
        for target, slope in zip(recording.slopes, slopes, strict=True):
            target.copy_(slope)
        recording.backward.replay()
        return loss.detach()

    def _record(self, hidden: Tensor, lengths: Tensor) -> Recording:
        forward, backward = torch.cuda.CUDAGraph(), torch.cuda.CUDAGraph()
        torch.cuda.synchronize()
        # Dropout must draw the same whether or not the shape is new.
        with torch.cuda.stream(self._stream), torch.random.fork_rng([hidden.device]):
            # Kernels are chosen and loaded in a first pass, which a graph cannot hold.
            emissions, _ = self.network(hidden, lengths)
            slopes = [torch.zeros_like(scores) for scores in emissions.values()]
            self._backward(emissions, slopes)
            with self._capturing(forward):
                emissions, output_lengths = self.network(hidden, lengths)
            with self._capturing(backward):
                self._backward(emissions, slopes)
            torch.cuda.synchronize()
        outputs = {head: scores.detach() for head, scores in emissions.items()}
        return Recording(forward, backward, hidden, lengths, outputs, output_lengths, slopes)

    def _backward(self, emissions: dict[str, Tensor], slopes: list[Tensor]) -> None:
        with self.optimizer.collecting():
            torch.autograd.backward(list(emissions.values()), slopes)

    @contextmanager
    def _capturing(self, graph: torch.cuda.CUDAGraph) -> Iterator[None]:
        """Not `torch.cuda.graph`, which empties the allocator's cache each time."""
        graph.capture_begin(self._pool, capture_error_mode="thread_local")
        try:
            yield
        finally:
            graph.capture_end()
