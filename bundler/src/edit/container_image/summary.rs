//! What stays of a layer once it is written: enough to lay it over the others later.
//!
//! The names of its files wait in a temporary file, so that memory does not grow with the layers.

use std::collections::{HashMap, HashSet};
use std::io::{BufReader, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use fatbundle_format::{Error, Name, Region, Result, plan};
use fatbundle_unbundler::io::spool::{self, Spool};
use fatbundle_unbundler::io::system;
use fatbundle_unbundler::package::tar::{EntryKind, TarReader};
use fatbundle_unbundler::package::{Class, Listing, Package, PackedFile, Place, Storage};
use fatbundle_unbundler::records::Record;
use fatbundle_unbundler::stores::LayerStores;
use serde::{Deserialize, Serialize};

use crate::edit::package::SettledChange;

/// What stays of a layer.
pub(super) struct LayerSummary {
    /// Each [`Item`] as JSON.
    items: Region,
    /// The entries of its folders, as a tar file.
    folders: Region,
    /// The files that were changed, have notes or are records, by their positions among the items.
    tracked: HashMap<u64, Tracked>,
    /// What it had that bears on the stores of other layers.
    pub stores: LayerStores,
}

/// A file that may matter to other layers.
pub(super) struct Tracked {
    /// Its name in its layer.
    pub name: PathBuf,
    /// Where its data starts in the old layer.
    pub offset: u64,
    /// What the edit of its layer has made of it.
    pub change: Option<Arc<SettledChange>>,
    /// For a record, its entry in the old layer, as a tar file.
    pub record: Option<Region>,
}

/// A name in a layer.
#[derive(Serialize, Deserialize)]
enum Item {
    File { name: Name, class: Class, size: u64 },
    Link { name: Name, target: Name },
    OutwardLink { name: Name },
    Folder { name: Name },
}

impl Tracked {
    /// Returns whether the edit of its layer has removed it.
    pub(super) fn is_removed(&self) -> bool {
        self.change
            .as_ref()
            .is_some_and(|change| change.new_size.is_none())
    }
}

impl LayerSummary {
    /// Sums up the old `layer`, whose files have these `changes`.
    ///
    /// The files that have notes start at the `noted` offsets.
    pub(super) fn new(
        layer: &Arc<Package>,
        changes: &HashMap<PathBuf, Arc<SettledChange>>,
        noted: &HashSet<u64>,
        spool: &mut Spool,
    ) -> Result<Self> {
        let mut tracked = HashMap::new();
        let mut records: HashMap<u64, Vec<u64>> = HashMap::new();
        for (position, (name, file)) in (0..).zip(&layer.listing.entries) {
            let offset = file.place.unwrap_or_default().offset;
            let change = changes.get(name).cloned();
            if Record::at(name).is_some() && !file.is_link() {
                records.entry(offset).or_default().push(position);
            } else if change.is_none() && !noted.contains(&offset) {
                continue;
            }
            let file = Tracked {
                name: name.clone(),
                offset,
                change,
                record: None,
            };
            tracked.insert(position, file);
        }

        let mut folders = Vec::new();
        let mut reader = TarReader::of_region(&layer.data);
        while let Some(entry) = reader.next_entry()? {
            let whole = layer.data.take(entry.end()).skip(entry.start());
            if entry.kind == EntryKind::Folder {
                folders.push(whole);
            } else if let Some(positions) = records.get(&entry.data_offset) {
                let kept = spool.keep(&whole)?;
                for position in positions {
                    let file = tracked.entry(*position);
                    file.and_modify(|file| file.record = Some(kept.clone()));
                }
            }
        }

        Ok(Self {
            items: write_items(&layer.listing, spool)?,
            folders: spool.keep(&plan::join(&folders))?,
            tracked,
            stores: LayerStores::of_layer(layer),
        })
    }

    /// Returns the files that may matter to other layers.
    pub(super) fn all_tracked(&self) -> impl Iterator<Item = &Tracked> {
        self.tracked.values()
    }

    /// Returns what is known about the file that [`Self::listing`] has given this `place`.
    pub(super) fn tracked(&self, place: Place) -> Option<&Tracked> {
        self.tracked.get(&place.offset)
    }

    /// Returns the old files and links without their bytes. All have places in this `stream`.
    pub(super) fn listing(&self, stream: u64) -> Result<Listing> {
        let mut listing = Listing::default();
        let input = BufReader::new(self.items.reader());
        let items = serde_json::Deserializer::from_reader(input).into_iter();
        let no_bytes = Storage::Ready(Region::default());
        for (offset, item) in (0..).zip(items) {
            let (name, mut file) = match item.map_err(json_failure)? {
                Item::File { name, class, size } => {
                    (name, PackedFile::new(size, class, no_bytes.clone()))
                }
                Item::Link { name, target } => (name, PackedFile::link(path_of(&target))),
                Item::OutwardLink { name } => {
                    listing.outward_links.push(path_of(&name));
                    continue;
                }
                Item::Folder { name } => {
                    listing.folders.push(path_of(&name));
                    continue;
                }
            };
            file.place = Some(Place { stream, offset });
            listing.entries.insert(path_of(&name), file);
        }
        Ok(listing)
    }

    /// Returns a reader for the entries of its folders.
    pub(super) fn folders(&self) -> TarReader<'_> {
        TarReader::of_region(&self.folders)
    }
}

/// The files and links come first, in the order of the listing.
fn write_items(listing: &Listing, spool: &mut Spool) -> Result<Region> {
    spool.write_with(|output| {
        let mut output = BufWriter::new(output);
        for (name, file) in &listing.entries {
            write_item(&mut output, &item_of(name, file))?;
        }
        for name in listing.outward_links.iter().map(Name::of_path) {
            write_item(&mut output, &Item::OutwardLink { name })?;
        }
        for name in listing.folders.iter().map(Name::of_path) {
            write_item(&mut output, &Item::Folder { name })?;
        }
        output.flush().map_err(|it| spool::failure("write", it))
    })
}

fn item_of(name: &Path, file: &PackedFile) -> Item {
    let name = Name::of_path(name);
    match file.link_target() {
        Some(target) => Item::Link {
            name,
            target: Name::of_path(target),
        },
        None => Item::File {
            name,
            class: file.class,
            size: file.size,
        },
    }
}

fn write_item(output: &mut impl Write, item: &Item) -> Result<()> {
    serde_json::to_writer(output, item).map_err(json_failure)
}

fn json_failure(error: serde_json::Error) -> Error {
    spool::failure("use a temporary file", error.into())
}

fn path_of(name: &Name) -> PathBuf {
    system::path_from_bytes(name)
}
