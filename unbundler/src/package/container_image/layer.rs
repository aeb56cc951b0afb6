//! One layer of a container image: what the image says about it, and its files.

use std::io::BufReader;
use std::path::PathBuf;

use fatbundle_format::{Error, Name, Region, Result};

use super::documents::{self, digest_text};
use crate::package::codec::Codec;
use crate::package::faults::damaged;
use crate::package::listing::Listing;
use crate::package::reading::Reading;
use crate::package::stream_lister::{FileStream, StreamLister};
use crate::package::tar::{self, TarReader};
use crate::records::{Algorithm, Digest, Hashing};

/// Decoders are slow where they are asked for one header at a time.
const BUFFER_BYTES: usize = 64 << 10;

/// What a container image says about one of its layers.
#[derive(Clone, Default)]
pub struct Layer {
    /// What messages call it: its digest or, where none is stated, the name of its file.
    pub title: String,
    /// The real name of its file. This is `None` where that was not saved.
    pub file: Option<PathBuf>,
    /// The digest of that file, where a descriptor states it.
    pub digest: Option<Digest>,
    /// The size of that file, where a descriptor states it.
    pub size: Option<u64>,
    /// The digest of the unpacked tar file, where the configuration states it.
    pub diff_id: Option<Digest>,
    /// The step of the build that made it, where the history says so.
    pub created_by: Option<String>,
    /// Whether it is to be downloaded from elsewhere, as the base layers of Windows are.
    pub is_foreign: bool,
}

/// What reading the file of a layer has shown.
#[derive(Clone)]
pub struct LayerDigests {
    /// The size of the file.
    pub size: u64,
    /// The digest of the file.
    pub digest: Digest,
    /// The digest of the unpacked tar file.
    pub diff_id: Digest,
}

impl Layer {
    /// Returns what the `name` of its file says about a layer.
    pub fn named(name: &str) -> Self {
        Self {
            title: name.into(),
            digest: documents::digest_in_blob_name(name),
            ..Self::default()
        }
    }

    /// Returns whether a file that unpacks to `head` and more can be a layer.
    ///
    /// A layer without any entry consists of zeros.
    pub fn starts_with(head: &[u8]) -> bool {
        tar::matches(head) || head.iter().all(|&byte| byte == 0)
    }

    /// Returns why there is nothing to read, for a layer whose file was not saved.
    pub fn why_absent(&self) -> Error {
        if !self.is_foreign {
            return documents::missing("layer", &self.title);
        }
        let cause = "it is downloaded from elsewhere, and was not saved with the image";
        self.locate(Error::unsupported(cause))
    }

    /// Returns why a layer whose file `data` is no tar file cannot be read. Fails if it is damaged.
    pub fn no_tar_file(&self, data: &Region) -> Result<Error> {
        if let Some(stated) = self.digest.as_ref().or(self.diff_id.as_ref())
            && stated.algorithm.digest(data)? != *stated
        {
            return Err(self.locate(damaged("its bytes do not match its digest")));
        }
        let cause =
            "it is no tar file; it may be encrypted, or be part of another kind of artifact";
        Ok(self.locate(Error::unsupported(cause)))
    }

    /// Adds to `fault` that it lies in this layer.
    pub fn locate(&self, fault: Error) -> Error {
        fault.context(format!("layer {}", Name::from(self.title.as_str())))
    }

    /// Fails unless the image states what was `found`.
    pub fn check(&self, found: &LayerDigests) -> Result<()> {
        let cause = if self.size.is_some_and(|size| size != found.size) {
            format!("it has {} bytes, unlike its descriptor", found.size)
        } else if differs(self.digest.as_ref(), &found.digest) {
            "its bytes do not match its digest".to_owned()
        } else if differs(self.diff_id.as_ref(), &found.diff_id) {
            let digest = digest_text(&found.diff_id);
            format!("it unpacks to {digest}, which does not match its diff id")
        } else {
            return Ok(());
        };
        Err(self.locate(damaged(cause)))
    }

    /// Adds the files of the layer's file `data` to `listing`, and returns its digests.
    ///
    /// The digests show whether it is whole, so it may lack the zeros that end a tar file.
    pub(super) fn list(
        &self,
        reading: &Reading,
        data: &Region,
        stream: u64,
        listing: &mut Listing,
    ) -> Result<LayerDigests> {
        let codec = Codec::of_file(data)?;
        let stream = FileStream {
            stored: data,
            codec,
            number: stream,
        };
        let mut lister = StreamLister::new(reading, stream, listing);

        let input = codec.stream(&reading.context, data)?;
        let mut unpacked = Hashing::new(input, algorithm_of(self.diff_id.as_ref()));
        let mut input = BufReader::with_capacity(BUFFER_BYTES, &mut unpacked);
        tar::list_entries(&mut lister, &mut TarReader::of_stream(&mut input))?;
        lister.finish(input)?;

        let algorithm = algorithm_of(self.digest.as_ref());
        LayerDigests::of(data, codec, algorithm, unpacked.finish())
    }
}

impl LayerDigests {
    /// Completes the digests of the layer's file `data`, which unpacks by `codec` to `diff_id`.
    pub fn of(data: &Region, codec: Codec, algorithm: Algorithm, diff_id: Digest) -> Result<Self> {
        let digest = if codec == Codec::Stored && diff_id.algorithm == algorithm {
            diff_id.clone()
        } else {
            algorithm.digest(data)?
        };
        Ok(Self {
            size: data.len(),
            digest,
            diff_id,
        })
    }
}

fn algorithm_of(stated: Option<&Digest>) -> Algorithm {
    stated.map_or(Algorithm::Sha256, |digest| digest.algorithm)
}

fn differs(stated: Option<&Digest>, found: &Digest) -> bool {
    stated.is_some_and(|stated| stated.algorithm == found.algorithm && stated != found)
}
