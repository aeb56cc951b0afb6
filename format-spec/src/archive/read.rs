//! Finds the members of an archive, without reading them.

use object::ReadRef;
use object::read::archive::{ArchiveFile, ArchiveKind, ArchiveMember};

use super::header::{self, EC_INDEX, HEADER_SIZE};
use super::lender::Lender;
use super::member::{Flavor, MAGIC, Member, Stamp, Style, THIN_MAGIC};
use crate::limits::{self, Budget};
use crate::{Error, Name, Region, Result, Source};

/// The offset of the first header.
const FIRST_HEADER: u64 = MAGIC.len() as u64;
/// A COFF library has up to three indexes and a table of names in front of its members.
const MOST_TABLES: usize = 4;
/// The name of a BSD index starts so.
const BSD_INDEX: &[u8] = b"__.SYMDEF";
/// A BSD header whose name field starts so is followed by the name.
const BSD_INLINE_NAME: &[u8] = b"#1/";

/// A decoded archive.
pub struct Archive {
    /// How it was written.
    pub style: Style,
    /// Its members in stored order, without its indexes and its table of names.
    pub members: Vec<Member>,
}

/// Tells whether `head` is the start of an ordinary or a thin archive.
pub fn is_archive(head: &[u8]) -> bool {
    head.starts_with(MAGIC) || head.starts_with(THIN_MAGIC)
}

/// Reads the headers of an archive's members.
pub fn decode(data: &Region) -> Result<Archive> {
    let tables = leading_tables(data)?;
    let lender = Lender::new(data);
    let Ok(file) = ArchiveFile::parse(&lender) else {
        let cause = "the archive's index or name table is cut short or invalid";
        return Err(data.damaged(FIRST_HEADER, cause));
    };

    let (members, last_contents) = read_members(data, &file)?;
    let indexed = check_index(data, &file, last_contents)?;
    let flavor = match file.kind() {
        ArchiveKind::Bsd | ArchiveKind::Bsd64 => Flavor::Bsd,
        ArchiveKind::Coff => Flavor::Coff,
        ArchiveKind::Unknown if data.skip(FIRST_HEADER).starts_with(BSD_INLINE_NAME)? => {
            Flavor::Bsd
        }
        _ => Flavor::Gnu,
    };
    let has_ec_index = tables.iter().any(|head| head.starts_with(EC_INDEX));
    let style = Style {
        flavor,
        thin: file.is_thin(),
        indexed,
        hybrid: flavor == Flavor::Coff && has_ec_index,
    };
    Ok(Archive { style, members })
}

/// Returns the first bytes of each index and of the table of names. Those are loaded whole, so their size has a limit.
fn leading_tables(data: &Region) -> Result<Vec<Vec<u8>>> {
    let mut tables = Vec::new();
    let mut rest = data.skip(FIRST_HEADER);
    while tables.len() < MOST_TABLES {
        let head = rest.head(HEADER_SIZE + BSD_INDEX.len() as u64)?;
        let Some(size) = header::stated_size(&head) else {
            break;
        };
        if !starts_table(&head) {
            break;
        }
        rest.check_limit(
            0,
            "the size of an archive's table",
            size,
            limits::LOADED_BYTES,
        )?;
        tables.push(head);
        rest = rest.skip(HEADER_SIZE + size.next_multiple_of(2));
    }
    Ok(tables)
}

/// `head` is a whole header, and the bytes that follow it.
fn starts_table(head: &[u8]) -> bool {
    if head.starts_with(BSD_INLINE_NAME) {
        return head[HEADER_SIZE as usize..].starts_with(BSD_INDEX);
    }
    // With a digit behind the slash, it is a member with a long name.
    head.starts_with(BSD_INDEX) || (head[0] == b'/' && !head[1].is_ascii_digit())
}

/// Returns the members, and the offset of the last one's contents.
fn read_members<'a>(
    data: &Region,
    file: &ArchiveFile<'a, impl ReadRef<'a>>,
) -> Result<(Vec<Member>, u64)> {
    let budget = Budget::for_size(data.len());
    let mut members = Vec::new();
    let mut next_header = FIRST_HEADER;
    let mut last_contents = 0;
    for raw in file.members() {
        let Ok(raw) = raw else {
            let cause = "an archive member's header is cut short or invalid";
            return Err(data.damaged(next_header, cause));
        };
        let name_len = raw.name().len() as u64;
        data.check_name(next_header, name_len, "a member's name")?;
        budget.spend(name_len)?;
        let member = member_of(data, &raw)?;

        if raw.is_thin() {
            next_header += HEADER_SIZE;
        } else {
            let (start, size) = raw.file_range();
            next_header = (start + size).next_multiple_of(2);
            last_contents = start;
        }

        // Microsoft's further tables, such as `/<XFGHASHMAP>/`, describe the members and are none themselves.
        if member.name.starts_with(b"/<") && member.name.ends_with(b">/") {
            continue;
        }
        members.push(member);
        limits::check(
            "the number of members",
            members.len() as u64,
            limits::ENTRIES,
        )?;
    }
    Ok((members, last_contents))
}

fn member_of(archive: &Region, raw: &ArchiveMember) -> Result<Member> {
    let name = Name::from(raw.name());
    let data = if raw.is_thin() {
        Region::new(raw.size(), ThinMember)
    } else {
        let (start, size) = raw.file_range();
        archive
            .slice(start, size, "the member")
            .map_err(|error| error.in_member(Some(&name)))?
    };
    let stamp = Stamp {
        date: raw.date().unwrap_or(0),
        user: raw.uid().unwrap_or(0),
        group: raw.gid().unwrap_or(0),
        mode: raw.mode().unwrap_or(0),
    };
    Ok(Member { name, data, stamp })
}

/// Tells whether the archive has an index. One that was cut between two members shows that only there.
fn check_index<'a>(
    data: &Region,
    file: &ArchiveFile<'a, impl ReadRef<'a>>,
    last_contents: u64,
) -> Result<bool> {
    let symbols = match file.symbols() {
        Ok(Some(symbols)) => symbols,
        Ok(None) => return Ok(false),
        Err(_) => {
            let cause = "the archive's index is cut short or invalid";
            return Err(data.damaged(FIRST_HEADER, cause));
        }
    };

    let headers_end = if file.is_thin() {
        data.len()
    } else {
        last_contents
    };
    for symbol in symbols.flatten() {
        if symbol.offset().0 >= headers_end {
            let cause = "the archive's index lists members beyond its end";
            return Err(data.damaged(data.len(), cause));
        }
    }
    Ok(true)
}

/// The contents of a thin archive's member, of which the archive knows only the size.
struct ThinMember;

impl Source for ThinMember {
    fn read_at(&self, _: u64, _: &mut [u8]) -> Result<()> {
        Err(Error::unsupported(
            "a thin archive's member lies in a file of its own",
        ))
    }
}
