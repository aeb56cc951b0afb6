//! Files in and out, and the context that all work runs in.

mod attributes;
pub mod context;
mod executor;
pub mod file_names;
pub mod input;
pub mod output;
pub mod paths;
pub mod response;
pub mod system;
pub mod text;
