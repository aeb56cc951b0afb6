//! The command `make_wheel FOLDER WHEEL`, with which the scripts make a wheel without Python.
//!
//! The wheel holds the files below the folder, and the metadata and `RECORD` of version 1.0 of a
//! distribution `demo`.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::{Result, bail};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use sha2::{Digest, Sha256};
use walkdir::WalkDir;
use zip::ZipWriter;
use zip::write::SimpleFileOptions;

const INFO: &str = "demo-1.0.dist-info";
const METADATA: &str = "Metadata-Version: 2.1\nName: demo\nVersion: 1.0\n";
const WHEEL: &str = "Wheel-Version: 1.0\nRoot-Is-Purelib: false\nTag: py3-none-linux_x86_64\n";
const PLAIN_MODE: u32 = 0o644;

struct Wheel {
    zip: ZipWriter<File>,
    record: String,
}

/// Runs the command with these arguments.
pub fn run(arguments: &[String]) -> Result<()> {
    let [folder, output] = arguments else {
        bail!("usage: make_wheel FOLDER WHEEL");
    };
    let mut wheel = Wheel {
        zip: ZipWriter::new(File::create(output)?),
        record: String::new(),
    };

    for entry in WalkDir::new(folder).sort_by_file_name() {
        let entry = entry?;
        if entry.path().is_file() {
            let name = entry.path().strip_prefix(Path::new(folder))?;
            let mode = entry.path().metadata()?.permissions().mode();
            wheel.add(&name.to_string_lossy(), &fs::read(entry.path())?, mode)?;
        }
    }
    wheel.add(&format!("{INFO}/METADATA"), METADATA.as_bytes(), PLAIN_MODE)?;
    wheel.add(&format!("{INFO}/WHEEL"), WHEEL.as_bytes(), PLAIN_MODE)?;

    let record = format!("{}{INFO}/RECORD,,\n", wheel.record);
    wheel.add(&format!("{INFO}/RECORD"), record.as_bytes(), PLAIN_MODE)?;
    wheel.zip.finish()?;
    Ok(())
}

impl Wheel {
    fn add(&mut self, name: &str, contents: &[u8], mode: u32) -> Result<()> {
        if name.contains([',', '"', '\n']) {
            bail!("{name} would need quotes in RECORD");
        }
        let digest = URL_SAFE_NO_PAD.encode(Sha256::digest(contents));
        self.record += &format!("{name},sha256={digest},{}\n", contents.len());

        let options = SimpleFileOptions::default().unix_permissions(mode);
        self.zip.start_file(name, options)?;
        Ok(self.zip.write_all(contents)?)
    }
}
