//! Inputs from the corpus.

use std::fs::File;
use std::io::Write;

use anyhow::{Context, Result};
use memchr::memmem;

use super::Folder;
use crate::corpus::PACKAGES;
use crate::install;
use crate::little_endian::Field;

/// What is installed for the rows on a whole environment.
const PYTORCH: &str = "torch==2.11.0 numpy";

/// A fatbin's magic number, version and header size.
const FATBIN_START: &[u8] = b"\x50\xed\x55\xba\x01\0\x10\0";
const FATBIN_HEADER_SIZE: usize = 16;
const FATBIN_CONTENTS_SIZE: Field = Field::new(8, 8);
const ENTRY_HEADER_SIZE: Field = Field::new(4, 4);
const ENTRY_PADDED_SIZE: Field = Field::new(8, 8);
const ENTRY_COMPRESSED_SIZE: Field = Field::new(16, 4);

// These are the fields of a zip file's "end of central directory" record.
const END_SIGNATURE: &[u8] = b"PK\x05\x06";
const END_ENTRIES_ON_DISK: Field = Field::new(8, 2);
const END_ENTRIES: Field = Field::new(10, 2);
const END_DIRECTORY_SIZE: Field = Field::new(12, 4);
const END_DIRECTORY_OFFSET: Field = Field::new(16, 4);

// These are the fields of a record in the central directory, which the name follows.
const RECORD_METHOD: Field = Field::new(10, 2);
const RECORD_CRC: Field = Field::new(16, 4);
const RECORD_COMPRESSED_SIZE: Field = Field::new(20, 4);
const RECORD_UNPACKED_SIZE: Field = Field::new(24, 4);
const RECORD_NAME_LENGTH: Field = Field::new(28, 2);
const RECORD_EXTRA_LENGTH: Field = Field::new(30, 2);
const RECORD_COMMENT_LENGTH: Field = Field::new(32, 2);
const RECORD_HEADER_OFFSET: Field = Field::new(42, 4);
const RECORD_SIZE: usize = 46;
const DEFLATED: usize = 8;

// These are the fields of an entry's local header, which the name follows too.
const LOCAL_NAME_LENGTH: Field = Field::new(26, 2);
const LOCAL_EXTRA_LENGTH: Field = Field::new(28, 2);
const LOCAL_HEADER_SIZE: usize = 30;

const ZSTD_MAGIC: &[u8] = b"\x28\xb5\x2f\xfd";
/// Starts a member of a gzip file, with a deflate stream and no name.
const GZIP_HEADER: &[u8] = b"\x1f\x8b\x08\0\0\0\0\0\0\x03";

/// Makes `name` a link to the file that matches `pattern` in the folder of a corpus `package`.
fn link(folder: &Folder, package: &str, pattern: &str, name: &str) -> Result<()> {
    let package = PACKAGES
        .iter()
        .find(|known| known.name == package)
        .context("no such package")?;
    let mut shell = folder.shell(&format!("ln -s \"$PACKAGE\"/{pattern} {name}"));
    xtask::run(shell.env("PACKAGE", package.fetch()?))
}

/// Links the folder of FlashInfer's cubins as `store`.
pub fn store(folder: &Folder) -> Result<()> {
    link(folder, "flashinfer", "unpacked", "store")?;
    // Otherwise the first contender would fill the cache for the others.
    folder.run("find store/ -type f -exec cat {} + > /dev/null")
}

/// Links cuRAND as `library.so`, writes its images into the folder `images`, and deals their paths
/// into the lists `half0` and `half1`.
pub fn curand(folder: &Folder) -> Result<()> {
    folder.run(
        "ln -s $TOOLCHAINS/curand/nvidia/curand/lib/libcurand.so.10 library.so
        mkdir images
        env -C images $CUDA/bin/cuobjdump -xelf all -xptx all ../library.so > stdout
        ls -S images/* | split -n r/2 -d -a 1 - half",
    )
}

/// Links a library of dpnp for Windows as `library.pyd`. Also writes its 768 images, as Intel's
/// tool extracts them, into the archives `half0.tar` and `half1.tar`.
pub fn dpnp_for_windows(folder: &Folder) -> Result<()> {
    folder.run(
        "ln -s $TOOLCHAINS/dpnp-windows/dpnp/tensor/_tensor_linalg_impl*.pyd library.pyd
        mkdir images
        $INTEL/clang-offload-extract -q --stem=images/image library.pyd
        cd images
        tar -cf ../half0.tar *[0-4]
        tar -cf ../half1.tar *[5-9]",
    )
}

/// Links cuSOLVER as `library.so`. Also writes the zstd frames of its images, dealt into one file
/// for each core.
pub fn cusolver(folder: &Folder) -> Result<()> {
    let pattern = "unpacked/nvidia/*/lib/libcusolver.so.12";
    link(folder, "cusolver", pattern, "library.so")?;
    let library = folder.read("library.so")?;
    let count = write_frames(folder, &library)?;
    folder.run(&format!(
        "cuobjdump -lelf library.so > cubins
        cuobjdump -res-usage library.so | grep -c '^ Function ' > kernels
        $FATBUNDLE list --json library.so > images
        [ $(jq '[.files[0].images[] | select(.compressed)] | length' images) = {count} ]"
    ))
}

/// Links an installation of PyTorch as `env`, and its cuSPARSE as `library.so`.
pub fn pytorch(folder: &Folder) -> Result<()> {
    install::once("pytorch", PYTORCH, |_| {
        folder.run(&format!(
            "python3 -m venv $TOOLCHAINS/pytorch
            $TOOLCHAINS/pytorch/bin/python -m pip install -q --no-cache-dir {PYTORCH}"
        ))
    })?;
    folder.run(
        "ln -s $TOOLCHAINS/pytorch env
        ln -s $PWD/env/lib/python*/site-packages/nvidia/cu13/lib/libcusparse.so.12 library.so
        cuobjdump -res-usage library.so | grep -c '^ Function ' > kernels",
    )?;
    write_frames(folder, &folder.read("library.so")?).map(drop)
}

/// Deals the zstd frames of the fatbins in `bytes` into a file `N.zst` for each core, and returns
/// their number.
fn write_frames(folder: &Folder, bytes: &[u8]) -> Result<usize> {
    let mut frames = compressed_images(bytes);
    frames.retain(|frame| frame.starts_with(ZSTD_MAGIC));
    frames.sort_by_key(|frame| frame.len());

    let cores = std::thread::available_parallelism()?.get();
    let mut shares = vec![Vec::new(); cores];
    for (index, frame) in frames.iter().enumerate() {
        shares[index % cores].extend_from_slice(frame);
    }
    for (core, share) in shares.iter().enumerate() {
        folder.write(&format!("{core}.zst"), share)?;
    }
    Ok(frames.len())
}

/// Writes what no check of `package.whl` can pass by: its deflate streams as `entries.gz`, the
/// frames of its fatbins, and the list `libraries` of its unpacked libraries.
fn wheel_floor(folder: &Folder, package: &str) -> Result<()> {
    link(folder, package, "unpacked", "unpacked")?;
    folder.run(
        "find unpacked/ -type f -name '*.so*' > libraries
        while read -r library; do
            for section in .nv_fatbin __nv_relfatbin; do
                llvm-objcopy-22 -O binary -j $section $library - >> fatbins
            done
        done < libraries",
    )?;
    write_frames(folder, &folder.read("fatbins")?)?;

    let wheel = folder.read("package.whl")?;
    let end = memmem::rfind(&wheel, END_SIGNATURE).context("the wheel has no directory")?;
    let mut gzip = Vec::new();
    for record in records(&wheel[END_DIRECTORY_OFFSET.get(&wheel[end..])..end]) {
        if RECORD_METHOD.get(record) != DEFLATED {
            continue;
        }
        let entry = &wheel[RECORD_HEADER_OFFSET.get(record)..];
        let start =
            LOCAL_HEADER_SIZE + LOCAL_NAME_LENGTH.get(entry) + LOCAL_EXTRA_LENGTH.get(entry);
        gzip.extend(GZIP_HEADER);
        gzip.extend(&entry[start..][..RECORD_COMPRESSED_SIZE.get(record)]);
        for field in [RECORD_CRC, RECORD_UNPACKED_SIZE] {
            gzip.extend((field.get(record) as u32).to_le_bytes());
        }
    }
    folder.write("entries.gz", gzip)?;
    folder.run("rm fatbins; igzip -t entries.gz; zstd -qt *.zst")
}

fn compressed_images(library: &[u8]) -> Vec<&[u8]> {
    let mut images = Vec::new();
    for start in memmem::find_iter(library, FATBIN_START) {
        let fatbin = &library[start..];
        let mut entries = &fatbin[FATBIN_HEADER_SIZE..][..FATBIN_CONTENTS_SIZE.get(fatbin)];
        while !entries.is_empty() {
            let (header, rest) = entries.split_at(ENTRY_HEADER_SIZE.get(entries));
            let compressed_size = ENTRY_COMPRESSED_SIZE.get(header);
            if compressed_size > 0 {
                images.push(&rest[..compressed_size]);
            }
            entries = &rest[ENTRY_PADDED_SIZE.get(header)..];
        }
    }
    images
}

/// Lets umoci build `image:app`, whose `layers` each have so many `copies` of cuRAND's files.
pub fn container_image(folder: &Folder, layers: usize, copies: usize) -> Result<()> {
    link(folder, "curand", "unpacked", "curand")?;
    folder.run(&format!(
        "mkdir files
        for copy in $(seq {copies}); do cp -r curand/ files/$copy; done
        umoci init --layout image
        umoci new --image image:app
        for layer in $(seq {layers}); do umoci insert --image image:app files /opt/$layer; done
        umoci gc --layout image
        rm -r files"
    ))
}

/// Makes `package.whl` a wheel with so many `copies` of the files of a corpus `package`.
///
/// Compressing that much would take minutes, so the entries are copied as they are stored, with a
/// digit for the first letter of each name. The metadata would not fit those names, so its folder
/// gets another ending.
pub fn wheel(folder: &Folder, package: &str, copies: usize) -> Result<()> {
    if copies == 1 {
        link(folder, package, "*.whl", "package.whl")?;
        return wheel_floor(folder, package);
    }
    link(folder, package, "*.whl", "original")?;

    let mut entries = folder.read("original")?;
    let metadata_folders: Vec<usize> = memmem::find_iter(&entries, b".dist-info/").collect();
    for dot in metadata_folders {
        entries[dot] = b'_';
    }
    let end_offset =
        memmem::rfind(&entries, END_SIGNATURE).context("the wheel has no directory")?;
    let mut end = entries.split_off(end_offset);
    let old_directory = entries.split_off(END_DIRECTORY_OFFSET.get(&end));

    let mut output = File::create(folder.path().join("package.whl"))?;
    let mut directory = Vec::new();
    for copy in 0..copies {
        let digit = b'0' + copy as u8;
        for old_record in records(&old_directory) {
            let header = RECORD_HEADER_OFFSET.get(old_record);
            entries[header + LOCAL_HEADER_SIZE] = digit;

            let mut record = old_record.to_vec();
            record[RECORD_SIZE] = digit;
            RECORD_HEADER_OFFSET.set(&mut record, copy * entries.len() + header);
            directory.extend(record);
        }
        output.write_all(&entries)?;
    }

    let count = copies * END_ENTRIES.get(&end);
    END_ENTRIES_ON_DISK.set(&mut end, count);
    END_ENTRIES.set(&mut end, count);
    END_DIRECTORY_SIZE.set(&mut end, directory.len());
    END_DIRECTORY_OFFSET.set(&mut end, copies * entries.len());
    output.write_all(&directory)?;
    Ok(output.write_all(&end)?)
}

/// Splits a zip file's central directory into its records.
fn records(mut directory: &[u8]) -> Vec<&[u8]> {
    let mut records = Vec::new();
    while !directory.is_empty() {
        let size = RECORD_SIZE
            + RECORD_NAME_LENGTH.get(directory)
            + RECORD_EXTRA_LENGTH.get(directory)
            + RECORD_COMMENT_LENGTH.get(directory);
        let (record, rest) = directory.split_at(size);
        records.push(record);
        directory = rest;
    }
    records
}
