//! Keeps the tables through which a linked file registers its SYCL images true to the images.
//!
//! A descriptor counts an array of records. Each record holds both ends of its image, and `.tgtimg` its start and size.

mod find;
mod tables;

pub(super) use self::find::find_all;
pub(super) use self::tables::Registration;
