//! The binary, run as a user runs it, on the files in `testdata/`. These need only a C compiler and its binutils.

#[path = "../common/mod.rs"]
mod common;

mod archiver;
mod changing;
mod crafted;
mod damage;
mod mic;
mod packing;
mod properties;
mod reading;
mod repairing;
mod safety;
mod stand_ins;
mod usage;
mod verifying;
