//! Finds, extracts, verifies and compares the device code in objects, libraries and programs.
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
//! What the documentation hides serves the other fatbundle crates, and may change in any release.

mod extract;
mod file_names;
mod inventory;
mod selection;
mod side_files;

#[doc(hidden)]
pub mod diff;
#[doc(hidden)]
pub mod disassemble;
#[doc(hidden)]
pub mod examine;
#[doc(hidden)]
pub mod input;
#[doc(hidden)]
pub mod manifest;
#[doc(hidden)]
pub mod output;
#[doc(hidden)]
pub mod parallel;
#[doc(hidden)]
pub mod progress;
#[doc(hidden)]
pub mod response;
#[doc(hidden)]
pub mod rewrite;
#[doc(hidden)]
pub mod size;
#[doc(hidden)]
pub mod system;
#[doc(hidden)]
pub mod text;
#[doc(hidden)]
pub mod verify;

pub use extract::{Extracted, Extraction};
pub use fatbundle_format::{Error, ErrorKind, Image, Kind, Name, Result};
#[doc(hidden)]
pub use file_names::{FileNames, safe_part};
pub use inventory::{Entry, Inventory};
#[doc(hidden)]
pub use inventory::{Unit, read_archive};
pub use selection::Selection;
#[doc(hidden)]
pub use selection::target_matches;
#[doc(hidden)]
pub use side_files::SIDECAR_ENDINGS;
pub use verify::{Checks, Finding, Severity, verify_link};
