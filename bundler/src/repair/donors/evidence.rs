//! What device code shows about its source. Equal kernel names do not prove equal source.

use std::collections::{BTreeSet, HashMap};

use fatbundle_format::kernels::{self, Kernel, Wanted};
use fatbundle_format::{Error, Image, Kind, Name, Result};
use fatbundle_unbundler::model::Unit;
use fatbundle_unbundler::runtime::sycl::constant_data;
use fatbundle_unbundler::wording::demangle;

/// What is said of every donor that does not show to be of the same compile.
pub const CAVEAT: &str = "equal kernel names do not prove equal source";
/// What a user can do about a donor of other source.
pub const USE_SAME_SOURCE: &str = "use a donor that was built from the same sources";

/// DPC++ names each file-local specialization constant and device global
/// `uid<mark of the compile>___<symbol>`.
const LOCAL_ID_START: &[u8] = b"uid";
const LOCAL_ID_SEPARATOR: &str = "___";
/// The symbol of such an id starts at most so many bytes behind the id's own start.
const LONGEST_MARK: u64 = 40;

/// Returns whether two images have the same bytes.
pub fn are_equal(a: &Image, b: &Image) -> Result<bool> {
    a.data.equals(&b.data)
}

/// Says how the kernels that both images have show that `donor` was built from other source.
///
/// Their arguments are compared, and their code too where both images are for one target.
pub fn difference(own: &Image, donor: &Image) -> Result<Option<String>> {
    let has_same_target = own.target.slot() == donor.target.slot();
    let has_same_arguments = lays_out_arguments_alike(own.kind()?, donor.kind()?);
    if !has_same_target && !has_same_arguments {
        return Ok(None);
    }

    let wanted = Wanted {
        digests: has_same_target,
        sections: false,
    };
    let donors_kernels = kernels::read(donor, wanted)?.kernels;
    let by_name: HashMap<&Name, &Kernel> = donors_kernels.iter().map(|it| (&it.name, it)).collect();
    let mut with_other_arguments = Vec::new();
    let mut with_other_code = Vec::new();
    for kernel in kernels::read(own, wanted)?.kernels {
        let Some(donors_kernel) = by_name.get(&kernel.name) else {
            continue;
        };
        if has_same_arguments && have_other_arguments(&kernel, donors_kernel) {
            with_other_arguments.push(demangle(&kernel.name));
        } else if has_same_target && have_other_code(&kernel, donors_kernel) {
            with_other_code.push(demangle(&kernel.name));
        }
    }

    if !with_other_arguments.is_empty() {
        let names = Name::list(with_other_arguments);
        return Ok(Some(format!("these kernels have other arguments: {names}")));
    }
    if !with_other_code.is_empty() {
        let target = Name::from(own.target.short());
        let names = Name::list(with_other_code);
        return Ok(Some(format!(
            "these kernels have other code for {target}: {names}"
        )));
    }
    Ok(None)
}

fn lays_out_arguments_alike(a: Kind, b: Kind) -> bool {
    match a {
        Kind::Cubin | Kind::Ptx => matches!(b, Kind::Cubin | Kind::Ptx),
        Kind::AmdCodeObject | Kind::Spirv => a == b,
        _ => false,
    }
}

fn have_other_arguments(a: &Kernel, b: &Kernel) -> bool {
    let (Some(of_a), Some(of_b)) = (&a.arguments, &b.arguments) else {
        return false;
    };
    !of_a
        .iter()
        .map(|it| it.size)
        .eq(of_b.iter().map(|it| it.size))
}

fn have_other_code(a: &Kernel, b: &Kernel) -> bool {
    match (a.digest, b.digest) {
        (Some(of_a), Some(of_b)) => of_a != of_b,
        _ => a.figures.size != b.figures.size,
    }
}

/// Returns whether the ids of file-local constants and globals show that `images` come from the
/// same compile as `hosts`. Fails where they show another, as the images would then not work.
pub fn is_of_same_compile(hosts: &[&Unit], images: &[&Image]) -> Result<bool> {
    let records = images.iter().filter_map(|image| image.record());
    let sets = records.flat_map(|record| &record.property_sets);
    let mut on_device: BTreeSet<Name> = BTreeSet::new();
    for property in sets.flat_map(|set| &set.properties) {
        if is_file_local(&property.name) {
            on_device.insert(property.name.clone());
        }
    }
    if on_device.is_empty() {
        return Ok(false);
    }

    let mut on_host = BTreeSet::new();
    for host in hosts {
        on_host.extend(local_ids(host)?);
    }
    let only_on_host: BTreeSet<Name> = on_host.difference(&on_device).map(symbol_of).collect();
    let only_on_device: BTreeSet<Name> = on_device.difference(&on_host).map(symbol_of).collect();
    let with_other_ids = &only_on_host & &only_on_device;
    if !with_other_ids.is_empty() {
        let cause = format!(
            "the donor comes from another compile, in which these constants or globals have other \
             ids: {}",
            Name::list(with_other_ids.iter().map(demangle))
        );
        let hint = "use a donor that was linked from the very same objects";
        return Err(Error::refused(cause).hint(hint));
    }
    Ok(!on_host.is_disjoint(&on_device))
}

/// Returns whether the constant or global with this id is one that only its own source file sees.
pub fn is_file_local(id: &Name) -> bool {
    id.starts_with(LOCAL_ID_START)
}

/// Returns the symbol of the constant or global that has this id in a SYCL record.
pub fn symbol_of(id: &Name) -> Name {
    let text = id.text();
    if is_file_local(id)
        && let Some((_, symbol)) = text.split_once(LOCAL_ID_SEPARATOR)
    {
        return symbol.into();
    }
    // The id of a variable outside any namespace is mangled, and its symbol is not.
    if let Some(rest) = text.strip_prefix("_Z") {
        let name = rest.trim_start_matches(|letter: char| letter.is_ascii_digit());
        if rest[..rest.len() - name.len()].parse() == Ok(name.len()) {
            return name.into();
        }
    }
    id.clone()
}

/// Returns the ids that the host code has for its file-local constants and globals.
fn local_ids(host: &Unit) -> Result<BTreeSet<Name>> {
    let mut ids = BTreeSet::new();
    let Some(object) = host.object()? else {
        return Ok(ids);
    };
    let needle = format!("{LOCAL_ID_SEPARATOR}_Z");
    for data in constant_data(&object, &host.containers) {
        data.search(needle.as_bytes(), |offset| {
            let earliest = offset.saturating_sub(LONGEST_MARK);
            let before = data.take(offset).skip(earliest).read_all()?;
            if let Some(start) = memchr::memmem::rfind(&before, LOCAL_ID_START)
                && let Ok(id) = data.c_string(earliest + start as u64, "a name")
            {
                ids.insert(id.into());
            }
            Ok(())
        })?;
    }
    Ok(ids)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_id_gives_its_symbol() {
        for (id, symbol) in [
            ("_Z5total", "total"),
            ("_ZN2ns5totalE", "_ZN2ns5totalE"),
            ("_Z5totalIiE", "_Z5totalIiE"),
            ("uidd08dc2912ec54bbc____ZL3loc", "_ZL3loc"),
        ] {
            assert_eq!(symbol_of(&id.into()), symbol);
        }
    }
}
