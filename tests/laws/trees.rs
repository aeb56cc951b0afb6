//! Generates the files of a folder or package, and takes snapshots of folders.

use std::collections::BTreeMap;
use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use proptest::prelude::*;
use proptest::sample::select;

use crate::fatbin::{Code, Library};
use crate::packages::Member;

const FOLDERS: [&str; 4] = ["", "lib/", "lib/deep er/", ".hidden/"];
const FILE_MODES: [u32; 6] = [0o644, 0o755, 0o600, 0o640, 0o444, 0o751];
const FOLDER_MODES: [u32; 4] = [0o755, 0o700, 0o750, 0o2775];
const TEXT_NAMES: [&str; 4] = ["notes.txt", ".fatbundle-ignore", "größe.py", "a!b"];

/// An ACL that lets the user 1234 read, as Linux stores it.
const ACL: &[u8] = b"\x02\0\0\0\x01\0\x06\0\xff\xff\xff\xff\x02\0\x04\0\xd2\x04\0\0\
\x04\0\0\0\xff\xff\xff\xff\x10\0\x04\0\xff\xff\xff\xff\x20\0\0\0\xff\xff\xff\xff";

/// A file, with what only a folder on disk can give it.
#[derive(Clone, Debug)]
pub struct File {
    pub member: Member,
    has_hard_link: bool,
    has_symbolic_link: bool,
    has_attribute: bool,
    has_acl: bool,
}

/// The files of a folder.
#[derive(Clone, Debug)]
pub struct Tree {
    pub files: Vec<File>,
    folder_mode: u32,
}

/// A library that has code for an H100 and for others, or a text.
fn contents() -> impl Strategy<Value = (&'static str, Vec<u8>)> {
    let library = (1..3_usize, prop::bool::weighted(0.2)).prop_map(|(number, is_linked)| {
        let modules = vec![vec![Code::Cubin(80), Code::Cubin(90), Code::Ptx(90)]; number];
        ("kernels.so", Library { modules, is_linked }.bytes())
    });
    let text = (select(&TEXT_NAMES[..]), "[a-z\r\n]{0,40}");
    prop_oneof![
        library,
        text.prop_map(|(name, text)| (name, text.into_bytes()))
    ]
}

fn files() -> impl Strategy<Value = File> {
    let extras = prop::array::uniform4(prop::bool::weighted(0.3));
    let parts = (
        select(&FOLDERS[..]),
        contents(),
        select(&FILE_MODES[..]),
        0..60_u8,
        extras,
    );
    parts.prop_map(|(folder, (name, bytes), mode, stamp, extras)| File {
        member: Member {
            name: format!("{folder}{name}"),
            bytes,
            mode,
            stamp,
        },
        has_hard_link: extras[0],
        has_symbolic_link: extras[1],
        has_attribute: extras[2],
        has_acl: extras[3],
    })
}

pub fn trees() -> impl Strategy<Value = Tree> {
    let parts = (
        prop::collection::vec(files(), 1..7),
        select(&FOLDER_MODES[..]),
    );
    parts.prop_map(|(all, folder_mode)| {
        let mut files: Vec<File> = Vec::new();
        for file in all {
            if files
                .iter()
                .all(|other| other.member.name != file.member.name)
            {
                files.push(file);
            }
        }
        Tree { files, folder_mode }
    })
}

impl Tree {
    pub fn members(&self) -> Vec<Member> {
        self.files.iter().map(|file| file.member.clone()).collect()
    }

    pub fn write_to(&self, root: &Path) {
        for file in &self.files {
            let path = root.join(&file.member.name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::set_permissions(
                path.parent().unwrap(),
                Permissions::from_mode(self.folder_mode),
            )
            .unwrap();
            file.write_to(&path);
        }
    }
}

impl File {
    fn write_to(&self, path: &Path) {
        fs::write(path, &self.member.bytes).unwrap();
        if self.has_attribute {
            xattr::set(path, "user.origin", b"test").unwrap();
        }
        fs::set_permissions(path, Permissions::from_mode(self.member.mode)).unwrap();
        if self.has_acl {
            xattr::set(path, "system.posix_acl_access", ACL).unwrap();
        }
        // Only root may give a file away.
        let owner = Some(self.member.stamp.into());
        let _ = std::os::unix::fs::chown(path, owner, owner);

        if self.has_hard_link {
            fs::hard_link(path, path.with_added_extension("1")).unwrap();
        }
        if self.has_symbolic_link {
            symlink(path.file_name().unwrap(), path.with_added_extension("2")).unwrap();
        }
    }
}

/// All that is known about a file, folder or link, but its bytes.
#[derive(Debug, PartialEq)]
pub struct Facts {
    pub mode: u32,
    owner: (u32, u32),
    attributes: BTreeMap<String, Vec<u8>>,
    link_target: Option<PathBuf>,
    /// The first of its names.
    first_name: PathBuf,
}

/// What lies below a folder, by the paths from there.
#[derive(Debug, Default, PartialEq)]
pub struct Snapshot {
    pub facts: BTreeMap<PathBuf, Facts>,
    pub bytes: BTreeMap<PathBuf, Vec<u8>>,
    pub times: BTreeMap<PathBuf, (i64, i64)>,
}

impl Snapshot {
    pub fn of(root: &Path) -> Self {
        let mut snapshot = Self::default();
        let mut first_names = BTreeMap::new();
        for entry in walkdir::WalkDir::new(root).sort_by_file_name() {
            let path = entry.unwrap().into_path();
            let name = path.strip_prefix(root).unwrap().to_owned();
            let metadata = path.symlink_metadata().unwrap();
            let facts = Facts {
                mode: metadata.mode(),
                owner: (metadata.uid(), metadata.gid()),
                attributes: attributes_of(&path),
                link_target: path.read_link().ok(),
                first_name: first_names
                    .entry(metadata.ino())
                    .or_insert(name.clone())
                    .clone(),
            };
            snapshot.facts.insert(name.clone(), facts);
            if metadata.is_file() {
                snapshot
                    .bytes
                    .insert(name.clone(), fs::read(&path).unwrap());
                snapshot
                    .times
                    .insert(name, (metadata.mtime(), metadata.mtime_nsec()));
            }
        }
        snapshot
    }
}

fn attributes_of(path: &Path) -> BTreeMap<String, Vec<u8>> {
    let mut attributes = BTreeMap::new();
    for name in xattr::list(path).unwrap() {
        let value = xattr::get(path, &name).unwrap().unwrap();
        attributes.insert(name.into_string().unwrap(), value);
    }
    attributes
}
