"""Runs PyTorch's own kernels, cuBLAS, cuDNN, cuFFT, cuSOLVER, cuSPARSE, cuRAND and NCCL.

usage: workload.py [FOLDER]

Prints a digest for each step. Ends with 1 where a step fails, or where one of those
libraries was loaded from outside the folder.
"""

import ctypes
import hashlib
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

import torch
import torch.distributed
import torchvision
from torch.nn import functional

Step = Callable[[], torch.Tensor]

CURAND_RNG_PSEUDO_DEFAULT = 100
LIBRARY_PATHS = ("/nvidia/cu", "/nvidia/nccl", "libtorch_cuda")


def random(*shape: int, dtype: torch.dtype = torch.float32) -> torch.Tensor:
    return torch.randn(*shape, device="cuda").to(dtype)


def matmul(dtype: torch.dtype) -> torch.Tensor:
    return random(1000, 777, dtype=dtype) @ random(777, 513, dtype=dtype)


def linear(dtype: torch.dtype) -> torch.Tensor:
    inputs = random(64, 512, dtype=dtype)
    weights = random(256, 512, dtype=dtype)
    bias = random(256, dtype=dtype)
    return functional.gelu(functional.linear(inputs, weights, bias))


def conv(dtype: torch.dtype) -> torch.Tensor:
    images = random(8, 32, 56, 56, dtype=dtype)
    return functional.conv2d(images, random(64, 32, 3, 3, dtype=dtype))


def attention(dtype: torch.dtype) -> torch.Tensor:
    query, key, value = (random(2, 8, 256, 64, dtype=dtype) for _ in range(3))
    return functional.scaled_dot_product_attention(query, key, value)


def int8() -> torch.Tensor:
    left = random(64, 64, dtype=torch.int8)
    return torch._int_mm(left, random(64, 64, dtype=torch.int8))


def fp8() -> torch.Tensor:
    left = random(64, 64, dtype=torch.float8_e4m3fn)
    right = random(64, 64, dtype=torch.float8_e4m3fn).t()
    scale = torch.ones((), device="cuda")
    return torch._scaled_mm(left, right, scale, scale, out_dtype=torch.bfloat16)


def fft(length: int) -> torch.Tensor:
    return torch.view_as_real(torch.fft.fft2(random(length, 60)))


def sparse() -> torch.Tensor:
    return random(300, 300).relu().round().to_sparse_csr() @ random(300, 20).round()


def train(model: torch.nn.Module, inputs: torch.Tensor) -> torch.Tensor:
    model = model.cuda()
    optimizer = torch.optim.AdamW(model.parameters(), fused=True)
    for _ in range(3):
        with torch.autocast("cuda", torch.bfloat16):
            loss = model(inputs).float().square().mean()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    return loss


def resnet() -> torch.Tensor:
    return train(torchvision.models.resnet18(), random(8, 3, 128, 128))


def transformer() -> torch.Tensor:
    layer = torch.nn.TransformerEncoderLayer(256, 4, batch_first=True)
    return train(layer, random(4, 64, 256))


def nccl() -> torch.Tensor:
    store = torch.distributed.HashStore()
    torch.distributed.init_process_group("nccl", store=store, rank=0, world_size=1)
    values = random(1000)
    torch.distributed.all_reduce(values, torch.distributed.ReduceOp.AVG)
    torch.distributed.destroy_process_group()
    return values


def curand() -> torch.Tensor:
    """Finds the library by a pattern, as PyTorch and many other programs do."""
    packages = Path(torch.__file__).parent.parent
    library = ctypes.CDLL(str(next(packages.glob("nvidia/*/lib/libcurand.so.*"))))
    generator = ctypes.c_void_p()
    values = random(4096)
    if library.curandCreateGenerator(
        ctypes.byref(generator), CURAND_RNG_PSEUDO_DEFAULT
    ):
        raise RuntimeError("curandCreateGenerator failed")
    address = ctypes.c_void_p(values.data_ptr())
    if library.curandGenerateUniform(generator, address, ctypes.c_size_t(4096)):
        raise RuntimeError("curandGenerateUniform failed")
    return values


def steps() -> dict[str, Step]:
    found: dict[str, Step] = {}
    for dtype in (torch.float32, torch.float16, torch.bfloat16, torch.float64):
        for function in (matmul, linear, conv, attention):
            found[f"{function.__name__} {dtype}"] = partial(function, dtype)
    found["int8"] = int8
    found["fp8"] = fp8
    for length in (1024, 1000, 997):
        found[f"fft {length}"] = partial(fft, length)
    return found | {
        "svd": lambda: torch.linalg.svd(random(200, 200))[1],
        "eigh": lambda: torch.linalg.eigvalsh(random(200, 200)),
        "solve": lambda: torch.linalg.solve(random(8, 100, 100), random(8, 100, 3)),
        "qr": lambda: torch.linalg.qr(random(300, 100))[1],
        "sparse": sparse,
        "sort": lambda: random(1 << 20).sort()[0],
        "topk": lambda: random(100, 5000).topk(9)[0],
        "lstm": lambda: torch.nn.LSTM(32, 64, 2).cuda()(random(10, 4, 32))[0],
        "resnet": resnet,
        "transformer": transformer,
        "nccl": nccl,
        "curand": curand,
    }


def digest(step: Step) -> str:
    torch.manual_seed(1)
    result = step()
    torch.cuda.synchronize()
    values = result.detach().cpu().contiguous().flatten().view(torch.uint8)
    return hashlib.sha256(values.numpy().tobytes()).hexdigest()[:12]


def libraries_outside(folder: Path) -> set[Path]:
    outside = set()
    for line in Path("/proc/self/maps").read_text().splitlines():
        path = Path(line.split()[-1])
        is_ours = any(part in line for part in LIBRARY_PATHS)
        if is_ours and not path.is_relative_to(folder.resolve()):
            outside.add(path)
    return outside


def main() -> int:
    torch.backends.cudnn.deterministic = True
    status = 0
    for name, step in steps().items():
        try:
            print(name, digest(step))
        except (RuntimeError, OSError, StopIteration) as error:
            print(name, "FAILED", str(error)[:150].replace("\n", " "))
            status = 1

    for folder in sys.argv[1:]:
        for path in libraries_outside(Path(folder)):
            print(f"{path} is not in {folder}", file=sys.stderr)
            status = 1
    return status


if __name__ == "__main__":
    sys.exit(main())
