//! Finds, verifies and compares the device code in objects, libraries, programs and packages.
//! This crate writes no file.
//!
//! ```
//! use fatbundle_unbundler::{Checks, Inventory};
//!
//! let inventory = Inventory::open("../testdata/sycl/libscale.a")?;
//! for entry in inventory.entries() {
//!     println!("{:?} has {} bytes for {}", entry.member(), entry.image().data().len(), entry.image().target());
//! }
//!
//! let findings = Checks::default().verify("../testdata/sycl/lost")?;
//! assert_eq!(findings[0].code, "kernel-missing");
//! # Ok::<(), fatbundle_unbundler::Error>(())
//! ```
//!
//! What the examples show keeps working. All else may change in any release.

pub mod companions;
pub mod context;
pub mod digest;
pub mod doctor;
pub mod files;
pub mod finding;
mod glob;
pub mod gpus;
pub mod io;
pub mod kernels;
pub mod link;
pub mod manifest;
pub mod model;
mod open;
pub mod package;
pub mod profile;
pub mod records;
pub mod report;
pub mod runtime;
mod side_files;
pub mod stores;
pub mod verify;
pub mod wording;

pub use context::Context;
pub use fatbundle_format::{Error, ErrorKind, Image, Kind, Name, Result};
pub use finding::{Finding, Severity};
pub use gpus::{Answer, GpuSupport, ModuleCounts};
pub use model::{Entry, Inventory, Selection};
pub use verify::Checks;
