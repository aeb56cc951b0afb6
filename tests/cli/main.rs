//! The tests that are better written in Rust: on JSON, with a second reader, or on generated cases.
//!
//! The others are the scripts in the folders beside this file. All need only a C compiler and its
//! binutils.
#![cfg(unix)]

mod archiver;
mod changing;
mod damage;
mod packing;
mod properties;
mod reading;
mod repairing;
mod scratch;
mod verifying;
