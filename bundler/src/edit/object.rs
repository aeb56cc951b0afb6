//! Writes an object or a stand-alone container again, with other device code.

use std::collections::{BTreeMap, HashSet};
use std::ops::Range;

use fatbundle_format::container::{self, Container, Format, bundle, bundle_sections, mic};
use fatbundle_format::host::Object;
use fatbundle_format::host::edit::{
    Edit, Moves, NewSection, NewSymbol, Replacement, Role, require_relocatable,
};
use fatbundle_format::plan::Plan;
use fatbundle_format::{Error, Image, Name, Region, Result};
use fatbundle_unbundler::Context;
use fatbundle_unbundler::model::Unit;
use fatbundle_unbundler::runtime::sycl::symbol_table;

use crate::output::Content;

/// Returns `unit` with the containers `after` in place of its own.
///
/// Those that keep their stored bytes are not touched.
pub fn rewrite(context: &Context, unit: &Unit, after: &[Container]) -> Result<Content> {
    let Some(object) = unit.object()? else {
        return stand_alone(context, after);
    };
    let edit = edit(
        context,
        &object,
        &unit.containers,
        after,
        symbol_table::needs_rows,
    )?;
    Ok(edit.apply(&object)?.into())
}

/// Returns a file that consists of these containers.
pub fn stand_alone(context: &Context, containers: &[Container]) -> Result<Content> {
    if let [only] = containers {
        return content(only);
    }
    let (data, _) = lay_out(context, &Vec::from_iter(containers), 1)?;
    Ok(data.into())
}

fn content(container: &Container) -> Result<Content> {
    if let Some(stored) = &container.stored {
        return Ok(stored.clone().into());
    }
    let raw = (container.format.encode)(container)?;
    Ok(match container.options.compression {
        Some(compression) => Content::Compressed(raw, compression),
        None => raw.into(),
    })
}

fn alignment(container: &Container, section_alignment: u64) -> u64 {
    if container.format == Format::BUNDLE {
        let own = container.options.alignment.unwrap_or(1);
        own.max(section_alignment).min(bundle::PAGE)
    } else if container.format.signature.is_some() && container.format != Format::TEXT_BUNDLE {
        8
    } else {
        1
    }
}

/// Returns the containers end to end, and where each place that the host may refer to has gone.
fn lay_out(
    context: &Context,
    containers: &[&Container],
    section_alignment: u64,
) -> Result<(Region, Moves)> {
    let mut plan = Plan::default();
    let mut moves = Moves::default();
    for container in containers {
        plan.align(alignment(container, section_alignment));
        let start = plan.offset();
        let bytes = content(container)?.into_region(context)?;
        plan.copy(&bytes);

        if let Some((_, old)) = &container.origin {
            note_move(&mut moves, old, start..plan.offset());
        }
        if container.images.iter().all(|image| image.origin.is_none()) {
            continue;
        }
        let written = container::decode_all(&bytes)?;
        let new_images = written.iter().flat_map(|container| &container.images);
        for (image, new) in container.images.iter().zip(new_images) {
            if let Some(old) = &image.origin {
                let new_start = start + new.data.start() - bytes.start();
                note_move(&mut moves, old, new_start..new_start + new.data.len());
            }
        }
    }
    Ok((plan.finish(), moves))
}

fn note_move(moves: &mut Moves, old: &Range<u64>, new: Range<u64>) {
    moves.points.insert(old.start, new.start);
    moves.ends.insert(old.end, new.end);
}

/// The containers that one section is to hold.
#[derive(Default)]
struct SectionContents<'a> {
    /// How many it held before.
    old_count: usize,
    containers: Vec<&'a Container>,
}

impl SectionContents<'_> {
    fn is_unchanged(&self) -> bool {
        self.containers.len() == self.old_count
            && self.containers.iter().all(|container| {
                let has_old_bytes =
                    container.stored.is_some() || container.format == Format::SYCL_REGISTRATION;
                container.origin.is_some() && has_old_bytes
            })
    }
}

/// Where the containers go.
#[derive(Default)]
struct Placement<'a> {
    /// By the number of a section that is there.
    existing: BTreeMap<usize, SectionContents<'a>>,
    /// By the name of a new section, in the order in which they are added.
    added: Vec<(&'a Name, Vec<&'a Container>)>,
}

impl<'a> Placement<'a> {
    fn new(object: &Object, before: &[Container], after: &[&'a Container]) -> Self {
        let mut placement = Self::default();
        for container in before.iter().filter(|container| !container.hidden) {
            if let Some((section, _)) = container.origin {
                placement.existing.entry(section).or_default().old_count += 1;
            }
        }
        for &container in after {
            if let Some(name) = &container.section {
                placement.place(object, container, name);
            }
        }
        placement
    }

    fn place(&mut self, object: &Object, container: &'a Container, name: &'a Name) {
        let own = container.origin.as_ref().map(|(section, _)| *section);
        let own = own.filter(|&at| object.sections.get(at).is_some_and(|it| it.name == *name));
        if let Some(section) = own.or_else(|| object.sections_where(|found| found == name).next()) {
            self.existing
                .entry(section)
                .or_default()
                .containers
                .push(container);
        } else if let Some((_, group)) = self.added.iter_mut().find(|(found, _)| *found == name) {
            group.push(container);
        } else {
            self.added.push((name, vec![container]));
        }
    }
}

/// Returns the changes that turn an object with the containers `before` into one with `after`.
///
/// `lists_symbols` says which new images get rows in `.tgtsym`.
pub fn edit(
    context: &Context,
    object: &Object,
    before: &[Container],
    after: &[Container],
    lists_symbols: fn(&Image) -> bool,
) -> Result<Edit> {
    require_relocatable(object)?;
    let mut after: Vec<&Container> = after.iter().filter(|it| !it.hidden).collect();
    // The host's marker goes with the last device section.
    if images_in_sections(&after).next().is_none() {
        after.retain(|container| container.format != Format::BUNDLE_SECTION);
    }

    let placement = Placement::new(object, before, &after);
    let mut edit = Edit::default();
    let mut changed = HashSet::new();
    for (&index, contents) in &placement.existing {
        if !contents.is_unchanged() {
            changed.insert(&object.sections[index].name);
            change_section(context, object, index, &contents.containers, &mut edit)?;
        }
    }
    for (name, containers) in &placement.added {
        changed.insert(*name);
        add_section(context, object, name, containers, &mut edit)?;
    }

    edit.remove.extend(object.sections_where(|name| {
        let target = name.strip_prefix(bundle_sections::SIZE_PREFIX);
        target
            .is_some_and(|target| changed.contains(&bundle_sections::section_name(&target.into())))
    }));
    update_symbol_rows(object, &after, &changed, lists_symbols, &mut edit)?;
    Ok(edit)
}

fn images_in_sections<'a>(containers: &[&'a Container]) -> impl Iterator<Item = &'a Image> {
    let sections = containers
        .iter()
        .filter(|it| it.format == Format::BUNDLE_SECTION);
    sections.flat_map(|container| container.device_images())
}

fn change_section(
    context: &Context,
    object: &Object,
    index: usize,
    containers: &[&Container],
    edit: &mut Edit,
) -> Result<()> {
    let section = &object.sections[index];
    // The host code refers to a loaded section, so that stays, and `pack --manifest` can fill it.
    if containers.is_empty() && !section.loaded {
        edit.remove.insert(index);
        return Ok(());
    }

    let (data, moves) = lay_out(context, containers, section.alignment)?;
    let mut replacement = Replacement { data, moves: None };
    if section.loaded && !containers.is_empty() {
        replacement.moves = Some(moves);
    }
    edit.replace.insert(index, replacement);
    Ok(())
}

fn add_section(
    context: &Context,
    object: &Object,
    name: &Name,
    containers: &[&Container],
    edit: &mut Edit,
) -> Result<()> {
    let format = containers[0].format;
    let role = if format == Format::OFFLOAD_BINARY {
        Role::Offloading
    } else if format == Format::MIC_IMAGE {
        define_mic_image(object, edit)?;
        Role::Constant
    } else {
        Role::Excluded
    };

    let (data, _) = lay_out(context, containers, 1)?;
    edit.add.push(NewSection {
        name: name.clone(),
        role,
        data,
    });
    Ok(())
}

/// Adds the symbol of a MIC image, at the start of the section that is added next.
fn define_mic_image(object: &Object, edit: &mut Edit) -> Result<()> {
    let symbols = object.symbols()?;
    if symbols
        .iter()
        .any(|it| it.defined && it.name == mic::IMAGE_SYMBOL)
    {
        let cause = format!("the object already defines {}", mic::IMAGE_SYMBOL);
        return Err(Error::refused(cause).hint("use a host without it"));
    }
    edit.symbols.push(NewSymbol {
        name: mic::IMAGE_SYMBOL.into(),
        section: Some(object.sections.len() + edit.add.len()),
        size: 8,
    });
    Ok(())
}

/// Writes the rows of `.tgtsym` anew for the targets whose sections have `changed`.
fn update_symbol_rows(
    object: &Object,
    after: &[&Container],
    changed: &HashSet<&Name>,
    lists_symbols: fn(&Image) -> bool,
    edit: &mut Edit,
) -> Result<()> {
    let old_rows = bundle_sections::device_symbols(object)?;
    let mut rows = old_rows.clone();
    rows.retain(|(target, _)| !changed.contains(&bundle_sections::section_name(target)));
    for image in images_in_sections(after) {
        let id = &image.target.id;
        if changed.contains(&bundle_sections::section_name(id))
            && (lists_symbols(image) || old_rows.iter().any(|(target, _)| target == id))
        {
            rows.extend(symbol_table::rows_of(image)?);
        }
    }

    if rows != old_rows {
        set_symbol_rows(object, &rows, edit);
    }
    Ok(())
}

/// Makes `rows` the contents of `.tgtsym`. Without any, that section goes.
pub fn set_symbol_rows(object: &Object, rows: &[(Name, Name)], edit: &mut Edit) {
    let mut tables = object.sections_named(bundle_sections::SYMBOL_TABLE);
    if !rows.is_empty() {
        let data = bundle_sections::encode_symbols(rows);
        match tables.next() {
            Some(table) => {
                edit.replace
                    .insert(table, Replacement { data, moves: None });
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
