//! Reads the files of a saved image in their order, on a thread that stays one layer ahead.

use std::collections::HashSet;
use std::io::{self, BufReader, Read};
use std::path::{Path, PathBuf};
use std::sync::PoisonError;
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::thread;

use fatbundle_format::{Error, ErrorKind, Name, Region, Result};
use fatbundle_unbundler::Context;
use fatbundle_unbundler::io::spool::Spool;
use fatbundle_unbundler::io::system;
use fatbundle_unbundler::package::container_image::{Layer, LayerDigests};
use fatbundle_unbundler::package::faults::{cut_short, from_decoder};
use fatbundle_unbundler::package::tar::{EntryKind, TarEntry, TarReader};
use fatbundle_unbundler::package::{Allowance, Codec, Package, normal, sniff, tar, unpack};
use fatbundle_unbundler::records::{Algorithm, Hashing};

use super::blob::algorithm_of;
use super::saved::{Form, SavedContainerImage};

const BUFFER_BYTES: usize = 256 << 10;

/// Unpacking a layer takes about this share of the time that it costs. Packing it takes the rest.
pub(super) const UNPACKING_SHARE: f64 = 0.25;

/// A file, folder or link of a saved image.
#[derive(Clone)]
pub(in crate::edit) struct SavedEntry {
    pub name: PathBuf,
    /// Its headers, where it lies in a tar file.
    pub header: Option<TarEntry>,
    pub kind: SavedKind,
    /// Its bytes.
    pub data: Region,
}

/// What a [`SavedEntry`] is.
#[derive(Clone)]
pub(in crate::edit) enum SavedKind {
    File,
    /// A symbolic or hard link to this name, which is absolute for a hard link.
    Link(PathBuf),
    /// A folder, or something that says nothing about the image.
    Other,
}

/// A layer, unpacked.
pub(super) struct UnpackedLayer {
    pub entry: SavedEntry,
    pub codec: Codec,
    /// The tar file.
    pub plain: Region,
    pub digests: LayerDigests,
}

/// The entries up to the next layer.
#[derive(Default)]
pub(super) struct Batch {
    pub others: Vec<SavedEntry>,
    /// This is `None` in the last batch.
    pub layer: Option<UnpackedLayer>,
    /// The bytes of the archive, in the last batch of a pipe.
    pub piped_bytes: u64,
}

/// The receiving end of the thread that reads.
pub(super) struct Entries {
    context: Context,
    batches: Receiver<Result<Batch>>,
}

impl Entries {
    /// Starts to read `image`. Where its `layers` are not known yet, each tar file is taken for one.
    ///
    /// The thread is not waited for, as it may wait for a pipe. It ends once nobody listens.
    pub(super) fn start(
        context: &Context,
        image: &SavedContainerImage,
        layers: Option<HashSet<PathBuf>>,
    ) -> Result<Self> {
        let (sender, batches) = mpsc::sync_channel(0);
        let reader = Reader {
            context: context.clone(),
            progress: layer_progress(context, image),
            image: image.clone(),
            layers,
            small_files: Spool::new(context),
            batch: Batch::default(),
            sender,
        };
        thread::Builder::new()
            .spawn(move || reader.run())
            .map_err(|error| Error::io("start a thread", &error))?;
        Ok(Self {
            context: context.clone(),
            batches,
        })
    }

    /// Waits for the next batch.
    pub(super) fn next_batch(&self) -> Result<Batch> {
        self.context.receive(&self.batches)?
    }
}

/// Returns the context in which the bytes of each layer's file count as progress.
///
/// For a compressed archive, only the size of the whole is known, so that is what counts.
pub(super) fn layer_progress(context: &Context, image: &SavedContainerImage) -> Context {
    if image.codec != Codec::Stored && image.archive().is_some() {
        return context.with_weight(0.0);
    }
    context.clone()
}

struct Reader {
    context: Context,
    progress: Context,
    image: SavedContainerImage,
    layers: Option<HashSet<PathBuf>>,
    /// Keeps the files of a stream that are no layers.
    small_files: Spool,
    batch: Batch,
    sender: SyncSender<Result<Batch>>,
}

impl Reader {
    fn run(mut self) {
        let read = self.read_all();
        let last = read.map(|()| std::mem::take(&mut self.batch));
        // Nobody listens where the edit has failed.
        let _ = self.sender.send(last);
    }

    fn read_all(&mut self) -> Result<()> {
        let codec = self.image.codec;
        match self.image.form.clone() {
            Form::ListedFiles(package) => self.read_listed(&package),
            Form::ListedArchive(package) if codec == Codec::Stored => {
                self.read_plain_archive(&package.data)
            }
            Form::ListedArchive(package) => self.read_compressed(&package.data),
            Form::Compressed(data) => self.read_compressed(&data),
            Form::Piped(pipe) => {
                let mut pipe = pipe.lock().unwrap_or_else(PoisonError::into_inner);
                let mut limited = (&mut *pipe).take(u64::MAX);
                let input = BufReader::with_capacity(BUFFER_BYTES, &mut limited);
                self.read_stream(&mut codec.decoder(input, 1).map_err(from_decoder)?)?;
                self.batch.piped_bytes = u64::MAX - limited.limit();
                Ok(())
            }
        }
    }

    fn read_listed(&mut self, package: &Package) -> Result<()> {
        self.progress.expect(package.size);
        for (name, file) in &package.listing.entries {
            let mut entry = SavedEntry {
                name: name.clone(),
                header: None,
                kind: SavedKind::File,
                data: Region::default(),
            };
            match file.link_target() {
                Some(target) => entry.kind = SavedKind::Link(target.into()),
                None => entry.data = file.unpack(&self.context.with_weight(0.0))?,
            }
            self.add(entry)?;
        }
        Ok(())
    }

    fn read_plain_archive(&mut self, data: &Region) -> Result<()> {
        self.progress.expect(data.len());
        let mut reader = TarReader::of_region(data);
        while let Some(header) = reader.next_entry()? {
            let own = data.slice(header.data_offset, header.stored_size, "the data")?;
            self.add(entry_of(header, own)?)?;
        }
        Ok(())
    }

    fn read_compressed(&mut self, data: &Region) -> Result<()> {
        let input = self.image.codec.stream(&self.context, data)?;
        let allowance = Allowance::for_size(data.len());
        self.read_stream(&mut allowance.metered(input))
    }

    fn read_stream(&mut self, input: &mut dyn Read) -> Result<()> {
        let mut reader = TarReader::of_stream(input);
        while let Some(header) = reader.next_entry()? {
            let size = header.stored_size;
            self.progress.expect(size);
            let data = self.keep(&mut reader, size);
            let data = data.map_err(|fault| fault.context(Name::of_path(&header.name)))?;
            self.add(entry_of(header, data)?)?;
        }
        if !reader.has_end_marker() {
            return Err(cut_short());
        }

        // A checksum may follow, and the writer of a pipe must get rid of all that it has.
        io::copy(input, &mut io::sink()).map_err(from_decoder)?;
        Ok(())
    }

    /// What may be a layer gets a temporary file of its own, whose space comes back with the layer.
    fn keep(&mut self, input: &mut dyn Read, size: u64) -> Result<Region> {
        let head = unpack::read_exactly(input, size.min(sniff::HEAD))?;
        let may_be_layer = Codec::of(&head) != Codec::Stored || tar::matches(&head);
        let mut whole = head.as_slice().chain(input);
        if may_be_layer {
            unpack::keep(&mut Spool::new(&self.context), &mut whole, size)
        } else {
            unpack::keep(&mut self.small_files, &mut whole, size)
        }
    }

    fn add(&mut self, entry: SavedEntry) -> Result<()> {
        self.context.check()?;
        let name = Name::of_path(&entry.name);
        if !self
            .is_layer(&entry)
            .map_err(|fault| fault.context(&name))?
        {
            self.progress.advance(entry.data.len())?;
            self.batch.others.push(entry);
            return Ok(());
        }

        let layer = self.unpack(entry).map_err(|fault| fault.context(&name))?;
        self.batch.layer = Some(layer);
        let sent = self.sender.send(Ok(std::mem::take(&mut self.batch)));
        sent.map_err(|_| Error::new(ErrorKind::Interrupted, "the edit has ended"))
    }

    fn is_layer(&self, entry: &SavedEntry) -> Result<bool> {
        let is_unused = self
            .layers
            .as_ref()
            .is_some_and(|all| !all.contains(&entry.name));
        if is_unused || !matches!(entry.kind, SavedKind::File) {
            return Ok(false);
        }
        let head = Codec::of_file(&entry.data)?.head(&entry.data)?;
        Ok(Layer::starts_with(&head))
    }

    fn unpack(&self, entry: SavedEntry) -> Result<UnpackedLayer> {
        let _span = tracing::info_span!("unpack layer", name = ?entry.name).entered();
        let stored = &entry.data;
        let codec = Codec::of_file(stored)?;
        let input = codec.stream(&self.progress.with_weight(UNPACKING_SHARE), stored)?;
        let mut input = Hashing::new(input, Algorithm::Sha256);

        let mut plain = stored.clone();
        if codec == Codec::Stored {
            unpack::skip(&mut input, stored.len())?;
        } else {
            let allowance = Allowance::for_size(stored.len());
            let mut spool = Spool::new(&self.context);
            plain = unpack::keep_all(&mut spool, &mut allowance.metered(&mut input))?;
        }

        let algorithm = algorithm_of(&entry.name);
        Ok(UnpackedLayer {
            digests: LayerDigests::of(stored, codec, algorithm, input.finish())?,
            entry,
            codec,
            plain,
        })
    }
}

fn entry_of(header: TarEntry, data: Region) -> Result<SavedEntry> {
    if header.is_sparse() {
        let cause = format!("{} is stored with holes", Name::of_path(&header.name));
        return Err(Error::unsupported(cause).hint("unpack the archive, and name the folder"));
    }
    let kind = match header.kind {
        EntryKind::File => SavedKind::File,
        EntryKind::SymbolicLink => SavedKind::Link(system::path_from_bytes(&header.link_target)),
        EntryKind::HardLink => SavedKind::Link(Path::new("/").join(normal(&header.link_target))),
        EntryKind::Folder | EntryKind::Other => SavedKind::Other,
    };
    Ok(SavedEntry {
        name: header.name.clone(),
        header: Some(header),
        kind,
        data,
    })
}
