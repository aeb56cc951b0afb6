//! Puts members together as an indexed archive.

use std::collections::BTreeMap;
use std::path::Path;

use fatbundle_format::archive::{self, Member, Style};
use fatbundle_format::container::mic;
use fatbundle_format::{Error, ErrorKind, Name, Region, Result};
use fatbundle_unbundler::output::{self, Content};
use fatbundle_unbundler::{Inventory, input, parallel};

use crate::Warnings;

/// An archive may hold any file, so one whose symbols cannot be read goes in without them, and with a warning.
pub fn encode(members: &[Member], style: Style, warnings: &mut Warnings) -> Result<Region> {
    let indexed = if style.indexed { members } else { &[] };
    let mut symbols = Vec::new();
    for (member, found) in indexed.iter().zip(parallel::map(indexed, |member| {
        let symbols = archive::indexed_symbols(&member.data);
        // Each compressed member would otherwise keep its decoder until the archive is written.
        fatbundle_format::stream::release(&member.data);
        symbols
    })) {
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
    let companion = inventory.companion_path();
    if !changed.is_empty() && companion.is_file() {
        warnings.push(format!("the MIC device code in {} is neither changed nor copied", Name::of_path(companion)));
    }
    let Some(style) = inventory.archive else { return Ok(changed.remove(&0).unwrap_or(inventory.data.clone().into())) };
    let mut members: Vec<Member> = inventory.units.iter().filter_map(|unit| unit.member.clone()).collect();
    for (position, content) in changed {
        members[position].data = content.into_region()?;
    }
    Ok(encode_changed(members, style, warnings)?.into())
}

/// Refuses to write MIC device code beside `output` where that would replace something else.
pub fn require_place_for_companion(output: &Path, is_archive: bool) -> Result<()> {
    if output::destination(output)?.is_none() {
        return Err(Error::refused("the output must be a file, as its MIC device code goes beside it"));
    }
    let path = input::companion_of(output);
    match is_archive {
        true => crate::archiver::read_companion(&path).map(drop),
        false if !path.exists() || mic::is_k1om(&input::open(&path)?.head(20)?) => Ok(()),
        false => Err(Error::refused("this should be the device half, but is no K1OM object")
            .hint("move it away")
            .in_file(&path)),
    }
}
