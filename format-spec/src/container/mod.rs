//! The containers that hold device images. A new format is a module here, and a line in `registry`.

pub mod attributes;
pub mod bundle;
pub mod bundle_sections;
pub mod compressed;
pub mod cuda;
pub mod hidden;
pub mod mic;
pub mod offload;
mod offload_order;
mod registry;
pub mod sycl;
pub mod sycl_object;
pub mod text;
mod types;
pub mod whole;

pub use self::attributes::Attributes;
pub use self::registry::{decode_all, scan, signature};
pub use self::types::{Compression, Container, Contents, Format, Hidden, Image, Options, Signature};
