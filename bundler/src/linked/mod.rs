//! Changes the device code of a program or shared library, and no address of its host code.
//!
//! Each container, or each image of a SYCL registration, is a block. Blocks whose references are all known move to the
//! front of their section, or to a new one if they no longer fit. The others shrink in place. What that frees leaves
//! the file.

mod block;
mod layout;
mod references;
mod registration;

use std::collections::{BTreeMap, HashMap, HashSet};

use crate::edit::object as rewrite;
use fatbundle_format::container::{Container, Format};
use fatbundle_format::host::linked::{self, Pointers};
use fatbundle_format::host::splice::Patches;
use fatbundle_format::host::{Object, pe_import};
use fatbundle_format::requests::{self, Pointee};
use fatbundle_format::{Error, ErrorKind, Region, Result};
use fatbundle_unbundler::Context;
use fatbundle_unbundler::model::Unit;

pub(crate) use self::block::Edited;
use self::block::{Block, Pin};
use self::registration::Registration;
use crate::Finding;
use crate::edit::Permissions;
use fatbundle_unbundler::finding::codes;

/// Whether `rewrite` can change it.
pub(crate) fn can_change(container: &Container) -> bool {
    let known = [
        Format::CUDA_FATBIN,
        Format::BUNDLE,
        Format::SYCL_REGISTRATION,
    ];
    container.loaded && known.contains(&container.format)
}

pub(crate) fn changeable(container: &Container) -> Result<&Container> {
    if can_change(container) {
        return Ok(container);
    }
    let place = if container.loaded {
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

/// `unit` with the edited containers, by position, in place of its own.
pub(crate) fn rewrite(
    context: &Context,
    unit: &Unit,
    object: &Object,
    edits: &BTreeMap<usize, Edited>,
    warnings: &mut Vec<Finding>,
) -> Result<Region> {
    let mut blocks = container_blocks(context, unit, object, edits)?;
    // Hidden code stays where it is, whatever refers to it.
    let may_move = edits
        .keys()
        .any(|&position| !unit.containers[position].hidden);
    let pointers = may_move
        .then(|| Pointers::read(object, &block::device_ranges(unit, object)))
        .transpose();
    let mut registrations = Vec::new();
    match &pointers {
        Ok(None) => {}
        Ok(Some(pointers)) => {
            registrations = Registration::all(unit, object, pointers, edits, &mut blocks)?;
            references::pin(context, object, pointers, &mut blocks)?;
        }
        Err(error) if error.kind() == ErrorKind::Unsupported && !blocks.is_empty() => {
            blocks.iter_mut().for_each(|block| block.pin(Pin::Unknown));
        }
        Err(error) => return Err(error.clone()),
    }
    let layout = layout::arrange(object, &mut blocks)?;
    for message in block::left_in_place(&blocks) {
        warnings.push(codes::LEFT_AS_IT_IS.says(message).at(&unit.location));
    }
    let grown = layout.grow(object, &mut blocks)?;
    let object = grown.as_ref().unwrap_or(object);

    let (mut patches, mut values, mut moves) =
        (Patches::default(), BTreeMap::new(), HashMap::new());
    for block in blocks
        .iter()
        .filter(|block| block.is_changed || block.new != block.old)
    {
        if !block.is_evicted && !block.bytes.is_empty() {
            patches.put(object.offset_of(block.new.start)?, block.bytes.clone());
        }
        values.extend(
            block
                .wrappers
                .iter()
                .map(|&slot| (slot, Some(block.new.start))),
        );
        moves.extend(
            block
                .pin
                .is_none()
                .then(|| (block.old.start, block.new.clone())),
        );
    }
    for zeros in &layout.zeros {
        patches.zero(object.offset_of(zeros.start)?, zeros.end - zeros.start);
    }
    for registration in &registrations {
        registration.update(object, &blocks, &mut values, &mut patches)?;
    }
    linked::set_pointers(object, &values, &mut patches)?;
    linked::move_symbols(object, &moves, &mut patches)?;
    let patched = Object::parse_host(&patches.apply(&object.data))?;
    let result = match linked::give_back(&patched, &layout.holes) {
        Err(error) if error.kind() == ErrorKind::Unsupported && !pe_import::is_signed(object) => {
            warnings.push(codes::LEFT_AS_IT_IS.says(format!(
                "the freed bytes stay in the file as zeros, for {}",
                error.description()
            )));
            patched.data
        }
        result => result?,
    };
    check(unit, edits, &blocks, &result).map(|()| result)
}

/// The changed containers, and all that share a section of device code with one.
fn container_blocks(
    context: &Context,
    unit: &Unit,
    object: &Object,
    edits: &BTreeMap<usize, Edited>,
) -> Result<Vec<Block>> {
    let section = |container: &Container| container.origin.as_ref().map(|(section, _)| *section);
    let changed: HashSet<usize> = edits
        .keys()
        .filter_map(|&position| section(&unit.containers[position]))
        .collect();
    let is_block = |(position, old): &(usize, &Container)| {
        let is_neighbour =
            !old.hidden && section(old).is_some_and(|section| changed.contains(&section));
        old.stored.is_some() && (is_neighbour || edits.contains_key(position))
    };
    let containers: Vec<_> = unit
        .containers
        .iter()
        .enumerate()
        .filter(is_block)
        .collect();
    let block = |&(position, old): &(usize, &Container)| {
        let encode =
            |edit: &Edited| rewrite::stand_alone(context, std::slice::from_ref(&edit.container));
        let bytes = edits
            .get(&position)
            .map(|edit| encode(edit)?.into_region(context))
            .transpose()?;
        let mut block = Block::of_container(object, old, bytes)?;
        if old.hidden || !can_change(old) {
            block.pin(Pin::Hidden);
        }
        Ok(block)
    };
    context.map(&containers, block).into_iter().collect()
}

/// Reads the result as any other file: it must hold the images that were meant, where the host's records say.
fn check(
    unit: &Unit,
    edits: &BTreeMap<usize, Edited>,
    blocks: &[Block],
    result: &Region,
) -> Result<()> {
    let written = Unit::scan(unit.location.clone(), result.clone());
    let meant = unit
        .containers
        .iter()
        .enumerate()
        .filter(|(_, old)| !old.hidden);
    let meant =
        meant.map(|(position, old)| edits.get(&position).map_or(old, |edit| &edit.container));
    let [mut meant, mut found] =
        [Vec::from_iter(meant), Vec::from_iter(&written.containers)].map(|containers| {
            let images = containers.into_iter().flat_map(Container::device_images);
            images
                .map(|image| (image.target(), image.data.len()))
                .collect::<Vec<_>>()
        });
    meant.sort_unstable();
    found.sort_unstable();
    let moves: HashMap<u64, u64> = blocks
        .iter()
        .map(|block| (block.old.start, block.new.start))
        .collect();
    let pointees = |data: &Region| {
        let object = Object::parse_host(data)?;
        let address = |wrapper: requests::Wrapper| match wrapper.points_at {
            Pointee::Container(section, offset) => {
                Some(object.sections[section].address.wrapping_add(offset))
            }
            _ => None,
        };
        requests::wrappers(&object)
            .map(|wrappers| wrappers.into_iter().map(address).collect::<Vec<_>>())
    };
    let moved = |old: Option<u64>| old.map(|old| moves.get(&old).copied().unwrap_or(old));
    let are_followed = match pointees(&unit.data) {
        Ok(before) => before.into_iter().map(moved).eq(pointees(result)?),
        Err(_) => blocks
            .iter()
            .all(|block| block.new.start == block.old.start),
    };
    let fault = written
        .require_whole()
        .err()
        .map(|fault| fault.description());
    match fault.or((meant != found || !are_followed)
        .then(|| "its images are not those that were meant".into()))
    {
        Some(fault) => Err(Error::unsupported(format!(
            "the result would be broken, so nothing was written: {fault}"
        ))),
        None => Ok(()),
    }
}
