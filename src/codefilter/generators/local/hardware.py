"""Choosing the device, the precision and the number of model processes for this machine."""

import os
import time
from typing import Literal

import psutil

from codefilter.errors import InputError
from codefilter.runtime.allocator import keep_freed_memory
from codefilter.runtime.parallel import usable_cores, worker_number

WORKER_OVERHEAD_BYTES = 1_200_000_000  # It covers torch, activations and a batch's KV cache.
BYTES = {"bf16": 2, "fp32": 4}
RATE_SECONDS = 1.0  # An idle core takes a while to reach its speed.
CACHED_KERNELS = 128  # The layers of one pass share far fewer shapes.


def device_type(setting: str) -> Literal["cpu", "cuda"]:
    import torch

    if setting == "cuda" and not torch.cuda.is_available():
        raise InputError("runtime.device is cuda, but torch finds no GPU.")
    return "cuda" if setting != "cpu" and torch.cuda.is_available() else "cpu"


def worker_device(setting: str) -> str:
    import torch

    return "cpu" if device_type(setting) == "cpu" else f"cuda:{worker_number() % torch.cuda.device_count()}"


def fastest_precision(setting: str) -> Literal["bf16", "fp32"]:
    """bf16 where the hardware multiplies it natively; emulated, it is slower than fp32."""
    import torch

    if device_type(setting) == "cuda":
        return "bf16" if torch.cuda.is_bf16_supported(including_emulation=False) else "fp32"
    return "bf16" if torch.cpu._is_avx512_bf16_supported() else "fp32"


def model_workers(setting: str, parameters: int, precision: str) -> int:
    """One process a GPU; on a CPU, one a core as far as memory goes, since processes scale better than threads."""
    import torch

    if device_type(setting) == "cuda":
        return torch.cuda.device_count()
    fitting = psutil.virtual_memory().available // (parameters * BYTES[precision] + WORKER_OVERHEAD_BYTES)
    return max(min(usable_cores(), fitting), 1)


def tune_process() -> None:
    """Change the process-wide defaults that do not suit passes of ever-changing lengths."""
    import torch

    torch.backends.cuda.enable_cudnn_sdp(False)  # cuDNN builds a plan for each new shape, which outlasts the pass.
    # oneDNN and torch each keep 1,024 shapes' kernels, which take a gigabyte. They read these at their first product.
    for variable in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
        os.environ.setdefault(variable, str(CACHED_KERNELS))
    keep_freed_memory()


def matmul_rate(setting: str, precision: str) -> float:
    """Operations a second, of this process's threads or its GPU, at their best."""
    import torch

    from codefilter.generators.local.linear_layers import prepack_linear_layers

    tune_process()
    device = worker_device(setting)
    size = 1024 if device == "cpu" else 4096
    matrix = torch.randn(size, size, device=device).to(torch.bfloat16 if precision == "bf16" else torch.float32)
    layer = torch.nn.Linear(size, size, bias=False, device=device, dtype=matrix.dtype).requires_grad_(False)
    prepack_linear_layers(layer)
    seconds: list[float] = []
    while len(seconds) < 8 or sum(seconds) < RATE_SECONDS:
        started = time.perf_counter()
        layer(matrix)[0, 0].item()  # Reading a value waits for a GPU.
        seconds.append(time.perf_counter() - started)
    return 2 * size**3 / min(seconds)
