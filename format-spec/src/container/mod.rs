//! The containers that hold device images. A new format is a module here, and a line in `registry`.

mod adaptive_cpp;
mod aks2;
pub mod attributes;
mod bare;
pub mod bundle;
pub mod bundle_sections;
pub mod compressed;
pub mod cuda;
mod early;
pub mod embedded;
mod gcc;
pub mod hidden;
mod image;
pub mod kpack;
mod lto;
pub mod mic;
mod note;
pub mod offload;
mod options;
mod registry;
mod scan;
pub mod sycl;
pub mod sycl_names;
pub mod sycl_object;
mod syclbin;
pub mod text;
mod types;
pub mod whole;
pub mod withheld;

pub use self::attributes::Attributes;
pub use self::gcc::{GCC_KERNEL_TABLE, GCC_TARGET};
pub use self::image::Image;
pub use self::options::{Compression, Options};
pub use self::registry::{decode_all, signature};
pub use self::scan::scan;
pub use self::types::{Candidate, Container, Contents, Format, Hidden, Signature};
