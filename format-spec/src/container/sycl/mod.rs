//! Reads the tables through which a DPC++ program registers its images.
//!
//! A descriptor counts an array of records, each of which describes one image. `spec/sycl.md` has the layouts.

mod find;
pub(super) mod layout;
mod records;

pub use self::find::listed_starts;
pub use self::layout::{COMPRESSED, IMAGE_TABLE, REGISTER, UNREGISTER, record_size};
use super::{Container, Format};
use crate::{Error, Region, Result};

impl Format {
    /// The images that one descriptor registers with the SYCL runtime.
    pub const SYCL_REGISTRATION: Self = Self {
        find: Some(find::find),
        encode: refuse_to_encode,
        may_be_empty: true,
        ..Self::named("sycl-registration")
    };
    /// Images that only a row of `.tgtimg`, or a loaded section's name, describes.
    pub const IMAGE_TABLE: Self = Self {
        encode: refuse_to_encode,
        ..Self::named("image-table")
    };
}

/// Returns the error for a change to images that the object around them registers.
pub fn registered_images_are_fixed() -> Error {
    let cause = "these images are registered by tables and code in the same object, so they cannot be changed in place";
    Error::refused(cause)
        .hint("extract them, and make a new registration object with `fatbundle wrap --manifest`")
}

fn refuse_to_encode(_: &Container) -> Result<Region> {
    Err(registered_images_are_fixed())
}
