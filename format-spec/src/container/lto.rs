//! Hosts compiled with `-flto`. Their device code is a constant inside the compiler's own form, which is not decoded.

use super::{Container, Contents, Format, whole};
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
    /// Finds the device code in an object that GCC compiled with `-flto`.
    pub(super) const IN_GCC_LTO: Self = Self {
        find: Some(find),
        ..Self::UNDECODED
    };
}

fn shows_signs(names: &Region) -> Result<bool> {
    for sign in SIGNS {
        let mut is_found = false;
        names.search(sign.as_bytes(), |_| {
            is_found = true;
            Ok(())
        })?;
        if is_found {
            return Ok(true);
        }
    }
    Ok(false)
}

fn undecoded(host: &Region) -> Container {
    whole::container(Format::UNDECODED, "embedded-in-lto", host.clone())
}

/// Returns a host's bitcode as one undecoded container, if it shows a sign of device code.
pub(super) fn in_bitcode(data: &Region) -> Result<Option<Container>> {
    if shows_signs(data)? {
        return Ok(Some(undecoded(data)));
    }
    Ok(None)
}

fn find(object: &Object, contents: &mut Contents) -> Result<()> {
    if !contents.containers.is_empty() {
        return Ok(());
    }
    for index in object.sections_starting_with(b".gnu.lto_.symtab") {
        if shows_signs(&object.section_data(index))? {
            contents.containers.push(undecoded(&object.data));
            break;
        }
    }
    Ok(())
}
