"""Calls cuBLAS, cuDNN, cuFFT and cuSOLVER with many shapes.

usage: calls.py record TRACE | calls.py run

`record` makes the first calls of each kind under PyTorch's profiler. `run` makes the other
calls, and prints a digest or `error` for each. An error ends a CUDA context, so each worker
starts a new process after one.
"""

import hashlib
import os
import random
import sys
from collections.abc import Callable

import torch
from torch.nn import functional

RECORDED = 6
UNRECORDED = 20
WORKERS = 8
FLOATS = [torch.float16, torch.bfloat16, torch.float32, torch.float64]

Call = Callable[[random.Random], torch.Tensor]


def values(*shape: int, dtype: torch.dtype = torch.float32) -> torch.Tensor:
    """Makes the input on the CPU, so that only the library under test launches kernels."""
    return torch.randn(*shape, dtype=dtype).cuda()


def size(dice: random.Random, most: int) -> int:
    return dice.choice([dice.randint(2, most), 8 * dice.randint(1, most // 8)])


def product(dice: random.Random) -> torch.Tensor:
    dtype = dice.choice(FLOATS)
    inner = size(dice, 2048)
    left = values(size(dice, 512), inner, dtype=dtype)
    return left @ values(inner, size(dice, 512), dtype=dtype)


def batched_product(dice: random.Random) -> torch.Tensor:
    dtype = dice.choice(FLOATS)
    inner = size(dice, 256)
    left = values(6, size(dice, 128), inner, dtype=dtype)
    return left @ values(6, inner, size(dice, 128), dtype=dtype)


def vector_product(dice: random.Random) -> torch.Tensor:
    inner = size(dice, 2048)
    return values(size(dice, 512), inner) @ values(inner)


def linear(dice: random.Random) -> torch.Tensor:
    dtype = dice.choice(FLOATS)
    inner = size(dice, 1024)
    outer = size(dice, 1024)
    inputs = values(size(dice, 64), inner, dtype=dtype)
    weights = values(outer, inner, dtype=dtype)
    return functional.linear(inputs, weights, values(outer, dtype=dtype))


def convolution(dice: random.Random) -> torch.Tensor:
    dtype = dice.choice(FLOATS)
    channels = size(dice, 64)
    window = dice.choice([1, 3, 5])
    images = values(4, channels, 8 + size(dice, 48), 32, dtype=dtype)
    weights = values(size(dice, 64), channels, window, window, dtype=dtype)
    return functional.conv2d(images, weights, stride=dice.choice([1, 2]))


def batch_norm(dice: random.Random) -> torch.Tensor:
    channels = size(dice, 64)
    images = values(size(dice, 16), channels, size(dice, 64), 16)
    scale = values(channels)
    return functional.batch_norm(images, None, None, scale, scale, training=True)


def transform(dice: random.Random) -> torch.Tensor:
    dtype = dice.choice([torch.complex64, torch.complex128])
    return torch.fft.fft(values(4, size(dice, 4096), dtype=dtype))


def real_transform(dice: random.Random) -> torch.Tensor:
    return torch.fft.rfft2(values(size(dice, 256), size(dice, 256)))


def solve(dice: random.Random) -> torch.Tensor:
    order = size(dice, 600)
    return torch.linalg.solve(values(order, order), values(order, 3))


def factor(dice: random.Random) -> torch.Tensor:
    return torch.linalg.qr(values(size(dice, 400), size(dice, 400))).R


def eigenvalues(dice: random.Random) -> torch.Tensor:
    order = size(dice, 300)
    return torch.linalg.eigvalsh(values(order, order, dtype=dice.choice(FLOATS[2:])))


def singular_values(dice: random.Random) -> torch.Tensor:
    return torch.linalg.svdvals(values(size(dice, 200), size(dice, 200)))


KINDS: list[Call] = [
    product,
    batched_product,
    vector_product,
    linear,
    convolution,
    batch_norm,
    transform,
    real_transform,
    solve,
    factor,
    eigenvalues,
    singular_values,
]


def digest(kind: Call, seed: int) -> str:
    torch.default_generator.manual_seed(seed)
    result = kind(random.Random(f"{kind.__name__} {seed}")).cpu()
    raw = result.contiguous().flatten().view(torch.uint8)
    return hashlib.sha256(raw.numpy().tobytes()).hexdigest()[:16]


def record(trace: str) -> None:
    activities = [torch.profiler.ProfilerActivity.CUDA]
    with torch.profiler.profile(activities=activities) as profile:
        for kind in KINDS:
            for seed in range(RECORDED):
                digest(kind, seed)
    profile.export_chrome_trace(trace)


def run_until_error(calls: list[tuple[Call, int]]) -> int:
    """Returns how many calls were made."""
    for made, (kind, seed) in enumerate(calls, 1):
        try:
            os.write(1, f"{kind.__name__} {seed} {digest(kind, seed)}\n".encode())
        except RuntimeError as error:
            os.write(1, f"{kind.__name__} {seed} error\n".encode())
            print(str(error).splitlines()[0][:80], file=sys.stderr, flush=True)
            return made
    return len(calls)


def work_through(calls: list[tuple[Call, int]]) -> None:
    while calls:
        if os.fork() == 0:
            os._exit(run_until_error(calls))
        made = os.waitstatus_to_exitcode(os.wait()[1])
        if made <= 0:
            sys.exit(f"a worker was ended by signal {-made}")
        calls = calls[made:]


def run() -> None:
    seeds = range(RECORDED, RECORDED + UNRECORDED)
    calls = [(kind, seed) for kind in KINDS for seed in seeds]
    for worker in range(WORKERS):
        if os.fork() == 0:
            work_through(calls[worker::WORKERS])
            os._exit(0)
    for _ in range(WORKERS):
        os.wait()


torch.set_num_threads(1)
if sys.argv[1] == "record":
    record(sys.argv[2])
else:
    run()
