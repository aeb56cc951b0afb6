//! Packs device images into objects and libraries, and puts lost device code back.
//!
//! ```
//! use fatbundle_bundler::Pack;
//!
//! # let folder = tempfile::tempdir()?;
//! # let output = folder.path().join("fat.o");
//! let mut pack = Pack::default();
//! pack.host = Some("../testdata/host/x86_64.o".into());
//! pack.images.push(("sycl-spir64-unknown-unknown".into(), "../testdata/images/add.spv".into()));
//! let warnings = pack.write(&output)?;
//!
//! assert!(warnings.is_empty());
//! assert_eq!(fatbundle_unbundler::Inventory::open(&output)?.entries().count(), 1);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! What the documentation hides serves the `fatbundle` command, and may change in any release.

mod pack;
mod repair;

#[doc(hidden)]
pub mod archiver;
#[doc(hidden)]
pub mod library;
#[doc(hidden)]
pub mod restore;
#[doc(hidden)]
pub mod thin;
#[doc(hidden)]
pub mod wrap;

pub use fatbundle_format::{Error, ErrorKind, Name, Result};
pub use pack::{Pack, PackFormat};
pub use repair::{Repair, Report};

/// What a user should know about work that succeeded.
pub type Warnings = Vec<String>;
