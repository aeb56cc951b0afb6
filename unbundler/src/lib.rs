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

#[doc(hidden)]
pub mod extract;
#[doc(hidden)]
pub mod finding;
#[doc(hidden)]
pub mod gpus;
#[doc(hidden)]
pub mod io;
pub mod kernels;
#[doc(hidden)]
pub mod link;
#[doc(hidden)]
pub mod package;
#[doc(hidden)]
pub mod report;
#[doc(hidden)]
pub mod rewrite;
#[doc(hidden)]
pub mod runtime;
#[doc(hidden)]
pub mod survey;
#[doc(hidden)]
pub mod tree;
#[doc(hidden)]
pub mod verify;

pub use extract::{Extracted, Extraction};
pub use fatbundle_format::{Error, ErrorKind, Image, Kind, Name, Result};
pub use finding::{Finding, Severity};
pub use gpus::{Answer, GpuSupport, ModuleCounts};
pub use io::context::Context;
pub use tree::{Entry, Inventory, Selection};
pub use verify::{Checks, verify_link};
