//! Relocatable modules beside their device link. Where that link has nothing for a GPU, the driver
//! links anew those of its modules that do.

use std::collections::HashSet;
use std::sync::Arc;

use fatbundle_format::container::{Container, Format, cuda};
use fatbundle_format::gpu::Model;
use fatbundle_format::{Kind, Name};
use memchr::memmem;

use crate::model::Leaf;
use crate::runtime::{GpuRules, Load, Loadable, Role, Way};

/// Returns whether `container` holds code for a device link.
pub(super) fn is_relocatable(container: &Container) -> bool {
    let section = container.section.as_ref();
    section.is_some_and(|name| *name == cuda::RELOCATABLE_SECTION)
}

/// Tells each device link among the modules of one file its sources.
///
/// Which of them went into which link shows only as the program starts, so each link gets all.
pub(super) fn connect(modules: &mut [Loadable]) {
    let mut has_relocatable = false;
    let mut sources = Vec::new();
    for (position, module) in modules.iter().enumerate() {
        if is_relocatable(module.module.container()) {
            has_relocatable = true;
            if is_source(module) {
                sources.push(position);
            }
        }
    }

    let sources: Arc<[usize]> = sources.into();
    for module in modules {
        let container = module.module.container();
        // Reading the host's wrappers takes time, which most files can be spared.
        let may_be_link = container.format == Format::CUDA_FATBIN
            && !container.hidden
            && (has_relocatable || module.leaves.is_empty());
        if may_be_link && module.module.is_device_link() {
            module.sources = sources.clone();
            // nvcc adds a device link to every program, also where there is nothing to link.
            module.counts &= !module.leaves.is_empty() || !sources.is_empty();
        }
    }
}

fn is_source(module: &Loadable) -> bool {
    let is_in_program = module.module.unit.is_linked();
    module.model == Model::Cuda
        && module.role == Role::Superseded
        && (!is_in_program || module.module.has_wrapper())
}

/// Returns what the driver links in place of `link`, if that gives a program.
pub(super) fn by_driver<'a>(
    rules: &dyn GpuRules,
    modules: &[Loadable<'a>],
    link: &Loadable,
) -> Option<Load<'a>> {
    let mut leaves = Vec::new();
    let mut left_out = Vec::new();
    for &position in link.sources.iter() {
        let source = &modules[position];
        match rules.choose(&source.leaves, source.role).leaf() {
            Some(leaf) => leaves.push(leaf),
            None => left_out.push(position),
        }
    }
    if !leaves.iter().any(|leaf| leaf.kind == Some(Kind::Ptx)) {
        return None;
    }

    let mut absent = HashSet::new();
    for leaf in left_out.iter().filter_map(|&at| modules[at].smallest()) {
        absent.extend(leaf.image.inspect().unwrap_or_default().exports);
    }
    if !absent.is_empty() && leaves.iter().any(|leaf| needs_any(leaf, &absent)) {
        return None;
    }

    left_out.retain(|&at| modules[at].names().is_none_or(|names| !names.is_empty()));
    Some(Load {
        way: Way::Jit,
        leaves,
        left_out,
    })
}

/// Returns whether `leaf` needs one of these functions or variables from another module.
fn needs_any(leaf: &Leaf, names: &HashSet<Name>) -> bool {
    if leaf.kind != Some(Kind::Ptx) {
        let imports = leaf.image.inspect().unwrap_or_default().imports;
        return imports.iter().any(|name| names.contains(name));
    }

    let text = leaf.image.data.read_all().unwrap_or_default();
    for start in memmem::find_iter(&text, b".extern") {
        let rest = &text[start..];
        let declaration = &rest[..memchr::memchr(b';', rest).unwrap_or(rest.len())];
        let mut words = declaration.split(|&byte| !is_in_name(byte));
        if words.any(|word| names.contains(word)) {
            return true;
        }
    }
    false
}

fn is_in_name(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_' || byte == b'$'
}
