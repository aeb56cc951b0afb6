//! Inputs whose payloads are slices of LLVM's own machine code, which compresses as device code does.

use std::fs;

use anyhow::{Context, Result};
use memchr::memmem;

use super::shell::Folder;

const HOST: &str = "host-x86_64-unknown-linux-gnu";
pub const MEMBER_TARGET: &str = "openmp-amdgcn-amd-amdhsa--gfx90a";
const MEMBER_CODE: usize = 16 << 10;

pub fn target(number: usize) -> String {
    // The peers know only real processors.
    let real = ["900", "902", "904", "906", "908", "909", "90a", "90c"].get(number);
    format!(
        "openmp-amdgcn-amd-amdhsa--gfx{}",
        real.map_or((10_000 + number).to_string(), |name| name.to_string())
    )
}

fn machine_code() -> Result<Vec<u8>> {
    let libraries = ["22.1", "19.1"]
        .map(|version| fs::read(format!("/usr/lib/x86_64-linux-gnu/libLLVM.so.{version}")));
    // Intel's bundler parses whatever starts as ELF does, so the header is left out.
    Ok(libraries
        .into_iter()
        .collect::<Result<Vec<_>, _>>()?
        .concat()
        .split_off(4096))
}

/// `len` bytes from `start` on. Where the code runs out it starts over, which is further back than zstd looks.
fn slice(code: &[u8], start: usize, len: usize) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(len);
    while bytes.len() < len {
        let rest = &code[(start + bytes.len()) % code.len()..];
        bytes.extend_from_slice(&rest[..rest.len().min(len - bytes.len())]);
    }
    bytes
}

pub fn images(folder: &Folder, count: usize, size: usize) -> Result<()> {
    let code = machine_code()?;
    (0..count).try_for_each(|number| {
        folder.write(&format!("d{number}"), slice(&code, number * size, size))
    })?;
    let arguments = String::from_iter(
        (0..count).map(|number| format!("-targets={} -input=d{number}\n", target(number))),
    );
    folder.write(
        "images.rsp",
        format!("-targets={HOST} -input=host.o\n{arguments}"),
    )?;
    // The real tool writes what is read, except where the workload is too large for it.
    let is_small = count * size <= 1 << 28 && count <= 8;
    let bundler = if is_small {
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

/// Archives copies of the object `template`, each with its number for `XXXXX` and other code for each run of a byte.
fn members(folder: &Folder, count: usize, fillings: &[u8]) -> Result<()> {
    let (template, code, mut names) = (folder.read("template")?, machine_code()?, String::new());
    let slot = |&byte: &u8| {
        memmem::find(&template, &[byte; MEMBER_CODE]).context("the template lacks a part")
    };
    let slots = fillings.iter().map(slot).collect::<Result<Vec<_>>>()?;
    let marks = Vec::from_iter(memmem::find_iter(&template, b"XXXXX"));
    for number in 0..count {
        let mut member = template.clone();
        marks
            .iter()
            .for_each(|&at| member[at..at + 5].copy_from_slice(format!("{number:05}").as_bytes()));
        for (part, &at) in slots.iter().enumerate() {
            let start = (1024 + slots.len() * number + part) * MEMBER_CODE;
            member[at..at + MEMBER_CODE].copy_from_slice(&slice(&code, start, MEMBER_CODE));
        }
        folder.write(&format!("m{number:05}.o"), member)?;
        names += &format!("m{number:05}.o\n");
    }
    folder.write("members.rsp", names)?;
    folder.run("llvm-ar-22 rcsD lib.a @members.rsp")
}

pub fn library(folder: &Folder, count: usize) -> Result<()> {
    folder.run(&format!(
        r#"part() {{
            printf '.globl fn_XXXXX\nfn_XXXXX: .fill {MEMBER_CODE},1,%d\n' $1 |
                llvm-mc-22 -filetype=obj "${{@:2}}" -o $1.part
        }}
        part 160 -triple=x86_64-linux-gnu
        part 161 -triple=amdgcn-amd-amdhsa -mcpu=gfx90a
        part 162 -triple=amdgcn-amd-amdhsa -mcpu=gfx1100
        clang-offload-bundler-22 -type=o -targets={HOST},{MEMBER_TARGET},openmp-amdgcn-amd-amdhsa--gfx1100 \
            -input=160.part -input=161.part -input=162.part -output=template"#
    ))?;
    members(folder, count, &[160, 161, 162])
}

pub fn relocatable(folder: &Folder, count: usize) -> Result<()> {
    let source = format!(
        r#"__global__ void fill_XXXXX(int *p) {{ *p = 3 * *p + 1; }}
        void run_XXXXX(int *p) {{ fill_XXXXX<<<1, 1>>>(p); }}
        asm(".text\n.fill {MEMBER_CODE},1,160\n.fill {MEMBER_CODE},1,161");"#
    );
    folder.write("mXXXXX.cu", source)?;
    // The compiler's time is left out: the real one links once, and then a script hands out its output.
    folder.write(
        "record",
        "#!/bin/bash\n$CUDA/bin/nvcc \"$@\" && cp \"${@: -1}\" linked.o\n",
    )?;
    folder.write(
        "nvcc",
        "#!/bin/sh\nshift $(($# - 1))\nexec cp linked.o \"$1\"\n",
    )?;
    let flags = "export NVCC_PREPEND_FLAGS=\"-ccbin g++ -I$CUDA/targets/x86_64-linux/include\"";
    folder.run(&format!(
        "{flags}; $CUDA/bin/nvcc -rdc=true -c -gencode arch=compute_90,code=sm_90 --no-compress mXXXXX.cu -o template"
    ))?;
    members(folder, count, &[160, 161])?;
    folder
        .run(&format!("{flags}; chmod +x record nvcc; $FATBUNDLE repair lib.a --compiler ./record -o done.a > stdout"))
}
