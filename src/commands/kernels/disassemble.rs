//! The code of one kernel as text.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs;
use std::path::Path;

use fatbundle_format::host::Object;
use fatbundle_format::image::ptx;
use fatbundle_format::{Error, FilePath, Image, Kind, Name, Region, Result, kernels};
use fatbundle_unbundler::kernels::spirv_text::Listing;
use fatbundle_unbundler::kernels::{Kernel, names};

use super::tools::{LLVM_OBJDUMP, NVDISASM, OCLOC};
use crate::console::{self, DIM, Status};
use crate::process::CONTEXT;

/// `rows` must all be one kernel, for any number of targets.
pub fn print(rows: &[(FilePath, Kernel)]) -> Result<Status> {
    let names = BTreeSet::from_iter(rows.iter().map(|(_, kernel)| kernel.demangled()));
    if names.len() > 1 {
        let shown = Name::list(names.iter().map(|name| names::shortened(name, 120)));
        return Err(
            Error::refused(format!("{} kernels match: {shown}", names.len()))
                .hint("choose one with --kernel"),
        );
    }
    let (mut status, mut reported) = (Status::Done, BTreeSet::new());
    for (path, kernel) in rows {
        match text(kernel) {
            Ok((comment, text)) => {
                let place = format!(
                    "{} for {}, image {} of {}",
                    kernel.demangled(),
                    kernel.device(),
                    kernel.index(),
                    path
                );
                let lines = text
                    .trim_ascii_end()
                    .split(|&byte| byte == b'\n')
                    .map(|line| {
                        let cells = line
                            .trim_ascii_end()
                            .split(|&byte| byte == b'\t')
                            .map(|cell| Name::from(cell).to_string());
                        Vec::from_iter(cells).join("\t") + "\n"
                    });
                console::print(&format!(
                    "{DIM}{comment} {}{DIM:#}\n{}\n",
                    Name::from(place),
                    String::from_iter(lines)
                ))?;
            }
            Err(error) if reported.insert(error.to_string()) => {
                status = console::report(&error.in_file(path))
            }
            Err(_) => {}
        }
        CONTEXT.check()?;
    }
    Ok(status)
}

/// With what starts a comment in it.
fn text(kernel: &Kernel) -> Result<(&'static str, Vec<u8>)> {
    let (kind, bytes) = (kernel.image().kind()?, kernel.image().data().to_vec()?);
    let image = Region::from(bytes.clone());
    match kind {
        Kind::Spirv => return Ok((";", Listing::of(&image)?.text(kernel.name())?.into())),
        Kind::Ptx => {
            let entry = ptx::entries(&image, &bytes)?
                .into_iter()
                .find(|entry| entry.name == *kernel.name());
            return Ok((
                "//",
                entry.map(|entry| entry.lines.to_vec()).unwrap_or_default(),
            ));
        }
        _ => {}
    }
    let (_guard, failed) = (CONTEXT.guard(), |error| {
        Error::io("write a temporary file", &error)
    });
    let folder = tempfile::Builder::new()
        .prefix("fatbundle-")
        .tempdir()
        .map_err(failed)?;
    let file = folder.path().join(format!("image.{}", kind.extension()));
    fs::write(&file, bytes).map_err(failed)?;
    let text = match kind {
        Kind::Cubin => {
            let number = kernels::symbol_number(&image, kernel.name())?
                .unwrap_or_default()
                .to_string();
            NVDISASM.run(
                &[
                    "--print-code".into(),
                    "--cuda-function-index".into(),
                    number.into(),
                    file.into(),
                ],
                Some,
            )
        }
        Kind::AmdCodeObject | Kind::Elf => {
            let symbol = format!("--disassemble-symbols={}", kernel.name().text());
            // A release that is older than the GPU prints no instruction, or only words of data.
            LLVM_OBJDUMP.run(&[symbol.into(), file.into()], |text| {
                let code = &text[text.windows(3).position(|window| window == b">:\n")? + 3..];
                let first = code
                    .split(|&byte| byte == b'\n')
                    .find(|line| line.starts_with(b"\t") || line.starts_with(b" "))?;
                (!first.trim_ascii().starts_with(b".long")).then(|| code.to_vec())
            })
        }
        Kind::Zebin | Kind::IntelGpuLegacy => {
            with_ocloc(kernel.name(), &image, &file, &folder.path().join("dump"))
        }
        _ => {
            let hint = if kind == Kind::LlvmBitcode {
                "`fatbundle extract` writes it, for llvm-dis"
            } else {
                "`fatbundle extract` writes it"
            };
            Err(Error::unsupported(format!(
                "an image of the kind {} is not disassembled",
                kind.name()
            ))
            .hint(hint))
        }
    };
    Ok(("//", text?))
}

fn with_ocloc(kernel: &Name, image: &Region, file: &Path, dump: &Path) -> Result<Vec<u8>> {
    // It names a file after each kernel and section.
    let sections = Object::parse(image)?
        .into_iter()
        .flat_map(|object| object.sections)
        .map(|section| section.name);
    let mut names = Image::new("", image.clone())
        .kernels()?
        .into_iter()
        .chain(sections);
    if let Some(name) = names.find(|name| name.iter().any(|byte| b"/\\:".contains(byte))) {
        return Err(Error::refused(format!(
            "ocloc would take the name {name} in this image for a path"
        )));
    }
    let arguments: [OsString; 5] = [
        "disasm".into(),
        "-file".into(),
        file.into(),
        "-dump".into(),
        dump.into(),
    ];
    let outputs = [
        format!("{}_KernelHeap.asm", kernel.text()),
        format!(".text.{}.asm", kernel.text()),
    ];
    OCLOC.run(&arguments, |_| {
        outputs
            .iter()
            .find_map(|name| fs::read(dump.join(name)).ok())
    })
}
