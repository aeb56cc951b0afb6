//! The machines of Windows libraries, and which of them may share one.

use std::fmt;

use object::pe;

use crate::host::coff;
use crate::image::{self, Kind, bitcode};
use crate::{Region, Result};

/// So many bytes at the start of a COFF object or an import tell its machine.
pub(super) const COFF_HEAD_SIZE: u64 = 32;

/// A processor that Windows runs on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Machine {
    /// 32-bit x86.
    X86,
    /// x86-64.
    X64,
    /// 32-bit Arm.
    Arm,
    /// AArch64.
    Arm64,
    /// AArch64 code that calls, and is called by, emulated x86-64 code.
    Arm64Ec,
    /// Both kinds of AArch64 code.
    Arm64X,
}

impl Machine {
    /// Returns the machine that has this name behind `/MACHINE`, or in a triple.
    pub fn named(name: &str) -> Option<Self> {
        match name.to_ascii_lowercase().as_str() {
            "x86" | "i386" | "i486" | "i586" | "i686" => Some(Self::X86),
            "x64" | "amd64" | "x86_64" => Some(Self::X64),
            "arm" | "armv7" | "thumb" | "thumbv7" => Some(Self::Arm),
            "arm64" | "aarch64" => Some(Self::Arm64),
            "arm64ec" => Some(Self::Arm64Ec),
            "arm64x" => Some(Self::Arm64X),
            _ => None,
        }
    }

    /// Returns the machine of the COFF object or import that starts with `head`.
    pub fn of_coff(head: &[u8]) -> Option<Self> {
        match coff::stated_machine(head)? {
            pe::IMAGE_FILE_MACHINE_ARM64X => Some(Self::Arm64X),
            machine => Self::named(coff::arch(machine)?),
        }
    }

    /// Returns the machine of a COFF object, an import or a file of bitcode.
    pub fn of(data: &Region) -> Result<Option<Self>> {
        let head = data.head(COFF_HEAD_SIZE)?;
        if !bitcode::is_bitcode(&head) {
            return Ok(Self::of_coff(&head));
        }
        let Ok(details) = image::parse(Kind::LlvmBitcode, data) else {
            return Ok(None);
        };
        Ok(details.arch.and_then(|arch| Self::named(&arch)))
    }

    /// Tells whether a library for this machine has a second index, for the code that x86-64 code can call.
    pub fn is_hybrid(self) -> bool {
        matches!(self, Self::Arm64Ec | Self::Arm64X)
    }

    /// Tells whether a library for this machine may hold an object for `object`.
    pub fn admits(self, object: Self) -> bool {
        match self {
            Self::Arm64 => matches!(object, Self::Arm64 | Self::Arm64X),
            Self::Arm64Ec | Self::Arm64X => !matches!(object, Self::X86 | Self::Arm),
            Self::X86 | Self::X64 | Self::Arm => self == object,
        }
    }
}

impl fmt::Display for Machine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::X86 => "i386",
            Self::X64 => "x86_64",
            Self::Arm => "thumbv7",
            Self::Arm64 => "aarch64",
            Self::Arm64Ec => "arm64ec",
            Self::Arm64X => "arm64x",
        })
    }
}
