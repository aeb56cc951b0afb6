//! GPUs and drivers as people name them.
//!
//! `pasted` takes the names out of what a tool has printed. Each name is then read as an
//! architecture, or else as a product.

mod architectures;
mod driver;
mod known;
mod parser;
mod pasted;
mod products;
mod spelling;
#[cfg(test)]
mod tests;

pub use self::driver::{CudaDriver, parse_driver};
pub use self::known::{all_known, describe, usual, with_products};
