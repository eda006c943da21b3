"""Replay a decoding step as a CUDA graph. Launching its hundreds of small kernels takes far longer than they run."""

import threading
from collections.abc import Callable

import torch
from torch import Tensor


class _Recorders(threading.local):
    """Per thread and device: the stream that records, and its last graph, whose memory the next one takes over."""

    def __init__(self) -> None:
        self.streams: dict[torch.device, torch.cuda.Stream] = {}
        self.graphs: dict[torch.device, torch.cuda.CUDAGraph] = {}


_recorders = _Recorders()


class Replay:
    """Lives for one call of `generate`, as the weights' copies that autocast makes, and the graph reads, do."""

    def __init__(self) -> None:
        self._inputs: list[Tensor] = []

    def __call__(self, step: Callable[..., Tensor], *inputs: Tensor) -> Tensor:
        """`step(*inputs)`, which is recorded anew when a shape changes. Running it twice must do no harm."""
        with torch.cuda.device_of(inputs[0]):
            if [each.shape for each in inputs] != [each.shape for each in self._inputs]:
                self._inputs = [each.clone() for each in inputs]
                self._record(step, inputs[0].device)
            for kept, given in zip(self._inputs, inputs, strict=True):
                kept.copy_(given)
            self._graph.replay()
        return self._output

    def _record(self, step: Callable[..., Tensor], device: torch.device) -> None:
        stream, last = _recorders.streams.setdefault(device, torch.cuda.Stream()), _recorders.graphs.get(device)
        self._graph = torch.cuda.CUDAGraph()
        stream.wait_stream(torch.cuda.current_stream())
        # `torch.cuda.graph` would also empty the allocator's cache, which costs more than a short summary.
        with torch.cuda.stream(stream):
            step(*self._inputs)  # libraries set themselves up on first use, which must not be recorded
            # A data loader's thread may pin memory meanwhile.
            self._graph.capture_begin(last.pool() if last else None, capture_error_mode="thread_local")
            try:
                self._output = step(*self._inputs)
            finally:
                self._graph.capture_end()
        torch.cuda.current_stream().wait_stream(stream)
        _recorders.graphs[device] = self._graph
