"""The commands of each model. The variables are those of testdata/env.sh."""

import os
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
MODELS = ["sycl", "openmp", "cuda"]


@dataclass
class Toolchain:
    """How the programs of one model are built."""

    model: str
    # Compiles a source file, and links a program with its device code.
    driver: list[str]
    compile_flags: list[str]
    # What every link gets behind the libraries.
    runtime: list[str]
    # The value of `repair --compiler`.
    finisher: list[str]


def find(model: str, folder: Path) -> Toolchain:
    """Returns the toolchain of `model`. What all programs share is built in `folder`."""
    if model == "sycl":
        return sycl(folder)
    if model == "openmp":
        driver = ["clang++-22", *os.environ["OMP"].split()]
        return Toolchain(model, driver, ["-fPIC"], os.environ["OMP_RUNTIME"].split(), ["clang-22"])
    return cuda()


def sycl(folder: Path) -> Toolchain:
    launcher = str(folder / "launcher.o")
    compiler = ["g++", "-std=c++17", "-w", f"-I{os.environ['DPCPP']}/include"]
    subprocess.run([*compiler, "-c", HERE / "sycl_launcher.cpp", "-o", launcher], check=True)

    # The kernels need none of the device libraries, which take most of a link's time.
    quick = ["-fno-sycl-device-lib=all", "-fno-sycl-instrument-device-code", "-w"]
    runtime = [launcher, *os.environ["SYCL_RUNTIME"].split()]
    return Toolchain("sycl", ["icpx", "-fsycl", *quick], ["-fPIC"], runtime, ["icpx", *quick])


def cuda() -> Toolchain:
    nvcc = shutil.which("nvcc")
    if nvcc is None:
        raise SystemExit("nvcc is not on PATH")
    toolkit = Path(nvcc).resolve().parent.parent
    runtime = [f"-L{toolkit}/lib64", f"-L{toolkit}/targets/x86_64-linux/lib"]
    runtime += ["-lcudart_static", "-ldl", "-lrt", "-lpthread"]
    driver = ["nvcc", f"-arch={os.environ.get('GPU', 'native')}", "-rdc=true"]
    return Toolchain("cuda", driver, ["-x", "cu", "-Xcompiler=-fPIC"], runtime, ["nvcc"])
