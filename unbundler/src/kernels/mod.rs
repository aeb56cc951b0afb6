//! A row for each kernel and target, with what the kernel costs.
//!
//! ```
//! use fatbundle_unbundler::kernels::Kernels;
//! use fatbundle_unbundler::{Inventory, Selection};
//!
//! let mut selection = Selection::default();
//! selection.kernels = vec!["shift".into()];
//! let kernels = Kernels::of(&Inventory::open("../testdata/cuda/cuda.o")?, &selection)?;
//! let kernel = &kernels.rows[0];
//! assert_eq!((kernel.demangled(), kernel.device()), ("shift(int*, int)", "sm_80"));
//! assert_eq!(kernel.figures().registers, Some(8));
//! # Ok::<(), fatbundle_unbundler::Error>(())
//! ```

pub mod device_code;
pub mod disassemble;
pub mod names;
pub mod pattern;
mod rows;
pub mod spirv_text;

pub use fatbundle_format::kernels::{Argument, Figures};

pub use self::rows::{Kernel, Kernels};
