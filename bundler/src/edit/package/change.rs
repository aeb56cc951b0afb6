//! The new forms of the files of a package.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use fatbundle_format::{Error, FilePath, Name, Region, Result, stream};
use fatbundle_unbundler::files::FileRef;
use fatbundle_unbundler::io::spool::Spool;
use fatbundle_unbundler::package::{Codec, PackedFile, Place, Storage};
use fatbundle_unbundler::records::{Algorithm, Digest};
use fatbundle_unbundler::{Context, digest};

use super::compress::compress;
use super::settled::SettledChange;
use crate::edit::FileEdit;
use crate::edit::records::{Digests, EditedFile};

/// All that the writer of a format must do to one package.
#[derive(Default)]
pub(super) struct PackedChanges<'a> {
    /// The new bytes of files, by their places. All names of such a file get them.
    pub written: BTreeMap<Place, &'a NewFile>,
    /// The names that go. Other names of the same files stay.
    pub removed: HashSet<&'a Path>,
    /// The files that it did not have.
    pub added: &'a [AddedFile],
    /// The folders at its top that get other names.
    pub renamed_folders: &'a [RenamedFolder],
}

/// A folder at the top of a package that gets another name.
pub(super) struct RenamedFolder {
    pub old: String,
    pub new: String,
}

/// The new form of one file of a package.
///
/// It holds on to nothing of the unpacked old file, whose temporary space is thus given back.
pub(in crate::edit) struct PackedChange {
    context: Context,
    path: FilePath,
    pub(super) old: PackedFile,
    /// Its digest before the change, where that was at hand.
    old_sha256: Option<Digest>,
    /// The digests that records have asked for.
    asked: Mutex<Vec<Digests>>,
    /// This is `None` for a file that is removed.
    pub(super) new: Option<NewFile>,
}

/// The bytes that a file of a package gets.
pub(in crate::edit) struct NewFile {
    /// The bytes. They are compressed, where the file has a stream of its own.
    pub stored: Region,
    /// The compression of those bytes.
    pub codec: Codec,
    /// The size of the file.
    pub size: u64,
    /// The CRC-32 of the file.
    pub crc: u32,
    /// The SHA-256 digest of the file.
    pub sha256: Digest,
}

/// A file that a zip file did not have.
pub(in crate::edit) struct AddedFile {
    /// Its name, with `/` between folders.
    pub name: String,
    /// Its rights.
    pub mode: FileMode,
    /// Its bytes.
    pub contents: NewFile,
}

/// The rights of a file that is added to a package. Everyone may read it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileMode {
    /// It is data.
    Plain,
    /// It is a program or a shared library.
    Executable,
}

/// Packs new files, and keeps those of all packages in one temporary file, however many they are.
///
/// Clones share that file.
#[derive(Clone)]
pub(in crate::edit) struct Packer {
    context: Context,
    spool: Arc<Mutex<Spool>>,
}

impl Packer {
    pub(in crate::edit) fn new(context: &Context) -> Self {
        Self {
            context: context.clone(),
            spool: Arc::new(Mutex::new(Spool::new(context))),
        }
    }

    /// Packs the new form of `file`, which lies in a package.
    ///
    /// Bytes are written through a symbolic link, and a removal takes the link itself.
    pub(in crate::edit) fn change(&self, file: &FileRef, edit: &FileEdit) -> Result<PackedChange> {
        let old = match edit {
            FileEdit::Write(_) => file.packed(),
            FileEdit::Remove => file
                .package()
                .and_then(|it| it.listing.get(file.path.name())),
        };
        let Some(old) = old else {
            return Err(Error::refused("the package has no such file").in_file(&file.path));
        };

        let mut new = None;
        if let FileEdit::Write(data) = edit {
            new = Some(self.pack_like(old, data)?);
        }
        Ok(PackedChange {
            context: self.context.clone(),
            path: file.path.clone(),
            old: old.clone(),
            old_sha256: None,
            asked: Mutex::default(),
            new,
        })
    }

    /// Packs a file that a zip file is to get.
    pub(in crate::edit) fn addition(
        &self,
        name: &str,
        data: &Region,
        mode: FileMode,
    ) -> Result<AddedFile> {
        let mut parts = name.split('/');
        if parts.any(|part| ["", ".", ".."].contains(&part)) || name.contains(['\\', '\0']) {
            let cause = format!("{} is no name for a file in a package", Name::from(name));
            return Err(Error::refused(cause));
        }
        Ok(AddedFile {
            name: name.into(),
            mode,
            contents: self.pack(data, Codec::Deflate)?,
        })
    }

    /// Packs `data` to take the place of `old`. What had a compressed stream is deflated.
    pub(super) fn pack_like(&self, old: &PackedFile, data: &Region) -> Result<NewFile> {
        match old.storage {
            Storage::OwnStream { codec, .. } if codec != Codec::Stored => {
                self.pack(data, Codec::Deflate)
            }
            _ => self.pack(data, Codec::Stored),
        }
    }

    fn pack(&self, data: &Region, codec: Codec) -> Result<NewFile> {
        // The bytes may be made on demand, which is cheapest once and in order.
        let plain = if codec == Codec::Stored {
            self.keep(data)?
        } else {
            Spool::new(&self.context).keep(data)?
        };
        stream::verify(data)?;

        let mut stored = plain.clone();
        if codec != Codec::Stored {
            stored = self.keep(&compress(&self.context, &plain, codec)?)?;
        }
        Ok(NewFile {
            stored,
            codec,
            size: plain.len(),
            crc: digest::crc32(&plain)?,
            sha256: Algorithm::Sha256.digest(&plain)?,
        })
    }

    fn keep(&self, data: &Region) -> Result<Region> {
        let mut spool = self.spool.lock().unwrap_or_else(PoisonError::into_inner);
        spool.keep(data)
    }
}

impl PackedChange {
    /// Notes the digest of the old file while it is unpacked, which spares unpacking it again.
    pub(in crate::edit) fn remember_old(&mut self, data: &Region) -> Result<()> {
        if self.new.is_some() {
            self.old_sha256 = Some(Algorithm::Sha256.digest(data)?);
        }
        Ok(())
    }

    /// Returns what the records of other layers may need to know, once those of its own are revised.
    ///
    /// That is its SHA-256 digest and, unless its own layer has recorded it, the MD5 digest for dpkg.
    pub(super) fn settle(&self) -> Result<SettledChange> {
        let mut known = self
            .asked
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .clone();
        if self.new.is_some() {
            if known.is_empty() {
                known.push(self.digests(Algorithm::Md5)?);
            }
            known.push(self.digests(Algorithm::Sha256)?);
        }
        Ok(SettledChange {
            old_size: self.old_size(),
            new_size: self.new_size(),
            known,
        })
    }

    /// Returns the file's name in its package.
    pub(super) fn name(&self) -> PathBuf {
        self.path.name().into()
    }
}

impl NewFile {
    /// Returns the bytes of the file.
    pub(super) fn unpack(&self, context: &Context) -> Result<Region> {
        self.codec.unpack(context, &self.stored)
    }

    fn digest(&self, context: &Context, algorithm: Algorithm) -> Result<Digest> {
        if algorithm == self.sha256.algorithm {
            return Ok(self.sha256.clone());
        }
        algorithm.digest(&self.unpack(context)?)
    }
}

impl EditedFile for PackedChange {
    fn path(&self) -> &FilePath {
        &self.path
    }

    fn old_size(&self) -> u64 {
        self.old.size
    }

    fn new_size(&self) -> Option<u64> {
        self.new.as_ref().map(|new| new.size)
    }

    fn digests(&self, algorithm: Algorithm) -> Result<Digests> {
        let old = match &self.old_sha256 {
            Some(known) if known.algorithm == algorithm => known.clone(),
            _ => algorithm.digest(&self.old.unpack(&self.context)?)?,
        };
        let mut new = None;
        if let Some(file) = &self.new {
            new = Some(file.digest(&self.context, algorithm)?);
        }
        let digests = Digests { old, new };
        let mut asked = self.asked.lock().unwrap_or_else(PoisonError::into_inner);
        asked.push(digests.clone());
        Ok(digests)
    }
}
