//! Static libraries: GNU (also with a 64-bit index), BSD, COFF and thin.

mod index;
mod write;

use std::collections::HashMap;

use object::read::ReadCache;
use object::read::archive::{ArchiveFile, ArchiveKind};
use serde::{Deserialize, Serialize};

pub use self::index::{indexed_symbols, is_mach_o};
pub use self::write::{Style, encode};
use crate::limits::{self, Budget};
use crate::{Name, Region, Result};

pub const MAGIC: &[u8] = b"!<arch>\n";
pub const THIN_MAGIC: &[u8] = b"!<thin>\n";
const HEADER_SIZE: u64 = 60;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Flavor {
    #[default]
    Gnu,
    Bsd,
    Coff,
}

/// The date, owner and mode in a member's header.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stamp {
    pub date: u64,
    pub user: u64,
    pub group: u64,
    pub mode: u64,
}

impl Default for Stamp {
    fn default() -> Self {
        Self { date: 0, user: 0, group: 0, mode: 0o644 }
    }
}

#[derive(Clone, Debug)]
pub struct Member {
    /// In a thin archive, a path from the archive's folder.
    pub name: Name,
    /// In a thin archive this is empty until the caller opens the member's file.
    pub data: Region,
    pub stamp: Stamp,
}

impl Member {
    pub fn new(name: Name, data: Region) -> Self {
        Self { name, data, stamp: Stamp::default() }
    }
}

pub struct Archive {
    pub style: Style,
    pub members: Vec<Member>,
}

pub fn is_archive(head: &[u8]) -> bool {
    head.starts_with(MAGIC) || head.starts_with(THIN_MAGIC)
}

pub fn decode(data: &Region) -> Result<Archive> {
    let cache = ReadCache::new(data.reader());
    let bad_header = |offset| data.damaged(offset, "an archive member's header is cut short or invalid");
    let file = ArchiveFile::parse(&cache)
        .map_err(|_| data.damaged(8, "the archive's index or name table is cut short or invalid"))?;
    let budget = Budget::for_size(data.len());
    let (mut members, mut end, mut last_start) = (Vec::new(), MAGIC.len() as u64, 0);
    for member in file.members() {
        let member = member.map_err(|_| bad_header(end))?;
        let name = Name::from(member.name());
        budget.spend(name.len() as u64)?;
        let (start, size) = if member.is_thin() { (0, 0) } else { member.file_range() };
        let contents = data.slice(start, size, "the member").map_err(|error| error.in_member(Some(&name)))?;
        (end, last_start) =
            if member.is_thin() { (end + HEADER_SIZE, 0) } else { ((start + size).next_multiple_of(2), start) };
        let [date, user, group, mode] =
            [member.date(), member.uid(), member.gid(), member.mode()].map(Option::unwrap_or_default);
        members.push(Member { name, data: contents, stamp: Stamp { date, user, group, mode } });
        limits::check("the number of members", members.len() as u64, limits::ENTRIES)?;
    }
    let index = file.symbols().map_err(|_| data.damaged(8, "the archive's index is cut short or invalid"))?;
    let indexed = index.is_some();
    // An archive that was cut between two members shows it only here.
    let beyond_members = |offset: u64| offset >= data.len() || (!file.is_thin() && offset >= last_start);
    if index.into_iter().flatten().flatten().any(|symbol| beyond_members(symbol.offset().0)) {
        return Err(data.damaged(data.len(), "the archive's index lists members beyond its end"));
    }
    let flavor = match file.kind() {
        ArchiveKind::Bsd | ArchiveKind::Bsd64 => Flavor::Bsd,
        ArchiveKind::Coff => Flavor::Coff,
        ArchiveKind::Unknown if data.skip(8).starts_with(b"#1/")? => Flavor::Bsd,
        _ => Flavor::Gnu,
    };
    Ok(Archive { style: Style { flavor, thin: file.is_thin(), indexed }, members })
}

/// Each name as users select it: `x.o`, then `x.o#2` for the second of that name.
pub fn selectors<'a>(names: impl IntoIterator<Item = &'a Name>) -> Vec<Name> {
    let mut seen: HashMap<&Name, u32> = HashMap::new();
    let select = |name| match *seen.entry(name).and_modify(|count| *count += 1).or_insert(1) {
        1 => Name::clone(name),
        count => [name.as_bytes(), format!("#{count}").as_bytes()].concat().into(),
    };
    names.into_iter().map(select).collect()
}

/// A member's name without the folders that thin and COFF archives keep in it.
pub fn base_name(name: &[u8]) -> &[u8] {
    name.rsplit(|byte| b"/\\".contains(byte)).next().unwrap_or(name)
}
