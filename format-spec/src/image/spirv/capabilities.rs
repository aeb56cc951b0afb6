//! What a SPIR-V module asks of a device.

use super::instructions::{HEADER_SIZE, decode, is_spirv, load};
use super::numbers::{FLOAT64, OP_CAPABILITY};
use crate::{Region, Result};

/// The number of bytes in an `OpCapability`.
const INSTRUCTION_SIZE: usize = 8;

/// The capabilities come first in a module, and are sought among so many bytes.
const HEAD_SIZE: u64 = 1024;

/// The capabilities of a module, as far as they tell GPUs apart.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Capabilities {
    /// Whether it computes in double precision.
    pub needs_doubles: bool,
}

impl Capabilities {
    /// Returns the capabilities of the module in `data`, or `None` if that is no SPIR-V.
    pub fn of(data: &Region) -> Result<Option<Self>> {
        let head = data.take(HEAD_SIZE);
        if !is_spirv(&head.read_all()?) {
            return Ok(None);
        }

        let mut capabilities = Self::default();
        for instruction in load(&head)?[HEADER_SIZE..].chunks_exact(INSTRUCTION_SIZE) {
            let (OP_CAPABILITY, [capability]) = decode(instruction) else {
                break;
            };
            capabilities.needs_doubles |= *capability == FLOAT64;
        }
        Ok(Some(capabilities))
    }
}
