//! The byte formats of fat binaries: one module for each, with its decoder and encoder side by side.
//!
//! This crate opens no file. It reads [`Region`]s, which are byte ranges that are fetched on demand.
//! `spec/` in its source describes each format.
//!
//! ```
//! # let bytes = std::fs::read("../testdata/sycl/scale.o")?;
//! for image in fatbundle_format::images(bytes)? {
//!     assert_eq!(image.target().text(), "sycl-spir64-unknown-unknown");
//!     assert_eq!(image.kind()?, fatbundle_format::Kind::LlvmBitcode);
//!     assert!(image.kernels()?.contains(&"_ZTS11ScaleKernel".into()));
//! }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! What the documentation hides serves the other fatbundle crates, and may change in any release.

mod digest;
mod error;
mod file_path;
#[doc(hidden)]
pub mod location;
mod name;
mod region;
mod shelf;

#[doc(hidden)]
pub mod archive;
#[doc(hidden)]
pub mod container;
#[doc(hidden)]
pub mod fields;
pub mod gpu;
#[doc(hidden)]
pub mod host;
#[doc(hidden)]
pub mod image;
#[doc(hidden)]
pub mod inspect;
#[doc(hidden)]
pub mod kernels;
#[doc(hidden)]
pub mod limits;
#[doc(hidden)]
pub mod plan;
#[doc(hidden)]
pub mod requests;
#[doc(hidden)]
pub mod stream;

pub use container::Image;
pub use error::{Error, ErrorKind, Result};
pub use file_path::FilePath;
pub use image::Kind;
#[doc(hidden)]
pub use location::{Location, MemberStep};
pub use name::Name;
pub use region::Region;
#[doc(hidden)]
pub use region::Source;

/// The device images in one object, linked file or stand-alone container. Any damage is an error.
pub fn images(data: impl Into<Region>) -> Result<Vec<Image>> {
    let data = data.into();
    let contents = container::scan(&data, &data.head(64)?);
    match contents.problems.into_iter().next() {
        Some(problem) => Err(problem),
        None => Ok(contents
            .containers
            .iter()
            .flat_map(container::Container::device_images)
            .cloned()
            .collect()),
    }
}
