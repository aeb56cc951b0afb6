//! The inputs of the benchmark. Payloads are slices of LLVM's own machine code, which compresses as device code does.

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result};
use xtask::{run, toolchain_shell};

const HOST: &str = "host-x86_64-unknown-linux-gnu";
pub const MEMBER_TARGET: &str = "openmp-amdgcn-amd-amdhsa--gfx90a";
const MEMBER_CODE: usize = 16 << 10;

#[derive(Clone, Copy, PartialEq)]
pub enum Workload {
    /// An object and this many images of this size, packed by `$BUNDLE`.
    Images(usize, usize),
    /// This many fat objects, and their archive.
    Library(usize),
    /// The libraries that `cargo xtask toolchains` has installed.
    Shipped,
}

pub fn target(number: usize) -> String {
    // The peers know only real processors.
    let real = ["900", "902", "904", "906", "908", "909", "90a", "90c"].get(number);
    format!("openmp-amdgcn-amd-amdhsa--gfx{}", real.map_or((10_000 + number).to_string(), |name| name.to_string()))
}

fn machine_code() -> Result<Vec<u8>> {
    let libraries = ["22.1", "19.1"].map(|version| fs::read(format!("/usr/lib/x86_64-linux-gnu/libLLVM.so.{version}")));
    // Intel's bundler parses whatever starts as ELF does, so the header is left out.
    Ok(libraries.into_iter().collect::<Result<Vec<_>, _>>()?.concat().split_off(4096))
}

/// `len` bytes from `start` on. Each time the code runs out it starts over, changed so that nothing repeats.
fn slice(code: &[u8], start: usize, len: usize) -> Vec<u8> {
    (start..start + len).map(|at| code[at % code.len()] ^ (at / code.len()) as u8).collect()
}

impl Workload {
    pub fn write(self, folder: &Path) -> Result<()> {
        match self {
            Self::Shipped => Ok(()),
            Self::Images(count, size) => {
                let code = machine_code()?;
                (0..count).try_for_each(|number| {
                    fs::write(folder.join(format!("d{number}")), slice(&code, number * size, size))
                })?;
                let arguments = (0..count).map(|number| format!("-targets={} -input=d{number}\n", target(number)));
                fs::write(
                    folder.join("images.rsp"),
                    format!("-targets={HOST} -input=host.o\n{}", arguments.collect::<String>()),
                )?;
                // The real tool writes what is read, except where the workload is too large for it.
                let bundler = if count * size <= 1 << 28 && count <= 8 {
                    "clang-offload-bundler-19"
                } else {
                    "$FATBUNDLE clang-offload-bundler"
                };
                let script = format!(
                    "clang-22 -O2 -c $SRC/host.c; {bundler} -type=o @images.rsp -output=fat.o; {bundler} -type=bc -compress @images.rsp -output=packed"
                );
                run(toolchain_shell(folder, &script).env("FATBUNDLE", super::program()))
            }
            Self::Library(count) => library(folder, count),
        }
    }
}

/// One object is bundled by the real tool; the members are copies with other code and another symbol.
fn library(folder: &Path, count: usize) -> Result<()> {
    let script = format!(
        r#"part() {{ printf '.globl fn_XXXXX\nfn_XXXXX: .fill {MEMBER_CODE},1,%d\n' $1 | llvm-mc-22 -filetype=obj "${{@:2}}" -o $1.part; }}
        part 160 -triple=x86_64-linux-gnu; part 161 -triple=amdgcn-amd-amdhsa -mcpu=gfx90a; part 162 -triple=amdgcn-amd-amdhsa -mcpu=gfx1100
        clang-offload-bundler-22 -type=o -targets={HOST},{MEMBER_TARGET},openmp-amdgcn-amd-amdhsa--gfx1100 \
            -input=160.part -input=161.part -input=162.part -output=template"#
    );
    run(&mut toolchain_shell(folder, &script))?;
    let (template, code) = (fs::read(folder.join("template"))?, machine_code()?);
    let places =
        |pattern: &[u8]| (0..template.len()).filter(|&at| template[at..].starts_with(pattern)).collect::<Vec<_>>();
    let slots = (160..163)
        .map(|byte| places(&[byte; MEMBER_CODE]).first().copied().context("the template lacks a part"))
        .collect::<Result<Vec<_>>>()?;
    let (symbols, mut names) = (places(b"fn_XXXXX"), File::create(folder.join("members.rsp"))?);
    for number in 0..count {
        let mut member = template.clone();
        symbols.iter().for_each(|&at| member[at + 3..at + 8].copy_from_slice(format!("{number:05}").as_bytes()));
        for (part, &at) in slots.iter().enumerate() {
            member[at..at + MEMBER_CODE].copy_from_slice(&slice(
                &code,
                (1024 + 3 * number + part) * MEMBER_CODE,
                MEMBER_CODE,
            ));
        }
        fs::write(folder.join(format!("m{number:05}.o")), member)?;
        writeln!(names, "m{number:05}.o")?;
    }
    run(&mut toolchain_shell(folder, "llvm-ar-22 rcsD lib.a @members.rsp"))
}
