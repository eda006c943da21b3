"""Peak memory, as TensorBoard and the benchmarks report it."""

import resource
import sys

import torch


def peak_memory(device: torch.device) -> int:
    """Bytes: allocated on a GPU, else resident in this process."""
    if device.type == "cuda":
        return torch.cuda.max_memory_allocated(device)
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
