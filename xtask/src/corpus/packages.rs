//! The shipped packages of the corpus. They are downloaded once, and never committed.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use xtask::{run, toolchains};

use crate::install;

/// Where a package is downloaded from.
enum Source {
    Wheel {
        platform: &'static str,
        python: &'static str,
    },
    Debian,
    Conda,
}

/// A package that somebody ships, in one version.
pub struct Package {
    /// The name that `cargo xtask corpus` takes.
    pub name: &'static str,
    source: Source,
    /// Its name and version, as its own tool takes them.
    pin: &'static str,
    /// Whether the toolchain tests use it, and CI with them.
    pub is_small: bool,
}

const fn wheel(platform: &'static str) -> Source {
    Source::Wheel {
        platform,
        python: "3.12",
    }
}

/// All packages of the corpus.
pub const PACKAGES: &[Package] = &[
    Package {
        name: "curand",
        source: wheel("manylinux_2_27_x86_64"),
        pin: "nvidia-curand==10.4.0.35",
        is_small: true,
    },
    Package {
        name: "curand-windows",
        source: wheel("win_amd64"),
        pin: "nvidia-curand==10.4.0.35",
        is_small: true,
    },
    Package {
        name: "curand-aarch64",
        source: wheel("manylinux_2_27_aarch64"),
        pin: "nvidia-curand==10.4.0.35",
        is_small: true,
    },
    Package {
        name: "rocrand",
        source: Source::Debian,
        pin: "librocrand1=5.3.3-4",
        is_small: true,
    },
    Package {
        name: "faiss",
        source: Source::Wheel {
            platform: "manylinux2014_x86_64",
            python: "3.10",
        },
        pin: "faiss-gpu==1.7.2",
        is_small: true,
    },
    Package {
        name: "cusolver",
        source: wheel("manylinux_2_27_x86_64"),
        pin: "nvidia-cusolver==12.0.4.66",
        is_small: false,
    },
    Package {
        name: "nccl",
        source: wheel("manylinux_2_18_x86_64"),
        pin: "nvidia-nccl-cu13==2.28.9",
        is_small: false,
    },
    Package {
        name: "cufft",
        source: wheel("manylinux2014_x86_64"),
        pin: "nvidia-cufft==12.0.0.61",
        is_small: false,
    },
    Package {
        name: "cublas",
        source: wheel("manylinux_2_27_x86_64"),
        pin: "nvidia-cublas==13.1.0.3",
        is_small: false,
    },
    Package {
        name: "flashinfer",
        source: wheel("any"),
        pin: "flashinfer-cubin==0.6.13",
        is_small: false,
    },
    Package {
        name: "mlx",
        source: wheel("macosx_14_0_arm64"),
        pin: "mlx-metal==0.32.5",
        is_small: false,
    },
    Package {
        name: "cupy",
        source: wheel("manylinux2014_x86_64"),
        pin: "cupy-cuda13x==13.6.0",
        is_small: false,
    },
    Package {
        name: "torch",
        source: wheel("manylinux_2_28_x86_64"),
        pin: "torch==2.11.0",
        is_small: false,
    },
    Package {
        name: "dpnp",
        source: wheel("manylinux_2_28_x86_64"),
        pin: "dpnp==0.20.0",
        is_small: false,
    },
    Package {
        name: "dpnp-windows",
        source: wheel("win_amd64"),
        pin: "dpnp==0.20.0",
        is_small: false,
    },
    Package {
        name: "mkl-dft",
        source: wheel("manylinux_2_28_x86_64"),
        pin: "onemkl-sycl-dft==2026.2.0",
        is_small: false,
    },
    Package {
        name: "rocsparse",
        source: Source::Debian,
        pin: "librocsparse0=5.3.0+dfsg-2",
        is_small: false,
    },
    Package {
        name: "curand-static",
        source: Source::Conda,
        pin: "libcurand-static=10.4.1.81",
        is_small: false,
    },
    Package {
        name: "hip-quant",
        source: wheel("win_amd64"),
        pin: "hip-quant==2.2.4.post215",
        is_small: true,
    },
    Package {
        name: "bitsandbytes",
        source: wheel("manylinux_2_24_x86_64"),
        pin: "bitsandbytes==0.51.0",
        is_small: false,
    },
    Package {
        name: "vllm",
        source: wheel("manylinux1_x86_64"),
        pin: "vllm==0.11.2",
        is_small: false,
    },
    Package {
        name: "onnxruntime",
        source: wheel("manylinux_2_28_x86_64"),
        pin: "onnxruntime-gpu==1.32.0",
        is_small: false,
    },
    Package {
        name: "tensorflow",
        source: wheel("manylinux2014_x86_64"),
        pin: "tensorflow==2.20.0",
        is_small: false,
    },
    Package {
        name: "xgboost",
        source: wheel("manylinux2014_x86_64"),
        pin: "xgboost==1.6.2",
        is_small: false,
    },
];

impl Package {
    /// Downloads the package unless that is done, and returns its folder.
    ///
    /// The folder holds the package's file, and `unpacked` as the package's own tool leaves it.
    pub fn fetch(&self) -> Result<PathBuf> {
        let name = format!("corpus/{}", self.name);
        install::once(&name, self.pin, |folder| self.download(folder))?;
        Ok(toolchains().join(name))
    }

    fn download(&self, folder: &Path) -> Result<()> {
        fs::create_dir_all(folder)?;
        match self.source {
            Source::Wheel { platform, python } => {
                install::download_wheels(folder, platform, python, self.pin)?;
                run(command_in(folder, "unzip")
                    .args(["-q", "-d", "unpacked"])
                    .arg(only_file(folder)?))
            }
            Source::Debian => {
                run(command_in(folder, "apt-get").args(["download", "-qq", self.pin]))?;
                run(command_in(folder, "dpkg")
                    .arg("-x")
                    .arg(only_file(folder)?)
                    .arg("unpacked"))
            }
            Source::Conda => {
                let cache = tempfile::tempdir()?;
                run(command_in(folder, "micromamba")
                    .args(["create", "-q", "-y", "--no-deps", "-c", "conda-forge"])
                    .args(["-p", "./unpacked", self.pin])
                    .env("CONDA_PKGS_DIRS", cache.path()))?;
                run(command_in(folder, "find")
                    .arg(cache.path())
                    .args(["-name", "*.conda", "-exec", "mv", "{}", ".", ";"]))
            }
        }
    }
}

fn command_in(folder: &Path, program: &str) -> Command {
    let mut command = Command::new(program);
    command.current_dir(folder);
    command
}

fn only_file(folder: &Path) -> Result<PathBuf> {
    let entry = fs::read_dir(folder)?.next();
    Ok(entry.context("nothing was downloaded")??.path())
}
