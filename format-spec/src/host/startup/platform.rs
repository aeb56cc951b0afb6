//! The systems for which start-up code is written.

use object::elf::EM_AARCH64;
use serde::{Deserialize, Serialize};

use crate::host::{HostFormat, Object};

/// An operating system and a processor.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Platform {
    /// Linux on x86-64.
    Linux,
    /// Windows on x86-64.
    Windows,
    /// Linux on AArch64.
    LinuxAarch64,
}

impl Platform {
    /// Returns the platform that is nearest to that of `object`.
    pub fn of(object: &Object) -> Self {
        match &object.layout {
            HostFormat::Elf(header) if header.machine == EM_AARCH64 => Self::LinuxAarch64,
            HostFormat::Elf(_) => Self::Linux,
            HostFormat::Coff(_) => Self::Windows,
        }
    }

    /// Returns the platform of `object`, or `None` for a machine that no start-up code is written for.
    pub fn exactly(object: &Object) -> Option<Self> {
        let platform = Self::of(object);
        let is_exact = match platform {
            Self::Linux | Self::Windows => object.is_x86_64(),
            Self::LinuxAarch64 => object.elf()?.is_64_little_endian(),
        };
        is_exact.then_some(platform)
    }
}
