//! Writes an object or container again with other device code.

use std::collections::{BTreeMap, HashSet};

use fatbundle_format::container::{self, Container, Format, bundle_sections, mic};
use fatbundle_format::host::Object;
use fatbundle_format::host::edit::{
    Edit, Moves, NewSection, NewSymbol, Replacement, Role, require_relocatable,
};
use fatbundle_format::plan::Plan;
use fatbundle_format::{Error, Image, Name, Region, Result};

use crate::Context;
use crate::io::output::Content;
use crate::runtime::sycl::symbol_table;
use crate::tree::Node;

/// `unit` with the containers `after` in place of its own. Those that keep their stored bytes are not touched.
pub fn rewrite(context: &Context, unit: &Node, after: &[Container]) -> Result<Content> {
    match unit.object()? {
        Some(object) => Ok(edit(
            context,
            &object,
            &unit.containers,
            after,
            symbol_table::needs_rows,
        )?
        .apply(&object)?
        .into()),
        None => stand_alone(context, after),
    }
}

pub fn stand_alone(context: &Context, containers: &[Container]) -> Result<Content> {
    match containers {
        [one] => content(one),
        several => Ok(lay_out(context, &several.iter().collect::<Vec<_>>(), 1)?
            .0
            .into()),
    }
}

fn content(container: &Container) -> Result<Content> {
    Ok(match (&container.stored, container.options.compression) {
        (Some(stored), _) => stored.clone().into(),
        (None, Some(compression)) => {
            Content::Compressed((container.format.encode)(container)?, compression)
        }
        (None, None) => (container.format.encode)(container)?.into(),
    })
}

/// The containers end to end, and where each place that the host may refer to has gone.
fn lay_out(
    context: &Context,
    containers: &[&Container],
    section_alignment: u64,
) -> Result<(Region, Moves)> {
    let (mut plan, mut moves) = (Plan::default(), Moves::default());
    for container in containers {
        plan.align(match container.format.signature {
            _ if container.format == Format::BUNDLE => container
                .options
                .alignment
                .unwrap_or(1)
                .max(section_alignment)
                .min(container::bundle::PAGE),
            Some(_) if container.format != Format::TEXT_BUNDLE => 8,
            _ => 1,
        });
        let (start, bytes) = (plan.offset(), content(container)?.into_region(context)?);
        plan.copy(&bytes);
        let mut ranges: Vec<_> = container
            .origin
            .iter()
            .map(|(_, old)| (old.clone(), start..plan.offset()))
            .collect();
        if container.images.iter().any(|image| image.origin.is_some()) {
            let written = container::decode_all(&bytes)?;
            for (image, new) in container
                .images
                .iter()
                .zip(written.iter().flat_map(|container| &container.images))
            {
                let new_start = start + new.data.start() - bytes.start();
                ranges.extend(
                    image
                        .origin
                        .clone()
                        .map(|old| (old, new_start..new_start + new.data.len())),
                );
            }
        }
        for (old, new) in ranges {
            moves.points.insert(old.start, new.start);
            moves.ends.insert(old.end, new.end);
        }
    }
    Ok((plan.finish(), moves))
}

/// The changes that turn an object with the containers `before` into one with `after`.
pub fn edit(
    context: &Context,
    object: &Object,
    before: &[Container],
    after: &[Container],
    lists_symbols: fn(&Image) -> bool,
) -> Result<Edit> {
    require_relocatable(object)?;
    let has_device_sections = after.iter().any(|container| {
        container.format == Format::BUNDLE_SECTION && container.device_images().next().is_some()
    });
    let before = before.iter().filter(|container| !container.hidden);
    let after = after.iter().filter(|container| !container.hidden);
    let after: Vec<&Container> = after
        .filter(|container| container.format != Format::BUNDLE_SECTION || has_device_sections)
        .collect();
    let mut existing: BTreeMap<usize, (usize, Vec<&Container>)> = BTreeMap::new();
    for (section, _) in before.filter_map(|container| container.origin.as_ref()) {
        existing.entry(*section).or_default().0 += 1;
    }
    let mut added: Vec<(&Name, Vec<&Container>)> = Vec::new();
    for &container in &after {
        let Some(name) = &container.section else {
            continue;
        };
        let same_name = |section: &usize| {
            object
                .sections
                .get(*section)
                .is_some_and(|section| section.name == *name)
        };
        let section = container
            .origin
            .as_ref()
            .map(|(section, _)| *section)
            .filter(same_name);
        match (
            section.or_else(|| object.sections_where(|found| found == name).next()),
            added.iter_mut().find(|(found, _)| *found == name),
        ) {
            (Some(section), _) => existing.entry(section).or_default().1.push(container),
            (None, Some((_, group))) => group.push(container),
            (None, None) => added.push((name, vec![container])),
        }
    }

    let (mut edit, mut changed) = (Edit::default(), HashSet::new());
    for (index, (count, group)) in existing {
        let section = &object.sections[index];
        if group.len() == count
            && group.iter().all(|container| {
                container.origin.is_some()
                    && (container.stored.is_some() || container.format == Format::SYCL_REGISTRATION)
            })
        {
            continue;
        }
        changed.insert(&section.name);
        if !group.is_empty() {
            let (data, moves) = lay_out(context, &group, section.alignment)?;
            edit.replace.insert(
                index,
                Replacement {
                    data,
                    moves: section.loaded.then_some(moves),
                },
            );
        } else if section.loaded {
            // The host code refers to it, so it stays, and `pack --manifest` can fill it again.
            edit.replace.insert(
                index,
                Replacement {
                    data: Region::default(),
                    moves: None,
                },
            );
        } else {
            edit.remove.insert(index);
        }
    }
    for (name, group) in added {
        let role = match group[0].format {
            format if format == Format::OFFLOAD_BINARY => Role::Offloading,
            format if format == Format::MIC_IMAGE => Role::Constant,
            _ => Role::Excluded,
        };
        if role == Role::Constant {
            if object
                .symbols()?
                .iter()
                .any(|symbol| symbol.defined && symbol.name == mic::IMAGE_SYMBOL)
            {
                return Err(Error::refused(format!(
                    "the object already defines {}",
                    mic::IMAGE_SYMBOL
                ))
                .hint("use a host without it"));
            }
            edit.symbols.push(NewSymbol {
                name: mic::IMAGE_SYMBOL.into(),
                section: Some(object.sections.len() + edit.add.len()),
                size: 8,
            });
        }
        changed.insert(name);
        edit.add.push(NewSection {
            name: name.clone(),
            role,
            data: lay_out(context, &group, 1)?.0,
        });
    }

    let is_stale = |target: &[u8]| changed.contains(&bundle_sections::section_name(&target.into()));
    edit.remove.extend(object.sections_where(|name| {
        name.strip_prefix(bundle_sections::SIZE_PREFIX)
            .is_some_and(is_stale)
    }));
    let old_rows = bundle_sections::device_symbols(object)?;
    let mut rows: Vec<_> = old_rows
        .iter()
        .filter(|(target, _)| !is_stale(target))
        .cloned()
        .collect();
    for image in after
        .iter()
        .filter(|container| container.format == Format::BUNDLE_SECTION)
        .flat_map(|container| container.device_images())
    {
        if is_stale(image.target())
            && (lists_symbols(image) || old_rows.iter().any(|(target, _)| target == image.target()))
        {
            rows.extend(symbol_table::rows_of(image)?);
        }
    }
    if rows != old_rows {
        set_symbol_rows(object, &rows, &mut edit);
    }
    Ok(edit)
}

pub fn set_symbol_rows(object: &Object, rows: &[(Name, Name)], edit: &mut Edit) {
    let (mut tables, data) = (
        object.sections_named(bundle_sections::SYMBOL_TABLE),
        bundle_sections::encode_symbols(rows),
    );
    if !rows.is_empty() {
        match tables.next() {
            Some(table) => {
                _ = edit
                    .replace
                    .insert(table, Replacement { data, moves: None })
            }
            None => edit.add.push(NewSection {
                name: bundle_sections::SYMBOL_TABLE.into(),
                role: Role::Annotation,
                data,
            }),
        }
    }
    edit.remove.extend(tables);
}
