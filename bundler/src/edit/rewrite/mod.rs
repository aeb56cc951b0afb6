//! Edits the files of a folder or package, and writes all of the result or nothing.
//!
//! The `stager` gives each file to the caller and packs what comes back, on several threads. The
//! `collector` takes the results in order, and writes each package when the walk has left it.

mod collector;
mod request;
mod run;
mod stager;

pub use self::request::{Rewrite, Rewritten, Sizes};
