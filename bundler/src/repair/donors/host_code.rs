//! What the host code of two files shows about their sources.

use std::collections::{BTreeSet, HashMap};

use fatbundle_format::host::{Object, Symbol};
use fatbundle_format::{Name, Region, Result, plan};
use fatbundle_unbundler::digest;
use fatbundle_unbundler::model::Unit;
use fatbundle_unbundler::runtime::sycl::constant_data;
use fatbundle_unbundler::wording::demangle;

/// These start the names of the functions of SYCL and of the C++ library.
const LIBRARY_PREFIXES: [&str; 5] = ["_ZN4sycl", "_ZNK4sycl", "_ZNSt", "_ZNKSt", "_ZSt"];
/// So many inline functions of equal size, and none of another, show the same compiler options.
const ENOUGH_INLINE_FUNCTIONS: usize = 4;

/// The sizes of the functions that a file defines.
#[derive(Default)]
struct Functions {
    /// Those that the user wrote, and that only one object defines.
    own: HashMap<Name, u64>,
    /// The inline functions of the libraries, whose source is the same in every build.
    inline: HashMap<Name, u64>,
}

impl Functions {
    fn among(symbols: &[Symbol]) -> Self {
        let mut functions = Self::default();
        for symbol in symbols {
            if !symbol.function || !symbol.defined || symbol.size == 0 {
                continue;
            }
            let name = symbol.name.clone();
            if name.starts_with_any(&LIBRARY_PREFIXES) {
                if symbol.weak {
                    functions.inline.insert(name, symbol.size);
                }
            } else if symbol.global && !symbol.weak && !comes_with_the_linker(&name) {
                functions.own.insert(name, symbol.size);
            }
        }
        functions
    }

    /// Another optimisation level, or another compiler, changes some of the inline functions.
    fn have_same_options_as(&self, other: &Self) -> bool {
        let shared = self
            .inline
            .keys()
            .filter(|it| other.inline.contains_key(*it));
        shared.count() >= ENOUGH_INLINE_FUNCTIONS
            && of_other_size(&self.inline, &other.inline).is_empty()
    }
}

/// Start-up code and helpers come with the driver that links.
fn comes_with_the_linker(name: &Name) -> bool {
    (name.starts_with(b"_") && !name.starts_with(b"_Z")) || *name == "atexit"
}

fn of_other_size(own: &HashMap<Name, u64>, other: &HashMap<Name, u64>) -> BTreeSet<Name> {
    let mut names = BTreeSet::new();
    for (name, size) in own {
        if other.get(name).is_some_and(|other_size| other_size != size) {
            names.insert(name.clone());
        }
    }
    names
}

/// Returns the host functions which show that `donor` was built from other source than `host`.
///
/// A function of another size counts only where both were compiled with the same options. In a
/// linked file it must also launch a kernel, as the rest may come from any other source file.
pub fn other_functions(host: &Unit, donor: &Unit) -> Result<BTreeSet<Name>> {
    let (Some(own_object), Some(donors_object)) = (host.object()?, donor.object()?) else {
        return Ok(BTreeSet::new());
    };
    let symbols = own_object.symbols()?;
    let own = Functions::among(&symbols);
    let donors = Functions::among(&donors_object.symbols()?);
    if !own.have_same_options_as(&donors) {
        return Ok(BTreeSet::new());
    }

    let mut different = of_other_size(&own.own, &donors.own);
    if host.is_linked() && !different.is_empty() {
        let instances = sycl_instances(&symbols);
        different.retain(|name| launches_kernel(name, &instances));
    }
    Ok(different)
}

/// Returns the names of the instances of SYCL's templates for a lambda, demangled.
fn sycl_instances(symbols: &[Symbol]) -> Vec<String> {
    let names = symbols.iter().map(|symbol| &symbol.name);
    let instances = names.filter(|name| name.contains("4sycl") && name.contains("Ul"));
    instances.map(demangle).collect()
}

/// The name of a lambda starts with that of the function in which it is written.
fn launches_kernel(function: &Name, instances: &[String]) -> bool {
    let lambda = format!("{}::{{lambda", demangle(function));
    instances.iter().any(|instance| instance.contains(&lambda))
}

/// Returns whether two objects have the same machine code and constants.
///
/// Removing device sections changes neither.
pub fn has_same_host_code(a: &Unit, b: &Unit) -> Result<bool> {
    let (Some(object_a), Some(object_b)) = (a.object()?, b.object()?) else {
        return Ok(false);
    };
    let code_a = host_code(a, &object_a);
    let code_b = host_code(b, &object_b);
    Ok(code_a.len() == code_b.len() && digest::sha256(&code_a)? == digest::sha256(&code_b)?)
}

fn host_code(unit: &Unit, object: &Object) -> Region {
    let mut sections = Vec::new();
    for (index, section) in object.sections.iter().enumerate() {
        if section.executable {
            sections.push(object.section_data(index));
        }
    }
    sections.extend(constant_data(object, &unit.containers));
    plan::join(&sections)
}
