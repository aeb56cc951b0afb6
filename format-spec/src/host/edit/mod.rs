//! Changes to an ELF or COFF object. Symbols keep their indexes, so that relocations, address-significance tables
//! and debug data stay valid without being understood.

mod changes;
mod coff;
mod elf;

pub use self::changes::{Edit, Moves, NewSection, NewSymbol, Replacement, Role};
use super::{Layout, Object};
use crate::{Error, Region, Result};

impl super::elf::Header {
    /// Whether `--gc-sections` must keep the section.
    pub fn is_retained(&self, section: usize) -> bool {
        self.sections[section]
            .sh_flags
            .contains(object::elf::SHF_GNU_RETAIN)
    }

    pub fn is_plain(&self, section: usize) -> bool {
        self.sections[section].sh_type == object::elf::SHT_PROGBITS
    }
}

impl Edit {
    pub fn apply(self, object: &Object) -> Result<Region> {
        if self.is_empty() {
            return Ok(object.data.clone());
        }
        require_relocatable(object)?;
        self.check_names()?;
        let stored: u64 = object
            .sections
            .iter()
            .fold(0, |total, section| total.saturating_add(section.size));
        if stored / 2 > object.data.len() {
            return Err(object.data.damaged(0, "its sections overlap"));
        }
        let edited = match &object.layout {
            Layout::Elf(header) => elf::apply(object, header, self)?,
            Layout::Coff(header) => coff::apply(object, header, self)?,
        };
        if object.has_trailer()? {
            return Ok(crate::plan::join([
                &edited,
                &object.data.skip(object.extent()),
            ]));
        }
        Ok(edited)
    }
}

pub fn require_relocatable(object: &Object) -> Result<()> {
    if object.is_linked() {
        let cause = "this is a linked file, whose code holds the addresses of its device images, so they cannot be moved";
        return Err(
            Error::refused(cause).hint("change the objects or static libraries, and link again")
        );
    }
    Ok(())
}
