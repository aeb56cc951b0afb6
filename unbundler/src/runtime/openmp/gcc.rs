//! GCC makes its device code in a linker plugin, so a linker that runs none drops it.

use fatbundle_format::Result;
use fatbundle_format::container::{Format, GCC_KERNEL_TABLE, GCC_TARGET};

use crate::finding::codes;
use crate::link::Linked;
use crate::survey::Part;
use crate::{Finding, Severity};

const FIX: &str = "link through gcc, with -fopenmp or -fopenacc, and with GNU ld or gold";

fn has_unlinked_code(part: &Part) -> bool {
    !part.node.is_linked()
        && part
            .code
            .iter()
            .any(|code| *code.image.target() == GCC_TARGET)
}

fn registers(linked: &Part) -> bool {
    linked.has(Format::GCC_PTX) || linked.host.imports_any("GOMP_offload_register")
}

pub(super) fn program(linked: &Part) -> Result<Option<Finding>> {
    let Some(object) = linked.node.object()? else {
        return Ok(None);
    };
    let section = |name| object.section_data(object.find_section(name).unwrap_or(0));
    // mold keeps the table's ends in a section of their own.
    if object
        .sections_where(|name| *name == GCC_KERNEL_TABLE)
        .all(|table| object.section_data(table).is_empty())
    {
        return Ok(None);
    }
    if registers(linked) {
        let message = "it registers GCC's device code in a form that is not decoded, so its kernels cannot be checked";
        return Ok(linked
            .code
            .is_empty()
            .then(|| codes::UNDECODED.says(message)));
    }
    let comment = fatbundle_format::Name::from(section(".comment").head(1 << 16)?);
    let finding = match ["LLD", "mold", "Wild"]
        .into_iter()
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

pub(super) fn arrival(linked: &Part, member: &Part) -> Option<Finding> {
    let message = "GCC's device code did not arrive, so its target regions run on the host";
    (has_unlinked_code(member) && !registers(linked))
        .then(|| codes::GCC_OFFLOAD_MISSING.says(message).fix(FIX))
}

pub(super) fn link_input(item: &Linked) -> Option<Finding> {
    let (link, has_no_plugin) = (item.link, |name: &str| {
        ["lld", "mold", "wild"]
            .iter()
            .any(|known| name.contains(known))
    });
    let is_direct = link.tool == "ld" || link.tool.starts_with("ld.") || has_no_plugin(&link.tool);
    let drops =
        is_direct || link.is_compiler() || link.value("-fuse-ld=").is_some_and(has_no_plugin);
    let message =
        "this link does not run GCC's offload compiler, so the target regions will run on the host";
    (has_unlinked_code(item.part) && drops && !link.has(&["-plugin*", "-foffload=disable"], &[]))
        .then(|| codes::GCC_OFFLOAD_MISSING.says(message).fix(FIX))
}
