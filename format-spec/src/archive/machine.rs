//! The machines of Windows libraries, and which of them may share one.

use std::fmt;

use object::{LittleEndian as LE, pe};

use crate::host::coff;
use crate::image::{self, Kind, bitcode};
use crate::{Region, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Machine {
    X86,
    X64,
    Arm,
    Arm64,
    /// AArch64 code that calls, and is called by, emulated x86-64 code.
    Arm64Ec,
    /// Both kinds of AArch64 code.
    Arm64X,
}

impl Machine {
    /// By its name behind `/MACHINE`, or in a triple.
    pub fn named(name: &str) -> Option<Self> {
        Some(match name.to_ascii_lowercase().as_str() {
            "x86" | "i386" | "i486" | "i586" | "i686" => Self::X86,
            "x64" | "amd64" | "x86_64" => Self::X64,
            "arm" | "armv7" | "thumb" | "thumbv7" => Self::Arm,
            "arm64" | "aarch64" => Self::Arm64,
            "arm64ec" => Self::Arm64Ec,
            "arm64x" => Self::Arm64X,
            _ => return None,
        })
    }

    /// Of a COFF object or an import, from its first bytes.
    pub fn of_coff(head: &[u8]) -> Option<Self> {
        let machine = match coff::anonymous_header(head) {
            Some(header) => header.machine,
            None => {
                object::from_bytes::<pe::ImageFileHeader>(head)
                    .ok()?
                    .0
                    .machine
            }
        };
        match machine.get(LE) {
            pe::IMAGE_FILE_MACHINE_ARM64X => Some(Self::Arm64X),
            _ => Self::named(coff::machine_of(head)?),
        }
    }

    /// Also of bitcode.
    pub fn of(data: &Region) -> Result<Option<Self>> {
        let head = data.head(32)?;
        if !bitcode::is_bitcode(&head) {
            return Ok(Self::of_coff(&head));
        }
        Ok(image::parse(Kind::LlvmBitcode, data)
            .ok()
            .and_then(|details| Self::named(&details.arch?)))
    }

    /// Whether a library for this machine has a second index, for the code that x86-64 code can call.
    pub fn is_hybrid(self) -> bool {
        matches!(self, Self::Arm64Ec | Self::Arm64X)
    }

    /// Whether a library for this machine may hold an object for `object`.
    pub fn admits(self, object: Self) -> bool {
        match self {
            Self::Arm64 => matches!(object, Self::Arm64 | Self::Arm64X),
            Self::Arm64Ec | Self::Arm64X => !matches!(object, Self::X86 | Self::Arm),
            _ => self == object,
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
