//! What a host keeps in place of the code that was moved to archives.

use rmpv::Value;

use super::table::{self, field};
use crate::host::Object;
use crate::{Name, Result};

/// In a search path, the runtime puts the GPU's name in place of this.
pub const GPU_PLACEHOLDER: &str = "@GFXARCH@";

/// The sections that hold a reference: in an ELF file, and in a PE file.
const SECTIONS: [&str; 2] = [".rocm_kpack_ref", ".kpackrf"];
/// AMD's runtime reads no more of a reference.
const LONGEST: u64 = 64 << 10;

/// Where a host's code objects are.
pub struct Reference {
    /// The name under which the archives list the host, such as `lib/libfft.so`.
    pub host: String,
    /// The paths of the archives, from the host's folder.
    pub search_paths: Vec<String>,
}

impl Reference {
    /// Returns the reference of a host that has one.
    pub fn read(object: &Object) -> Result<Option<Self>> {
        let Some(data) = SECTIONS
            .iter()
            .find_map(|name| object.find_section_data(name))
        else {
            return Ok(None);
        };
        match Self::parse(&data.head(LONGEST)?) {
            Ok(reference) => Ok(Some(reference)),
            Err(fault) => Err(data.locate(0, fault.context("the reference to kpack archives"))),
        }
    }

    fn parse(bytes: &[u8]) -> Result<Self> {
        let map = table::parse(bytes)?;
        let paths = field(&map, "kpack_search_paths", Value::as_array)?;
        Ok(Self {
            host: field(&map, "kernel_name", Value::as_str)?.into(),
            search_paths: paths
                .iter()
                .filter_map(Value::as_str)
                .map(String::from)
                .collect(),
        })
    }

    /// Returns the name under which the archives list the host's module of this number.
    pub fn module(&self, number: u32) -> Name {
        format!("{}#{number}", self.host).into()
    }
}
