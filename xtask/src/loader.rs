//! Builds the loader that `split` puts into hosts, from the C source in `format-spec/loader/`.
//!
//! The results are checked in, so that neither building nor running fatbundle needs a cross compiler.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};
use xtask::{repository, run};

const SOURCES: [&str; 4] = ["start.c", "companions.c", "modules.c", "wrappers.c"];

const FLAGS: &str = "\
    -std=gnu11 -D_GNU_SOURCE -Os -Wall -Wextra -Wconversion -Wshadow -Werror -ffreestanding -fPIE \
    -fno-stack-protector -fstack-clash-protection -fno-asynchronous-unwind-tables -fno-unwind-tables \
    -mgeneral-regs-only -nostdlib -static -Wl,--build-id=none,--no-warn-rwx-segments -T loader.ld";

/// A processor that the loader is built for.
struct Machine {
    name: &'static str,
    /// The options that give its code the landing pads which a hardened host asks for, and let it
    /// run at any address.
    flags: &'static str,
}

const MACHINES: [Machine; 2] = [
    Machine {
        name: "x86_64",
        flags: "-fcf-protection=full",
    },
    Machine {
        name: "aarch64",
        flags: "-mbranch-protection=bti -mcmodel=tiny",
    },
];

fn source_folder() -> PathBuf {
    repository().join("format-spec/loader")
}

fn stored_path(machine: &Machine) -> PathBuf {
    source_folder().join(format!("{}.bin", machine.name))
}

fn build(machine: &Machine, scratch: &Path) -> Result<Vec<u8>> {
    let linked = scratch.join("loader.elf");
    run(Command::new(format!("{}-linux-gnu-gcc-12", machine.name))
        .current_dir(source_folder())
        .args(FLAGS.split_whitespace())
        .args(machine.flags.split_whitespace())
        .args(SOURCES)
        .arg("-o")
        .arg(&linked))?;

    let bare = scratch.join("loader.bin");
    run(Command::new(format!("{}-linux-gnu-objcopy", machine.name))
        .args(["-O", "binary", "-j", ".loader"])
        .arg(&linked)
        .arg(&bare))?;
    Ok(fs::read(bare)?)
}

/// Writes the loader for each processor.
pub fn rebuild() -> Result<()> {
    let scratch = tempfile::tempdir()?;
    for machine in &MACHINES {
        fs::write(stored_path(machine), build(machine, scratch.path())?)?;
    }
    Ok(())
}

/// Fails unless the loaders that are checked in are what the source gives.
pub fn check() -> Result<()> {
    let scratch = tempfile::tempdir()?;
    for machine in &MACHINES {
        let path = stored_path(machine);
        ensure!(
            fs::read(&path)? == build(machine, scratch.path())?,
            "{} differs from its source; run `cargo xtask loader`",
            path.display()
        );
    }
    Ok(())
}
