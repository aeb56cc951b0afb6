//! Edits the files of a folder or package, and writes all of the result or nothing.
//!
//! The `stager` gives each file to the caller and packs what comes back, on several threads. The
//! `collector` takes the results in order, and writes each package when the walk has left it.
//! `walk` joins the two, and uses them for each layer of a container image too.

mod collector;
mod request;
mod run;
mod stager;
mod walk;

pub use self::request::{Note, Rewrite, Rewritten, Sizes};
