//! What an unlinked image defines, as far as that decides which images must be linked together.

pub use super::definition::{Definition, Linkage};
use super::{Kind, bitcode, elf, kind_of, ptx};
use crate::host::{Object, Symbol};
use crate::{Name, Region, Result, stream};

/// The sections of a cubin that the host or a kernel can write to have names that start so.
const CUDA_VARIABLE_SECTIONS: [&str; 2] = [".nv.global", ".nv.constant3"];
/// Only the loader writes to the sections whose names start so.
const RELOCATED_CONSTANTS: &[u8] = b".data.rel.ro";

/// The namespaces of Thrust and libcu++, whose headers give every module some empty objects.
const CUDA_LIBRARY_NAMESPACES: [&str; 2] = ["6thrust", "4cuda"];

/// Returns what the image in `data` defines, or `None` where its kind does not show which symbols are variables.
///
/// Of PTX, only the variables are returned.
pub fn read(data: &Region) -> Result<Option<Vec<Definition>>> {
    let definitions = match kind_of(data)? {
        Kind::LlvmBitcode => bitcode::definitions(data)?,
        Kind::Ptx => of_ptx(data)?,
        kind @ (Kind::Cubin | Kind::AmdCodeObject | Kind::Elf) => {
            of_elf(kind, &elf::parse(&stream::seekable(data)?)?)?
        }
        _ => return Ok(None),
    };
    Ok(Some(definitions))
}

fn of_elf(kind: Kind, object: &Object) -> Result<Vec<Definition>> {
    let mut definitions = Vec::new();
    for symbol in object.symbols()? {
        if !symbol.defined {
            continue;
        }
        let is_writable = is_writable(kind, object, &symbol);
        if symbol.global || is_writable {
            let linkage = elf_linkage(kind, object, &symbol);
            definitions.push(Definition::new(symbol.name, linkage, is_writable));
        }
    }
    Ok(definitions)
}

fn is_writable(kind: Kind, object: &Object, symbol: &Symbol) -> bool {
    if symbol.function || symbol.size == 0 {
        return false;
    }
    // A common symbol has no section yet.
    let Some(section) = symbol.section.and_then(|at| object.sections.get(at)) else {
        return true;
    };
    if kind == Kind::Cubin {
        let is_empty_object = symbol.size == 1 && is_of_cuda_library(&symbol.name);
        return section.name.starts_with_any(&CUDA_VARIABLE_SECTIONS) && !is_empty_object;
    }
    section.writable && !section.name.starts_with(RELOCATED_CONSTANTS)
}

fn is_of_cuda_library(name: &Name) -> bool {
    CUDA_LIBRARY_NAMESPACES.iter().any(|it| name.contains(it))
}

fn elf_linkage(kind: Kind, object: &Object, symbol: &Symbol) -> Linkage {
    // A cubin has no groups, so all of its weak symbols count as inline ones.
    let is_merged = kind == Kind::Cubin || symbol.section.is_some_and(|at| object.is_in_group(at));
    if !symbol.global {
        Linkage::Internal
    } else if symbol.section.is_none() || (symbol.weak && is_merged) {
        Linkage::Inline
    } else if symbol.weak {
        Linkage::Weak
    } else {
        Linkage::Strong
    }
}

fn of_ptx(data: &Region) -> Result<Vec<Definition>> {
    let text = data.read_all()?;
    let mut definitions = Vec::new();
    for line in text.split(|&byte| byte == b'\n') {
        let Some(name) = ptx::defined_variable(line) else {
            continue;
        };
        let linkage = if line.starts_with(b".visible") {
            Linkage::Strong
        } else if line.starts_with(b".weak") || line.starts_with(b".common") {
            Linkage::Inline
        } else {
            Linkage::Internal
        };
        let is_empty_object = line.trim_ascii_end().ends_with(b"[1];") && is_of_cuda_library(&name);
        definitions.push(Definition::new(name, linkage, !is_empty_object));
    }
    Ok(definitions)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_variables_of_ptx_are_those_of_the_program() {
        let text = ".version 8.0\n\
                    .extern .global .u32 elsewhere;\n\
                    .weak .global .align 4 .u32 merged;\n\
                    .visible .const .align 4 .u32 own;\n\
                    .global .align 4 .u32 __nv_static_1_count;\n\
                    .global .align 4 .b8 __cudart_i2opi_f[24];\n\
                    .weak .global .align 1 .b8 _ZN6thrust3seqE[1];\n\
                    .weak .global .align 8 .u64 _ZTV4Base[3];\n";
        let image = Region::from(text.as_bytes().to_vec());

        let mut variables = read(&image).unwrap().unwrap();
        variables.retain(|it| it.is_variable);
        let found: Vec<(String, Linkage)> = variables
            .iter()
            .map(|it| (it.name.to_string(), it.linkage))
            .collect();
        assert_eq!(
            found,
            [
                ("merged".into(), Linkage::Inline),
                ("own".into(), Linkage::Strong),
                ("__nv_static_1_count".into(), Linkage::Internal),
            ]
        );
    }
}
