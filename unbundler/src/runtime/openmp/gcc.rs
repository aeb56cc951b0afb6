//! GCC makes its device code in a linker plugin, so a linker that runs none drops it.

use fatbundle_format::container::{Format, GCC_KERNEL_TABLE, GCC_TARGET};
use fatbundle_format::host::Object;
use fatbundle_format::{Name, Result};

use crate::finding::codes;
use crate::link::Linked;
use crate::model::Unit;
use crate::wording::count;
use crate::{Finding, Severity};

const FIX: &str = "link through gcc, with -fopenmp or -fopenacc, and with GNU ld or gold";

/// The linkers that run no plugin, as they sign a file's `.comment`.
const WITHOUT_PLUGIN: [&str; 3] = ["LLD", "mold", "Wild"];

/// The host's table has an address of this size for each target region.
const ADDRESS_BYTES: u64 = 8;

/// The name of a target region's kernel has this in it.
const REGION_INFIX: &str = "_omp_fn";

fn has_unlinked_code(unit: &Unit) -> bool {
    !unit.is_linked() && unit.entries().any(|entry| entry.target().id == GCC_TARGET)
}

fn registers_device_code(linked: &Unit) -> bool {
    linked.has(Format::GCC_PTX) || linked.host().imports_any("GOMP_offload_register")
}

/// Checks a linked file that has target regions for their device code.
pub(super) fn program(linked: &Unit) -> Result<Option<Finding>> {
    let Some(object) = linked.object()? else {
        return Ok(None);
    };
    if host_regions(&object) == 0 {
        return Ok(unequal_tables(linked, &object));
    }

    if registers_device_code(linked) {
        if linked.has_device_code() {
            return Ok(unequal_tables(linked, &object));
        }
        let message = "it registers GCC's device code in a form that is not decoded, so its \
                       kernels cannot be checked";
        return Ok(Some(codes::UNDECODED.says(message)));
    }

    let comment = object.section_data(object.find_section(".comment").unwrap_or(0));
    let comment = Name::from(comment.head(1 << 16)?);
    let finding = match WITHOUT_PLUGIN
        .iter()
        .find(|linker| comment.contains(linker))
    {
        Some(linker) => codes::GCC_OFFLOAD_MISSING.says(format!(
            "{linker} dropped GCC's device code, so its target regions run on the host"
        )),
        // So it is too where GCC has no offload compiler, or was told to use none.
        None => codes::GCC_OFFLOAD_MISSING
            .says("it has no device code, so its target regions run on the host")
            .rated(Severity::Note),
    };
    Ok(Some(finding.fix(FIX)))
}

/// Returns how many target regions the host's table has.
fn host_regions(object: &Object) -> usize {
    // mold keeps the table's ends in a section of their own.
    let tables = object.sections_named(GCC_KERNEL_TABLE);
    let bytes: u64 = tables.map(|table| object.sections[table].size).sum();
    (bytes / ADDRESS_BYTES) as usize
}

/// libgomp pairs the host's table with the device's by position, and stops where their lengths differ.
fn unequal_tables(linked: &Unit, object: &Object) -> Option<Finding> {
    if !linked.has(Format::GCC_PTX) || linked.has_faults() {
        return None;
    }
    let images = linked.entries_in(Format::GCC_PTX);
    let kernels = images.flat_map(|entry| entry.kernels());
    let on_device = kernels.filter(|name| name.contains(REGION_INFIX)).count();
    let on_host = host_regions(object);
    if on_host == on_device {
        return None;
    }

    let message = format!(
        "the host's table has {} and the device code {on_device}, so libgomp stops with \"Cannot \
         map target functions or variables\"",
        count(on_host, "target region")
    );
    let fix = "compile every object with the same -foffload, and strip none before the link";
    Some(codes::GCC_TABLES_DIFFER.says(message).fix(fix))
}

/// Checks a linked file against a member that went into it.
pub(super) fn arrival(linked: &Unit, member: &Unit) -> Option<Finding> {
    if !has_unlinked_code(member) || registers_device_code(linked) {
        return None;
    }
    let message = "GCC's device code did not arrive, so its target regions run on the host";
    Some(codes::GCC_OFFLOAD_MISSING.says(message).fix(FIX))
}

fn runs_no_plugin(linker: &str) -> bool {
    let mut known = WITHOUT_PLUGIN.iter();
    known.any(|name| linker.contains(&name.to_lowercase()))
}

/// Checks an object that a link command takes in.
pub(super) fn link_input(item: &Linked) -> Option<Finding> {
    let link = item.link;
    let is_direct = link.tool == "ld" || link.tool.starts_with("ld.") || runs_no_plugin(&link.tool);
    let drops_code =
        is_direct || link.is_compiler() || link.value("-fuse-ld=").is_some_and(runs_no_plugin);
    let is_meant = link.has(&["-plugin*", "-foffload=disable"], &[]);
    if !has_unlinked_code(item.unit) || !drops_code || is_meant {
        return None;
    }

    let message =
        "this link does not run GCC's offload compiler, so the target regions will run on the host";
    Some(codes::GCC_OFFLOAD_MISSING.says(message).fix(FIX))
}
