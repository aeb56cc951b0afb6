//! Installs the real toolchains and shipped libraries on Debian 12. What is present is left alone.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::Result;
use xtask::{run, toolchains};

const DEBIAN: &str = "clang-22 clang-tools-22 lld-22 llvm-22 libomp-22-dev liboffload-22-dev clang-tools-19 llvm-19 \
    intel-opencl-icd spirv-tools librocrand1 wine wine64 gcc-mingw-w64-x86-64-win32 g++ make cmake meson ninja-build \
    patchelf zstd time shellcheck cppcheck cmake-format git mold gcc-12-offload-nvptx unzip zip rpm p7zip-full \
    libarchive-tools qemu-user gcc-aarch64-linux-gnu g++-aarch64-linux-gnu libc6-dev-arm64-cross chromium chromium-driver jq \
    yq skopeo";

const CONDA: &[(&str, &str)] = &[
    ("dpcpp-2025", "dpcpp_impl_linux-64=2025.3.2"),
    ("dpcpp-2022", "dpcpp_impl_linux-64=2022.0.1"),
    ("k1om", "binutils_impl_linux-64=2.36.1"),
    (
        "cuda",
        "cuda-version=13.2 cuda-nvcc-tools cuda-cuobjdump cuda-nvcc-dev_linux-64 cuda-cudart-dev_linux-64 \
         cuda-cudart-static_linux-64 cuda-nvvm-impl",
    ),
    ("cuda-tools", "cuda-version=13.2 cuda-nvprune cuda-nvdisasm"),
    ("cuda-12", "cuda-cuobjdump=12.4"),
    ("glibc-2.17", "sysroot_linux-64=2.17"),
    ("comgr", "rocm-comgr=6.3.3"),
];

const LINUX: &str = "manylinux_2_28_x86_64";
const WHEELS: &[(&str, &str, &str)] = &[
    ("dpnp-linux", LINUX, "dpnp==0.20.0"),
    ("dpnp-windows", "win_amd64", "dpnp==0.20.0"),
    ("intel-openmp", LINUX, "intel-openmp==2025.3.2"),
    ("mkl-dft", LINUX, "onemkl-sycl-dft==2026.2.0"),
    (
        "curand",
        "manylinux_2_27_x86_64",
        "nvidia-curand-cu12==10.3.10.19",
    ),
    (
        "sycl-windows",
        "win_amd64",
        "intel-sycl-rt==2025.3.2 intel-cmplr-lib-rt==2025.3.2 intel-cmplr-lib-ur==2025.3.2",
    ),
];

const WHEEL_TOOLS: &str = "maturin==1.17.0 cibuildwheel==4.4.0 auditwheel==6.8.2";

pub fn all() -> Result<()> {
    debian_packages(DEBIAN)?;
    CONDA
        .iter()
        .try_for_each(|(name, packages)| conda(name, packages))?;
    for (name, platform, packages) in WHEELS {
        once(name, packages, |folder| {
            unpack_wheels(folder, platform, packages)
        })?;
    }
    for_release()
}

pub fn for_release() -> Result<()> {
    debian_packages("gcc-mingw-w64-x86-64-win32 zip")?;
    conda("rust-src", "--no-deps rust-src=1.95.0")?;
    once("wheel-tools", WHEEL_TOOLS, |folder| {
        run(Command::new("python3").args(["-m", "venv"]).arg(folder))?;
        run(Command::new(folder.join("bin/pip"))
            .args(["install", "-q"])
            .args(WHEEL_TOOLS.split_whitespace()))
    })
}

fn conda(name: &str, packages: &str) -> Result<()> {
    once(name, packages, |folder| {
        let mut micromamba = Command::new("micromamba");
        micromamba
            .args(["create", "-q", "-y", "-c", "conda-forge", "-p"])
            .arg(folder);
        run(micromamba.args(packages.split_whitespace()))
    })
}

fn debian_packages(packages: &str) -> Result<()> {
    let query = Command::new("dpkg-query")
        .args(["-W", "-f=${db:Status-Status}\n"])
        .args(packages.split_whitespace())
        .output()?;
    if query.status.success()
        && String::from_utf8_lossy(&query.stdout)
            .lines()
            .all(|status| status == "installed")
    {
        return Ok(());
    }
    run(Command::new("apt-get").args(["update", "-qq"]))?;
    run(Command::new("apt-get")
        .env("DEBIAN_FRONTEND", "noninteractive")
        .args(["install", "-y", "-qq", "--no-install-recommends"])
        .args(packages.split_whitespace()))
}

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

fn unpack_wheels(folder: &Path, platform: &str, packages: &str) -> Result<()> {
    let downloads = tempfile::tempdir()?;
    run(Command::new("python3")
        .args([
            "-m",
            "pip",
            "download",
            "-q",
            "--no-deps",
            "--only-binary=:all:",
            "--python-version=3.12",
        ])
        .args(["--platform", platform, "-d"])
        .arg(downloads.path())
        .args(packages.split_whitespace()))?;
    for wheel in fs::read_dir(downloads.path())? {
        run(Command::new("python3")
            .args(["-m", "zipfile", "-e"])
            .arg(wheel?.path())
            .arg(folder))?;
    }
    // A wheel keeps its DLLs and libraries under NAME.data/data, which pip would merge into the prefix.
    run(Command::new("sh")
        .args([
            "-c",
            "for d in *.data/data; do [ ! -d $d ] || { cp -al $d/. . && rm -r $d; }; done",
        ])
        .current_dir(folder))
}
