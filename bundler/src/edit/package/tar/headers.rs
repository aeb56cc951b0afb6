//! The headers of a tar file's entry, with another name, target or size.

use fatbundle_unbundler::package::tar::{BLOCK, TarEntry};
use tar::{EntryType, Header};

/// GNU tar gives this name to the entries that hold long names.
const LONG_NAME_ENTRY: &[u8] = b"././@LongLink";

/// No reader looks at the name of an extended header.
const PAX_ENTRY: &[u8] = b"././@PaxHeader";

/// Starts the keys of an extended header that describe holes.
const SPARSE_KEYS: &[u8] = b"GNU.sparse.";

/// The headers of an entry. Its mode, owner, times and extended attributes always stay.
pub(in crate::edit) struct Headers<'a> {
    entry: &'a TarEntry,
    name: Option<&'a [u8]>,
    link_target: Option<&'a [u8]>,
    size: Option<u64>,
}

impl<'a> Headers<'a> {
    /// Starts with the headers that `entry` has.
    pub(in crate::edit) fn of(entry: &'a TarEntry) -> Self {
        Self {
            entry,
            name: None,
            link_target: None,
            size: None,
        }
    }

    /// Gives the entry another name.
    pub(in crate::edit) fn named(mut self, name: &'a [u8]) -> Self {
        if name != self.entry.stored_name {
            self.name = Some(name);
        }
        self
    }

    /// Lets a link lead elsewhere.
    pub(in crate::edit) fn linking_to(mut self, target: &'a [u8]) -> Self {
        if target != self.entry.link_target {
            self.link_target = Some(target);
        }
        self
    }

    /// Makes the entry one whose data is a whole file of `size` bytes, without holes.
    pub(in crate::edit) fn with_size(mut self, size: u64) -> Self {
        if size != self.entry.stored_size || self.entry.is_sparse() {
            self.size = Some(size);
        }
        self
    }

    /// Returns whether they are as the entry has them.
    pub(super) fn is_unchanged(&self) -> bool {
        self.name.is_none() && self.link_target.is_none() && self.size.is_none()
    }

    /// Returns all blocks that precede the entry's data.
    pub(in crate::edit) fn encode(&self) -> Vec<u8> {
        let entry = self.entry;
        if self.is_unchanged() {
            return entry.blocks.clone();
        }
        let mut header = entry.header.clone();
        header.set_size(self.size.unwrap_or(entry.stored_size));

        let has_extended_size = entry.pax.iter().any(|record| record.key == b"size");
        let changes_only_size = self.name.is_none() && self.link_target.is_none();
        if changes_only_size && !has_extended_size && !entry.is_sparse() {
            header.set_cksum();
            let before_header = &entry.blocks[..entry.blocks.len() - BLOCK as usize];
            return [before_header, header.as_bytes()].concat();
        }
        self.encode_anew(header)
    }

    fn encode_anew(&self, mut header: Header) -> Vec<u8> {
        let entry = self.entry;
        let mut blocks = Vec::new();
        add_extension(
            &mut blocks,
            EntryType::XHeader,
            PAX_ENTRY,
            &self.kept_records(),
        );

        let name = self.name.unwrap_or(&entry.stored_name);
        if let Some(ustar) = header.as_ustar_mut() {
            ustar.prefix.fill(0);
        }
        if !set_field(&mut header.as_old_mut().name, name) {
            let text = [name, b"\0"].concat();
            add_extension(&mut blocks, EntryType::GNULongName, LONG_NAME_ENTRY, &text);
        }
        let target = self.link_target.unwrap_or(&entry.link_target);
        if !set_field(&mut header.as_old_mut().linkname, target) {
            let text = [target, b"\0"].concat();
            add_extension(&mut blocks, EntryType::GNULongLink, LONG_NAME_ENTRY, &text);
        }

        // GNU's own form of a file with holes has further blocks behind its main header.
        let mut map: &[u8] = &[];
        if header.entry_type().is_gnu_sparse() {
            if self.size.is_some() {
                forget_holes(&mut header);
            } else {
                map = blocks_behind_header(entry);
            }
        }
        header.set_cksum();
        [&blocks, header.as_bytes().as_slice(), map].concat()
    }

    /// Returns the records of the extended header that are still true.
    fn kept_records(&self) -> Vec<u8> {
        let mut text = Vec::new();
        for record in &self.entry.pax {
            let is_outdated = match record.key.as_slice() {
                b"path" | b"linkpath" | b"size" | b"GNU.sparse.name" => true,
                key => key.starts_with(SPARSE_KEYS) && self.size.is_some(),
            };
            if !is_outdated {
                text.extend(&record.stored);
            }
        }
        text
    }
}

/// Puts as much of `text` into `field` as fits, and returns whether that was all.
fn set_field(field: &mut [u8], text: &[u8]) -> bool {
    let len = text.len().min(field.len());
    field.fill(0);
    field[..len].copy_from_slice(&text[..len]);
    len == text.len()
}

/// Adds an entry whose `text` says something about the next, unless there is nothing to say.
fn add_extension(blocks: &mut Vec<u8>, kind: EntryType, name: &[u8], text: &[u8]) {
    if text.is_empty() {
        return;
    }
    let mut header = if kind.is_pax_local_extensions() {
        Header::new_ustar()
    } else {
        Header::new_gnu()
    };
    set_field(&mut header.as_old_mut().name, name);
    header.set_entry_type(kind);
    header.set_mode(0o644);
    header.set_uid(0);
    header.set_gid(0);
    header.set_size(text.len() as u64);
    header.set_cksum();

    blocks.extend(header.as_bytes());
    blocks.extend(text);
    blocks.resize(blocks.len().next_multiple_of(BLOCK as usize), 0);
}

/// libarchive heeds these fields whatever the entry's type.
fn forget_holes(header: &mut Header) {
    header.set_entry_type(EntryType::Regular);
    if let Some(gnu) = header.as_gnu_mut() {
        gnu.realsize.fill(0);
        gnu.isextended.fill(0);
        for range in &mut gnu.sparse {
            range.offset.fill(0);
            range.numbytes.fill(0);
        }
    }
}

fn blocks_behind_header(entry: &TarEntry) -> &[u8] {
    let mut blocks = entry.blocks.chunks(BLOCK as usize);
    let position = blocks.rposition(|block| block == entry.header.as_bytes());
    &entry.blocks[position.map_or(0, |at| at + 1) * BLOCK as usize..]
}
