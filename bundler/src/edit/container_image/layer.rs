//! One layer while it is edited, and what is known about it afterwards.

use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::{Arc, PoisonError, RwLock};

use fatbundle_format::{Error, FilePath, Region, Result, Source};
use fatbundle_unbundler::Context;
use fatbundle_unbundler::io::spool::Spool;
use fatbundle_unbundler::package::container_image::LayerDigests;
use fatbundle_unbundler::package::{Codec, Package};
use fatbundle_unbundler::records::{Algorithm, Digest, Hashing};

use super::blob::{NewBlob, algorithm_of, renamed};
use super::entries::{SavedEntry, UnpackedLayer};
use super::saved::SavedContainerImage;
use super::summary::LayerSummary;
use super::view::LayerFile;
use crate::edit::package::compress::{self, Effort, Encoder};

/// A layer that is being edited.
pub(in crate::edit) struct OpenLayer {
    /// Its files, which go by the path of the image.
    pub package: Arc<Package>,
    pub(super) entry: SavedEntry,
    pub(super) codec: Codec,
    pub(super) digests: LayerDigests,
    _loan: LayerUntilDropped,
}

/// A layer that has been written.
pub(super) struct EditedLayer {
    /// The file that it was, without its bytes.
    pub entry: SavedEntry,
    pub codec: Codec,
    /// The digests that it had.
    pub digests: LayerDigests,
    /// This is `None` where it stays as it was.
    pub new: Option<NewLayer>,
    pub summary: LayerSummary,
}

/// The file of a layer that the input did not have.
#[derive(Clone)]
pub(super) struct NewLayer {
    pub blob: NewBlob,
    pub diff_id: Digest,
}

impl OpenLayer {
    /// Returns the file of this layer that `path` names or lies in.
    pub(in crate::edit) fn file_around(&self, mut path: &FilePath) -> Option<LayerFile> {
        while *path.package()? != self.package.path {
            path = path.package()?;
        }
        Some(LayerFile {
            layer: self.entry.name.clone(),
            offset: self.package.listing.get(path.name())?.place?.offset,
        })
    }

    /// Lists the files of `layer`. Fails where it is damaged.
    pub(super) fn open(
        context: &Context,
        image: &SavedContainerImage,
        layer: UnpackedLayer,
    ) -> Result<Self> {
        let len = layer.plain.len();
        let loan = LayerUntilDropped(Arc::new(RwLock::new(Some(layer.plain))));
        let plain = Region::new(len, Borrowed(loan.0.clone()));
        Ok(Self {
            package: Package::of_layer(context, &image.path, plain)?,
            entry: layer.entry,
            codec: layer.codec,
            digests: layer.digests,
            _loan: loan,
        })
    }
}

/// Lends out the bytes of a layer until it is dropped.
///
/// The notes on an edit may keep hold of a layer's files, but must not keep its temporary space.
struct LayerUntilDropped(Arc<RwLock<Option<Region>>>);

impl Drop for LayerUntilDropped {
    fn drop(&mut self) {
        *self.0.write().unwrap_or_else(PoisonError::into_inner) = None;
    }
}

/// The bytes that a [`LayerUntilDropped`] lends out.
struct Borrowed(Arc<RwLock<Option<Region>>>);

impl Source for Borrowed {
    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<()> {
        match &*self.0.read().unwrap_or_else(PoisonError::into_inner) {
            Some(data) => data.read_into(offset, buffer, "the layer"),
            None => Err(Error::refused("its layer has been written already")),
        }
    }
}

/// A layer's tar file, compressed.
pub(super) struct PackedLayer {
    pub data: Region,
    digest: Digest,
    diff_id: Digest,
}

impl PackedLayer {
    /// Packs the tar file `plain` as the layer in the file `model` was, which has this `codec`.
    pub(super) fn pack(
        context: &Context,
        plain: &Region,
        model: &SavedEntry,
        codec: Codec,
    ) -> Result<Self> {
        let _span = tracing::info_span!("pack layer", bytes = plain.len()).entered();
        let algorithm = algorithm_of(&model.name);
        let mut hashing = Hashing::new(io::sink(), Algorithm::Sha256);
        let mut data = plain.clone();
        if codec == Codec::Stored {
            compress::feed(context, plain, &mut hashing)?;
        } else {
            data = Spool::new(context).write_with(|output| {
                let size = Some(plain.len());
                let encoder = Encoder::new(context, output, codec, Effort::LAYER, size);
                let mut encoder = encoder.map_err(compress::failure)?;
                compress::feed(context, plain, &mut Both(&mut hashing, &mut encoder))?;
                encoder.finish().map_err(compress::failure)?;
                Ok(())
            })?;
        }

        let digests = LayerDigests::of(&data, codec, algorithm, hashing.finish())?;
        Ok(Self {
            data,
            digest: digests.digest,
            diff_id: digests.diff_id,
        })
    }

    /// Names it as the layer in the file `model` was named, which had the `old` digests.
    ///
    /// Returns `None` where that name holds no digest.
    pub(super) fn named_like(&self, model: &SavedEntry, old: &LayerDigests) -> Option<NewLayer> {
        let name = renamed(&model.name, &old.digest, &self.digest)
            .or_else(|| renamed(&model.name, &old.diff_id, &self.diff_id))?;
        Some(self.named(name))
    }

    /// Gives it this name.
    pub(super) fn named(&self, name: impl Into<PathBuf>) -> NewLayer {
        NewLayer {
            blob: NewBlob {
                name: name.into(),
                digest: self.digest.clone(),
                size: self.data.len(),
            },
            diff_id: self.diff_id.clone(),
        }
    }

    /// Returns the digest of its file.
    pub(super) fn digest(&self) -> &Digest {
        &self.digest
    }
}

/// Writes the same bytes to two writers.
struct Both<A, B>(A, B);

impl<A: Write, B: Write> Write for Both<A, B> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write_all(bytes)?;
        self.1.write_all(bytes)?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()?;
        self.1.flush()
    }
}
