//! What a format's reader fills, and the limits that it works under.

use std::collections::BTreeMap;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use fatbundle_format::{Error, ErrorKind, FilePath, Region, Result, limits};

use super::codec::Codec;
use super::packed_file::{Class, PackedFile};
use crate::Context;
use crate::io::system;

/// A kind of package.
#[derive(Clone, Copy)]
pub struct Format {
    /// Whether it may be compressed as a whole.
    pub compressible: bool,
    /// Is given the first bytes, unpacked, and whether they were compressed.
    pub matches: fn(&[u8], bool) -> bool,
    pub list: fn(&Job, &Region, &mut Listing) -> Result<()>,
}

/// A kind of package that is another with certain files in it. It gives `None` for others.
pub type Layout = fn(&Job, &Listing) -> Result<Option<Listing>>;

/// The reading of one package.
#[derive(Clone)]
pub struct Job {
    pub context: Context,
    pub path: FilePath,
    pub classify: fn(&[u8], u64) -> Class,
    pub spent: Arc<Spent>,
}

/// What a package has cost so far, with all packages in it.
#[derive(Default)]
pub struct Spent {
    most_bytes: u64,
    bytes: AtomicU64,
    entries: AtomicU64,
}

impl Spent {
    pub fn on(package: &Region) -> Arc<Self> {
        Arc::new(Self {
            most_bytes: limits::unpacked_bytes(package.len()),
            ..Self::default()
        })
    }

    pub fn unpack(&self, bytes: u64) -> Result<()> {
        let total = self
            .bytes
            .fetch_add(bytes.min(self.most_bytes + 1), Relaxed)
            .saturating_add(bytes);
        within("its unpacked size in bytes", total, self.most_bytes)
    }

    pub fn list(&self, entries: u64) -> Result<()> {
        within("the number of its files", entries, limits::PACKAGE_ENTRIES)?;
        let total = self.entries.fetch_add(entries, Relaxed) + entries;
        within(
            "the number of files in it and its packages",
            total,
            limits::NESTED_ENTRIES,
        )
    }

    /// For a stream that does not say how long it is.
    pub fn metered<'a>(&'a self, input: impl Read + 'a) -> impl Read + 'a {
        Metered(input, self)
    }
}

struct Metered<'a, R>(R, &'a Spent);

impl<R: Read> Read for Metered<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let len = self.0.read(buffer)?;
        self.1
            .unpack(len as u64)
            .map(|()| len)
            .map_err(io::Error::other)
    }
}

/// Going past a limit is a refusal and no finding, so that it fails every command.
pub fn within(what: &str, amount: u64, limit: u64) -> Result<()> {
    let refusal = |error: Error| {
        Error::refused(error.description()).hint("unpack it, if you trust it, and name the folder")
    };
    limits::check(what, amount, limit).map_err(refusal)
}

/// Whether the fault lies in the package, so that its other files are still worth reading.
pub fn is_local(fault: &Error) -> bool {
    matches!(fault.kind(), ErrorKind::Damaged | ErrorKind::Unsupported)
}

#[derive(Default)]
pub struct Listing {
    /// Such as "a zip file".
    pub format: &'static str,
    /// In the order of a walk through the unpacked folder. Of two with one name the later counts, as in unpacking.
    pub entries: BTreeMap<PathBuf, PackedFile>,
    /// Damage that belongs to no one entry.
    pub faults: Vec<Error>,
    /// Only a layer of an image needs them, where one replaces a file.
    pub folders: Vec<PathBuf>,
    count: u64,
    name_bytes: u64,
}

/// `./a//b` and `/a/b` are `a/b`.
pub fn normal(name: &[u8]) -> PathBuf {
    let parts = name
        .split(|&byte| byte == b'/')
        .filter(|part| !part.is_empty() && *part != b".");
    system::path_from_bytes(&Vec::from_iter(parts).join(&b'/'))
}

impl Listing {
    pub fn of(format: &'static str) -> Self {
        Self {
            format,
            ..Self::default()
        }
    }

    /// Counts an entry whose name and link target have `name_bytes`.
    pub fn count(&mut self, name_bytes: usize) -> Result<()> {
        (self.count, self.name_bytes) = (self.count + 1, self.name_bytes + name_bytes as u64);
        within(
            "the number of its files",
            self.count,
            limits::PACKAGE_ENTRIES,
        )?;
        within(
            "the size of its names",
            self.name_bytes,
            limits::PACKAGE_NAME_BYTES,
        )
    }

    /// Keeps damage as a fault of the package, and passes other errors on.
    pub fn survive(&mut self, result: Result<()>) -> Result<()> {
        result.or_else(|fault| {
            if is_local(&fault) {
                self.faults.push(fault);
                Ok(())
            } else {
                Err(fault)
            }
        })
    }

    pub fn get(&self, name: impl AsRef<Path>) -> Option<&PackedFile> {
        self.entries.get(name.as_ref())
    }

    /// `folder` itself, and all below it.
    pub fn below<'a>(
        &'a self,
        folder: &Path,
    ) -> impl Iterator<Item = (&'a PathBuf, &'a PackedFile)> + use<'a> {
        let folder = folder.to_owned();
        self.entries
            .range(folder.clone()..)
            .take_while(move |(name, _)| name.starts_with(&folder))
    }

    /// The name that `name` leads to, through links. They lead nowhere outside the package.
    pub fn follow(&self, name: &Path) -> Option<PathBuf> {
        use std::path::Component;
        let (mut real, mut rest) = (PathBuf::new(), name.to_owned());
        'links: for _ in 0..40 {
            let mut parts = rest.components();
            while let Some(part) = parts.next() {
                match part {
                    Component::Normal(part) => real.push(part),
                    Component::ParentDir => _ = real.pop(),
                    Component::CurDir => {}
                    Component::RootDir | Component::Prefix(_) => real.clear(),
                }
                if let Some(super::packed_file::Content::Link(target)) =
                    self.get(&real).map(|entry| &entry.content)
                {
                    real.pop();
                    rest = target.join(parts.as_path());
                    continue 'links;
                }
            }
            return Some(real);
        }
        None
    }
}

/// The compression of `data` as a whole.
pub fn codec_of(data: &Region) -> Result<Codec> {
    Ok(Codec::of(&data.head(16)?))
}
