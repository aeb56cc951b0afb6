//! The kernels that CUDA or HIP host code registers for each module.
//!
//! No table lists them. The start-up code hands a module's wrapper to the runtime, and then makes
//! one call for each kernel, with its name as both the third and the fourth argument and -1 as the
//! fifth. Those calls are read.

use std::collections::HashMap;

use fatbundle_format::host::Object;
use fatbundle_format::{Name, Result};
use object::elf::EM_AARCH64;

use super::machine::Machine;
use super::{aarch64, trace, x86_64};
use crate::model::{Module, Unit};

/// The kernels that the start-up code of one unit registers, by the address of their wrapper.
pub struct Registered(HashMap<u64, Vec<Name>>);

impl Registered {
    /// Reads the start-up code. Returns `None` where its instruction set is not read.
    pub fn read(unit: &Unit) -> Result<Option<Self>> {
        let Some(object) = unit.object()? else {
            return Ok(None);
        };
        let Some(machine) = machine_of(&object) else {
            return Ok(None);
        };
        let by_wrapper = trace::by_wrapper(&object, unit.wrappers(), machine)?;
        Ok(Some(Self(by_wrapper)))
    }

    /// Returns the kernels that are registered for `module`.
    pub fn of(&self, module: Module) -> Vec<&Name> {
        let mut kernels = Vec::new();
        for wrapper in module.wrappers() {
            if !wrapper.is_device_link {
                kernels.extend(self.of_wrapper(wrapper.address));
            }
        }
        kernels
    }

    /// Returns the kernels that are registered through the wrapper at `address`.
    pub fn of_wrapper(&self, address: u64) -> &[Name] {
        self.0.get(&address).map_or(&[], Vec::as_slice)
    }
}

fn machine_of(object: &Object) -> Option<Machine> {
    match object.elf() {
        Some(_) if object.is_x86_64() => Some(x86_64::SYSTEM_V),
        None if object.is_x86_64() => Some(x86_64::WINDOWS),
        Some(header) if header.machine == EM_AARCH64 => Some(aarch64::MACHINE),
        _ => None,
    }
}
