//! Whether relocatable code had its device link, and had it since it was last compiled.

use std::collections::BTreeSet;

use fatbundle_format::container::Format;
use fatbundle_format::gpu::Model;
use fatbundle_format::{Kind, Name, Result};
use foldhash::HashSet;

use super::linked_code::LinkedCode;
use super::links::{REGISTER, WRAPPER};
use crate::finding::codes;
use crate::model::{Entry, Unit};
use crate::runtime::Definers;
use crate::wording::count;
use crate::{Context, Finding};

const FIX: &str = "run the device link (nvcc -dlink) again on today's objects";

/// Returns the functions of a device link that `unit` calls.
fn calls(unit: &Unit) -> impl Iterator<Item = &Name> {
    let imports = unit.host().imports.iter();
    imports.filter(|name| name.starts_with(REGISTER))
}

fn holds_device_link(unit: &Unit) -> bool {
    unit.wrappers().iter().any(|wrapper| wrapper.is_device_link)
}

/// Returns whether the device link of `unit` is among the `definers`, or in `unit` itself.
pub(super) fn is_done(unit: &Unit, definers: &Definers) -> bool {
    if calls(unit).next().is_none() {
        // `ld -r` may have merged it with its device link.
        return holds_device_link(unit) && unit.unlinked(Model::Cuda).next().is_some();
    }
    calls(unit).all(|name| definers.of(name).is_some_and(holds_device_link))
}

/// Finds the relocatable code in a linked file that had no device link.
pub(super) fn missing(linked: &Unit) -> Option<Finding> {
    calls(linked).next()?;
    let message = format!(
        "the relocatable device code of {} had no device link, so loading fails with \
         \"undefined symbol\"",
        count(calls(linked).count(), "object")
    );
    let fix = "link with nvcc, or add the object that `nvcc -dlink` makes \
               (CMake: CUDA_RESOLVE_DEVICE_SYMBOLS)";
    let finding = codes::DEVICE_LINK_MISSING.says(message);
    Some(finding.symbols(calls(linked)).fix(fix))
}

/// Finds the objects among `units` that have changed since their device link.
pub(super) fn stale(context: &Context, units: &[&Unit]) -> Result<Vec<Finding>> {
    let mut links = units.to_vec();
    links.retain(|unit| holds_device_link(unit));
    let mut linked: Vec<Entry> = Vec::new();
    for module in links.iter().flat_map(|unit| unit.modules()) {
        if module.is_device_link() {
            linked.extend(module.entries());
        }
    }
    if linked.is_empty() || linked.iter().any(|entry| entry.is_opaque()) {
        return Ok(Vec::new());
    }

    let definers = Definers::among(links.iter().copied());
    let (done, left): (Vec<&Unit>, Vec<&Unit>) = units
        .iter()
        .partition(|unit| unit.is_linked() || is_done(unit, &definers));
    let arrived: HashSet<&Name> = linked.iter().flat_map(|entry| entry.kernels()).collect();
    let used = UsedKernels::read(&done)?;
    let linked_code = LinkedCode::read(&linked)?;

    let mut findings = Vec::from_iter(orphaned(&links, &left, units));
    for unit in done {
        let sources: Vec<Entry> = source_cubins(unit).collect();
        let mut outdated = BTreeSet::new();
        for changed in context.map(&sources, |&source| linked_code.changed_in(source)) {
            outdated.extend(changed?);
        }
        for source in sources {
            let lacking = source.kernels().filter(|name| !arrived.contains(name));
            outdated.extend(lacking.filter(|name| used.must_keep(name)).cloned());
        }
        if !outdated.is_empty() {
            let message = format!(
                "the device link is older than the objects: it lacks {}, or has earlier code",
                count(outdated.len(), "symbol")
            );
            let finding = codes::DEVICE_LINK_STALE.says(message).at(&unit.location);
            findings.push(finding.symbols(&outdated).fix(FIX));
        }
    }
    Ok(findings)
}

/// Returns the relocatable cubins that `unit` hands to its device link.
fn source_cubins(unit: &Unit) -> impl Iterator<Item = Entry<'_>> {
    let modules = unit.modules().filter(|module| module.has_wrapper());
    modules.flat_map(|module| module.entries()).filter(|entry| {
        entry.format() == Format::CUDA_FATBIN
            && !entry.is_finished()
            && entry.kind() == Some(Kind::Cubin)
    })
}

/// A changed source file may get another name for its wrapper, and the old device link still asks
/// for the first. `left` are the objects that no link serves.
fn orphaned(links: &[&Unit], left: &[&Unit], all: &[&Unit]) -> Option<Finding> {
    let newcomer = left.iter().find(|unit| calls(unit).next().is_some())?;
    let defined: HashSet<&Name> = all.iter().flat_map(|unit| &unit.host().exports).collect();

    let mut gone: Vec<&Name> = links.iter().flat_map(|unit| &unit.host().imports).collect();
    gone.retain(|name| {
        name.starts_with(WRAPPER)
            && !name.contains("cuda_device_runtime")
            && !defined.contains(name)
    });
    gone.first()?;
    let message =
        "the device link does not know this object, and refers to one that is no longer there";
    let finding = codes::DEVICE_LINK_STALE
        .says(message)
        .at(&newcomer.location);
    Some(finding.symbols(gone).fix(FIX))
}

/// The kernels that the hosts list as used. Where they list any, the device link drops the others.
struct UsedKernels {
    /// Whether any host has such a list. After `--gc-sections` none has, so that any kernel may
    /// have been dropped.
    is_listed: bool,
    /// Each is a name, or the start of one followed by a star.
    patterns: Vec<Name>,
}

impl UsedKernels {
    fn read(units: &[&Unit]) -> Result<Self> {
        let mut used = Self {
            is_listed: false,
            patterns: Vec::new(),
        };
        for unit in units {
            let Some(object) = unit.object()? else {
                continue;
            };
            for index in object.sections_where(|name| name.starts_with(b".nvHR")) {
                let list = object.section_data(index).read_all()?;
                let names = list.split(|&byte| byte == 0).filter(|it| !it.is_empty());
                used.patterns.extend(names.map(Name::from));
                used.is_listed = true;
            }
        }
        Ok(used)
    }

    fn must_keep(&self, kernel: &Name) -> bool {
        let mut patterns = self.patterns.iter();
        self.is_listed && (self.patterns.is_empty() || patterns.any(|it| surely_names(it, kernel)))
    }
}

/// A star stands for every overload and instance, and of a template's only some may be used.
fn surely_names(pattern: &Name, kernel: &Name) -> bool {
    match pattern.strip_suffix(b"*") {
        Some(start) => kernel.starts_with(start) && !kernel.contains("I"),
        None => pattern == kernel,
    }
}
