//! Changes the device code of a program or shared library, and no address of its host code.
//!
//! Each container, or each image of a SYCL registration, is a block. Blocks whose references are all known move to the
//! front of their section, or to a new one if they no longer fit. The others shrink in place. What that frees leaves
//! the file.

mod block;
mod check;
mod layout;
mod movable;
mod references;
mod registration;
mod same_host;

use std::collections::{BTreeMap, HashMap, HashSet};

use fatbundle_format::container::{Container, Format};
use fatbundle_format::host::linked::{self, Pointers, Values};
use fatbundle_format::host::splice::{Hole, Patches};
use fatbundle_format::host::{Object, pe_import};
use fatbundle_format::{Error, ErrorKind, Region, Result};
use fatbundle_unbundler::finding::codes;
use fatbundle_unbundler::model::Unit;
use fatbundle_unbundler::wording::count;
use fatbundle_unbundler::{Context, Finding};

pub(crate) use self::block::Edited;
use self::block::{Block, Edits, Pin};
use self::layout::Layout;
pub(crate) use self::movable::{Reach, reach};
use self::registration::Registration;
pub(crate) use self::same_host::has_same_host;
use crate::edit::{Permissions, object as rewrite};

/// The formats whose containers can be changed in a linked file.
const CHANGEABLE_FORMATS: [Format; 5] = [
    Format::EMBEDDED,
    Format::EMBEDDED_ZSTD,
    Format::CUDA_FATBIN,
    Format::BUNDLE,
    Format::SYCL_REGISTRATION,
];

/// What the warning about pinned modules says between their number and the reason.
const IN_PLACE: &str = " in place: ";

/// Tells whether [`rewrite()`] can change a container.
pub(crate) fn can_change(container: &Container) -> bool {
    container.loaded && !container.archived && CHANGEABLE_FORMATS.contains(&container.format)
}

/// Returns `container` if [`rewrite()`] can change it, and otherwise says why not.
pub(crate) fn changeable(container: &Container) -> Result<&Container> {
    if can_change(container) {
        return Ok(container);
    }
    let place = if container.archived {
        "a zip or tar archive".into()
    } else if container.loaded {
        format!("the form {}", container.format.name)
    } else {
        "a section that is not loaded".into()
    };
    let cause = format!("in a linked file, device code in {place} cannot be changed");
    Err(Error::refused(cause).hint("change the objects or static libraries, and link again"))
}

/// Refuses, unless forced, to change a linked file that is signed.
pub(crate) fn check_signature(
    unit: &Unit,
    permissions: Permissions,
    warnings: &mut Vec<Finding>,
) -> Result<()> {
    if !unit.is_linked() || !unit.object()?.is_some_and(|object| is_signed(&object)) {
        return Ok(());
    }
    let loss = codes::FORCED.says("the change would void its signature, which must be made again");
    permissions.allow(
        loss.at(&unit.location),
        "change it before it is signed",
        warnings,
    )
}

/// ELF has no one form of signature, but the tools that sign it name their sections alike.
fn is_signed(object: &Object) -> bool {
    let mut signatures =
        object.sections_where(|name| name.ends_with(b"signature") || *name == ".sign");
    pe_import::is_signed(object) || signatures.next().is_some()
}

/// Returns the bytes of `unit` with the edited containers, by position, in place of its own.
pub(crate) fn rewrite(
    context: &Context,
    unit: &Unit,
    object: &Object,
    edits: &Edits,
    warnings: &mut Vec<Finding>,
) -> Result<Region> {
    let containers = &unit.containers;
    let mut blocks = container_blocks(context, containers, object, edits)?;
    let pointers = read_pointers(containers, object, edits, &mut blocks)?;
    let mut registrations = Vec::new();
    if let Some(pointers) = &pointers {
        registrations = registration::find_all(containers, object, pointers, edits, &mut blocks)?;
        references::pin(context, object, pointers, &mut blocks)?;
        release_false_pins(&mut blocks);
    }

    let layout = Layout::arrange(object, &mut blocks)?;
    warn_of_pins(&blocks, warnings);
    let grown = layout.grow(object, &mut blocks)?;
    let object = grown.as_ref().unwrap_or(object);

    let patched = patch(object, &blocks, &layout, &registrations)?;
    let result = give_back(&patched, &layout.holes, warnings)?;
    check::result(unit, edits, &blocks, &result)?;
    Ok(result)
}

/// Bytes that only look like a reference may come to point at a block once that has moved.
fn release_false_pins(blocks: &mut [Block]) {
    for block in blocks.iter_mut().filter(|it| it.is_known_to_be_movable) {
        block
            .pin
            .take_if(|pin| matches!(pin, Pin::Instruction | Pin::Pointer));
    }
}

fn section_of(container: &Container) -> Option<usize> {
    let (section, _) = container.origin.as_ref()?;
    Some(*section)
}

/// Returns a block for each changed container, and for all that share a section of device code with one.
fn container_blocks(
    context: &Context,
    containers: &[Container],
    object: &Object,
    edits: &Edits,
) -> Result<Vec<Block>> {
    let changed_sections: HashSet<usize> = edits
        .keys()
        .filter_map(|&position| section_of(&containers[position]))
        .collect();

    let mut positions = Vec::new();
    for (position, container) in containers.iter().enumerate() {
        // A SYCL registration lies in no single place, so its images become blocks later.
        if container.stored.is_none() {
            continue;
        }
        let shares_section =
            section_of(container).is_some_and(|section| changed_sections.contains(&section));
        if edits.contains_key(&position) || (shares_section && !container.hidden) {
            positions.push(position);
        }
    }

    let blocks = context.map(&positions, |position| {
        container_block(context, object, &containers[*position], edits.get(position))
    });
    blocks.into_iter().collect()
}

fn container_block(
    context: &Context,
    object: &Object,
    old: &Container,
    edit: Option<&Edited>,
) -> Result<Block> {
    let mut block = Block::of_container(object, old)?;
    if let Some(edit) = edit {
        let content = rewrite::stand_alone(context, std::slice::from_ref(&edit.container))?;
        block.change(content.into_region(context)?);
        block.is_known_to_be_movable = edit.is_known_to_be_movable;
    }
    if old.hidden || !can_change(old) {
        block.pin(Pin::Hidden);
    }
    Ok(block)
}

/// Returns the file's pointers, or `None` if no block is to move. Where they cannot be known, all blocks are pinned.
fn read_pointers(
    containers: &[Container],
    object: &Object,
    edits: &Edits,
    blocks: &mut [Block],
) -> Result<Option<Pointers>> {
    // Hidden code stays where it is, whatever refers to it.
    if edits.keys().all(|&position| containers[position].hidden) {
        return Ok(None);
    }
    match Pointers::read(object, &block::device_ranges(containers, object)) {
        Ok(pointers) => Ok(Some(pointers)),
        Err(error) if error.kind() == ErrorKind::Unsupported && !blocks.is_empty() => {
            for block in blocks {
                block.pin(Pin::Unknown);
            }
            Ok(None)
        }
        Err(error) => Err(error),
    }
}

/// Adds one warning for each reason. That hidden code stays is no news.
fn warn_of_pins(blocks: &[Block], warnings: &mut Vec<Finding>) {
    let mut counts: BTreeMap<Pin, usize> = BTreeMap::new();
    for block in blocks {
        if let Some(pin) = block.pin
            && pin != Pin::Hidden
        {
            *counts.entry(pin).or_default() += 1;
        }
    }
    for (pin, number) in counts {
        let modules = count(number, "module");
        let message = format!("left {modules}{IN_PLACE}{}", pin.reason());
        warnings.push(codes::LEFT_AS_IT_IS.says(message));
    }
}

/// Returns whether `warning` is one that [`warn_of_pins`] adds.
pub(crate) fn is_about_pins(warning: &Finding) -> bool {
    warning.is(codes::LEFT_AS_IT_IS) && warning.message.contains(IN_PLACE)
}

/// Returns the file with each block in its new place, and with the pointers and symbols that follow them.
fn patch(
    object: &Object,
    blocks: &[Block],
    layout: &Layout,
    registrations: &[Registration],
) -> Result<Object> {
    let mut patches = Patches::default();
    let mut values = Values::new();
    let mut moves = HashMap::new();
    for block in blocks {
        if !block.is_changed && block.new == block.old {
            continue;
        }
        // An evicted block is in its new section already.
        if !block.is_evicted && !block.bytes.is_empty() {
            patches.put(object.offset_of(block.new.start)?, block.bytes.clone());
        }
        for &slot in &block.wrapper_slots {
            values.insert(slot, Some(block.new.start));
        }
        if block.pin.is_none() {
            moves.insert(block.old.start, block.new.clone());
        }
    }
    for zeros in &layout.zeros {
        patches.zero(object.offset_of(zeros.start)?, zeros.end - zeros.start);
    }
    for registration in registrations {
        registration.update(object, blocks, &mut values, &mut patches)?;
    }

    linked::set_pointers(object, &values, &mut patches)?;
    linked::move_symbols(object, &moves, &mut patches)?;
    Object::parse_host(&patches.apply(&object.data))
}

/// Returns the file without its holes, or with a warning if it must keep them.
///
/// Only laying a signed file out anew removes its void signature, so there that must succeed.
fn give_back(file: &Object, holes: &[Hole], warnings: &mut Vec<Finding>) -> Result<Region> {
    match linked::give_back(file, holes) {
        Err(error) if error.kind() == ErrorKind::Unsupported && !pe_import::is_signed(file) => {
            let reason = error.description();
            let message = format!("the freed bytes stay in the file as zeros, for {reason}");
            warnings.push(codes::LEFT_AS_IT_IS.says(message));
            Ok(file.data.clone())
        }
        result => result,
    }
}
