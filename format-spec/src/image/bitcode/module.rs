//! The records of a bitcode module that name its target and its global symbols.

use super::bitstream::Item;
use super::blocks::{Blocks, Names};
use crate::image::definition::{Definition, Linkage};
use crate::image::{Details, Kernel};
use crate::{Name, Region, Result};

const MODULE_BLOCK_ID: u64 = 8;
const FUNCTION_BLOCK_ID: u64 = 12;

const MODULE_CODE_VERSION: u64 = 1;
const MODULE_CODE_TRIPLE: u64 = 2;
const MODULE_CODE_GLOBALVAR: u64 = 7;
const MODULE_CODE_FUNCTION: u64 = 8;
const MODULE_CODE_ALIAS: u64 = 14;
const MODULE_CODE_IFUNC: u64 = 15;

/// From this version on, which came with LLVM 5, the names lie in one table.
const VERSION_WITH_NAME_TABLE: u64 = 2;
/// The calling conventions of PTX, SPIR and AMDGPU kernels.
const KERNEL_CONVENTIONS: [u64; 3] = [71, 76, 91];
/// Appending, internal, extern-weak, available-externally, and the private ones.
const INVISIBLE_LINKAGES: [u64; 7] = [2, 3, 7, 9, 12, 13, 14];
/// Weak, common and link-once symbols that need not be alike, by their old and new numbers.
const WEAK_LINKAGES: [u64; 4] = [1, 4, 16, 18];
/// Common symbols, and those that follow C++'s rule of one definition.
const INLINE_LINKAGES: [u64; 5] = [8, 10, 11, 17, 19];
/// The linkage of a reference that may stay undefined.
const EXTERN_WEAK: u64 = 7;
/// The linkage of a copy that is only there to be inlined.
const AVAILABLE_EXTERNALLY: u64 = 12;

/// The position, in a variable's record, of the flag that says that the host sets it.
const EXTERNALLY_INITIALIZED: usize = 12;
/// The address space of the memory that lasts only as long as a block of threads.
const LOCAL_ADDRESS_SPACE: u64 = 3;

/// A global variable, function or alias.
struct Global {
    name_offset: u64,
    name_len: u64,
    is_defined: bool,
    linkage: u64,
    /// Only a function has a calling convention.
    convention: Option<u64>,
    /// Whether it is a variable whose value can change, and outlasts a kernel.
    is_writable: bool,
}

impl Global {
    /// Returns `None` for a record of any other kind.
    fn of(record: &[u64]) -> Option<Self> {
        let &[code, name_offset, name_len, _type, first, second, linkage] = record.first_chunk()?;
        let mut global = Self {
            name_offset,
            name_len,
            is_defined: true,
            linkage,
            convention: None,
            is_writable: false,
        };
        match code {
            MODULE_CODE_GLOBALVAR => {
                let initializer = second;
                global.is_defined = initializer != 0;
                let is_constant = first & 1 != 0;
                let address_space = first >> 2;
                let is_set_by_host = record.get(EXTERNALLY_INITIALIZED) == Some(&1);
                global.is_writable =
                    (!is_constant || is_set_by_host) && address_space != LOCAL_ADDRESS_SPACE;
            }
            MODULE_CODE_FUNCTION => {
                let is_prototype = second;
                global.is_defined = is_prototype == 0;
                global.convention = Some(first);
            }
            MODULE_CODE_ALIAS | MODULE_CODE_IFUNC => {}
            _ => return None,
        }
        Some(global)
    }

    fn has_body(&self) -> bool {
        self.is_defined && self.convention.is_some()
    }

    /// AdaptiveCpp's bitcode is for no one device, so only their names mark its kernels.
    fn is_kernel(&self, name: &Name) -> bool {
        self.convention
            .is_some_and(|convention| KERNEL_CONVENTIONS.contains(&convention))
            || name.contains("_sscp_kernel")
    }

    /// Returns its name, without the mark which asks that it be not mangled.
    fn name(&self, names: &Names) -> Result<Name> {
        let name = names.get(self.name_offset, self.name_len)?;
        Ok(name.strip_prefix(b"\x01").map(Name::from).unwrap_or(name))
    }

    fn link_treatment(&self) -> Linkage {
        if INVISIBLE_LINKAGES.contains(&self.linkage) {
            Linkage::Internal
        } else if INLINE_LINKAGES.contains(&self.linkage) {
            Linkage::Inline
        } else if WEAK_LINKAGES.contains(&self.linkage) {
            Linkage::Weak
        } else {
            Linkage::Strong
        }
    }

    fn is_visible(&self, name: &Name) -> bool {
        !name.is_empty()
            && !name.starts_with(b"llvm.")
            && !INVISIBLE_LINKAGES.contains(&self.linkage)
    }
}

#[derive(Default)]
struct BitcodeModule {
    version: u64,
    arch: Option<String>,
    globals: Vec<Global>,
    /// The size of each function's body, in the order of the functions that have one.
    body_sizes: Vec<u64>,
}

impl BitcodeModule {
    fn read(data: &Region, blocks: &Blocks) -> Result<Self> {
        let Some(block) = blocks.find(MODULE_BLOCK_ID) else {
            return Err(data.damaged(0, "the bitcode holds no module"));
        };
        let mut module = Self::default();
        block.visit(|item| module.add(item))?;

        let arch_len = module.arch.as_ref().map_or(0, String::len);
        data.check_name(0, arch_len as u64, "the target's name")?;
        if module.version < VERSION_WITH_NAME_TABLE {
            let cause = "the names in bitcode from before LLVM 5 cannot be read";
            return Err(data.unsupported(0, cause));
        }
        Ok(module)
    }

    fn add(&mut self, item: Item) {
        match item {
            Item::Record([MODULE_CODE_VERSION, version, ..]) => self.version = *version,
            Item::Record([MODULE_CODE_TRIPLE, triple @ ..]) => {
                let letters = triple.iter().map(|&letter| char::from(letter as u8));
                self.arch = Some(letters.take_while(|&letter| letter != '-').collect());
            }
            Item::Record(record) => self.globals.extend(Global::of(record)),
            Item::Block { id, size } if id == FUNCTION_BLOCK_ID => self.body_sizes.push(size),
            Item::Block { .. } | Item::Blob(_) => {}
        }
    }
}

/// Returns the first field of the module's triple, without reading any name.
pub(crate) fn architecture(data: &Region) -> Result<Option<String>> {
    Ok(BitcodeModule::read(data, &Blocks::read(data)?)?.arch)
}

/// Returns the module's architecture, its kernels and its global symbols.
pub(in crate::image) fn inspect(data: &Region) -> Result<Details> {
    let blocks = Blocks::read(data)?;
    let module = BitcodeModule::read(data, &blocks)?;
    let names = Names::read(data, &blocks)?;

    let mut details = Details {
        arch: module.arch,
        ..Details::default()
    };
    let mut body_sizes = module.body_sizes.into_iter();
    for global in module.globals {
        let name = global.name(&names)?;
        if global.has_body() {
            let size = body_sizes.next().unwrap_or(0);
            if global.is_kernel(&name) {
                details.kernels.push(Kernel::new(name.clone(), size));
            }
        }
        if global.linkage == EXTERN_WEAK {
            details.weak_imports.push(name.clone());
        }
        if !global.is_visible(&name) {
            continue;
        }
        if global.is_defined {
            details.exports.push(name);
        } else {
            details.imports.push(name);
        }
    }
    Ok(details)
}

/// Returns the symbols that the module defines for others, and its variables.
pub(in crate::image) fn definitions(data: &Region) -> Result<Vec<Definition>> {
    let blocks = Blocks::read(data)?;
    let names = Names::read(data, &blocks)?;

    let mut definitions = Vec::new();
    for global in BitcodeModule::read(data, &blocks)?.globals {
        if !global.is_defined || global.linkage == AVAILABLE_EXTERNALLY {
            continue;
        }
        let name = global.name(&names)?;
        if global.is_visible(&name) || global.is_writable {
            let linkage = global.link_treatment();
            definitions.push(Definition::new(name, linkage, global.is_writable));
        }
    }
    Ok(definitions)
}
