//! Packs device images into objects and libraries, and puts lost device code back.
//! All of fatbundle's writing is done by this crate.
//!
//! ```
//! use fatbundle_bundler::Pack;
//!
//! # let folder = tempfile::tempdir()?;
//! # let output = folder.path().join("fat.o");
//! let mut pack = Pack::default();
//! pack.host = Some("../testdata/host/x86_64.o".into());
//! pack.add_image("sycl-spir64-unknown-unknown", "../testdata/images/add.spv");
//! let report = pack.write(&output)?;
//!
//! assert!(report.warnings.is_empty());
//! assert_eq!(fatbundle_unbundler::Inventory::open(&output)?.entries().count(), 1);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! What the examples show keeps working. All else may change in any release.

pub mod archiver;
mod companion;
pub mod disassemble;
pub mod edit;
pub mod extract;
mod finish;
pub mod library;
mod linked;
pub mod output;
mod pack;
mod program;
pub mod repair;
pub mod replace;
pub mod restore;
pub mod split;
pub mod thin;
pub mod wrap;

pub use fatbundle_format::{Error, ErrorKind, Name, Result};
pub use fatbundle_unbundler::Finding;
pub use pack::{Pack, PackFormat, PackReport};
pub use repair::Repair;
