//! Inputs from the corpus.

use std::fs::File;
use std::io::Write;

use anyhow::{Context, Result};
use memchr::memmem;

use super::shell::Folder;
use crate::corpus::PACKAGES;

fn link(folder: &Folder, package: &str, pattern: &str, name: &str) -> Result<Vec<u8>> {
    let package = PACKAGES
        .iter()
        .find(|known| known.name == package)
        .context("no such package")?
        .fetch()?;
    xtask::run(
        folder
            .shell(&format!("ln -s \"$PACKAGE\"/{pattern} {name}"))
            .env("PACKAGE", package),
    )?;
    folder.read(name)
}

fn number(bytes: &[u8], at: usize, width: usize) -> usize {
    bytes[at..at + width]
        .iter()
        .rev()
        .fold(0, |number, &byte| number << 8 | usize::from(byte))
}

/// Also writes the zstd frames of its images, dealt into one file for each core.
pub fn cusolver(folder: &Folder) -> Result<()> {
    let library = link(
        folder,
        "cusolver",
        "unpacked/nvidia/*/lib/libcusolver.so.12",
        "library.so",
    )?;
    let mut frames = Vec::new();
    for fatbin in memmem::find_iter(&library, b"\x50\xed\x55\xba\x01\0\x10\0") {
        let (mut entry, end) = (fatbin + 16, fatbin + 16 + number(&library, fatbin + 8, 8));
        while entry < end {
            let image = entry + number(&library, entry + 4, 4);
            frames.push(&library[image..image + number(&library, entry + 16, 4)]);
            entry = image + number(&library, entry + 8, 8);
        }
    }
    frames.retain(|frame| !frame.is_empty());
    frames.sort_by_key(|frame| frame.len());
    let cores = std::thread::available_parallelism()?.get();
    for core in 0..cores {
        folder.write(
            &format!("{core}.zst"),
            Vec::from_iter(frames.iter().copied().skip(core).step_by(cores)).concat(),
        )?;
    }
    folder.run(&format!(
        "cuobjdump -lelf library.so > cubins
        cuobjdump -res-usage library.so | grep -c '^ Function ' > kernels
        [ $($FATBUNDLE list --json library.so | jq '[.files[0].images[] | select(.compressed)] | length') = {} ]",
        frames.len()
    ))
}

/// Compressing that much would take minutes, so the entries are copied as stored, with a digit for a name's first letter.
pub fn wheel(folder: &Folder, package: &str, copies: usize) -> Result<()> {
    if copies == 1 {
        return link(folder, package, "*.whl", "package.whl").map(drop);
    }
    let mut zip = link(folder, package, "*.whl", "original")?;
    let mut end =
        zip.split_off(memmem::rfind(&zip, b"PK\x05\x06").context("the wheel has no directory")?);
    let records = zip.split_off(number(&end, 16, 4));
    let (mut output, mut directory) =
        (File::create(folder.path().join("package.whl"))?, Vec::new());
    for copy in 0..copies {
        let mut at = 0;
        while at < records.len() {
            let len = 46
                + [28, 30, 32]
                    .iter()
                    .map(|field| number(&records, at + field, 2))
                    .sum::<usize>();
            let (mut record, header) =
                (records[at..at + len].to_vec(), number(&records, at + 42, 4));
            (record[46], zip[header + 30]) = (b'0' + copy as u8, b'0' + copy as u8);
            record[42..46]
                .copy_from_slice(&u32::try_from(copy * zip.len() + header)?.to_le_bytes());
            directory.extend(record);
            at += len;
        }
        output.write_all(&zip)?;
    }
    let count = u16::try_from(copies * number(&end, 10, 2))?.to_le_bytes();
    let [size, start] = [
        u32::try_from(directory.len())?,
        u32::try_from(copies * zip.len())?,
    ]
    .map(u32::to_le_bytes);
    end[8..20].copy_from_slice(&[&count[..], &count, &size, &start].concat());
    Ok(output.write_all(&[directory, end].concat())?)
}
