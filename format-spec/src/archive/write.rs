//! Lays out an archive. Deterministic GNU output equals that of GNU `ar`, byte for byte.

use std::collections::{HashMap, HashSet};
use std::io::Write;

use super::machine::Machine;
use super::member::{EC_INDEX, Flavor, HEADER_SIZE, MAGIC, Member, Stamp, Style, THIN_MAGIC};
use crate::fields::Put;
use crate::plan::Plan;
use crate::{Error, Name, Region, Result, limits};

const LARGEST_MEMBER: u64 = 9_999_999_999;
/// The sorted tables of a COFF library number its members in 16 bits. Linkers manage with the first table alone.
const MOST_NUMBERED: usize = 0xfffe;
const INDEX_STAMP: Stamp = Stamp {
    date: 0,
    user: 0,
    group: 0,
    mode: 0,
};

/// `symbols` has an item for each member, `None` where it is no object; it is empty for no index.
pub fn encode(members: &[Member], symbols: &[Option<Vec<Name>>], style: Style) -> Result<Region> {
    if style.thin && style.flavor != Flavor::Gnu {
        return Err(Error::refused("only GNU archives can be thin"));
    }
    limits::check(
        "the number of members",
        members.len() as u64,
        limits::ENTRIES,
    )?;
    let (mut body, mut long_names, mut offsets) =
        (Plan::default(), LongNames::default(), Vec::new());
    for member in members {
        limits::check_name("a member's name", member.name.len() as u64)?;
        offsets.push(body.offset());
        put_member(&mut body, &mut long_names, member, style)
            .map_err(|error| error.in_member(Some(&member.name)))?;
    }
    let (mut name_table, mut long_names) = (Vec::new(), long_names.table);
    if !long_names.is_empty() {
        long_names.resize(long_names.len().next_multiple_of(2), b'\n');
        name_table
            .raw(format!("{:48}{:<10}`\n", "//", long_names.len()).as_bytes())
            .raw(&long_names);
    }

    let rows = symbols
        .iter()
        .enumerate()
        .flat_map(|(member, names)| names.iter().flatten().map(move |name| (name, member)));
    let mut rows: Vec<Row> = rows.collect();
    if style.flavor == Flavor::Coff && style.indexed && members.len() <= MOST_NUMBERED {
        let ec_rows;
        [rows, ec_rows] = split_for_coff(rows, members, style)?;
        if !ec_rows.is_empty() {
            name_table.raw(&table_member(EC_INDEX, sorted_table(&ec_rows)));
        }
    }
    let mut index = Index {
        rows,
        offsets,
        flavor: style.flavor,
        wide: false,
        start: 0,
    };
    let mut index_bytes = Vec::new();
    if symbols.iter().any(Option::is_some) || (style.flavor == Flavor::Coff && style.indexed) {
        let start = |index: &Index| (MAGIC.len() + index.encode().len() + name_table.len()) as u64;
        index.start = start(&index);
        if index.start + index.offsets.last().unwrap_or(&0) > u32::MAX.into() {
            if style.flavor == Flavor::Coff {
                return Err(Error::unsupported(
                    "the library would pass 4 GiB, which a COFF index cannot describe",
                )
                .hint("split it in two"));
            }
            index.wide = true;
            index.start = start(&index);
        }
        index_bytes = index.encode();
    }
    let mut plan = Plan::default();
    plan.bytes(
        &[
            if style.thin { THIN_MAGIC } else { MAGIC },
            &index_bytes,
            &name_table,
        ]
        .concat(),
    );
    plan.copy(&body.finish());
    Ok(plan.finish())
}

/// A symbol, and the number of the member that defines it.
type Row<'a> = (&'a Name, usize);

/// The rows of the ordinary index, and of ARM64EC's. In each, a name belongs to the first member that defines it.
fn split_for_coff<'a>(
    rows: Vec<Row<'a>>,
    members: &[Member],
    style: Style,
) -> Result<[Vec<Row<'a>>; 2]> {
    let mut hybrid = style.hybrid;
    for member in members {
        hybrid = hybrid || Machine::of_coff(&member.data.head(32)?) == Some(Machine::Arm64Ec);
    }
    let machine = |member: &Member| {
        if hybrid {
            Machine::of(&member.data)
        } else {
            Ok(None)
        }
    };
    let machines = members.iter().map(machine).collect::<Result<Vec<_>>>()?;
    let is_ec = |member: usize| machines[member].is_some_and(|machine| machine != Machine::Arm64);
    // The imports of both kinds share the objects that describe their DLL.
    let describes_dll = |name: &Name| {
        name.starts_with(b"__IMPORT_DESCRIPTOR_")
            || *name == "__NULL_IMPORT_DESCRIPTOR"
            || (name.starts_with(b"\x7f") && name.ends_with(b"_NULL_THUNK_DATA"))
    };
    Ok([false, true].map(|for_ec| {
        let mut seen = HashSet::new();
        let belongs = |(name, member): &Row| {
            is_ec(*member) == for_ec || (for_ec && hybrid && describes_dll(name))
        };
        rows.iter()
            .copied()
            .filter(belongs)
            .filter(|(name, _)| seen.insert(*name))
            .collect()
    }))
}

fn sorted_table(rows: &[Row]) -> Vec<u8> {
    let (mut sorted, mut table) = (rows.to_vec(), Vec::new());
    sorted.sort();
    table.u32(sorted.len() as u32);
    sorted
        .iter()
        .for_each(|(_, member)| _ = table.u16(*member as u16 + 1));
    sorted.iter().for_each(|(name, _)| _ = table.c_string(name));
    table
}

fn table_member(name: &[u8], mut contents: Vec<u8>) -> Vec<u8> {
    contents.align(2);
    [header(name, INDEX_STAMP, contents.len() as u64), contents].concat()
}

#[derive(Default)]
struct LongNames<'a> {
    table: Vec<u8>,
    /// Those that a further member may share: any in a COFF library, and in a thin archive the last.
    offsets: HashMap<&'a [u8], usize>,
}

impl<'a> LongNames<'a> {
    fn offset_of(&mut self, name: &'a [u8], style: Style) -> usize {
        if style.flavor != Flavor::Coff && !(style.thin && self.offsets.contains_key(name)) {
            self.offsets.clear();
        }
        *self.offsets.entry(name).or_insert_with(|| {
            let offset = self.table.len();
            self.table.raw(name).raw(if style.flavor == Flavor::Coff {
                b"\0"
            } else {
                b"/\n"
            });
            offset
        })
    }
}

fn header(name: &[u8], stamp: Stamp, size: u64) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(HEADER_SIZE as usize);
    bytes.raw(name).resize(16, b' ');
    let (date, user, group, mode) = (
        stamp.date % 1_000_000_000_000,
        stamp.user % 1_000_000,
        stamp.group % 1_000_000,
        stamp.mode & 0o7777_7777,
    );
    writeln!(bytes, "{date:<12}{user:<6}{group:<6}{mode:<8o}{size:<10}`").unwrap_or_default();
    bytes
}

fn put_member<'a>(
    body: &mut Plan,
    long_names: &mut LongNames<'a>,
    member: &'a Member,
    style: Style,
) -> Result<()> {
    let name = member.name.as_bytes();
    if name.is_empty()
        || name.contains(&0)
        || (name.contains(&b'\n') && style.flavor != Flavor::Bsd)
    {
        let cause = "an archive cannot hold an empty name, or one with a line break";
        return Err(Error::refused(cause).hint("rename the file"));
    }
    let mut inline_name = Vec::new();
    let field = if style.flavor == Flavor::Bsd {
        // Apple's linker wants each member's contents on an 8-byte boundary.
        let contents = (body.offset() + HEADER_SIZE + name.len() as u64).next_multiple_of(8);
        inline_name
            .raw(name)
            .resize((contents - body.offset() - HEADER_SIZE) as usize, 0);
        format!("#1/{}", inline_name.len()).into_bytes()
    } else if name.len() < 16 && !style.thin && !name.contains(&b'/') {
        [name, b"/"].concat()
    } else {
        format!("/{}", long_names.offset_of(name, style)).into_bytes()
    };
    let size = inline_name.len() as u64 + member.data.len();
    if size > LARGEST_MEMBER {
        return Err(Error::unsupported(format!(
            "an archive member can have at most {LARGEST_MEMBER} bytes"
        )));
    }
    body.bytes(&header(&field, member.stamp, size));
    if !style.thin {
        body.bytes(&inline_name);
        body.copy(&member.data);
        body.bytes(&b"\n"[..size as usize % 2]);
    }
    Ok(())
}

struct Index<'a> {
    rows: Vec<Row<'a>>,
    /// Of each member, from `start`.
    offsets: Vec<u64>,
    start: u64,
    flavor: Flavor,
    wide: bool,
}

impl Index<'_> {
    fn encode(&self) -> Vec<u8> {
        match self.flavor {
            Flavor::Bsd => table_member(b"#1/12", self.bsd()),
            Flavor::Coff if self.offsets.len() <= MOST_NUMBERED => [
                table_member(b"/", self.gnu()),
                table_member(b"/", self.coff()),
            ]
            .concat(),
            _ => table_member(if self.wide { b"/SYM64/" } else { b"/" }, self.gnu()),
        }
    }

    fn width(&self) -> usize {
        if self.wide { 8 } else { 4 }
    }

    fn gnu(&self) -> Vec<u8> {
        let mut table = Vec::new();
        let offsets = self
            .rows
            .iter()
            .map(|(_, member)| self.start + self.offsets[*member]);
        for word in std::iter::once(self.rows.len() as u64).chain(offsets) {
            table.raw(&word.to_be_bytes()[8 - self.width()..]);
        }
        self.rows
            .iter()
            .for_each(|(name, _)| _ = table.c_string(name));
        table.align(if self.wide { 8 } else { 2 });
        table
    }

    fn bsd(&self) -> Vec<u8> {
        let mut strings = Vec::new();
        let mut words = vec![(self.rows.len() * 2 * self.width()) as u64];
        words.extend(self.rows.iter().flat_map(|(name, member)| {
            [strings.c_string(name), self.start + self.offsets[*member]]
        }));
        words.push(strings.align(8));
        let mut table = if self.wide {
            b"__.SYMDEF_64"
        } else {
            b"__.SYMDEF\0\0\0"
        }
        .to_vec();
        words
            .iter()
            .for_each(|word| _ = table.raw(&word.to_le_bytes()[..self.width()]));
        table.raw(&strings);
        table
    }

    fn coff(&self) -> Vec<u8> {
        let mut table = Vec::new();
        table.u32(self.offsets.len() as u32);
        self.offsets
            .iter()
            .for_each(|offset| _ = table.u32((self.start + offset) as u32));
        table.raw(&sorted_table(&self.rows));
        table
    }
}
