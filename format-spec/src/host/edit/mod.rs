//! Changes to an ELF or COFF object. Symbols keep their indexes, so that relocations, address-significance tables
//! and debug data stay valid without being understood.

mod changes;
mod coff;
mod elf;

pub use self::changes::{
    Edit, Moves, NewSection, NewSymbol, Replacement, Role, SECTION_START, START_CHECK_NEEDS,
    StartCheck,
};
use super::{HostFormat, Object};
use crate::{Error, Region, Result, plan};

impl Edit {
    /// Returns `object` with these changes. Data that is appended to it stays at its end.
    pub fn apply(self, object: &Object) -> Result<Region> {
        if self.is_empty() {
            return Ok(object.data.clone());
        }
        require_relocatable(object)?;
        self.check_names()?;
        refuse_shared_bytes(object)?;

        let edited = match &object.layout {
            HostFormat::Elf(header) => elf::apply(object, header, self)?,
            HostFormat::Coff(header) => coff::apply(object, header, self)?,
        };
        match object.trailer()? {
            Some(trailer) => Ok(plan::join([&edited, &trailer])),
            None => Ok(edited),
        }
    }
}

/// Fails if `object` is a program or a shared library.
pub fn require_relocatable(object: &Object) -> Result<()> {
    if object.is_linked() {
        let cause = "this is a linked file, whose code holds the addresses of its device images, so they cannot be moved";
        let hint = "change the objects or static libraries, and link again";
        return Err(Error::refused(cause).hint(hint));
    }
    Ok(())
}

/// Each section is copied by itself, so sections that share bytes could make a small object give a huge one.
fn refuse_shared_bytes(object: &Object) -> Result<()> {
    let mut total: u64 = 0;
    for section in &object.sections {
        total = total.saturating_add(section.size);
    }
    if total / 2 > object.data.len() {
        return Err(object.data.damaged(0, "its sections overlap"));
    }
    Ok(())
}
