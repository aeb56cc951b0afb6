//! Checks against real compilers, linkers and runtimes.
//!
//! A plain `cargo test` reports these as ignored. `cargo xtask test-toolchains` installs the tools and runs them, and
//! there a missing tool is a failure.

#[path = "../common/mod.rs"]
mod common;

mod adoption;
mod archiver;
mod packing;
mod repairing;
mod shipped;
mod stand_ins;
mod vendors;
mod verifying;

const FIXTURES: &str = ". \"$T/../tests/toolchains/fixtures.sh\"\n";

#[track_caller]
fn run(script: &str) -> common::Scratch {
    common::run(&format!("{FIXTURES}{script}"))
}
