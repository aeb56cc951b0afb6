//! Lays out an archive. Deterministic GNU output equals that of GNU `ar`, byte for byte.

use std::collections::HashMap;

use super::header::{self, HEADER_SIZE, LARGEST_MEMBER, NAME_FIELD_SIZE};
use super::index::Index;
use super::member::{Flavor, MAGIC, Member, Style, THIN_MAGIC};
use crate::fields::Put;
use crate::plan::Plan;
use crate::{Error, Name, Region, Result, limits};

/// Apple's linker wants each member's contents on such a boundary.
const BSD_ALIGNMENT: u64 = 8;

/// Returns an archive of `members`.
///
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

    let mut body = Body::new(style);
    let mut offsets = Vec::new();
    for member in members {
        limits::check_name("a member's name", member.name.len() as u64)?;
        offsets.push(body.plan.offset());
        body.put(member)
            .map_err(|error| error.in_member(Some(&member.name)))?;
    }

    let mut plan = Plan::default();
    plan.bytes(if style.thin { THIN_MAGIC } else { MAGIC });
    let name_table = body.name_table();
    let has_objects = symbols.iter().any(Option::is_some);
    if has_objects || (style.flavor == Flavor::Coff && style.indexed) {
        let index = Index::new(members, symbols, offsets, style)?;
        plan.bytes(&index.encode_around(&name_table)?);
    } else {
        plan.bytes(&name_table);
    }
    plan.copy(&body.plan.finish());
    Ok(plan.finish())
}

/// The members with their headers, and the names that are too long for those.
struct Body<'a> {
    style: Style,
    plan: Plan,
    long_names: Vec<u8>,
    /// The long names that a further member may share: any in a COFF library, and in a thin archive the last.
    shared_names: HashMap<&'a [u8], usize>,
}

impl<'a> Body<'a> {
    fn new(style: Style) -> Self {
        Self {
            style,
            plan: Plan::default(),
            long_names: Vec::new(),
            shared_names: HashMap::new(),
        }
    }

    fn put(&mut self, member: &'a Member) -> Result<()> {
        let name = member.name.as_bytes();
        let is_bsd = self.style.flavor == Flavor::Bsd;
        if name.is_empty() || name.contains(&0) || (name.contains(&b'\n') && !is_bsd) {
            let cause = "an archive cannot hold an empty name, or one with a line break";
            return Err(Error::refused(cause).hint("rename the file"));
        }

        let mut inline_name = Vec::new();
        let name_field = if is_bsd {
            inline_name = self.padded_inline_name(name);
            format!("#1/{}", inline_name.len()).into_bytes()
        } else if name.len() < NAME_FIELD_SIZE && !self.style.thin && !name.contains(&b'/') {
            [name, b"/"].concat()
        } else {
            format!("/{}", self.long_name_offset(name)).into_bytes()
        };
        let size = inline_name.len() as u64 + member.data.len();
        if size > LARGEST_MEMBER {
            let cause = format!("an archive member can have at most {LARGEST_MEMBER} bytes");
            return Err(Error::unsupported(cause));
        }

        self.plan
            .bytes(&header::encode(&name_field, member.stamp, size));
        if self.style.thin {
            return Ok(());
        }
        self.plan.bytes(&inline_name);
        self.plan.copy(&member.data);
        if size % 2 == 1 {
            self.plan.bytes(b"\n");
        }
        Ok(())
    }

    /// Returns the name as it follows the next header in a BSD archive, with the zeros that align the contents.
    fn padded_inline_name(&self, name: &[u8]) -> Vec<u8> {
        let start = self.plan.offset() + HEADER_SIZE;
        let end = (start + name.len() as u64).next_multiple_of(BSD_ALIGNMENT);
        let mut padded = name.to_vec();
        padded.resize((end - start) as usize, 0);
        padded
    }

    /// Returns where `name` lies among the long names, to which it is added unless it can be shared.
    fn long_name_offset(&mut self, name: &'a [u8]) -> usize {
        if let Some(&offset) = self.shared_names.get(name) {
            return offset;
        }

        let offset = self.long_names.len();
        if self.style.flavor == Flavor::Coff {
            self.long_names.c_string(name);
            self.shared_names.insert(name, offset);
        } else {
            self.long_names.raw(name).raw(b"/\n");
        }
        if self.style.thin {
            self.shared_names.clear();
            self.shared_names.insert(name, offset);
        }
        offset
    }

    /// Returns the table of long names with its header, or nothing if no member needs it.
    fn name_table(&self) -> Vec<u8> {
        if self.long_names.is_empty() {
            return Vec::new();
        }
        let size = self.long_names.len().next_multiple_of(2);
        let mut table = format!("{:48}{size:<10}`\n", "//").into_bytes();
        table.raw(&self.long_names);
        table.resize(HEADER_SIZE as usize + size, b'\n');
        table
    }
}
