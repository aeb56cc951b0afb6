//! Writes an archive whose index is complete.

use fatbundle_format::archive::{self, Member, Style};
use fatbundle_format::{Error, ErrorKind, Name, Region, Result, stream};
use fatbundle_unbundler::Context;

/// Puts the members together as an archive.
///
/// A linker takes a member only if the index names its symbols. So an object whose symbols cannot
/// be read is an error, unless `style` asks for no index.
pub fn encode(context: &Context, members: &[Member], style: Style) -> Result<Region> {
    let mut symbols = Vec::new();
    if style.indexed {
        for found in context.map(members, symbols_of) {
            symbols.push(found?);
        }
    }
    archive::encode(members, &symbols, style)
}

/// Returns `None` for a member that is no object, as an archive may hold any file.
fn symbols_of(member: &Member) -> Result<Option<Vec<Name>>> {
    let symbols = archive::indexed_symbols(&member.data);
    // Each compressed member would otherwise keep its decoder until the archive is written.
    stream::release(&member.data);

    symbols.map_err(|fault| {
        if !matches!(fault.kind(), ErrorKind::Damaged | ErrorKind::Unsupported) {
            return fault;
        }
        let cause = format!("{} cannot be indexed: {}", member.name, fault.description());
        Error::new(fault.kind(), cause)
            .hint("build it again or leave it out; the modifier S of `ar` writes no index")
    })
}
