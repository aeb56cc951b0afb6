//! Finds the members of an archive, without reading them.

use object::read::ReadCache;
use object::read::archive::{ArchiveFile, ArchiveKind};

use super::member::{EC_INDEX, Flavor, HEADER_SIZE, MAGIC, Member, Stamp, Style, THIN_MAGIC};
use crate::limits::{self, Budget};
use crate::{Error, Name, Region, Result, Source};

pub struct Archive {
    pub style: Style,
    pub members: Vec<Member>,
}

pub fn is_archive(head: &[u8]) -> bool {
    head.starts_with(MAGIC) || head.starts_with(THIN_MAGIC)
}

pub fn decode(data: &Region) -> Result<Archive> {
    check_table_sizes(data)?;
    let cache = ReadCache::new(data.reader());
    let bad_header =
        |offset| data.damaged(offset, "an archive member's header is cut short or invalid");
    let file = ArchiveFile::parse(&cache).map_err(|_| {
        data.damaged(
            8,
            "the archive's index or name table is cut short or invalid",
        )
    })?;
    let budget = Budget::for_size(data.len());
    let (mut members, mut end, mut last_start) = (Vec::new(), MAGIC.len() as u64, 0);
    for member in file.members() {
        let member = member.map_err(|_| bad_header(end))?;
        data.check_name(end, member.name().len() as u64, "a member's name")?;
        let name = Name::from(member.name());
        budget.spend(name.len() as u64)?;
        let (start, size) = member.file_range();
        let contents = match member.is_thin() {
            true => Region::new(member.size(), Elsewhere),
            false => data
                .slice(start, size, "the member")
                .map_err(|error| error.in_member(Some(&name)))?,
        };
        (end, last_start) = if member.is_thin() {
            (end + HEADER_SIZE, 0)
        } else {
            ((start + size).next_multiple_of(2), start)
        };
        let [date, user, group, mode] = [member.date(), member.uid(), member.gid(), member.mode()]
            .map(Option::unwrap_or_default);
        // Microsoft's further tables, such as `/<XFGHASHMAP>/`, describe the members and are none themselves.
        if !(name.starts_with(b"/<") && name.ends_with(b">/")) {
            members.push(Member {
                name,
                data: contents,
                stamp: Stamp {
                    date,
                    user,
                    group,
                    mode,
                },
            });
        }
        limits::check(
            "the number of members",
            members.len() as u64,
            limits::ENTRIES,
        )?;
    }
    let index = file
        .symbols()
        .map_err(|_| data.damaged(8, "the archive's index is cut short or invalid"))?;
    let indexed = index.is_some();
    // An archive that was cut between two members shows it only here.
    let beyond_members =
        |offset: u64| offset >= data.len() || (!file.is_thin() && offset >= last_start);
    if index
        .into_iter()
        .flatten()
        .flatten()
        .any(|symbol| beyond_members(symbol.offset().0))
    {
        return Err(data.damaged(
            data.len(),
            "the archive's index lists members beyond its end",
        ));
    }
    let flavor = match file.kind() {
        ArchiveKind::Bsd | ArchiveKind::Bsd64 => Flavor::Bsd,
        ArchiveKind::Coff => Flavor::Coff,
        ArchiveKind::Unknown if data.skip(8).starts_with(b"#1/")? => Flavor::Bsd,
        _ => Flavor::Gnu,
    };
    let hybrid = flavor == Flavor::Coff && has_ec_index(data)?;
    Ok(Archive {
        style: Style {
            flavor,
            thin: file.is_thin(),
            indexed,
            hybrid,
        },
        members,
    })
}

/// The indexes and the table of names come first, and are loaded whole.
fn check_table_sizes(data: &Region) -> Result<()> {
    let mut rest = data.skip(MAGIC.len() as u64);
    for _ in 0..4 {
        let head = rest.head(HEADER_SIZE + 9)?;
        let Ok((header, inline_name)) = object::from_bytes::<object::archive::Header>(&head) else {
            break;
        };
        let is_table = (header.name[0] == b'/' && !header.name[1].is_ascii_digit())
            || header.name.starts_with(b"__.SYMDEF")
            || (header.name.starts_with(b"#1/") && inline_name == b"__.SYMDEF");
        if !is_table {
            break;
        }
        let size: u64 = String::from_utf8_lossy(&header.size)
            .trim()
            .parse()
            .unwrap_or_default();
        limits::check("the size of an archive's table", size, limits::LOADED_BYTES)
            .map_err(|error| rest.locate(0, error))?;
        rest = rest.skip(HEADER_SIZE + size.next_multiple_of(2));
    }
    Ok(())
}

/// It follows the two other indexes, and the table of names if there is one.
fn has_ec_index(data: &Region) -> Result<bool> {
    let mut rest = data.skip(MAGIC.len() as u64);
    for _ in 0..3 {
        let head = rest.head(HEADER_SIZE)?;
        let Ok((header, _)) = object::from_bytes::<object::archive::Header>(&head) else {
            break;
        };
        let size: u64 = String::from_utf8_lossy(&header.size)
            .trim()
            .parse()
            .unwrap_or_default();
        rest = rest.skip(HEADER_SIZE + size.next_multiple_of(2));
        if rest.starts_with(EC_INDEX)? {
            return Ok(true);
        }
    }
    Ok(false)
}

/// The contents of a thin archive's member, of which the archive knows only the size.
struct Elsewhere;

impl Source for Elsewhere {
    fn read_at(&self, _: u64, _: &mut [u8]) -> Result<()> {
        Err(Error::unsupported(
            "a thin archive's member lies in a file of its own",
        ))
    }
}
