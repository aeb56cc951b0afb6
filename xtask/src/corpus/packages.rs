//! The shipped packages of the corpus. They are downloaded once, and never committed.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use xtask::{run, toolchains};

use crate::install::once;

pub enum Source {
    /// With its platform and Python version.
    Wheel(&'static str, &'static str),
    Debian,
    Conda,
}

pub struct Package {
    pub name: &'static str,
    pub source: Source,
    pub pin: &'static str,
    /// Whether the toolchain tests use it, and CI with them.
    pub is_small: bool,
}

const fn package(name: &'static str, source: Source, pin: &'static str, is_small: bool) -> Package {
    Package {
        name,
        source,
        pin,
        is_small,
    }
}

const fn wheel(platform: &'static str) -> Source {
    Source::Wheel(platform, "3.12")
}

pub const PACKAGES: &[Package] = &[
    package(
        "curand",
        wheel("manylinux_2_27_x86_64"),
        "nvidia-curand==10.4.0.35",
        true,
    ),
    package(
        "curand-windows",
        wheel("win_amd64"),
        "nvidia-curand==10.4.0.35",
        true,
    ),
    package(
        "curand-aarch64",
        wheel("manylinux_2_27_aarch64"),
        "nvidia-curand==10.4.0.35",
        true,
    ),
    package("rocrand", Source::Debian, "librocrand1=5.3.3-4", true),
    package(
        "faiss",
        Source::Wheel("manylinux2014_x86_64", "3.10"),
        "faiss-gpu==1.7.2",
        true,
    ),
    package(
        "cusolver",
        wheel("manylinux_2_27_x86_64"),
        "nvidia-cusolver==12.0.4.66",
        false,
    ),
    package(
        "nccl",
        wheel("manylinux_2_18_x86_64"),
        "nvidia-nccl-cu13==2.28.9",
        false,
    ),
    package(
        "cufft",
        wheel("manylinux2014_x86_64"),
        "nvidia-cufft==12.0.0.61",
        false,
    ),
    package(
        "cupy",
        wheel("manylinux2014_x86_64"),
        "cupy-cuda13x==13.6.0",
        false,
    ),
    package(
        "torch",
        wheel("manylinux_2_28_x86_64"),
        "torch==2.11.0",
        false,
    ),
    package(
        "dpnp",
        wheel("manylinux_2_28_x86_64"),
        "dpnp==0.20.0",
        false,
    ),
    package("dpnp-windows", wheel("win_amd64"), "dpnp==0.20.0", false),
    package(
        "mkl-dft",
        wheel("manylinux_2_28_x86_64"),
        "onemkl-sycl-dft==2026.2.0",
        false,
    ),
    package(
        "rocsparse",
        Source::Debian,
        "librocsparse0=5.3.0+dfsg-2",
        false,
    ),
    package(
        "curand-static",
        Source::Conda,
        "libcurand-static=10.4.1.81",
        false,
    ),
];

impl Package {
    /// The folder with the package's file, and beside it `unpacked`, as the package's own tool leaves it.
    pub fn fetch(&self) -> Result<PathBuf> {
        let name = format!("corpus/{}", self.name);
        once(&name, self.pin, |folder| {
            fs::create_dir_all(folder)?;
            self.download(folder)
        })?;
        Ok(toolchains().join(name))
    }

    fn download(&self, folder: &Path) -> Result<()> {
        let in_folder = |line: &str| {
            let mut words = line.split(' ');
            let mut command = Command::new(words.next().unwrap_or_default());
            command.args(words).current_dir(folder);
            command
        };
        let file = || {
            Ok::<_, anyhow::Error>(
                fs::read_dir(folder)?
                    .next()
                    .context("nothing was downloaded")??
                    .path(),
            )
        };
        match self.source {
            Source::Wheel(platform, python) => {
                let mut pip = in_folder("python3 -m pip download -q --no-deps --only-binary=:all:");
                run(pip.args(["--python-version", python, "--platform", platform, self.pin]))?;
                run(in_folder("unzip -q -d unpacked").arg(file()?))
            }
            Source::Debian => {
                run(in_folder("apt-get download -qq").arg(self.pin))?;
                run(in_folder("dpkg -x").arg(file()?).arg("unpacked"))
            }
            Source::Conda => {
                let cache = tempfile::tempdir()?;
                let mut micromamba =
                    in_folder("micromamba create -q -y --no-deps -c conda-forge -p ./unpacked");
                run(micromamba
                    .arg(self.pin)
                    .env("CONDA_PKGS_DIRS", cache.path()))?;
                run(in_folder("find")
                    .arg(cache.path())
                    .args("-name *.conda -exec mv {} . ;".split(' ')))
            }
        }
    }
}
