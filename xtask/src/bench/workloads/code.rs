//! Inputs whose payloads are slices of LLVM's own machine code, which compresses as device code
//! does.

use std::fs;

use anyhow::{Context, Result};
use memchr::memmem;

use super::Folder;

/// One of the two targets that each member of a library has code for.
pub const MEMBER_TARGET: &str = "openmp-amdgcn-amd-amdhsa--gfx90a";
const OTHER_MEMBER_TARGET: &str = "openmp-amdgcn-amd-amdhsa--gfx1100";
const HOST: &str = "host-x86_64-unknown-linux-gnu";

/// The peers know only real processors.
const PROCESSORS: [&str; 8] = ["900", "902", "904", "906", "908", "909", "90a", "90c"];

/// The real bundler takes too long for more bytes than this.
const MOST_FOR_REAL_BUNDLER: usize = 1 << 28;

/// The size of each piece of code in a member.
const PIECE_SIZE: usize = 16 << 10;

/// So many pieces at the start of LLVM's library are passed over, as they are tables.
const SKIPPED_PIECES: usize = 1024;

/// In the template of the members, this stands for each member's number.
const NUMBER_MARK: &[u8] = b"XXXXX";

/// Returns the target id of the image with this `number`.
pub fn target(number: usize) -> String {
    let processor = match PROCESSORS.get(number) {
        Some(real) => real.to_string(),
        None => (10_000 + number).to_string(),
    };
    format!("openmp-amdgcn-amd-amdhsa--gfx{processor}")
}

fn machine_code() -> Result<Vec<u8>> {
    let mut code = fs::read("/usr/lib/x86_64-linux-gnu/libLLVM.so.22.1")?;
    code.extend(fs::read("/usr/lib/x86_64-linux-gnu/libLLVM.so.19.1")?);
    // Intel's bundler parses whatever starts as ELF does, so the first page is left out.
    Ok(code.split_off(4096))
}

/// Returns `len` bytes from `start` on. Where the code runs out it starts over, which is further
/// back than zstd looks.
fn slice(code: &[u8], start: usize, len: usize) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(len);
    while bytes.len() < len {
        let rest = &code[(start + bytes.len()) % code.len()..];
        bytes.extend_from_slice(&rest[..rest.len().min(len - bytes.len())]);
    }
    bytes
}

/// Writes `count` images of `size` bytes, the fat object `fat.o`, and the compressed bundle
/// `packed`.
pub fn images(folder: &Folder, count: usize, size: usize) -> Result<()> {
    let code = machine_code()?;
    let mut arguments = format!("-targets={HOST} -input=host.o\n");
    for number in 0..count {
        folder.write(&format!("d{number}"), slice(&code, number * size, size))?;
        arguments += &format!("-targets={} -input=d{number}\n", target(number));
    }
    folder.write("images.rsp", arguments)?;

    // The real tool writes what is read, except where the workload is too large for it.
    let bundler = if count <= PROCESSORS.len() && count * size <= MOST_FOR_REAL_BUNDLER {
        "clang-offload-bundler-19"
    } else {
        "$FATBUNDLE clang-offload-bundler"
    };
    folder.run(&format!(
        "clang-22 -O2 -c $SRC/host.c
        {bundler} -type=o @images.rsp -output=fat.o
        {bundler} -type=bc -compress @images.rsp -output=packed"
    ))
}

/// Writes `count` fat objects, and their archive `lib.a`.
pub fn library(folder: &Folder, count: usize) -> Result<()> {
    folder.run(&format!(
        r#"part() {{
            printf '.globl fn_XXXXX\nfn_XXXXX: .fill {PIECE_SIZE},1,%d\n' $1 |
                llvm-mc-22 -filetype=obj "${{@:2}}" -o $1.part
        }}
        part 160 -triple=x86_64-linux-gnu
        part 161 -triple=amdgcn-amd-amdhsa -mcpu=gfx90a
        part 162 -triple=amdgcn-amd-amdhsa -mcpu=gfx1100
        clang-offload-bundler-22 -type=o -targets={HOST},{MEMBER_TARGET},{OTHER_MEMBER_TARGET} \
            -input=160.part -input=161.part -input=162.part -output=template"#
    ))?;
    archive_members(folder, count, &[160, 161, 162])
}

/// Writes the archive `lib.a` of `count` objects with relocatable CUDA code, and a script `nvcc`.
///
/// The compiler's time is left out: the real one links once, and the script hands out its output.
pub fn relocatable(folder: &Folder, count: usize) -> Result<()> {
    let source = format!(
        r#"__global__ void fill_XXXXX(int *p) {{ *p = 3 * *p + 1; }}
        void run_XXXXX(int *p) {{ fill_XXXXX<<<1, 1>>>(p); }}
        asm(".text\n.fill {PIECE_SIZE},1,160\n.fill {PIECE_SIZE},1,161");"#
    );
    let record = "#!/bin/bash\n$CUDA/bin/nvcc \"$@\" && cp \"${@: -1}\" linked.o\n";
    let replay = "#!/bin/sh\nshift $(($# - 1))\nexec cp linked.o \"$1\"\n";
    folder.write("mXXXXX.cu", source)?;
    folder.write("record", record)?;
    folder.write("nvcc", replay)?;

    let flags = "export NVCC_PREPEND_FLAGS=\"-ccbin g++ -I$CUDA/targets/x86_64-linux/include\"";
    folder.run(&format!(
        "{flags}
        $CUDA/bin/nvcc -rdc=true -c -gencode arch=compute_90,code=sm_90 --no-compress \
            mXXXXX.cu -o template"
    ))?;
    archive_members(folder, count, &[160, 161])?;
    folder.run(&format!(
        "{flags}
        chmod +x record nvcc
        $FATBUNDLE repair lib.a --compiler ./record -o done.a > stdout"
    ))
}

/// Archives `count` copies of the object `template`. Each gets its number in place of the mark, and
/// other code in place of the run of each byte in `fillings`.
fn archive_members(folder: &Folder, count: usize, fillings: &[u8]) -> Result<()> {
    let template = folder.read("template")?;
    let marks: Vec<usize> = memmem::find_iter(&template, NUMBER_MARK).collect();
    let mut places = Vec::new();
    for &byte in fillings {
        let place = memmem::find(&template, &[byte; PIECE_SIZE]);
        places.push(place.context("the template lacks a part")?);
    }

    let code = machine_code()?;
    let mut next_piece = SKIPPED_PIECES;
    let mut names = String::new();
    for number in 0..count {
        let digits = format!("{number:05}");
        let mut member = template.clone();
        for &mark in &marks {
            member[mark..][..NUMBER_MARK.len()].copy_from_slice(digits.as_bytes());
        }
        for &place in &places {
            let piece = slice(&code, next_piece * PIECE_SIZE, PIECE_SIZE);
            member[place..][..PIECE_SIZE].copy_from_slice(&piece);
            next_piece += 1;
        }
        folder.write(&format!("m{digits}.o"), member)?;
        names += &format!("m{digits}.o\n");
    }

    folder.write("members.rsp", names)?;
    folder.run("llvm-ar-22 rcsD lib.a @members.rsp")
}
