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
//! The modules serve the other fatbundle crates, and may change in any release.

mod bytes;
mod error;
mod file_path;
mod name;

pub mod archive;
pub mod container;
pub mod gpu;
pub mod host;
pub mod image;
pub mod inspect;
pub mod kernels;
pub mod limits;
pub mod location;
pub mod requests;
pub mod split;

pub use bytes::{Region, Source, fields, plan, stream};
pub use container::Image;
pub use error::{Error, ErrorKind, Result};
pub use file_path::FilePath;
pub use image::Kind;
pub use location::{Location, MemberStep};
pub use name::Name;

/// Returns the device images in one object, linked file or stand-alone container. Any damage is an error.
pub fn images(data: impl Into<Region>) -> Result<Vec<Image>> {
    let data = data.into();
    let contents = container::scan(&data, &data.head(bytes::HEAD_SIZE)?);
    if let Some(problem) = contents.problems.into_iter().next() {
        return Err(problem);
    }

    let images = contents
        .containers
        .iter()
        .flat_map(container::Container::device_images);
    Ok(images.cloned().collect())
}
