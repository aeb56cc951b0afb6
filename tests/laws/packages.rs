//! Writes and reads packages with other libraries than the product's.

use std::io::{Cursor, Read, Write};

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use sha2::{Digest, Sha256};
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, DateTime, ZipArchive, ZipWriter};

pub const RECORD: &str = "demo-1.0.dist-info/RECORD";

/// A file of a package.
#[derive(Clone, Debug, PartialEq)]
pub struct Member {
    pub name: String,
    pub bytes: Vec<u8>,
    pub mode: u32,
    /// The minute of its time, and also its owner where the format has one.
    pub stamp: u8,
}

impl Member {
    pub fn new(name: &str, bytes: &[u8]) -> Self {
        Self {
            name: name.into(),
            bytes: bytes.into(),
            mode: 0o644,
            stamp: 0,
        }
    }
}

/// Returns the `RECORD` that lists `members`.
pub fn record_of(members: &[Member]) -> Member {
    let mut text = String::new();
    for member in members.iter().filter(|member| member.name != RECORD) {
        let digest = URL_SAFE_NO_PAD.encode(Sha256::digest(&member.bytes));
        text += &format!("{},sha256={digest},{}\n", member.name, member.bytes.len());
    }
    Member::new(RECORD, format!("{text}{RECORD},,\n").as_bytes())
}

pub fn zip(members: &[Member]) -> Vec<u8> {
    let mut writer = ZipWriter::new(Cursor::new(Vec::new()));
    for member in members {
        let method = match member.stamp % 2 {
            0 => CompressionMethod::Deflated,
            _ => CompressionMethod::Stored,
        };
        let options = SimpleFileOptions::default()
            .compression_method(method)
            .unix_permissions(member.mode)
            .last_modified_time(
                DateTime::from_date_and_time(2020, 1, 1, 0, member.stamp, 0).unwrap(),
            );
        writer.start_file(&member.name, options).unwrap();
        writer.write_all(&member.bytes).unwrap();
    }
    writer.finish().unwrap().into_inner()
}

pub fn unzip(package: &[u8]) -> Vec<Member> {
    let mut archive = ZipArchive::new(Cursor::new(package)).unwrap();
    let mut members = Vec::new();
    for position in 0..archive.len() {
        let mut file = archive.by_index(position).unwrap();
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes).unwrap();
        members.push(Member {
            name: String::from_utf8(file.name_raw().into()).unwrap(),
            bytes,
            mode: file.unix_mode().unwrap() & 0o777,
            stamp: file.last_modified().unwrap().minute(),
        });
    }
    members
}

pub fn tar(members: &[Member]) -> Vec<u8> {
    let mut builder = tar::Builder::new(Vec::new());
    for member in members {
        let mut header = tar::Header::new_gnu();
        header.set_size(member.bytes.len() as u64);
        header.set_mode(member.mode);
        header.set_uid(member.stamp.into());
        header.set_mtime(u64::from(member.stamp) * 60);
        builder
            .append_data(&mut header, &member.name, &member.bytes[..])
            .unwrap();
    }
    builder.into_inner().unwrap()
}

pub fn untar(package: &[u8]) -> Vec<Member> {
    let mut members = Vec::new();
    for entry in tar::Archive::new(package).entries().unwrap() {
        let mut entry = entry.unwrap();
        let header = entry.header().clone();
        assert_eq!(header.mtime().unwrap(), header.uid().unwrap() * 60);
        let mut bytes = Vec::new();
        entry.read_to_end(&mut bytes).unwrap();
        members.push(Member {
            name: entry.path().unwrap().display().to_string(),
            bytes,
            mode: header.mode().unwrap(),
            stamp: header.uid().unwrap() as u8,
        });
    }
    members
}

pub fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

pub fn gunzip(packed: &[u8]) -> Vec<u8> {
    let mut bytes = Vec::new();
    GzDecoder::new(packed).read_to_end(&mut bytes).unwrap();
    bytes
}

/// Returns what `docker save` writes for a container image whose one layer has `members`.
pub fn docker_archive(members: &[Member]) -> Vec<u8> {
    let layer = tar(members);
    let digest: String = Sha256::digest(&layer)
        .iter()
        .map(|byte| format!("{byte:02x}"))
        .collect();
    let config = format!(r#"{{"rootfs": {{"type": "layers", "diff_ids": ["sha256:{digest}"]}}}}"#);
    let manifest = br#"[{"Config": "config.json", "RepoTags": [], "Layers": ["0/layer.tar"]}]"#;
    tar(&[
        Member::new("0/layer.tar", &layer),
        Member::new("config.json", config.as_bytes()),
        Member::new("manifest.json", manifest),
    ])
}
