//! The laws of `docs/architecture.md`, on generated files, folders and packages.
//!
//! The cases are seeded, so every run has the same ones. The fatbins are written, read and judged
//! by code of this folder, which shares nothing with the product.
#![cfg(target_os = "linux")]

mod agreement;
mod container_images;
mod driver;
mod edits;
mod fatbin;
mod hollowing;
mod layered_stores;
mod packages;
mod removals;
mod repairs;
mod splits;
mod stores;
mod tool;
mod trees;
mod verdicts;
mod wheels;
mod writes;
