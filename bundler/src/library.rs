//! Puts members together as an indexed archive.

use std::collections::BTreeMap;

use fatbundle_format::archive::{self, Member, Style};
use fatbundle_format::{ErrorKind, Region, Result};
use fatbundle_unbundler::output::Content;
use fatbundle_unbundler::{Inventory, parallel};

use crate::Warnings;

/// An archive may hold any file, so one whose symbols cannot be read goes in without them, and with a warning.
pub fn encode(members: &[Member], style: Style, warnings: &mut Warnings) -> Result<Region> {
    let indexed = if style.indexed { members } else { &[] };
    let mut symbols = Vec::new();
    for (member, found) in indexed.iter().zip(parallel::map(indexed, |member| archive::indexed_symbols(&member.data))) {
        symbols.push(match found {
            Err(fault) if matches!(fault.kind(), ErrorKind::Damaged | ErrorKind::Unsupported) => {
                warnings.push(format!("{} is left out of the index: {}", member.name, fault.description()));
                None
            }
            other => other?,
        });
    }
    archive::encode(members, &symbols, style)
}

/// A thin archive becomes an ordinary one, since its members' own files are not ours to change.
pub fn encode_changed(mut members: Vec<Member>, style: Style, warnings: &mut Warnings) -> Result<Region> {
    if style.thin {
        warnings.push("the input is a thin archive; the output is an ordinary one, which holds its members".into());
        members.iter_mut().for_each(|member| member.name = archive::base_name(&member.name).into());
    }
    encode(&members, Style { thin: false, indexed: true, ..style }, warnings)
}

/// The file of `inventory`, with new contents for the units at these positions.
pub fn with_units(
    inventory: &Inventory,
    mut changed: BTreeMap<usize, Content>,
    warnings: &mut Warnings,
) -> Result<Content> {
    let Some(style) = inventory.archive else { return Ok(changed.remove(&0).unwrap_or(inventory.data.clone().into())) };
    let mut members: Vec<Member> = inventory.units.iter().filter_map(|unit| unit.member.clone()).collect();
    for (position, content) in changed {
        members[position].data = content.into_region()?;
    }
    Ok(encode_changed(members, style, warnings)?.into())
}
