//! Installs the real toolchains and shipped libraries on Debian 12.
//!
//! What is present is left alone.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::Result;
use xtask::{run, toolchains};

const DEBIAN: &str = "\
    clang-22 clang-tools-22 lld-22 llvm-22 libomp-22-dev liboffload-22-dev clang-tools-19 \
    llvm-19 intel-opencl-icd spirv-tools librocrand1 wine wine64 gcc-mingw-w64-x86-64-win32 g++ \
    make cmake meson ninja-build patchelf zstd time shellcheck cppcheck cmake-format git mold \
    gcc-12-offload-nvptx unzip zip rpm p7zip-full libarchive-tools qemu-user \
    gcc-aarch64-linux-gnu g++-aarch64-linux-gnu libc6-dev-arm64-cross chromium firefox-esr \
    jq yq skopeo umoci buildah docker-registry clang-format-22 python3-msgpack flake8 mypy \
    isal openssl";

/// The folder of each conda environment, and its packages.
const CONDA: &[(&str, &str)] = &[
    ("dpcpp-2025", "dpcpp_impl_linux-64=2025.3.2"),
    ("dpcpp-2022", "dpcpp_impl_linux-64=2022.0.1"),
    ("k1om", "binutils_impl_linux-64=2.36.1"),
    (
        "cuda",
        "cuda-version=13.2 cuda-nvcc-tools cuda-cuobjdump cuda-nvcc-dev_linux-64 \
         cuda-cudart-dev_linux-64 cuda-cudart-static_linux-64 cuda-nvvm-impl",
    ),
    ("cuda-tools", "cuda-version=13.2 cuda-nvprune cuda-nvdisasm"),
    ("cuda-12", "cuda-cuobjdump=12.4"),
    ("glibc-2.17", "sysroot_linux-64=2.17"),
    ("comgr", "rocm-comgr=6.3.3"),
    ("clang-23", "clang-23=23.1.3"),
];

/// Wheels that are unpacked into one folder.
struct Wheels {
    folder: &'static str,
    platform: &'static str,
    packages: &'static str,
}

const LINUX: &str = "manylinux_2_28_x86_64";
const WINDOWS: &str = "win_amd64";

const WHEELS: &[Wheels] = &[
    Wheels {
        folder: "dpnp-linux",
        platform: LINUX,
        packages: "dpnp==0.20.0",
    },
    Wheels {
        folder: "dpnp-windows",
        platform: WINDOWS,
        packages: "dpnp==0.20.0",
    },
    Wheels {
        folder: "intel-openmp",
        platform: LINUX,
        packages: "intel-openmp==2025.3.2",
    },
    Wheels {
        folder: "mkl-dft",
        platform: LINUX,
        packages: "onemkl-sycl-dft==2026.2.0",
    },
    Wheels {
        folder: "curand",
        platform: "manylinux_2_27_x86_64",
        packages: "nvidia-curand-cu12==10.3.10.19",
    },
    Wheels {
        folder: "nvcc-12.9",
        platform: "manylinux2010_x86_64",
        packages: "nvidia-cuda-nvcc-cu12==12.9.86",
    },
    Wheels {
        folder: "cuda-13.5",
        platform: "manylinux2014_x86_64",
        packages: "nvidia-cuda-nvcc==13.5.37 nvidia-cuda-crt==13.5.79 nvidia-nvvm==13.5.79 \
                   nvidia-cuda-tileiras==13.5.79 nvidia-cuda-runtime==13.5.76 \
                   nvidia-cuda-cccl==13.3.5.0.6 nvidia-cuda-cuobjdump==13.5.76",
    },
    Wheels {
        folder: "sycl-windows",
        platform: WINDOWS,
        packages: "intel-sycl-rt==2025.3.2 intel-cmplr-lib-rt==2025.3.2 \
                   intel-cmplr-lib-ur==2025.3.2",
    },
];

const WHEEL_TOOLS: &str = "maturin==1.17.0 cibuildwheel==4.4.0 auditwheel==6.8.2";

/// The other tools that must take the wheels of `split`.
const PUBLISHING_TOOLS: &str = "uv==0.14.0 twine==7.0.0";

/// A wheel keeps its DLLs and libraries under `NAME.data/data`, which pip merges into the prefix.
const MERGE_DATA: &str =
    "for d in *.data/data; do [ ! -d $d ] || { cp -al $d/. . && rm -r $d; }; done";

/// Installs all that the toolchain tests, the benchmark and a release need.
pub fn all() -> Result<()> {
    debian_packages(DEBIAN)?;
    for (name, packages) in CONDA {
        conda(name, packages)?;
    }
    for wheels in WHEELS {
        once(wheels.folder, wheels.packages, |folder| {
            unpack(wheels, folder)
        })?;
    }
    python_tools("publishing-tools", PUBLISHING_TOOLS)?;
    for_release()
}

/// Installs what the build of a release needs.
pub fn for_release() -> Result<()> {
    debian_packages("gcc-mingw-w64-x86-64-win32 zip")?;
    conda("rust-src", "--no-deps rust-src=1.95.0")?;
    python_tools("wheel-tools", WHEEL_TOOLS)
}

/// Installs these `packages` into a virtual environment of their own.
fn python_tools(name: &str, packages: &str) -> Result<()> {
    once(name, packages, |folder| {
        run(Command::new("python3").args(["-m", "venv"]).arg(folder))?;
        run(Command::new(folder.join("bin/pip"))
            .args(["install", "-q"])
            .args(packages.split_whitespace()))
    })
}

/// Calls `install` with the toolchains' folder `name`, unless that has these `packages` already.
///
/// The stamp is written last, so a broken or outdated installation starts over.
pub fn once(name: &str, packages: &str, install: impl FnOnce(&Path) -> Result<()>) -> Result<()> {
    let folder = toolchains().join(name);
    let stamp = folder.join(".installed");
    if fs::read_to_string(&stamp).is_ok_and(|installed| installed == packages) {
        return Ok(());
    }

    eprintln!("installing {name}");
    if folder.exists() {
        fs::remove_dir_all(&folder)?;
    }
    install(&folder)?;
    Ok(fs::write(stamp, packages)?)
}

/// Downloads the wheels of these `packages` into `folder`, without what they depend on.
pub fn download_wheels(folder: &Path, platform: &str, python: &str, packages: &str) -> Result<()> {
    run(Command::new("python3")
        .args(["-m", "pip", "download", "-q"])
        .args(["--no-deps", "--only-binary=:all:"])
        .args(["--python-version", python, "--platform", platform, "-d"])
        .arg(folder)
        .args(packages.split_whitespace()))
}

fn conda(name: &str, packages: &str) -> Result<()> {
    once(name, packages, |folder| {
        run(Command::new("micromamba")
            .args(["create", "-q", "-y", "-c", "conda-forge", "-p"])
            .arg(folder)
            .args(packages.split_whitespace()))
    })
}

fn debian_packages(packages: &str) -> Result<()> {
    let query = Command::new("dpkg-query")
        .args(["-W", "-f=${db:Status-Status}\n"])
        .args(packages.split_whitespace())
        .output()?;
    let states = String::from_utf8_lossy(&query.stdout);
    if query.status.success() && states.lines().all(|state| state == "installed") {
        return Ok(());
    }

    run(Command::new("apt-get").args(["update", "-qq"]))?;
    run(Command::new("apt-get")
        .env("DEBIAN_FRONTEND", "noninteractive")
        .args(["install", "-y", "-qq", "--no-install-recommends"])
        .args(packages.split_whitespace()))
}

fn unpack(wheels: &Wheels, folder: &Path) -> Result<()> {
    let downloads = tempfile::tempdir()?;
    download_wheels(downloads.path(), wheels.platform, "3.12", wheels.packages)?;

    for wheel in fs::read_dir(downloads.path())? {
        // Unlike Python's own module, this keeps programs executable.
        run(Command::new("unzip")
            .arg("-qo")
            .arg(wheel?.path())
            .arg("-d")
            .arg(folder))?;
    }
    run(Command::new("sh")
        .args(["-c", MERGE_DATA])
        .current_dir(folder))
}
