//! Tables that are handed to one function when a program starts and to another when it ends, written for x86-64
//! as an object or as a whole shared library, and for AArch64 as an object. No compiler or linker is needed.

mod elf_library;
mod embedded;
mod object_file;
mod pe_library;
mod platform;
mod tables;
mod x86_64;

pub use self::embedded::loader;
pub use self::pe_library::EXPORT as DLL_EXPORT;
pub use self::platform::Platform;
pub use self::tables::{Address, Payload, Pointer, RecordRoom, Startup, Table};
use crate::{Error, Name, Region, Result};

impl Startup {
    /// Returns a shared library that registers the tables. `runtime` names the libraries that have the two functions.
    pub fn shared_library(
        &self,
        platform: Platform,
        own_name: &Name,
        runtime: &[Name],
    ) -> Result<Region> {
        match platform {
            Platform::Linux => elf_library::encode(self, runtime),
            Platform::LinuxAarch64 => Err(Error::unsupported(
                "a shared library can be written only for x86-64",
            )),
            Platform::Windows => {
                let runtime = runtime.first().cloned().unwrap_or_default();
                pe_library::encode(self, own_name, &runtime)
            }
        }
    }
}
