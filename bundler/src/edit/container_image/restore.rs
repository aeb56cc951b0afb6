//! Takes files from an old layer again, after its new form has been written.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use fatbundle_format::{Name, Region, Result, plan};
use fatbundle_unbundler::Context;
use fatbundle_unbundler::io::spool::Spool;
use fatbundle_unbundler::package::tar::{TarEntry, TarReader};
use fatbundle_unbundler::package::{Package, unpack};

use super::layer::EditedLayer;
use crate::edit::package::tar::Headers;

/// Returns an entry for each name of the files whose data starts at these offsets of the old `layer`.
///
/// The names of a file are sorted. The first gets the data, and the others are hard links.
pub(super) fn entries(
    context: &Context,
    saved: &Package,
    layer: &EditedLayer,
    names: &BTreeMap<u64, Vec<&Path>>,
) -> Result<Vec<(PathBuf, Region)>> {
    let mut stored = Region::default();
    if let Some(file) = saved.listing.get(&layer.entry.name) {
        stored = file.unpack(context)?;
    }
    let mut input = layer.codec.stream(context, &stored)?;
    let mut reader = TarReader::of_stream(&mut input);
    let mut spool = Spool::new(context);

    let mut entries = Vec::new();
    while let Some(entry) = reader.next_entry()? {
        let Some([first, others @ ..]) = names.get(&entry.data_offset).map(Vec::as_slice) else {
            continue;
        };
        let data = unpack::keep(&mut spool, &mut reader, entry.stored_size)?;
        let first_name = Name::of_path(first);
        let headers = Headers::of(&entry).named(&first_name);
        entries.push((first.into(), with_data(&headers, &data)));
        for name in others {
            entries.push((name.into(), hard_link(&entry, name, &first_name)));
        }
    }
    Ok(entries)
}

/// Returns the entry that has these `headers` and this `data`.
pub(super) fn with_data(headers: &Headers, data: &Region) -> Region {
    plan::join([&headers.encode().into(), data])
}

/// Docker gives a file the mode and owner of each link to it, so the link gets those of `file`.
fn hard_link(file: &TarEntry, name: &Path, target: &[u8]) -> Region {
    let mut link = file.clone();
    link.header.set_entry_type(tar::EntryType::Link);
    let name = Name::of_path(name);
    let headers = Headers::of(&link).named(&name).linking_to(target);
    headers.with_size(0).encode().into()
}
