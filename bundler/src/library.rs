//! Puts members together as an indexed archive.

use fatbundle_format::archive::{self, Member, Style};
use fatbundle_format::{Error, ErrorKind, Name, Region, Result, stream};
use fatbundle_unbundler::finding::codes;
use fatbundle_unbundler::{Context, Finding};

/// Returns an archive of `members`.
///
/// An archive may hold any file, so one whose symbols cannot be read goes in without them, and with
/// a warning.
pub fn encode(
    context: &Context,
    members: &[Member],
    style: Style,
    warnings: &mut Vec<Finding>,
) -> Result<Region> {
    if !style.indexed {
        return archive::encode(members, &[], style);
    }

    let mut index = Vec::new();
    for (member, symbols) in members.iter().zip(context.map(members, symbols_of)) {
        match symbols {
            Err(fault) if is_unreadable(&fault) => {
                let cause = fault.description();
                let message = format!("{} is left out of the index: {cause}", member.name);
                warnings.push(codes::ARCHIVE_CHANGED.says(message));
                index.push(None);
            }
            symbols => index.push(symbols?),
        }
    }
    archive::encode(members, &index, style)
}

/// Returns the new form of a library, which had `style`.
///
/// A thin archive becomes an ordinary one, since its members' own files are not ours to change. A
/// member whose symbols cannot be read is refused, as the old index may have listed them.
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
        for member in &mut members {
            member.name = archive::base_name(&member.name).into();
        }
    }

    let mut index = Vec::new();
    for (member, symbols) in members.iter().zip(context.map(&members, symbols_of)) {
        match symbols {
            Err(fault) if is_unreadable(&fault) => return Err(unindexable(member, &fault)),
            symbols => index.push(symbols?),
        }
    }

    let style = Style {
        thin: false,
        indexed: true,
        ..style
    };
    archive::encode(&members, &index, style)
}

fn symbols_of(member: &Member) -> Result<Option<Vec<Name>>> {
    let symbols = archive::indexed_symbols(&member.data);
    // Each compressed member would otherwise keep its decoder until the archive is written.
    stream::release(&member.data);
    symbols
}

fn is_unreadable(fault: &Error) -> bool {
    matches!(fault.kind(), ErrorKind::Damaged | ErrorKind::Unsupported)
}

fn unindexable(member: &Member, fault: &Error) -> Error {
    let cause = format!(
        "its symbols would be missing from the library's new index: {}",
        fault.description()
    );
    Error::refused(cause)
        .hint("take this member out, and add it again with the archiver of its own toolchain")
        .in_member(Some(&member.name))
}
