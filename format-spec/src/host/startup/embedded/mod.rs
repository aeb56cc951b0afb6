//! The form inside a file that is already linked. Its tables and code go behind all else, so no address changes.

mod dynamic_tables;
mod elf;
mod elf_pointers;
mod hooks;
pub mod loader;
mod pe;

use super::platform::Platform;
use super::tables::Startup;
use crate::host::Object;
use crate::{Error, Name, Region, Result};

impl Startup {
    /// Returns `object` with these tables, and no longer in need of the shared libraries `unneeded`.
    ///
    /// `runtime` is the DLL that has the two functions; an ELF file finds them among all that is loaded.
    pub fn embedded(
        &self,
        object: &Object,
        runtime: Option<&Name>,
        unneeded: &[Name],
    ) -> Result<Region> {
        match Platform::exactly(object) {
            Some(Platform::Windows) => {
                let runtime = runtime.cloned().unwrap_or_default();
                pe::embed(self, object, &runtime, unneeded)
            }
            Some(platform) => elf::embed(self, object, platform, unneeded),
            None => Err(Error::unsupported(
                "kernels can be embedded only for x86-64, and for AArch64 in ELF",
            )),
        }
    }
}
