//! Puts members together as an indexed archive.

use fatbundle_format::archive::{self, Member, Style};
use fatbundle_format::{ErrorKind, Region, Result};
use fatbundle_unbundler::Context;
use fatbundle_unbundler::finding::codes;

use crate::Finding;

/// An archive may hold any file, so one whose symbols cannot be read goes in without them, and with a warning.
pub fn encode(
    context: &Context,
    members: &[Member],
    style: Style,
    warnings: &mut Vec<Finding>,
) -> Result<Region> {
    let indexed = if style.indexed { members } else { &[] };
    let mut symbols = Vec::new();
    for (member, found) in indexed.iter().zip(context.map(indexed, |member| {
        let symbols = archive::indexed_symbols(&member.data);
        // Each compressed member would otherwise keep its decoder until the archive is written.
        fatbundle_format::stream::release(&member.data);
        symbols
    })) {
        symbols.push(match found {
            Err(fault) if matches!(fault.kind(), ErrorKind::Damaged | ErrorKind::Unsupported) => {
                warnings.push(codes::ARCHIVE_CHANGED.says(format!(
                    "{} is left out of the index: {}",
                    member.name,
                    fault.description()
                )));
                None
            }
            other => other?,
        });
    }
    archive::encode(members, &symbols, style)
}

/// A thin archive becomes an ordinary one, since its members' own files are not ours to change.
pub fn encode_changed(
    context: &Context,
    mut members: Vec<Member>,
    style: Style,
    warnings: &mut Vec<Finding>,
) -> Result<Region> {
    if style.thin {
        warnings.push(codes::ARCHIVE_CHANGED.says(
            "the input is a thin archive; the output is an ordinary one, which holds its members",
        ));
        members
            .iter_mut()
            .for_each(|member| member.name = archive::base_name(&member.name).into());
    }
    encode(
        context,
        &members,
        Style {
            thin: false,
            indexed: true,
            ..style
        },
        warnings,
    )
}
