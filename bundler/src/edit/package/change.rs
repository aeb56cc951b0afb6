//! The new form of one file of a package.

use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};

use fatbundle_format::{Error, FilePath, Region, Result, stream};
use fatbundle_unbundler::files::FileRef;
use fatbundle_unbundler::io::spool::Spool;
use fatbundle_unbundler::package::{Codec, Content, PackedFile, Place};
use fatbundle_unbundler::records::{Algorithm, Digest};
use fatbundle_unbundler::{Context, digest};

use super::compress::compress;
use crate::edit::FileEdit;
use crate::edit::records::EditedFile;

/// The changes to one package, by the places of its files.
pub(super) type PackedChanges = BTreeMap<Place, PackedChange>;

/// The new form of one file of a package.
///
/// It holds on to nothing of the unpacked old file, whose temporary space is thus given back.
pub(in crate::edit) struct PackedChange {
    context: Context,
    path: FilePath,
    old: PackedFile,
    /// Its digest before the change, where that was at hand.
    old_sha256: Option<Digest>,
    pub(super) place: Place,
    pub(super) old_size: u64,
    /// This is `None` for a file that is removed.
    pub(super) new: Option<NewFile>,
}

/// The bytes that a file of a package gets.
pub(super) struct NewFile {
    /// The bytes. They are compressed, where the file has a stream of its own.
    pub stored: Region,
    pub codec: Codec,
    pub size: u64,
    pub crc: u32,
    sha256: Digest,
}

/// Keeps the new files of all packages in one temporary file, however many they are.
pub(in crate::edit) struct Store {
    context: Context,
    spool: Mutex<Spool>,
}

impl Store {
    pub(in crate::edit) fn new(context: &Context) -> Self {
        Self {
            context: context.clone(),
            spool: Mutex::new(Spool::new(context)),
        }
    }

    /// Packs the new form of `file`, which lies in a package.
    pub(in crate::edit) fn pack(&self, file: &FileRef, edit: &FileEdit) -> Result<PackedChange> {
        let Some(old) = file.packed() else {
            return Err(Error::refused("this is no file of a package").in_file(&file.path));
        };
        match edit {
            FileEdit::Write(data) => self.pack_part(&file.path, old, data.clone()),
            FileEdit::Remove => self.removal(&file.path, old),
        }
    }

    fn removal(&self, path: &FilePath, old: &PackedFile) -> Result<PackedChange> {
        let Some(place) = old.place else {
            let cause =
                "it is stored as a sparse file or with an extended size, and cannot be replaced";
            return Err(Error::unsupported(cause)
                .hint("change the unpacked folder")
                .in_file(path));
        };
        Ok(PackedChange {
            context: self.context.clone(),
            path: path.clone(),
            old: old.clone(),
            old_sha256: None,
            place,
            old_size: old.size,
            new: None,
        })
    }

    pub(super) fn pack_part(
        &self,
        path: &FilePath,
        old: &PackedFile,
        data: Region,
    ) -> Result<PackedChange> {
        let mut change = self.removal(path, old)?;
        // The bytes may be made on demand, which is cheapest once and in order.
        let plain = Spool::new(&self.context).keep(&data)?;
        stream::verify(&data)?;

        let codec = match old.content {
            Content::Checked(_, codec, _) if codec != Codec::Stored => Codec::Deflate,
            _ => Codec::Stored,
        };
        let stored = compress(&self.context, &plain, codec)?;
        let stored = self
            .spool
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .keep(&stored)?;
        change.new = Some(NewFile {
            stored,
            codec,
            size: plain.len(),
            crc: digest::crc32(&plain)?,
            sha256: Algorithm::Sha256.digest(&plain)?,
        });
        Ok(change)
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
}

impl NewFile {
    fn digest(&self, context: &Context, algorithm: Algorithm) -> Result<Digest> {
        if algorithm == self.sha256.algorithm {
            return Ok(self.sha256.clone());
        }
        algorithm.digest(&self.codec.unpack(context, &self.stored)?)
    }
}

impl EditedFile for PackedChange {
    fn path(&self) -> &FilePath {
        &self.path
    }

    fn old_size(&self) -> u64 {
        self.old_size
    }

    fn new_size(&self) -> Option<u64> {
        self.new.as_ref().map(|new| new.size)
    }

    fn digests(&self, algorithm: Algorithm) -> Result<(Digest, Option<Digest>)> {
        let old = match &self.old_sha256 {
            Some(known) if known.algorithm == algorithm => known.clone(),
            _ => algorithm.digest(&self.old.unpack(&self.context)?)?,
        };
        let new = self
            .new
            .as_ref()
            .map(|new| new.digest(&self.context, algorithm));
        Ok((old, new.transpose()?))
    }
}
