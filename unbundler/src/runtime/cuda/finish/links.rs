//! The objects that `nvcc -dlink` writes, and whether they still match the members beside them.
//!
//! A relocatable module calls a function that only its device link defines, and that refers back to every module.

use std::collections::{HashMap, HashSet};

use fatbundle_format::host::elf_tables::relocations;
use fatbundle_format::host::{Object, Symbol};
use fatbundle_format::target::Model;
use fatbundle_format::{Kind, Name, Result, stream};

use crate::survey::{Code, Part};
use crate::tree::examine;

/// Both are followed by the id of a module.
const REGISTER: &[u8] = b"__cudaRegisterLinkedBinary";
const WRAPPER: &[u8] = b"__fatbinwrap";
const SOURCE: &str = "__fatbundle_linked";
pub const ID_SECTION: &str = "__nv_module_id";
pub const DEVICE_RUNTIME_FILES: [&str; 2] = ["libcudadevrt.a", "cudadevrt.lib"];

fn ids<'a>(names: &'a [Name], prefix: &'static [u8]) -> impl Iterator<Item = &'a [u8]> {
    names
        .iter()
        .filter_map(move |name| name.strip_prefix(prefix))
}

/// The modules in `part` that wait for a device link.
pub fn awaited(part: &Part) -> impl Iterator<Item = &[u8]> {
    ids(&part.host.imports, REGISTER)
}

/// The modules that `part` is the device link of.
pub fn served(part: &Part) -> impl Iterator<Item = &[u8]> {
    ids(&part.host.exports, REGISTER)
}

pub fn is_device_runtime(id: &[u8]) -> bool {
    Name::from(id).contains("_cuda_device_runtime_")
}

/// Whether it is a device link and nothing else, so that it can be made anew.
pub fn is_device_link(part: &Part) -> bool {
    let is_own = |name: &Name| name.starts_with(REGISTER) || name.starts_with(SOURCE.as_bytes());
    served(part).next().is_some() && part.host.strong_exports.iter().all(is_own)
}

fn fingerprint(code: &Code) -> Result<String> {
    Ok(format!("{:.16}", examine::sha256(&code.image.data)?))
}

/// The symbols by which the device link of the module `id` remembers the images in `part`.
pub fn source_symbols(id: &[u8], part: &Part) -> Result<Vec<Name>> {
    let symbol = |code| {
        Ok([SOURCE.as_bytes(), id, b"_", fingerprint(code)?.as_bytes()]
            .concat()
            .into())
    };
    part.unlinked(Model::Cuda).map(symbol).collect()
}

/// The positions of the device links that were made before a member changed or left. Modules may lie `elsewhere`.
pub fn stale(parts: &[Part], elsewhere: &[&Part]) -> Vec<usize> {
    let homes = elsewhere.iter().copied().chain(parts);
    let homes: HashMap<&[u8], &Part> = homes
        .flat_map(|part| ids(&part.host.exports, WRAPPER).map(move |id| (id, part)))
        .collect();
    let is_stale = |link: &Part| {
        let members = Vec::from_iter(served(link).filter_map(|id| homes.get(id).copied()));
        let sources = ids(&link.host.exports, SOURCE.as_bytes());
        let sources: HashSet<&[u8]> = sources
            .filter_map(|rest| rest.rsplit(|&byte| byte == b'_').next())
            .collect();
        let inputs = || members.iter().flat_map(|part| part.unlinked(Model::Cuda));
        served(link).any(|id| !homes.contains_key(id) && !is_device_runtime(id))
            || match sources.is_empty() {
                true => link
                    .code
                    .iter()
                    .any(|linked| differs(linked, inputs()).unwrap_or(false)),
                false => inputs().any(|code| {
                    fingerprint(code).is_ok_and(|own| !sources.contains(own.as_bytes()))
                }),
            }
    };
    (0..parts.len())
        .filter(|&at| served(&parts[at]).next().is_some() && is_stale(&parts[at]))
        .collect()
}

/// For a link that left no fingerprints: whether a function or variable of `inputs` has other bytes in `linked`.
fn differs<'a>(linked: &Code, inputs: impl Iterator<Item = &'a Code>) -> Result<bool> {
    let open = |code: &Code| Object::parse(&stream::seekable(&code.image.data)?);
    let Some(after) = open(linked)? else {
        return Ok(false);
    };
    let (symbols, mut matches) = (after.symbols()?, HashMap::<&Name, bool>::new());
    let kept: HashMap<&Name, &Symbol> = symbols
        .iter()
        .map(|symbol| (&symbol.name, symbol))
        .collect();
    for input in inputs
        .filter(|code| code.kind() == Some(Kind::Cubin) && code.target().gpu == linked.target().gpu)
    {
        let Some(before) = open(input)? else { continue };
        let patched = patched_places(&before)?;
        for old in before
            .symbols()?
            .iter()
            .filter(|symbol| symbol.is_exported())
        {
            let Some(new) = kept.get(&old.name) else {
                if !old.weak && input.kernels().any(|name| *name == old.name) {
                    return Ok(true);
                }
                continue;
            };
            let (ours, theirs) = (bytes(&before, old)?, bytes(&after, new)?);
            let is_patched = |at: u64| {
                patched.contains(&(old.section.unwrap_or(0), (old.value + at) / INSTRUCTION))
            };
            let is_same = ours.len() == theirs.len()
                && (0..)
                    .zip(ours.iter().zip(theirs))
                    .all(|(at, (a, b))| *a == b || is_patched(at));
            // Of several definitions of a template, the linker took one.
            *matches.entry(&new.name).or_default() |= is_same || ours.is_empty();
        }
    }
    Ok(matches.into_values().any(|is_same| !is_same))
}

const INSTRUCTION: u64 = 16;

fn bytes(cubin: &Object, symbol: &Symbol) -> Result<Vec<u8>> {
    cubin
        .section_data(symbol.section.unwrap_or(0))
        .skip(symbol.value)
        .take(symbol.size)
        .read_all()
}

/// The sections and instructions that a link fills in.
fn patched_places(cubin: &Object) -> Result<HashSet<(usize, u64)>> {
    let (Some(header), mut places) = (cubin.elf(), HashSet::new()) else {
        return Ok(HashSet::new());
    };
    for (index, table) in header.sections.iter().enumerate() {
        if [object::elf::SHT_REL, object::elf::SHT_RELA].contains(&table.sh_type) {
            let rows = relocations(
                header.encoder,
                &cubin.section_data(index).read_all()?,
                table.sh_type == object::elf::SHT_RELA,
            );
            places.extend(
                rows.iter()
                    .map(|row| (table.sh_info as usize, row.r_offset / INSTRUCTION)),
            );
        }
    }
    Ok(places)
}
