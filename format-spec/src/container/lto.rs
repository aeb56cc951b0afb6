//! Hosts compiled with `-flto`. Their device code is a constant inside the compiler's own form, which is not decoded.

use super::whole::whole;
use super::{Container, Contents, Format};
use crate::host::Object;
use crate::{Region, Result};

/// What such a host names, where it has device code or asks for some.
const SIGNS: [&str; 7] = [
    "llvm.embedded.object",
    "RegisterFatBinary",
    "__cudaRegisterLinkedBinary",
    "__sycl_register_lib",
    "__tgt_target_kernel",
    "_ZN4sycl3_V17handler8finalize",
    "_ZN2cl4sycl7handler8finalize",
];

impl Format {
    pub(super) const IN_GCC_LTO: Self = Self {
        find: Some(find),
        ..Self::UNDECODED
    };
}

fn shows_signs(names: &Region) -> Result<bool> {
    let mut found = false;
    for sign in SIGNS {
        names.search(sign.as_bytes(), |_| {
            found = true;
            Ok(())
        })?;
    }
    Ok(found)
}

fn undecoded(data: &Region) -> Container {
    whole(Format::UNDECODED, "embedded-in-lto", data.clone())
}

pub(super) fn in_bitcode(data: &Region) -> Result<Option<Container>> {
    Ok(shows_signs(data)?.then(|| undecoded(data)))
}

fn find(object: &Object, contents: &mut Contents) -> Result<()> {
    for index in object.sections_where(|name| name.starts_with(b".gnu.lto_.symtab")) {
        if contents.containers.is_empty() && shows_signs(&object.section_data(index))? {
            contents.containers.push(undecoded(&object.data));
        }
    }
    Ok(())
}
